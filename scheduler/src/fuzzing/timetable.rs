use std::collections::BTreeMap;
use std::iter;
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{any_instant, any_zone, assert_fit_to_show, dice};
use crate::rules::misfire::{self, Policy};
use crate::schedule::{
    Calendar, Calendars, Cursor, IfExcluded, Misfire, Schedule, Timetable, Timing,
};

const KEY: &str = "key";
/// More than a stretch counts one by one.
const WALKED: usize = 150;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Stored(Timing, BTreeMap<String, Calendar>);

/// The input is a JSON array of a timing and of calendars by name.
pub fn timetable(input: &[u8]) -> bool {
    let Ok(stored) = serde_json::from_slice::<Stored>(input) else { return false };
    assert_eq!(stored, serde_json::from_str(&serde_json::to_string(&stored).unwrap()).unwrap());
    let (Stored(mut timing, calendars), dice) = (stored, &mut dice(input));
    if timing.effective_zone().is_utc() {
        timing.zone = any_zone(dice);
    }
    assert!(!timing.describe(KEY).contains(char::is_control));
    assert!(calendars.values().all(|it| !it.describe().contains(char::is_control)));

    let mut problems = timing.problems();
    problems.extend(calendars.values().flat_map(Calendar::problems));
    let calendars = Calendars::from_iter(calendars);
    let table = timing.table(KEY, &calendars).map_err(|error| problems.push(error));
    problems.iter().for_each(assert_fit_to_show);
    let Some(table) = table.ok().filter(|_| problems.is_empty()) else { return false };

    let now = match timing.start.filter(|_| dice.bool()) {
        Some(start) => start,
        None => any_instant(dice, &timing.zone),
    };
    let cursor = table.begin(now);
    previews(&table, &calendars, now);
    if cursor.next().is_some() {
        assert!(timing.can_ever_fire(KEY, &calendars), "{cursor:?} in {}", timing.zone);
        calendar_drops_only_what_it_excludes(&table, &calendars, cursor, now);
        stretches(&table, cursor, dice);
        misfires(&table, cursor, dice);
    }
    true
}

fn previews(table: &Timetable<'_>, calendars: &Calendars, now: Timestamp) {
    let (timing, mut previous) = (table.timing(), now);
    for fire in table.preview(now).take(4) {
        let context = format!("{fire:?} after {previous} in {}", timing.zone);
        assert!(previous < fire.at && fire.at <= fire.due, "{context}");
        assert!(fire.due.duration_since(fire.at).unsigned_abs() <= timing.jitter, "{context}");
        let nominal = fire.nominal.unwrap_or(fire.at);
        assert!(timing.start.is_none_or(|start| start <= nominal), "{context}");
        assert!(timing.end.is_none_or(|end| nominal <= end), "{context}");
        let excluder = timing.calendar.as_ref().and_then(|it| calendars.excluded_by(it, fire.at));
        assert_eq!(excluder, None, "{context}");
        assert!(fire.note.is_none_or(|note| !note.to_string().is_empty()));
        previous = fire.at;
    }
}

/// The search leaps; this tries every beat.
fn calendar_drops_only_what_it_excludes(
    table: &Timetable<'_>,
    calendars: &Calendars,
    cursor: Cursor,
    now: Timestamp,
) {
    let bare = Timing { calendar: None, ..table.timing().clone() };
    if matches!(bare.schedule, Schedule::BusinessDay(_)) {
        return;
    }
    let beats = bare.table(KEY, calendars).unwrap();
    if bare.if_excluded != IfExcluded::Skip {
        // Each beat fires where it lands.
        for beat in walk(&beats, cursor, now).take(3) {
            let moved = table.excluded_after(cursor, just_before(beat));
            if let Some(landing) = moved.map_or(Some(beat), |(_, landing)| landing) {
                let found = table.next_after(cursor, just_before(landing));
                assert_eq!(found, Some(landing), "{beat} in {}", bare.zone);
            }
        }
        return;
    }
    let allowed = walk(&beats, cursor, now).filter(|beat| !table.excludes(*beat)).take(3);
    let mut after = now;
    for beat in allowed {
        assert_eq!(table.next_after(cursor, after), Some(beat), "after {after} in {}", bare.zone);
        after = beat;
    }
}

/// Skipping bisects; this walks.
fn stretches(table: &Timetable<'_>, cursor: Cursor, dice: &mut Rng) {
    let first = cursor.next().unwrap();
    let most = if dice.u8(..4) == 0 { WALKED } else { 3 };
    let walked: Vec<_> = iter::once(first).chain(walk(table, cursor, first)).take(most).collect();
    let index = dice.usize(walked.len() / 2..walked.len());
    let (moved, stretch) = table.skip_through(cursor, walked[index]);
    let (stretch, zone) = (stretch.unwrap(), &table.timing().zone);
    assert_eq!(moved.next(), table.next_after(cursor, walked[index]), "{stretch:?} in {zone}");
    // A fixed delay has one occurrence at a time.
    let index = if table.fire(cursor, first).awaits_run() { 0 } else { index };
    assert_eq!((stretch.first, stretch.last), (first, walked[index]), "in {zone}");
    assert!(stretch.count.is_none_or(|count| count == index as u64 + 1), "{stretch:?} in {zone}");
}

/// Whatever is decided, the oldest occurrence is accounted for, none runs early, and it moves on.
fn misfires(table: &Timetable<'_>, cursor: Cursor, dice: &mut Rng) {
    let oldest = cursor.next().unwrap();
    let misfire = Misfire::ALL[dice.usize(..Misfire::ALL.len())];
    let horizon = (misfire == Misfire::FireAll && dice.bool()).then(|| any_duration(dice));
    let policy = Policy { misfire, threshold: any_duration(dice), horizon };
    let Ok(now) = table.due(oldest).checked_add(any_duration(dice)) else { return };
    if now == Timestamp::MAX || !misfire::problems(table.timing(), policy).is_empty() {
        return;
    }
    let verdict = misfire::decide(table, cursor, policy, Duration::ZERO, now);
    let zone = &table.timing().zone;
    let context = format!("{verdict:?} by {policy:?} from {oldest} at {now} in {zone}");
    let dropped = verdict.dropped.into_iter().flat_map(|it| [it.first, it.last]);
    let mut handled: Vec<_> = dropped.collect();
    handled.dedup();
    handled.extend(verdict.run);
    assert_eq!(handled.first(), Some(&oldest), "{context}");
    assert!(handled.iter().all(|at| table.due(*at) <= now && !table.excludes(*at)), "{context}");
    handled.extend(verdict.cursor.next());
    assert!(handled.is_sorted_by(|a, b| a < b), "{context}");
}

fn just_before(instant: Timestamp) -> Timestamp {
    instant.checked_sub(Duration::from_micros(1)).unwrap_or(instant)
}

fn walk(
    table: &Timetable<'_>,
    cursor: Cursor,
    after: Timestamp,
) -> impl Iterator<Item = Timestamp> {
    iter::successors(Some(after), move |&at| table.next_after(cursor, at)).skip(1).take(WALKED)
}

/// From a microsecond to nine years, with every magnitude as likely.
fn any_duration(dice: &mut Rng) -> Duration {
    let most = 1 << dice.u8(..=48);
    Duration::from_micros(dice.u64(1..=most))
}
