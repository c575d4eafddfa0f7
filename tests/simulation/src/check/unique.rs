//! A de-duplication key names one job of each kind, until that is cancelled.

use std::collections::BTreeMap;

use campanile::Outcome;

use super::{Case, Promise, Verdict};
use crate::history::{Action, Operation};

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    let (mut holders, mut kinds) = (BTreeMap::new(), BTreeMap::new());
    for action in case.history.acknowledged() {
        let Operation::Enqueue { job, kind, unique_key: Some(key), .. } = &action.operation else {
            continue;
        };
        let records = &case.job(job).records;
        if records.last().is_none_or(|record| record.outcome != Outcome::Cancelled)
            && let Some(other) = holders.insert((kind, key), job).filter(|&other| other != job)
        {
            verdict.broken(Promise::Once, format!("{other} and {job} both have the key {key:?}"));
        }
        if kinds.insert(job, kind).is_some_and(|other| other != kind) {
            verdict
                .broken(Promise::NothingLost, format!("another kind's job stood for {action:?}"));
        }
        let frees = |cancel: &Action| {
            cancel.during.end < action.during.start
                && matches!(&cancel.operation, Operation::Cancel { job: its } if its == job)
        };
        if records.iter().all(|record| !record.claimed) && case.history.acknowledged().any(frees) {
            verdict.broken(Promise::NothingLost, format!("a cancelled job stood for {action:?}"));
        }
    }
}
