//! Adding runs up.

use std::time::Duration;

use crate::model::{Cause, HistoryRecord, Outcome, Tally, Totals};

/// How long after its instant a run started. Later attempts and backfills are late on purpose.
pub(crate) fn lateness(record: &HistoryRecord) -> Option<Duration> {
    let started =
        record.started.filter(|_| record.is_first_start() && record.cause != Cause::Backfill)?;
    Some(started.since(record.scheduled))
}

pub(crate) fn count(tally: &mut Tally, history: &[HistoryRecord]) {
    let minute = |record: &HistoryRecord| Tally::minute_of(record.ended);
    for records in history.chunk_by(|a, b| minute(a) == minute(b)) {
        let sum = records.iter().map(totals).fold(Totals::default(), sum);
        if sum.runs > 0 || sum.missed > 0 {
            add(tally, minute(&records[0]), sum);
        }
    }
}

pub(crate) fn add(tally: &mut Tally, minute: i64, more: Totals) {
    let totals = tally.0.entry(minute).or_default();
    *totals = sum(*totals, more);
}

/// Takes a recount for a minute's totals, unless history has been trimmed and so holds less.
pub(crate) fn mend(tally: &mut Tally, minute: i64, recount: Totals) {
    let (totals, size) =
        (tally.0.entry(minute).or_default(), |it: Totals| it.runs.saturating_add(it.missed));
    if size(*totals) < size(recount) {
        *totals = recount;
    }
}

fn totals(record: &HistoryRecord) -> Totals {
    let late = lateness(record).map(|late| late.as_micros() as u64);
    let occurrences =
        || record.detail.as_ref().and_then(|detail| detail.stretch?.count).unwrap_or(1);
    Totals {
        runs: record.started.is_some().into(),
        failures: record.outcome.is_failure().into(),
        missed: if record.outcome == Outcome::Missed { occurrences() } else { 0 },
        timed: late.is_some().into(),
        lateness: late.unwrap_or(0),
        max_lateness: late.unwrap_or(0),
        duration: record
            .started
            .map_or(0, |started| record.ended.since(started).as_micros() as u64),
    }
}

pub(crate) fn sum(a: Totals, b: Totals) -> Totals {
    Totals {
        runs: a.runs.saturating_add(b.runs),
        failures: a.failures.saturating_add(b.failures),
        missed: a.missed.saturating_add(b.missed),
        timed: a.timed.saturating_add(b.timed),
        lateness: a.lateness.saturating_add(b.lateness),
        max_lateness: a.max_lateness.max(b.max_lateness),
        duration: a.duration.saturating_add(b.duration),
    }
}
