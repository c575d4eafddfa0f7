//! Trouble stays local: what hangs delays nothing else, and a slow store kills no run.

use campanile::Outcome;
use campanile::schedule::Calendars;

use super::{Case, Promise, Verdict};
use crate::history::FaultKind;

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    let history = case.history;
    let mut broken = |message| verdict.broken(Promise::TroubleStaysLocal, message);
    if let Some(key) = &history.bystander {
        let (terms, calendars) = (&history.triggers[key], Calendars::default());
        let table = terms.timings[0].table(key, &calendars).expect("a timing that was stored");
        let is_on_time = |&at: &_| {
            let mut runs = case.job(&terms.job).executions.iter();
            runs.any(|run| run.scheduled == at && run.during.start <= at + history.tolerance)
        };
        let instants = table.preview(terms.stored_by).map(|fire| fire.at);
        let mut due = instants.take_while(|&at| at + history.tolerance < history.calm.end);
        if let Some(at) = due.find(|at| !is_on_time(at)) {
            broken(format!("{key} did not fire on time at {at}"));
        }
    }
    let was_only_slow = history.actions.is_empty()
        && !history.faults.is_empty()
        && history.faults.iter().all(|fault| fault.kind == FaultKind::SlowStore);
    let killed = history.records.iter().filter(|record| record.outcome == Outcome::Interrupted);
    for record in killed.filter(|_| was_only_slow) {
        broken(format!("a slow store cost {record}"));
    }
}
