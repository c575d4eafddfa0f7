//! The binary types of format 1, which release 0.1.0 wrote. They are stored by position, so none
//! of them may change. Each turns into the type that has taken its place.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use uuid::Uuid;

use super::entry::{self, EntryState};
use super::{
    Cause, Exit, FinalState, Json, Key, Moment, Occurrences, Outcome, Output, Owed, Progress,
    RecordId, Stop, Takeover, Totals, Waiters, history, job, node, run, settings, tally, trigger,
};
use crate::schedule::{Cursor, Stretch};

/// Declares a struct of format 1, whose fields are those that its successor's `of` takes.
macro_rules! frozen {
    ($($name:ident => $successor:ty { $($field:ident: $type:ty,)* })*) => {$(
        #[derive(Deserialize)]
        pub(crate) struct $name {
            $($field: $type,)*
        }

        impl From<$name> for $successor {
            fn from(old: $name) -> Self {
                Self::of($(old.$field,)*)
            }
        }
    )*};
}

frozen! {
    FiringV1 => run::Firing {
        cause: Cause,
        trigger: Option<Key>,
        scheduled: Moment,
        nonce: i64,
        node: Option<Uuid>,
        priority: i16,
        args: Option<Json>,
        attempt: u32,
        failures: u32,
        crashes: u32,
        errors: Vec<String>,
    }
    PauseV1 => settings::StoredPause {
        since: Moment,
        until: Option<Moment>,
        dated: bool,
        reason: Option<String>,
        by: Option<Arc<str>>,
        resumed: bool,
    }
    RoutingV1 => entry::Routing {
        manifest: Option<u64>,
        preempted: bool,
        parked_from: Option<Box<(Arc<str>, Moment)>>,
    }
    ManifestV1 => node::Manifest {
        lines: Vec<(u64, u64)>,
    }
    ClaimV1 => node::Claim {
        node: Uuid,
        jobs: Vec<RecordId>,
    }
    ProgressV1 => history::RunProgress {
        progress: Option<Progress>,
        output: Option<Output>,
    }
    TallyV1 => tally::Tally {
        minutes: BTreeMap<i64, Totals>,
    }
    DetailV1 => history::Detail {
        message: Option<String>,
        stretch: Option<Stretch>,
        args: Option<Json>,
        result: Option<Json>,
        exit: Option<Exit>,
        output: Option<Output>,
        again: Option<Moment>,
        dead: bool,
    }
}

#[derive(Deserialize)]
pub(crate) struct EntryV1 {
    job: Option<JobV1>,
    trigger: Option<TriggerV1>,
    request: Option<RequestV1>,
    routing: RoutingV1,
}

impl From<EntryV1> for EntryState {
    fn from(EntryV1 { job, trigger, request, routing }: EntryV1) -> Self {
        let request = request.map(|request| Box::new(request.into()));
        let mut job: Option<job::StoredJobState> = job.map(Into::into);
        // Format 1 marks only triggers as retired.
        if trigger.as_ref().is_some_and(|trigger| trigger.orphaned) {
            job.iter_mut().for_each(|job| job.rare_mut().retired = true);
        }
        (job, trigger.map(Into::into), request, routing.into())
    }
}

#[derive(Deserialize)]
struct JobV1 {
    number: i64,
    running: Vec<RunV1>,
    recorded: u64,
    recent: u64,
    busy_since: Moment,
    last_ended: Moment,
    last_success: Option<Moment>,
    failing: bool,
    waiters: Waiters,
    ended: Option<FinalState>,
    rare: Option<RareV1>,
}

impl From<JobV1> for job::StoredJobState {
    fn from(old: JobV1) -> Self {
        Self::of(
            old.number,
            old.running.into_iter().map(Into::into).collect(),
            old.recorded,
            old.recent,
            old.busy_since,
            old.last_ended,
            old.last_success,
            old.failing,
            old.waiters,
            old.ended,
            old.rare.map(|rare| Box::new(rare.into())),
        )
    }
}

#[derive(Deserialize)]
struct RareV1 {
    pause: Option<PauseV1>,
    carried: Option<Json>,
    owed: Vec<Owed>,
    links: u32,
    requests: u32,
    followed: bool,
    watched_since: Option<Moment>,
    deleted: bool,
    result: Option<Json>,
    error: Option<String>,
}

impl From<RareV1> for job::RareState {
    fn from(old: RareV1) -> Self {
        Self::of(
            old.pause.map(Into::into),
            old.carried,
            old.owed,
            old.links,
            old.requests,
            old.followed,
            old.watched_since,
            old.deleted,
            old.result,
            old.error,
        )
    }
}

#[derive(Deserialize)]
struct RunV1 {
    number: i64,
    node: Uuid,
    fire: FiringV1,
    started: Moment,
    takeover: Takeover,
    gates: Vec<Key>,
    awaited: bool,
    stop: Option<Stop>,
}

impl From<RunV1> for run::Run {
    fn from(old: RunV1) -> Self {
        let RunV1 { number, node, fire, started, takeover, gates, awaited, stop } = old;
        Self::of(number, node, fire.into(), started, takeover, gates, awaited, stop)
    }
}

#[derive(Deserialize)]
struct TriggerV1 {
    cursor: Cursor,
    since: Moment,
    streak: Option<(Moment, Moment)>,
    spent: Option<Box<(Moment, Moment)>>,
    pause: Option<PauseV1>,
    orphaned: bool,
    ended: bool,
}

impl From<TriggerV1> for trigger::StoredTriggerState {
    fn from(TriggerV1 { cursor, since, streak, spent, pause, orphaned, ended }: TriggerV1) -> Self {
        let pause = pause.map(|pause| Box::new(pause.into()));
        Self::of(cursor.convert(), since, streak, spent, pause, orphaned, ended)
    }
}

#[derive(Deserialize)]
struct RequestV1 {
    fire: FiringV1,
    due: Moment,
    made: Moment,
    dated: bool,
    after: Option<Key>,
    series: Option<Box<Occurrences>>,
}

impl From<RequestV1> for entry::Request {
    fn from(RequestV1 { fire, due, made, dated, after, series }: RequestV1) -> Self {
        Self::of(fire.into(), due, made, dated, after, series)
    }
}

/// The records of a page of history.
#[derive(Deserialize)]
pub(crate) struct PageV1(Vec<HistoryV1>);

#[derive(Deserialize)]
struct HistoryV1 {
    job: RecordId,
    number: i64,
    position: u64,
    cause: Cause,
    trigger: Option<Key>,
    scheduled: Moment,
    started: Option<Moment>,
    ended: Moment,
    node: Option<Arc<str>>,
    attempt: u32,
    outcome: Outcome,
    detail: Option<DetailV1>,
}

impl From<PageV1> for Vec<history::HistoryRecord> {
    fn from(PageV1(records): PageV1) -> Self {
        let record = |old: HistoryV1| history::HistoryRecord {
            job: old.job,
            kind: None,
            number: old.number,
            position: old.position,
            gap: Duration::ZERO,
            cause: old.cause,
            trigger: old.trigger,
            scheduled: old.scheduled,
            started: old.started,
            ended: old.ended,
            node: old.node,
            attempt: old.attempt,
            outcome: old.outcome,
            detail: old.detail.map(|detail| {
                // Format 1 has only these words to say so.
                let unwitnessed = old.outcome == Outcome::Interrupted
                    && detail.message.as_deref() == Some("its node died");
                Box::new(history::Detail { unwitnessed, ..detail.into() })
            }),
        };
        records.into_iter().map(record).collect()
    }
}

/// Stands for a sort of record that format 1 did not have.
#[derive(serde::Deserialize)]
pub(super) enum Never {}

impl From<Never> for super::OutputChunk {
    fn from(never: Never) -> Self {
        match never {}
    }
}
