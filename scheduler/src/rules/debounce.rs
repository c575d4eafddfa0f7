//! Letting a later call with a de-duplication key replace the job that waits.

use std::sync::Arc;

use super::{WorkingSet, route, turns};
use crate::model::{Entry, IfWaiting, JobSpec, RecordId, Request};

/// Gives a job what a later call asks for, unless it has begun. Says whether it did.
pub(super) fn replace(
    records: &mut WorkingSet,
    id: &RecordId,
    spec: &JobSpec,
    new: &Request,
) -> bool {
    let request = records.get::<Entry>(id).and_then(|entry| entry.request.as_ref());
    if !request.is_some_and(|request| request.fire.is_first_start()) {
        return false;
    }
    let Some(Entry { job: Some(job), request: Some(request), .. }) = records.edit(id) else {
        return false;
    };
    job.spec = Arc::new(JobSpec { args: spec.args.clone(), ..JobSpec::clone(&job.spec) });
    if spec.options.if_waiting == IfWaiting::Reschedule {
        let before = request.due;
        (request.due, request.fire.scheduled, request.dated) = (new.due, new.due, new.dated);
        cap(request, spec);
        if request.due != before {
            turns::give_up(records, id);
            route::place(records, id);
        }
    }
    true
}

/// Holds a start to the longest wait, which counts from the first call.
pub(super) fn cap(request: &mut Request, spec: &JobSpec) {
    if let Some(wait) = spec.options.longest_wait {
        request.due = request.due.min(request.made + wait);
        request.fire.scheduled = request.due;
    }
}
