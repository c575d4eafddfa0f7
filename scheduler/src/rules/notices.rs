//! What a notice does to the record that it is for.

use super::history::Why;
use super::{WorkingSet, batch, chores, request, runs, steps, ties, unique};
use crate::model::{Notice, Party, RecordId, Stop};

/// The records that `deliver` reads. Some are known only once others have been read.
pub(crate) fn needs(records: &WorkingSet, notice: &Notice, needed: &mut Vec<RecordId>) {
    let id = notice.recipient();
    if let Notice::PredecessorCancelled { .. } | Notice::BatchCancelled { .. } = notice {
        needed.extend(records.job(&id).and_then(|job| unique::id(&job.spec)));
    } else if let Notice::Step(notice) = notice {
        steps::needs(notice, needed);
    }
    needed.push(id);
}

pub(crate) fn deliver(records: &mut WorkingSet, notice: Notice) {
    let id = notice.recipient();
    match notice {
        Notice::Met { to, count } => met(records, &to, count),
        Notice::PredecessorCancelled { to } => cancel(records, &to, Why::ParentFailed),
        Notice::BatchCancelled { to } => cancel(records, &to, Why::BatchCancelled),
        Notice::MembersEnded { change, .. } => batch::count(records, &id, change),
        Notice::Step(notice) => steps::deliver(records, *notice),
    }
}

fn met(records: &mut WorkingSet, to: &Party, count: u64) {
    let id = to.id();
    if ties::is_over(records, to) || ties::of(records, &id).is_none_or(|ties| ties.unmet == 0) {
        return;
    }
    let Some(ties) = ties::edit(records, &id) else { return };
    ties.unmet = ties.unmet.saturating_sub(count);
    match to {
        _ if ties.unmet > 0 => {}
        Party::Job(_) => chores::let_follow(records, &id),
        Party::Batch(..) => batch::start(records, &id),
    }
}

fn cancel(records: &mut WorkingSet, to: &Party, why: Why) {
    let id = to.id();
    match to {
        _ if ties::is_over(records, to) => {}
        Party::Batch(..) => _ = batch::cancel(records, &id),
        Party::Job(_) => match records.job(&id).and_then(|job| job.state.running.first()) {
            Some(run) => _ = runs::stop(records, &id, run.number, Stop::Cancelled),
            None => _ = request::withdraw(records, &id, why),
        },
    }
}
