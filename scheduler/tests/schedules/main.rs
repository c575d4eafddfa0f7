//! Schedules, through the public API.

mod business_days;
mod calendars;
#[cfg(feature = "chrono")]
mod chrono_feature;
mod conversions;
mod cron_forms;
mod errors;
mod holiday_files;
mod limits;
mod previews;
mod properties;
mod rrule;
mod rrule_walk;
mod stored;
mod tsv;
mod vectors;

use campanile::schedule::{Calendars, Cron, Schedule, Timing, Zone};
use jiff::Timestamp;

fn at(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn cron_timing(expression: &str, zone: &str) -> Timing {
    Timing::new(Schedule::cron(expression).unwrap()).zone(zone.parse().unwrap())
}

fn cron_fires(cron: &Cron, zone: &Zone, after: Timestamp, count: usize) -> Vec<Timestamp> {
    let next = |after: &Timestamp| cron.next_after(*after, zone);
    std::iter::successors(next(&after), next).take(count).collect()
}

fn fires(timing: &Timing, calendars: &Calendars, after: &str, count: usize) -> Vec<String> {
    let table = timing.table("key", calendars).unwrap();
    table.preview(at(after)).take(count).map(|fire| fire.at.to_string()).collect()
}
