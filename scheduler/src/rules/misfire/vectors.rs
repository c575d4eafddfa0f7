//! The vectors for intervals and misfires.

#[path = "../../../tests/schedules/tsv.rs"]
mod tsv;

use std::fmt::Debug;
use std::str::FromStr;

use self::tsv::{Row, check_rows, expect_next};
use super::*;
use crate::schedule::{Calendar, Calendars, DailyWindow};

fn read<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn timing(row: &Row) -> Timing {
    let repeat = row["repeat_count"].parse().ok();
    let unit =
        [("second", 1), ("minute", 60), ("hour", 3600)].into_iter().find(|it| it.0 == row["unit"]);
    let elapsed =
        unit.map(|(_, seconds)| Duration::from_secs(seconds * read::<u64>(&row["interval"])));
    let schedule = match (&*row["kind"], elapsed) {
        ("cron", _) => Schedule::Cron(read(&row["expression"])),
        ("daily", Some(interval)) => {
            let (opens, closes) = row["window"].split_once('-').unwrap();
            let mut window = DailyWindow::new(read(opens), read(closes), interval);
            (window.weekdays, window.repeat) = (read(&row["weekdays"]), repeat);
            window.into()
        }
        (_, Some(interval)) => Schedule::Every { interval, repeat },
        (_, None) => Schedule::calendar_interval(read(&row["interval"]), read(&row["unit"])),
    };
    Timing {
        zone: read(&row["zone"]),
        start: row["start"].parse().ok(),
        end: row["end"].parse().ok(),
        calendar: row.get("calendar").filter(|it| *it != "-").map(|it| it.as_str().into()),
        ..Timing::new(schedule)
    }
}

/// Each calendar is named by the rest of the chain's text.
fn calendars(row: &Row) -> Calendars {
    let mut calendars = Calendars::default();
    let mut rest = Some(&*row["calendar"]).filter(|it| *it != "-");
    while let Some(name) = rest {
        let (kind, values) = name.split('+').next().unwrap().split_once(':').unwrap();
        let mut calendar = match kind {
            "weekly" => Calendar::weekly(read(values)),
            "monthly" => Calendar::monthly(values.split(',').map(read)),
            "annual" => Calendar::annual(values.split(',').map(read)),
            "holiday" => Calendar::holiday(values.split(',').map(read)),
            "daily" => Calendar::daily(read(&values[..8]), read(&values[9..])),
            _ => Calendar::cron(read(values)),
        };
        rest = name.split_once('+').map(|(_, rest)| rest);
        (calendar.zone, calendar.base) = (read(&row["zone"]), rest.map(Into::into));
        calendars.insert(name.into(), calendar);
    }
    calendars
}

#[test]
fn intervals_and_windows_fire_as_in_quartz() {
    check_rows("interval-next.tsv", |row| {
        let (timing, calendars, after) = (timing(row), Calendars::default(), read(&row["after"]));
        let table = timing.table("key", &calendars).unwrap();
        let mut cursor = table.begin(read(&row["start"]));
        // Only fires that run use up a window's count, so those are played one by one.
        if timing.schedule.repeat().is_none() {
            (cursor, _) = table.skip_through(cursor, after);
        }
        let fires: Vec<_> =
            table.upcoming(cursor).skip_while(|&fire| fire <= after).take(8).collect();
        expect_next(row, &fires)
    });
}

#[test]
fn misfires_are_handled_as_in_quartz() {
    check_rows("misfire.tsv", |row| {
        let (timing, calendars, now) = (timing(row), calendars(row), read(&row["now"]));
        let table = timing.table("key", &calendars).unwrap();
        let misfire = match &*row["instruction"] {
            // Only a simple trigger's `smart` depends on the repeat count.
            "smart" if row["kind"] == "calendar" => Misfire::FireOnce,
            name => read(&name.replace('_', "-")),
        };
        let policy = Policy { misfire, threshold: Duration::from_secs(60), horizon: None };
        let step = |cursor, now| decide(&table, cursor, policy, Duration::ZERO, now);

        let mut cursor = table.begin(read(&row["start"]));
        for _ in 0..read(&row["times_fired"]) {
            cursor = step(cursor, cursor.next().ok_or("ran out early")?).cursor;
        }
        if cursor.next() != Some(read(&row["missed"])) {
            return Err(format!("missed {:?} instead", cursor.next()));
        }

        let resolution = step(cursor, now);
        let first = resolution.run.map(|run| if misfire == Misfire::FireAll { run } else { now });
        let remaining = row["remaining"].parse::<usize>().ok();
        let fires = first.into_iter().chain(table.upcoming(resolution.cursor));
        let fires: Vec<_> = fires.take(remaining.map_or(100, |count| count + 1)).collect();
        expect_next(row, &fires[..fires.len().min(5)])?;
        match resolution.misfired && fires.len() == remaining.unwrap_or(100) {
            true => Ok(()),
            false => Err(format!("{} remain after {resolution:?}", fires.len())),
        }
    });
}
