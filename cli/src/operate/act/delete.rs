//! Deleting triggers, jobs and calendars.

use campanile::Noun;
use serde_json::json;

use crate::error::Result;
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

pub(crate) async fn prune(cx: &mut Session, consent: Consent) -> Result {
    let orphans = cx.client.orphans().await?;
    if orphans.is_empty() {
        return cx.report(json!({ "deleted": [] }), "There are no orphans.");
    }
    let change = format!("delete {} that no live node declares:", count(orphans.len(), "orphan"));
    consent.ask(&change, orphans.iter().cloned(), orphans.len())?;
    let spinner = progress::spinner("Pruning");
    let pruned = cx.client.prune_keys(&orphans).await?;
    drop(spinner);
    cx.report(json!({ "deleted": pruned }), format!("Deleted {}.", count(pruned.len(), "orphan")))
}
