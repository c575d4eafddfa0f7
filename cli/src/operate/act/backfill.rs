//! Running a trigger's past occurrences.

use campanile::Backfill;

use crate::error::Result;
use crate::operate::confirm::Consent;
use crate::operate::input::When;
use crate::operate::session::Session;
use crate::operate::view::{Cell, count, quoted};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    campanile triggers backfill nightly-report --from '3d ago' --preview")]
pub(crate) struct BackfillArgs {
    /// The trigger's key
    key: String,

    /// The start of the range, included
    #[arg(long, value_name = "INSTANT", allow_hyphen_values = true)]
    #[arg(required_unless_present = "cancel")]
    from: Option<When>,

    /// The end of the range, included
    #[arg(long, alias = "to", value_name = "INSTANT", allow_hyphen_values = true)]
    #[arg(default_value = "now")]
    until: When,

    /// Only list what would run
    #[arg(long, alias = "dry-run")]
    preview: bool,

    /// Cancel the trigger's backfills instead. Its job's other work goes on
    #[arg(long, conflicts_with_all = ["from", "until", "preview"])]
    cancel: bool,

    #[command(flatten)]
    consent: Consent,
}

impl BackfillArgs {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let Some(from) = self.from.filter(|_| !self.cancel) else {
            return cancel(cx, &self.key).await;
        };
        let (key, from, until) = (&self.key, from.on(&cx.clock)?, self.until.on(&cx.clock)?);
        let found = cx.client.preview_backfill(key, from, until).await?;
        let instants: Vec<_> = found.first.iter().map(|&at| cx.clock.full(at)).collect();
        if found.first.is_empty() {
            return cx.report(found, format!("Trigger {key:?} has no occurrence in that range."));
        } else if self.preview && cx.json {
            return cx.write_json(found);
        } else if self.preview {
            instants.into_iter().try_for_each(|at| cx.say(Cell::new(at)))?;
            return cx.hint(format!("A backfill would run {}.", occurrences(&found)));
        }
        if found.first.len() > 1 {
            let change =
                format!("run {} of {key:?}, even any that ran before:", occurrences(&found));
            // Past a million nobody has counted, so the list can only be said to go on.
            let total = found.count.map_or(0, |count| count as usize);
            self.consent.ask(&change, instants, total)?;
        }
        let started = cx.client.backfill_previewed(key, from, until, &found.token).await?;
        cx.report(&started, format!("Backfilling {} of {key:?}.", occurrences(&started)))?;
        cx.suggest(format!("Watch it with: campanile runs list --trigger {}", quoted(key)))
    }
}

async fn cancel(cx: &mut Session, key: &str) -> Result {
    let cancelled = cx.client.cancel_backfill(key).await?;
    let sentence = match cancelled {
        0 => format!("Nothing changed: trigger {key:?} has no backfill."),
        _ => super::run::cancelling(count(cancelled, "occurrence"), key),
    };
    cx.report(serde_json::json!({ "trigger": key, "cancelled": cancelled }), sentence)
}

fn occurrences(backfill: &Backfill) -> String {
    backfill.count.map_or("over a million occurrences".into(), |all| count(all, "occurrence"))
}
