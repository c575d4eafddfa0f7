//! When things fire.
//!
//! A [`Schedule`] is a pattern of instants: a [`Cron`] expression, an [`Rrule`], an interval.
//! A [`Timing`] places it in a [`Zone`], between a start and an end, and under a [`Calendar`] of
//! excluded times. Its [`Timetable`] then answers every question about occurrences. Nothing here
//! reads a clock.
//!
//! ```
//! use campanile::schedule::{Calendars, Schedule, Timing};
//!
//! let mut timing = Timing::new(Schedule::cron("0 0 9 ? * MON-FRI")?);
//! timing.zone = "Europe/Rome".parse()?;
//! assert_eq!(timing.describe("ops"), "at 09:00 on Monday to Friday (Europe/Rome)");
//!
//! let calendars = Calendars::default();
//! let table = timing.table("ops", &calendars)?;
//! let first = table.preview("2027-01-02T00:00:00Z".parse()?).next().unwrap();
//! assert_eq!(first.at.to_string(), "2027-01-04T08:00:00Z");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod business_day;
mod calendar;
mod calendars;
#[cfg(feature = "chrono")]
mod chrono;
mod clock_rule;
mod convert;
mod cron;
mod cursor;
mod duration;
pub mod duration_text;
mod error;
mod handled;
mod holiday_file;
mod if_excluded;
mod kinds;
mod misfire;
mod month;
mod moves;
mod preview;
mod rrule;
mod search;
mod series;
mod shifted;
mod text;
mod time_of_day;
mod timetable;
mod timing;
mod units;
mod weekdays;
mod window;
mod zone;

#[cfg(feature = "chrono")]
pub use self::chrono::ToChrono;
pub use self::cron::{Cron, CronConversion, CronTool};
pub use self::rrule::Rrule;
pub use business_day::{BusinessDay, BusinessPeriod};
pub use calendar::{Calendar, Exclusion, MonthDay};
pub use calendars::Calendars;
pub use convert::{IntoCron, IntoInstant, IntoZone};
pub use cursor::Stretch;
pub(crate) use cursor::{Cursor, StoredCursor};
pub use duration::{format_duration, parse_duration};
pub use error::ScheduleError;
pub use holiday_file::EventFilter;
pub use if_excluded::IfExcluded;
pub use kinds::{CalendarUnit, Schedule};
pub use misfire::Misfire;
pub use preview::{ClockChange, Fire};
pub(crate) use text::nearest;
pub use time_of_day::parse_time_of_day;
pub use timetable::Timetable;
pub use timing::Timing;
pub use weekdays::Weekdays;
pub use window::DailyWindow;
pub use zone::Zone;
pub(crate) use zone::{NewerZoneData, Shift};
