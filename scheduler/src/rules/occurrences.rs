//! Requests that stand for many occurrences: a backfill, or what was due when a trigger was edited.

use jiff::Timestamp;

use super::WorkingSet;
use crate::model::{Moment, Occurrences, RecordId, Request};
use crate::schedule::{Calendars, Stretch, Timetable};

/// Counting walks over every occurrence, so it ends here.
pub(crate) const MOST_COUNTED: usize = 1_000_000;

/// The occurrences strictly after an instant.
pub(crate) fn after(
    table: &Timetable,
    series: &Occurrences,
    instant: Moment,
) -> impl Iterator<Item = Timestamp> {
    let first = table.next_after(series.cursor, instant.into());
    let all = std::iter::successors(first, |&last| table.next_after(series.cursor, last));
    all.take_while(|&at| Moment::from(at) <= series.until)
}

/// Calls `work` with the timetable of a request's series, if it has one.
fn with_table<T>(
    records: &WorkingSet,
    job_id: &RecordId,
    Request { fire, series, calendars, .. }: &Request,
    work: impl FnOnce(&Timetable, &Occurrences) -> T,
) -> Result<Option<T>, String> {
    let Some(series) = series else { return Ok(None) };
    let key = fire.trigger.as_ref().unwrap_or(&job_id.key);
    let own = (!calendars.is_empty()).then(|| Calendars::from_iter(calendars.clone()));
    let table = series
        .timing
        .table(key, own.as_ref().unwrap_or(&records.cluster.calendars))
        .map_err(|e| e.to_string())?;
    Ok(Some(work(&table, series)))
}

/// The occurrence that follows a request's own, and the instant that it was moved from.
pub(super) fn next(
    records: &WorkingSet,
    job_id: &RecordId,
    request: &Request,
) -> Result<Option<(Moment, Option<Moment>)>, String> {
    let found = with_table(records, job_id, request, |table, series| {
        let next = after(table, series, request.fire.scheduled).next()?;
        Some((next.into(), table.nominal(series.cursor, next).map(Moment::from)))
    });
    Ok(found?.flatten())
}

/// All that a request has yet to run, if it is such a request.
pub(super) fn left(records: &WorkingSet, job_id: &RecordId, request: &Request) -> Option<Stretch> {
    let (first, until) = (request.fire.scheduled.into(), request.series.as_ref()?.until.into());
    let counted = with_table(records, job_id, request, |table, series| {
        let rest = after(table, series, request.fire.scheduled);
        rest.take(MOST_COUNTED).fold((first, 1), |(_, count), at| (at, count + 1))
    });
    Some(match counted {
        Ok(Some((last, count))) if count <= MOST_COUNTED => {
            Stretch { first, last, count: Some(count as u64) }
        }
        _ => Stretch { first, last: until, count: None },
    })
}
