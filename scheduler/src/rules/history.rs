//! Writing down what did not run, and why.

use super::{ClusterState, WorkingSet, pause, step_ends};
use crate::model::key::clip;
use crate::model::{
    Cause, Detail, Firing, HistoryRecord, Moment, Node, Outcome, RecordId, StepSkip, StoredPause,
};
use crate::schedule::Stretch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Why {
    Misfired,
    Superseded,
    Overlapped,
    Paused,
    Orphaned,
    NodeGone,
    Deleted,
    Cancelled,
    ParentFailed,
    BatchCancelled,
    Reanchored,
    Step(StepSkip),
    Replaced,
}

impl Why {
    fn outcome(self) -> Outcome {
        match self {
            Self::Misfired | Self::NodeGone | Self::Orphaned => Outcome::Missed,
            Self::Superseded | Self::Overlapped | Self::Paused | Self::Reanchored => {
                Outcome::Skipped
            }
            Self::Deleted
            | Self::Replaced
            | Self::Cancelled
            | Self::ParentFailed
            | Self::BatchCancelled => Outcome::Cancelled,
            Self::Step(StepSkip::Cancelled) => Outcome::Cancelled,
            Self::Step(_) => Outcome::Skipped,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Misfired => "later than the misfire threshold",
            Self::Superseded => "a later fire was already due",
            Self::Overlapped => "the job was still running",
            Self::Paused => "it was paused",
            Self::Orphaned => "no live node declared the trigger",
            Self::NodeGone => "its node was gone",
            Self::Replaced => "a later job with its de-duplication key took its place",
            Self::Deleted => "it was deleted",
            Self::Cancelled | Self::Step(StepSkip::Cancelled) => "cancelled before it started",
            Self::ParentFailed => "the job that it was to follow did not succeed",
            Self::BatchCancelled => "its batch was cancelled",
            Self::Reanchored => "it was owed only by a clock that has been set back",
            Self::Step(StepSkip::Upstream) => "what it follows was skipped or cancelled",
            Self::Step(StepSkip::WaitedTooLong) => "it waited for longer than its wait_for",
            Self::Step(StepSkip::TakenOut) => "it was taken out of its pipeline",
            Self::Step(StepSkip::RootGone) => "its pipeline was taken out, or got another root",
            Self::Step(StepSkip::Restarted) => "its root ran again for the same instant",
        }
    }
}

/// Why fires were dropped for this pause: who made it, and what for.
pub(crate) fn paused_by(pause: &StoredPause) -> String {
    let by = pause.by.as_ref().map(|name| format!(" by {name:?}")).unwrap_or_default();
    let reason = pause.reason.as_ref().map(|reason| format!(": {:?}", clip(reason, 200)));
    format!("{}{by}{}", Why::Paused.words(), reason.unwrap_or_default())
}

/// If no node was up at an instant: when the last one before went, if that is on record, and when
/// the first one after started.
fn outage_around(
    cluster: &ClusterState,
    at: Moment,
    now: Moment,
) -> Option<(Option<Moment>, Moment)> {
    let nodes = || cluster.nodes.iter().chain(&cluster.departed);
    // The cluster state was read after this start, so its check-ins are no older than that.
    let until = nodes().map(|node| node.started).filter(|&started| at < started).min()?;
    let went = |node: &Node| match node.gone {
        Some(gone) if gone.cleanly => gone.at,
        _ => node.lease_ends(),
    };
    let from = nodes().filter(|node| node.started <= at).map(went).max();
    let is_on_record = now.since(until) < Node::KEPT_FOR;
    (is_on_record && from.is_none_or(|from| from < at)).then_some((from, until))
}

/// What history says of a stretch that was dropped.
fn reason(records: &WorkingSet, trigger: &RecordId, stretch: Stretch, why: Why) -> Option<String> {
    let (cluster, words) = (&records.cluster, why.words());
    match why {
        Why::Paused => {
            let (first, last) = (stretch.first.into(), stretch.last.into());
            pause::throughout(records.subject(trigger)?, cluster, first, last).map(paused_by)
        }
        Why::Misfired => {
            let (from, until) = outage_around(cluster, stretch.last.into(), records.now)?;
            let from = from.map(|at| format!(" from {:.0}", at.timestamp())).unwrap_or_default();
            Some(format!("{words}, as no node was up{from} until {:.0}", until.timestamp()))
        }
        _ => None,
    }
}

/// Records a stretch of a trigger's occurrences as one.
pub(crate) fn dropped(
    records: &mut WorkingSet,
    trigger: &RecordId,
    stretch: Option<Stretch>,
    why: Why,
) {
    let Some((stretch, subject)) = stretch.zip(records.subject(trigger)) else { return };
    let job_id = subject.job_id.clone();
    let mut fire = Firing::new(Cause::Schedule, stretch.last.into());
    fire.trigger = (job_id != *trigger).then(|| trigger.key.clone());
    let message = reason(records, trigger, stretch, why).unwrap_or_else(|| why.words().into());
    record(records, &job_id, &fire, Some(stretch), why, message);
}

pub(crate) fn not_run(
    records: &mut WorkingSet,
    job_id: &RecordId,
    fire: &Firing,
    stretch: Option<Stretch>,
    why: Why,
) {
    record(records, job_id, fire, stretch, why, why.words().into());
}

fn record(
    records: &mut WorkingSet,
    job_id: &RecordId,
    fire: &Firing,
    stretch: Option<Stretch>,
    why: Why,
    message: String,
) {
    step_ends::not_run(records, job_id, fire, stretch);
    let now = records.now;
    let node = fire.node.and_then(|node| records.cluster.node(node)).map(|node| node.name.clone());
    let Some(job) = records.job_mut(job_id) else { return };
    let message = Some(message);
    let detail = Detail { message, stretch, nominal: fire.nominal, ..Detail::default() };
    let record = HistoryRecord {
        job: job_id.clone(),
        kind: Some(job.spec.kind.clone()),
        gap: now.since(Moment::from_micros(job.state.number)),
        number: job.state.next_number(now),
        position: job.state.count(why.outcome()),
        cause: fire.cause,
        trigger: fire.trigger.clone(),
        scheduled: fire.scheduled,
        started: None,
        ended: now,
        node,
        attempt: fire.attempt,
        outcome: why.outcome(),
        detail: Some(Box::new(detail)),
    };
    records.history.push(record);
}
