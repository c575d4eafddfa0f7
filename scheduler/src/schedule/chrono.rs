//! The `chrono` feature: `chrono`, `chrono-tz` and `cron` values at the boundary.

use ::chrono::{DateTime, TimeDelta, TimeZone, Utc};
use ::cron::TimeUnitSpec;
use jiff::{SignedDuration, Timestamp};

use super::convert::out_of_range;
use super::text::{WEEKDAYS, ranges};
use super::{Cron, IntoCron, IntoInstant, IntoZone, ScheduleError, Zone};

/// Reads an instant back as chrono's.
///
/// ```
/// use campanile::schedule::{IntoCron, IntoInstant, IntoZone, ToChrono};
/// use chrono::{TimeZone, Utc};
///
/// let cron = "0 0 9 * * Mon-Fri".parse::<cron::Schedule>()?.into_cron()?;
/// let zone = chrono_tz::Europe::Rome.into_zone()?;
/// let after = Utc.with_ymd_and_hms(2027, 1, 2, 0, 0, 0).unwrap().into_instant()?;
///
/// let next = cron.next_after(after, &zone).unwrap().to_chrono();
/// assert_eq!(next, Utc.with_ymd_and_hms(2027, 1, 4, 8, 0, 0).unwrap());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait ToChrono {
    /// The same instant, in UTC.
    fn to_chrono(self) -> DateTime<Utc>;
}

impl ToChrono for Timestamp {
    fn to_chrono(self) -> DateTime<Utc> {
        // chrono's range is far wider than jiff's, so this cannot overflow.
        DateTime::UNIX_EPOCH
            + TimeDelta::seconds(self.as_second())
            + TimeDelta::nanoseconds(self.subsec_nanosecond().into())
    }
}

impl<Tz: TimeZone> IntoInstant for DateTime<Tz> {
    fn into_instant(self) -> Result<Timestamp, ScheduleError> {
        let nanos = SignedDuration::from_nanos(self.timestamp_subsec_nanos().into());
        let since_1970 = SignedDuration::from_secs(self.timestamp()) + nanos;
        Timestamp::from_duration(since_1970).map_err(out_of_range)?.into_instant()
    }
}

impl IntoZone for chrono_tz::Tz {
    fn into_zone(self) -> Result<Zone, ScheduleError> {
        self.name().parse()
    }
}

impl IntoZone for Utc {
    fn into_zone(self) -> Result<Zone, ScheduleError> {
        Ok(Zone::utc())
    }
}

/// The expression is written afresh from the parsed values, because the `cron` crate reads some
/// text differently: its weekdays are numbered without a `?`, and both day fields must match.
impl IntoCron for &::cron::Schedule {
    fn into_cron(self) -> Result<Cron, ScheduleError> {
        let number = |value: u32| value.to_string();
        let name = |day: u32| WEEKDAYS[day as usize - 1][..3].to_uppercase();
        let (day, weekday) =
            (field(self.days_of_month(), number), field(self.days_of_week(), name));
        let (day, weekday) = match (&*day, &*weekday) {
            (_, "*") => (day, "?".into()),
            ("*", _) => ("?".into(), weekday),
            _ => (day, format!("+{weekday}")),
        };
        let mut fields = vec![
            field(self.seconds(), number),
            field(self.minutes(), number),
            field(self.hours(), number),
            day,
            field(self.months(), number),
            weekday,
        ];
        if !self.years().is_all() {
            fields.push(field(self.years(), number));
        }
        fields.join(" ").parse()
    }
}

impl IntoCron for ::cron::Schedule {
    fn into_cron(self) -> Result<Cron, ScheduleError> {
        (&self).into_cron()
    }
}

fn field(values: &impl TimeUnitSpec, name: impl Fn(u32) -> String) -> String {
    if values.is_all() { "*".into() } else { ranges(values.iter(), "-", name).join(",") }
}
