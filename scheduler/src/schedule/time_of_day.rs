//! A time of day as people write it.

use jiff::civil::Time;

use super::ScheduleError;

/// Reads a time of day such as `9:00`, `09:00` or `17:30:15`.
///
/// ```
/// use campanile::schedule::parse_time_of_day;
///
/// assert_eq!(parse_time_of_day("9:00").unwrap().to_string(), "09:00:00");
/// assert!(parse_time_of_day("2027-03-01T09:00").is_err());
/// ```
pub fn parse_time_of_day(text: &str) -> Result<Time, ScheduleError> {
    let padding = if text.find(':') == Some(1) { "0" } else { "" };
    // The parser would take a whole instant too, and drop the rest of it.
    let time = format!("{padding}{text}").parse().ok().filter(|_| !text.contains(['-', '+']));
    time.ok_or_else(|| ScheduleError::new("write a time of day such as 09:00"))
}
