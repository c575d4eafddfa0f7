//! Deleting triggers, jobs and calendars.

use std::collections::HashSet;

use campanile::Noun;
use serde_json::json;

use crate::error::{Error, Result};
use crate::operate::confirm::Consent;
use crate::operate::progress;
use crate::operate::session::Session;
use crate::operate::view::{Cell, count};

#[derive(clap::Args)]
pub(crate) struct Delete {
    /// What to delete. Several go one by one, up to the first that fails
    #[arg(value_name = "KEY", required = true)]
    keys: Vec<String>,

    #[command(flatten)]
    consent: Consent,
}

impl Delete {
    pub(crate) async fn execute(self, cx: &mut Session, what: Noun) -> Result {
        let Self { keys, consent } = self;
        if keys.len() > 1 {
            let change = format!("delete {}:", count(keys.len(), &what.to_string()));
            consent.ask(&change, keys.iter().cloned(), keys.len())?;
        }
        let (bar, mut deleted) = (progress::bar("Deleting", keys.len()), Vec::new());
        let deleting = async {
            for key in bar.wrap_iter(keys.iter()) {
                match what {
                    Noun::Trigger => cx.client.delete_trigger(key).await?,
                    Noun::Job => cx.client.delete_job(key).await?,
                    _ => cx.client.delete_calendar(key).await?,
                }
                deleted.push(key);
            }
            Ok(())
        };
        let outcome: Result = deleting.await;
        bar.finish_and_clear();
        // After a failure too, the person must learn what is gone.
        let told = match cx.json {
            true => cx.write_json(json!({ "deleted": deleted })),
            false => deleted
                .iter()
                .try_for_each(|key| cx.say(Cell::new(format!("Deleted {what} {key:?}.")))),
        };
        outcome.and(told)
    }
}

#[derive(clap::Args)]
pub(crate) struct Prune {
    /// Delete these instead, even if they are only unattended
    #[arg(value_name = "KEY")]
    keys: Vec<String>,

    #[command(flatten)]
    consent: Consent,
}

impl Prune {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let Self { keys: named, consent } = self;
        let mut keys = if named.is_empty() { cx.client.orphans().await? } else { named.clone() };
        if keys.is_empty() {
            return cx.report(json!({ "deleted": [] }), "There are no orphans.");
        }
        let change = format!("delete {} that no live node declares:", count(keys.len(), "orphan"));
        consent.ask(&change, keys.iter().cloned(), keys.len())?;
        let spinner = progress::spinner("Pruning");
        if named.is_empty() && !consent.is_given() {
            // One may have been declared again while the person made up their mind.
            let still: HashSet<_> = cx.client.orphans().await?.into_iter().collect();
            keys.retain(|key| still.contains(key));
        }
        let pruned = cx.client.prune_keys(&keys).await?;
        drop(spinner);
        let told = format!("Deleted {}.", count(pruned.len(), "orphan"));
        cx.report(json!({ "deleted": pruned }), told)?;
        let pruned: HashSet<_> = pruned.iter().collect();
        named.iter().find(|key| !pruned.contains(key)).map_or(Ok(()), |key| {
            Err(Error::failed(format!(
                "{key:?} was not deleted: a live node declares it, a trigger still starts it, \
                 or nothing was declared under that key"
            )))
        })
    }
}
