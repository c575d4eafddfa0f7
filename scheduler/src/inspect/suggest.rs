//! Finding the key that was probably meant.

use crate::client::{Client, could_be_key};
use crate::error::{Error, Noun, Result};
use crate::model::{Flags, Space};
use crate::schedule::nearest;
use crate::store::Scan;

/// Up to this many keys are all compared.
const FEW: usize = 500;

impl Client {
    /// Gives a `NotFound` the stored key that is most like its own, if one is close. Other errors
    /// stay as they are, and so does this one if the store does not answer.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let error = client.run_now("reports/nihgtly").await.unwrap_err();
    /// let error = client.suggest(error).await;
    /// assert!(error.to_string().ends_with(r#"did you mean "reports/nightly"?"#));
    /// # Ok(()) });
    /// ```
    pub async fn suggest(&self, error: Error) -> Error {
        let Error::NotFound { what, key, nearest: None } = error else { return error };
        let found = match what {
            Noun::Trigger => self.nearest_key(Space::JOB, Flags::TRIGGER, &key).await,
            Noun::Job => self.nearest_key(Space::JOB, Flags::JOB, &key).await,
            Noun::Calendar => self.nearest_key(Space::CALENDAR, Flags::empty(), &key).await,
            Noun::Node => self.nodes().await.map(|nodes| {
                let alive = nodes.into_iter().filter(|node| node.state.is_alive());
                choose(&key, alive.map(|node| node.name).collect())
            }),
            _ => Ok(None),
        };
        Error::NotFound { what, key, nearest: found.unwrap_or_default() }
    }

    pub(super) async fn nearest_key(
        &self,
        space: Space,
        with: Flags,
        typed: &str,
    ) -> Result<Option<String>> {
        let (mut txn, all) = (self.repository.read().await?, Scan { with, ..Scan::of(space) });
        let mut records = txn.scan(&all, FEW).await?;
        if records.len() == FEW && could_be_key(typed) {
            // One slip leaves either the start of a key or its end as it should be.
            let cut = |quarters: usize| {
                typed.split_at(typed.floor_char_boundary(typed.len() * quarters / 4))
            };
            let last = typed.floor_char_boundary(typed.len().saturating_sub(2));
            let starts = [&typed[..last], cut(3).0, cut(2).0];
            let starts = starts.map(|start| Scan { prefix: start.into(), ..all.clone() });
            for scan in
                starts.into_iter().chain([Scan { containing: cut(2).1.into(), ..all.clone() }])
            {
                records.extend(txn.scan(&scan, FEW / 2).await?);
            }
        }
        Ok(choose(typed, records.iter().map(|record| record.id.key.to_string()).collect()))
    }
}

fn choose(typed: &str, mut known: Vec<String>) -> Option<String> {
    known.retain(|key| key != typed);
    let ungrouped =
        known.iter().find(|key| key.split_once('/').is_some_and(|(_, name)| name == typed));
    // A generated key is a name and a hash.
    let hashed =
        || known.iter().find(|key| key.rsplit_once('-').is_some_and(|(name, _)| name == typed));
    ungrouped.or_else(|| nearest(typed, &known)).or_else(hashed).cloned()
}
