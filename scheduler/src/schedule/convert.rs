//! What is accepted wherever a zone, an expression or an instant is asked for.
//!
//! Each conversion returns its error, so that a builder can report all of them together.

use std::time::SystemTime;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::text::quoted;
use super::units::{ceil, instant};
use super::{Cron, ScheduleError, Zone};

/// A [`Zone`], its name, jiff's `TimeZone`, or with the `chrono` feature `chrono_tz::Tz`.
///
/// Only the name is kept: the rules are always those compiled in.
pub trait IntoZone {
    /// Converts, or says why not.
    fn into_zone(self) -> Result<Zone, ScheduleError>;
}

/// A [`Cron`], its text, or with the `chrono` feature `cron::Schedule`.
pub trait IntoCron {
    /// Converts, or says why not.
    fn into_cron(self) -> Result<Cron, ScheduleError>;
}

/// jiff's `Timestamp` or `ZonedDateTime`, a `SystemTime`, RFC 3339 text, or with the `chrono`
/// feature `chrono::DateTime`.
pub trait IntoInstant {
    /// Converts, or says why not. It rounds up to a whole microsecond, so nothing fires early.
    fn into_instant(self) -> Result<Timestamp, ScheduleError>;
}

/// Implements a conversion once for each `Type => |value| result`.
macro_rules! conversions {
    ($trait:ident::$method:ident -> $output:ty { $($type:ty => |$value:ident| $result:expr,)* }) => {
        $(impl $trait for $type {
            fn $method(self) -> Result<$output, ScheduleError> {
                let $value = self;
                $result
            }
        })*
    };
}

conversions!(IntoZone::into_zone -> Zone {
    Zone => |zone| Ok(zone),
    &Zone => |zone| Ok(zone.clone()),
    &str => |name| name.parse(),
    String => |name| name.parse(),
    &String => |name| name.parse(),
    TimeZone => |zone| Zone::named_like(&zone),
    &TimeZone => |zone| Zone::named_like(zone),
});

conversions!(IntoCron::into_cron -> Cron {
    Cron => |cron| Ok(cron),
    &Cron => |cron| Ok(cron.clone()),
    &str => |text| text.parse(),
    String => |text| text.parse(),
    &String => |text| text.parse(),
});

conversions!(IntoInstant::into_instant -> Timestamp {
    Timestamp => |at| Ok(instant(ceil(at))),
    ZonedDateTime => |at| at.timestamp().into_instant(),
    &ZonedDateTime => |at| at.timestamp().into_instant(),
    SystemTime => |at| Timestamp::try_from(at).map_err(out_of_range)?.into_instant(),
    &str => |text| parse_instant(text),
    String => |text| parse_instant(&text),
    &String => |text| parse_instant(text),
});

pub(super) fn out_of_range(_: jiff::Error) -> ScheduleError {
    ScheduleError::new("the instant is outside the years -9999 to 9999")
}

fn parse_instant(text: &str) -> Result<Timestamp, ScheduleError> {
    let at: Timestamp = text.parse().map_err(|_| {
        let why = "write a date, a time and an offset, as in 2027-03-01T09:00:00Z";
        ScheduleError::new(format!("bad instant {}: {why}", quoted(text))).at(0..text.len())
    })?;
    at.into_instant()
}
