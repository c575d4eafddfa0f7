//! `campanile explain`: why something does or does not fire.

use campanile::inspect::{Explanation, Hold, RunInfo, WallClock};
use jiff::SignedDuration;

use super::words;
use crate::error::Result;
use crate::operate::input::When;
use crate::operate::session::Session;
use crate::operate::view::{Cell, quoted};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    campanile explain nightly-report\n  \
    campanile explain nightly-report --at 02:00")]
pub(crate) struct ExplainArgs {
    /// The key of a trigger or a job
    key: String,

    /// Also say what became of the occurrence at this instant
    #[arg(long, value_name = "INSTANT", allow_hyphen_values = true)]
    at: Option<When>,
}

impl ExplainArgs {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        // A whole second stands for all of itself, and nobody means a microsecond by '5m ago'.
        let now =
            cx.clock.now - SignedDuration::from_nanos(cx.clock.now.subsec_nanosecond().into());
        let at = When::maybe(self.at, &WallClock { now, zone: cx.clock.zone.clone() })?;
        let explanation = cx.client.explain(&self.key, at).await?;
        if cx.json {
            return cx.write_json(explanation);
        }
        let mut lines = explanation.sentences.iter().flat_map(|sentence| sentence.lines());
        lines.try_for_each(|line| cx.say(Cell::new(line)))?;
        next_steps(&explanation).try_for_each(|step| cx.suggest(step))
    }
}

/// The commands that someone who reads the explanation is likely to want.
fn next_steps(it: &Explanation) -> impl Iterator<Item = String> {
    let for_hold = |hold: &Hold| match hold {
        Hold::Paused { pause, .. } => {
            Some(format!("Resume: {}", words::resume_command(&pause.scope)))
        }
        Hold::Running { node_alive: false, .. } => Some("See: campanile nodes list".into()),
        Hold::Running { run, .. } | Hold::ExclusiveKey { run, .. } => {
            Some(format!("Watch: campanile runs output --follow {}", quoted(&run.to_string())))
        }
        Hold::AfterStep { job, scheduled_at, failed: true, .. }
        | Hold::FailedStep { job, scheduled_at, .. } => {
            Some(format!("Run again: campanile jobs run {} --at {scheduled_at:.0}", quoted(job)))
        }
        _ => None,
    };
    let asked = it.occurrence.as_ref().and_then(|occurrence| occurrence.runs.last());
    let failed = asked.or(it.last_run.as_ref()).filter(|run| run.outcome.is_failure());
    let show = |run: &RunInfo| format!("See: campanile runs show {}", quoted(&run.id.to_string()));
    it.holds.iter().filter_map(for_hold).chain(failed.map(show))
}
