//! What must hold for any input. `fuzz/` searches for one that breaks it, and a test runs the seeds.
//!
//! Each target panics if a property fails, and returns whether its input was accepted.

mod cron;
mod rrule;
mod timetable;

use fastrand::Rng;
use jiff::Timestamp;

pub use self::cron::cron;
pub use self::rrule::{holiday_file, rrule};
pub use self::timetable::timetable;
use crate::schedule::{ScheduleError, Zone};

/// With gaps at midnight, of half an hour, of two hours and of a whole day.
const ZONES: [&str; 10] = [
    "UTC",
    "Africa/Casablanca",
    "Africa/Monrovia",
    "America/Havana",
    "America/New_York",
    "Antarctica/Troll",
    "Asia/Kathmandu",
    "Australia/Lord_Howe",
    "Europe/Dublin",
    "Pacific/Apia",
];

/// Picks whatever the input leaves open, in the same way each time.
fn dice(input: &[u8]) -> Rng {
    Rng::with_seed(xxhash_rust::xxh3::xxh3_64(input))
}

fn any_zone(dice: &mut Rng) -> Zone {
    ZONES[dice.usize(..ZONES.len())].parse().unwrap()
}

/// From 1970 to 2200 and often near a clock change, but now and then at either end of time.
fn any_instant(dice: &mut Rng, zone: &Zone) -> Timestamp {
    let plain = Timestamp::from_microsecond(dice.i64(0..7_260_000_000_000_000)).unwrap();
    let change = zone.time_zone().following(plain).next().map_or(plain, |it| it.timestamp());
    match dice.u8(..16) {
        0 => between(dice, Timestamp::MIN, Timestamp::MAX),
        1 => [Timestamp::MIN, Timestamp::MAX][dice.usize(..2)],
        2..10 => Timestamp::from_second(change.as_second() + dice.i64(-9000..4000)).unwrap(),
        _ => plain,
    }
}

/// A whole microsecond, with both ends included if they are whole.
fn between(dice: &mut Rng, first: Timestamp, last: Timestamp) -> Timestamp {
    let micros = dice.i64(first.as_microsecond()..=last.as_microsecond());
    Timestamp::from_microsecond(micros).unwrap_or(first).clamp(first, last)
}

fn assert_fit_to_show(error: &ScheduleError) {
    let message = error.to_string();
    assert!(message.len() < 4000 && !message.contains(char::is_control), "{message:?}");
}

#[cfg(test)]
mod tests {
    include!(concat!(env!("CARGO_MANIFEST_DIR"), "/../fuzz/run_seeds.rs"));

    #[test]
    fn the_seeds_have_every_property() {
        run_seeds("cron", super::cron);
        run_seeds("holiday_file", super::holiday_file);
        run_seeds("rrule", super::rrule);
        run_seeds("timetable", super::timetable);
    }
}
