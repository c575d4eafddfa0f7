//! The fires of recurrence rules, by us and by the `rrule` crate.
//!
//! A scheduler asks for the next fire after an instant, which that crate answers by walking from the
//! start. So fires are also taken one after another from the start, which suits it best. Both sides
//! parse beforehand. The rules keep clear of the hours in which the clocks change, where the two
//! differ on purpose.

use std::hint::black_box;
use std::time::Instant;

use campanile::Timestamp;
use campanile::schedule::{Calendars, Schedule, Timing};
use rrule::RRuleSet;
use serde_json::json;

use crate::rig::report::Report;
use crate::rig::{Bench, Outcome};

const RULES: [&str; 7] = [
    "FREQ=MINUTELY;INTERVAL=15;BYHOUR=9,10,11,12,13,14,15,16",
    "FREQ=DAILY",
    "FREQ=DAILY;COUNT=1000",
    "FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,WE,FR",
    "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
    "FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13",
    "FREQ=YEARLY;BYMONTH=11;BYDAY=4TH",
];
/// The first second of 2027, a few days before the rules start.
const YEAR_START: i64 = 1_798_761_600;
const YEAR: i64 = 365 * 86_400;
/// A prime number of seconds, so that each instant is far from the last.
const STRIDE: i64 = 12_345_701;
/// Fires taken one after another. The rarest rule has that many before 2099, where the other
/// crate's zone data ends.
const IN_A_ROW: usize = 70;

#[derive(clap::Args)]
pub struct Case {
    /// How many instants of the rules' first year are asked about, and how many rows are taken
    #[arg(long, default_value_t = 500)]
    instants: i64,

    #[arg(long, default_value = "America/New_York")]
    zone: String,
}

pub fn run(bench: &Bench, case: Case) -> Outcome {
    let seconds: Vec<_> = (0..case.instants).map(|n| YEAR_START + n * STRIDE % YEAR).collect();
    let calendars = Calendars::default();
    for rule in RULES {
        let text = format!("DTSTART;TZID={}:20270104T090000\nRRULE:{rule}", case.zone);
        let (timing, set) = (Timing::new(Schedule::rrule(&text)?), text.parse::<RRuleSet>()?);
        timing.table("", &calendars)?;
        // A node makes the timetable anew for each fire, so that is timed too.
        let ours = |after: i64, count: usize| {
            let table = timing.table("", &calendars).ok()?;
            let fire = table.preview(Timestamp::from_second(after).ok()?).nth(count - 1)?;
            Some(fire.at.as_second())
        };
        let theirs = |after: i64, count: usize| {
            set.into_iter().map(|at| at.timestamp()).filter(|&at| at > after).nth(count - 1)
        };

        let case = json!({ "rule": rule, "zone": case.zone, "instants": seconds.len() });
        let mut report = Report::new("rrule", None, case);
        for _ in 0..bench.runs {
            let (our_next, our_fires) = time(&seconds, |at| ours(at, 1));
            let (their_next, their_fires) = time(&seconds, |at| theirs(at, 1));
            let (our_row, our_lasts) = time(&seconds, |_| ours(YEAR_START, IN_A_ROW));
            let (their_row, their_lasts) = time(&seconds, |_| theirs(YEAR_START, IN_A_ROW));
            let answers =
                our_fires.iter().zip(&their_fires).chain(our_lasts.iter().zip(&their_lasts));
            report.add(&[
                ("next_campanile_ns", our_next),
                ("next_rrule_ns", their_next),
                ("next_ratio", their_next / our_next),
                ("in_a_row_campanile_ns", our_row / IN_A_ROW as f64),
                ("in_a_row_rrule_ns", their_row / IN_A_ROW as f64),
                ("in_a_row_ratio", their_row / our_row),
                ("answers_differing", answers.filter(|(a, b)| a != b).count() as f64),
            ]);
        }
        report.finish();
    }
    Ok(())
}

/// Nanoseconds per call, and the answers.
fn time(instants: &[i64], ask: impl Fn(i64) -> Option<i64>) -> (f64, Vec<Option<i64>>) {
    let began = Instant::now();
    let answers: Vec<_> = instants.iter().map(|&at| ask(black_box(at))).collect();
    (began.elapsed().as_nanos() as f64 / instants.len() as f64, answers)
}
