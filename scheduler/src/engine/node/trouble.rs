use std::time::Duration;

/// How soon a call to a store that has failed is made again.
pub(crate) const RETRY: Duration = Duration::from_millis(250);

/// Logs a failure when it begins, when its cause changes and when it ends, not at every try.
#[derive(Default)]
pub(crate) struct Trouble(Vec<String>);

impl Trouble {
    /// Some causes read differently each time.
    const MOST_CAUSES: usize = 8;

    pub fn note<T>(&mut self, doing: &str, result: crate::Result<T>) -> Option<T> {
        match &result {
            Err(error) => {
                let cause = error.to_string();
                if self.0.len() < Self::MOST_CAUSES && !self.0.contains(&cause) {
                    tracing::warn!(%error, "{doing} failed, and will be tried again");
                    self.0.push(cause);
                }
            }
            Ok(_) if self.0.is_empty() => {}
            Ok(_) => {
                tracing::info!("{doing} works again");
                self.0.clear();
            }
        }
        result.ok()
    }
}
