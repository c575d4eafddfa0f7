//! Durations, instants, dates and the like, from TOML's text or its own dates.

use std::str::FromStr;
use std::time::Duration;

use campanile::Rate;
use campanile::schedule::{Cron, IntoInstant, ScheduleError, Weekdays, parse_duration};
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use toml::de::DeValue;

use super::table::{Read, Value};

/// A zone, or anything else that the scheduler parses.
pub(super) fn parsed<T: FromStr<Err = ScheduleError>>(value: Value) -> Read<T> {
    value.text()?.parse().map_err(|error: ScheduleError| value.remark_on(error.span(), error))
}

pub(super) fn cron(value: Value) -> Read<Cron> {
    let cron: Cron = parsed(value)?;
    value.remarks.warnings.borrow_mut().extend(cron.weekday_note().map(|note| value.remark(note)));
    Ok(cron)
}

pub(super) fn duration(value: Value) -> Read<Duration> {
    let text =
        value.text().map_err(|_| value.expected(r#"a duration such as "90s" or "1h30m""#))?;
    parse_duration(text).map_err(|error| value.remark_on(error.span(), error))
}

pub(super) fn rate(value: Value) -> Read<Rate> {
    value.text().map_err(|_| value.expected(r#"a rate such as "50/s" or "1000/15m""#))?;
    parsed(value)
}

pub(super) fn instant(value: Value) -> Read<Timestamp> {
    written(value, "an instant")?.into_instant().map_err(|error| value.remark(error))
}

pub(super) fn date(value: Value) -> Read<Date> {
    // The parser would take a whole instant too, and drop the rest of it.
    let date = Some(written(value, "a date")?).filter(|text| !text.contains(':'));
    date.and_then(|text| text.parse().ok())
        .ok_or_else(|| value.remark("expected a date such as 2027-12-25"))
}

pub(super) fn time_of_day(value: Value) -> Read<Time> {
    campanile::schedule::parse_time_of_day(&written(value, "a time of day")?)
        .map_err(|_| value.remark(r#"expected a time of day such as "09:00" or "17:30:00""#))
}

/// `"MON-FRI"`, or `["SAT", "SUN"]`.
pub(super) fn weekdays(value: Value) -> Read<Weekdays> {
    let sets: Vec<Weekdays> = value.list(parsed)?;
    let week = jiff::civil::Weekday::Monday.cycle_forward().take(7);
    Ok(week.filter(|day| sets.iter().any(|set| set.contains(*day))).collect())
}

fn written(value: Value, what: &str) -> Read<String> {
    match value.raw() {
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Datetime(datetime) => Ok(datetime.to_string()),
        _ => Err(value.expected(what)),
    }
}
