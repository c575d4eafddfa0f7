use std::time::Duration;

use tokio::time::{sleep, timeout};

/// How long tests wait for what should happen: long enough for an overloaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Asks `probe` until it gives `true`, `Some` or `Ok`, and returns what is inside.
///
/// ```
/// # tokio::runtime::Runtime::new().unwrap().block_on(async {
/// let mut tries = 0;
/// campanile_tests::eventually("the third try", async || {
///     tries += 1;
///     tries == 3
/// })
/// .await;
/// # });
/// ```
///
/// # Panics
///
/// After [`PATIENCE`], naming `what` and the last error.
pub async fn eventually<A: Answer>(what: &str, mut probe: impl AsyncFnMut() -> A) -> A::Value {
    let mut last = String::from("no answer");
    let asking = async {
        let mut pause = Duration::from_millis(2);
        loop {
            match probe().await.into_result() {
                Ok(value) => return value,
                Err(answer) => last = answer,
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    };
    let value = timeout(PATIENCE, asking).await;
    value.unwrap_or_else(|_| panic!("waited {PATIENCE:?} for {what}; last got {last}"))
}

/// What a probe of [`eventually`] may return.
pub trait Answer {
    /// What it holds when the wait is over.
    type Value;

    /// That value, or a description of what came instead.
    fn into_result(self) -> Result<Self::Value, String>;
}

impl Answer for bool {
    type Value = ();

    fn into_result(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(|| "false".into())
    }
}

impl<T> Answer for Option<T> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(|| "None".into())
    }
}

impl<T, E: std::fmt::Debug> Answer for Result<T, E> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| format!("{error:?}"))
    }
}
