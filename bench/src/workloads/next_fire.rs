//! The first fire after each of many instants, scattered over a year, by us and by the `cron` crate.
//!
//! Their answers differ where an hour is repeated. Asked in its second pass, `cron` answers with an
//! instant of the first; asked at the end of the first, it skips the second.

use std::hint::black_box;
use std::time::Instant;

use campanile::Timestamp;
use campanile::schedule::{Cron, Zone};
use chrono::{TimeZone, Utc};
use serde_json::json;

use crate::rig::report::Report;
use crate::rig::{Bench, Outcome};

/// Both read these alike.
const EXPRESSIONS: [&str; 6] = [
    "* * * * * ?",
    "0 */5 * * * ?",
    "0 0 9 ? * MON-FRI",
    "0 15,45 8-18 ? * MON-FRI",
    "0 0 0 1 * ?",
    "0 0 12 29 2 ?",
];
/// The first second of 2027.
const YEAR_START: i64 = 1_798_761_600;
const YEAR: i64 = 365 * 86_400;
/// A prime number of seconds, so that each instant is far from the last.
const STRIDE: i64 = 12_345_701;

#[derive(clap::Args)]
pub struct Case {
    #[arg(long, default_value_t = 50_000)]
    instants: i64,

    /// The zone that is measured beside UTC
    #[arg(long, default_value = "America/New_York")]
    zone: String,
}

pub fn run(bench: &Bench, case: Case) -> Outcome {
    let seconds: Vec<_> = (0..case.instants).map(|n| YEAR_START + n * STRIDE % YEAR).collect();
    let zone: Zone = case.zone.parse()?;
    let their_zone = zone.name().parse::<chrono_tz::Tz>().map_err(|error| error.to_string())?;
    for expression in EXPRESSIONS {
        compare(bench, expression, &seconds, &Zone::utc(), &Utc)?;
        compare(bench, expression, &seconds, &zone, &their_zone)?;
    }
    Ok(())
}

fn compare(
    bench: &Bench,
    expression: &str,
    seconds: &[i64],
    zone: &Zone,
    their_zone: &impl TimeZone,
) -> Outcome {
    let (ours, theirs) = (expression.parse::<Cron>()?, expression.parse::<cron::Schedule>()?);
    let instants: Vec<_> = seconds.iter().flat_map(|&at| Timestamp::from_second(at)).collect();
    let dates: Vec<_> =
        seconds.iter().map(|&at| their_zone.timestamp_opt(at, 0).unwrap()).collect();

    let case = json!({ "expression": expression, "zone": zone.name(), "instants": seconds.len() });
    let mut report = Report::new("next-fire", None, case);
    for _ in 0..bench.runs {
        let (our_ns, our_fires) =
            time(&instants, |&at| Some(ours.next_after(at, zone)?.as_second()));
        let (their_ns, their_fires) = time(&dates, |at| Some(theirs.after(at).next()?.timestamp()));
        let differing = our_fires.iter().zip(&their_fires).filter(|(a, b)| a != b).count();
        let past = their_fires.iter().zip(seconds).filter(|&(&fire, &at)| fire <= Some(at)).count();
        report.add(&[
            ("campanile_ns", our_ns),
            ("cron_ns", their_ns),
            ("ratio", their_ns / our_ns),
            ("answers_differing", differing as f64),
            ("cron_answers_in_the_past", past as f64),
        ]);
    }
    report.finish();
    Ok(())
}

/// Nanoseconds per call, and the answers.
fn time<T>(instants: &[T], next: impl Fn(&T) -> Option<i64>) -> (f64, Vec<Option<i64>>) {
    // Written to beforehand, so that no page fault is timed.
    let mut fires = vec![Some(1); instants.len()];
    let began = Instant::now();
    for (fire, at) in fires.iter_mut().zip(instants) {
        *fire = next(black_box(at));
    }
    (began.elapsed().as_nanos() as f64 / instants.len() as f64, fires)
}
