//! What becomes of a row of the inbox that cannot become a job.

use std::sync::Arc;

use uuid::Uuid;

use super::WorkingSet;
use super::finish::Report;
use super::retry::RunResult;
use crate::model::{Cause, Entry, Firing, JobSpec, RecordId, Run, StoredJob, Takeover};

/// Stores a job whose only run has given up, and returns the report on that run. Finishing it makes
/// the dead letter, its history and its alert like any other's.
pub(crate) fn reject(
    records: &mut WorkingSet,
    id: &RecordId,
    spec: JobSpec,
    (node, node_name): (Uuid, Arc<str>),
    why: &str,
) -> Report {
    let (now, mut job) = (records.now, StoredJob { spec: spec.into(), state: Default::default() });
    let (number, fire) = (job.state.next_number(now), Firing::new(Cause::Enqueued, now));
    let run = Run::of(number, node, fire, now, Takeover::ByAge, Vec::new(), false, None);
    job.state.running.push(run);
    records.put(id, Entry { job: Some(job), ..Entry::default() });
    let end = RunResult::GaveUp(format!("a row of the inbox was rejected: {why}"));
    Report { job: id.clone(), number, node, node_name, ended: now, end, extras: None }
}
