//! Durations as people write them.

use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};

use super::ScheduleError;
use super::text::quoted;

/// Reads a duration such as `90s`, `1h30m`, `2 hours`, `PT5M` or `1d`.
///
/// A day is 24 hours and a week 7 days. Months and years have no fixed length and are refused.
///
/// ```
/// # use campanile::schedule::parse_duration;
/// assert_eq!(parse_duration("1h30m").unwrap().as_secs(), 5400);
/// ```
pub fn parse_duration(text: &str) -> Result<Duration, ScheduleError> {
    let refuse = |why: &str| {
        ScheduleError::new(format!("bad duration {}: {why}", quoted(text))).at(0..text.len())
    };
    let trimmed = text.trim();
    let signed = match trimmed.parse::<SignedDuration>() {
        Ok(signed) => signed,
        Err(_) => trimmed
            .parse::<Span>()
            .map_err(|_| match trimmed.parse::<u32>() {
                Ok(number) => refuse(&format!("it needs a unit, as in {number}s or {number}m")),
                Err(_) => refuse("write it like 500ms, 90s, 1h30m or 7d"),
            })?
            .to_duration(SpanRelativeTo::days_are_24_hours())
            .map_err(|_| refuse("months and years have no fixed length; use days, as in 30d"))?,
    };
    Duration::try_from(signed).map_err(|_| refuse("it is negative"))
}

/// Writes a duration the way [`parse_duration`] reads it.
///
/// ```
/// # use campanile::schedule::format_duration;
/// assert_eq!(format_duration(std::time::Duration::from_secs(5400)), "1h30m");
/// ```
pub fn format_duration(duration: Duration) -> String {
    /// jiff reads no more days than fit between two dates, but far more hours.
    const MOST_DAYS: u64 = 1_000_000;

    let (seconds, nanos) = (duration.as_secs(), u64::from(duration.subsec_nanos()));
    let days = Some(seconds / 86_400).filter(|days| *days <= MOST_DAYS).unwrap_or(0);
    let parts = [
        (days, "d"),
        (seconds / 3600 - days * 24, "h"),
        (seconds / 60 % 60, "m"),
        (seconds % 60, "s"),
        (nanos / 1_000_000, "ms"),
        (nanos / 1000 % 1000, "us"),
        (nanos % 1000, "ns"),
    ];
    let parts = parts.iter().filter(|(count, _)| *count > 0);
    let text: String = parts.map(|(count, unit)| format!("{count}{unit}")).collect();
    if text.is_empty() { "0s".into() } else { text }
}
