//! A cron expression, as programs hold it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::fields::Fields;
use super::{advice, describe, parse};
use crate::schedule::text::{quoted, serde_as_text};
use crate::schedule::units::{SECOND, floor};
use crate::schedule::{ScheduleError, Zone};

/// A cron expression.
///
/// Five fields, and macros such as `@daily`, are read as Unix cron reads them. Six or seven are
/// Quartz's: seconds come first, a year may come last, and Sunday is 1.
///
/// ```
/// use campanile::schedule::{Cron, Zone};
///
/// let cron: Cron = "0 30 18 ? * FRI#3".parse()?;
/// assert_eq!(cron.describe(), "at 18:30 on the third Friday of the month");
/// let next = cron.next_after("2027-01-01T00:00:00Z".parse()?, &Zone::utc());
/// assert_eq!(next, Some("2027-01-15T18:30:00Z".parse()?));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Cron(Arc<Parsed>);

#[derive(PartialEq, Eq)]
struct Parsed {
    source: Box<str>,
    fields: Fields,
}

impl Cron {
    /// The text that was parsed.
    pub fn as_str(&self) -> &str {
        &self.0.source
    }

    /// The first fire strictly after an instant, or `None` if there is no more before 2200.
    ///
    /// An expression that covers all 24 hours fires whenever the clock shows a match. Any other
    /// fires once per wall-clock time: in the first pass of a repeated hour, and at the first
    /// instant after a gap.
    pub fn next_after(&self, after: Timestamp, zone: &Zone) -> Option<Timestamp> {
        let next = self.0.fields.next_after(floor(after).div_euclid(SECOND), zone)?;
        Timestamp::from_second(next).ok()
    }

    /// Whether it matches in every hour of the day, which decides how it meets a clock change.
    pub fn covers_all_hours(&self) -> bool {
        self.0.fields.covers_all_hours()
    }

    /// The expression in English.
    pub fn describe(&self) -> String {
        describe::describe(&self.0.fields)
    }

    /// If it has six or seven fields and numbers its weekdays: a sentence that names them, because
    /// Spring, Hangfire and others mean the next day by each number.
    ///
    /// ```
    /// let cron: campanile::schedule::Cron = "0 0 9 ? * 1-5".parse().unwrap();
    /// assert!(cron.weekday_note().unwrap().contains("Sunday to Thursday"));
    /// ```
    pub fn weekday_note(&self) -> Option<String> {
        let weekday = self.as_str().split_ascii_whitespace().nth(5)?;
        parse::two_meanings(weekday.trim_start_matches('+')).map(|[ours, theirs]| {
            format!(
                "day of week {} means {ours} here, as in Quartz, but {theirs} to Spring and \
                 Hangfire; write the names",
                quoted(weekday)
            )
        })
    }

    /// Whether a field holds an `H`, whose value depends on the trigger's key.
    pub(crate) fn is_hashed(&self) -> bool {
        self.0.fields.hashed
    }

    /// The expression with each `H` worked out for a trigger's key. Its text is unchanged.
    ///
    /// A freshly parsed expression has the values of the empty key. A [`Timing`](crate::schedule::Timing)
    /// applies the key by itself.
    pub fn for_key(&self, key: &str) -> Self {
        match self.fields_for(key, None) {
            Cow::Borrowed(_) => self.clone(),
            Cow::Owned(fields) => Self(Arc::new(Parsed { source: self.0.source.clone(), fields })),
        }
    }

    pub(in crate::schedule) fn fields(&self) -> &Fields {
        &self.0.fields
    }

    pub(in crate::schedule) fn fields_for(
        &self,
        key: &str,
        wall_clock: Option<bool>,
    ) -> Cow<'_, Fields> {
        // The key only picks among values, so text that parsed once parses again.
        let keyed = self.is_hashed().then(|| parse::expression(self.as_str(), seed(key)).ok());
        let mut fields = keyed.flatten().map_or(Cow::Borrowed(self.fields()), Cow::Owned);
        if let Some(wall_clock) = wall_clock {
            fields.to_mut().wall_clock = wall_clock;
        }
        fields
    }
}

/// Stored triggers depend on this value: it must never change.
fn seed(key: &str) -> u64 {
    xxh3_64(key.as_bytes())
}

impl FromStr for Cron {
    type Err = ScheduleError;

    fn from_str(source: &str) -> Result<Self, ScheduleError> {
        let index = xxh3_64(source.as_bytes()) as usize % MOST_RECENT;
        RECENT.with_borrow_mut(|recent| {
            if let Some(known) = recent[index].as_ref().filter(|known| known.as_str() == source) {
                return Ok(known.clone());
            }
            let fields = parse::expression(source, seed("")).map_err(|fault| {
                let fault = advice::improve(source, fault);
                let message = format!("bad cron expression {}: {}", quoted(source), fault.why);
                parse::located(message, source, fault.piece)
            })?;
            Ok(recent[index]
                .insert(Self(Arc::new(Parsed { source: source.into(), fields })))
                .clone())
        })
    }
}

const MOST_RECENT: usize = 128;

thread_local! {
    /// Many triggers have few expressions, and a trigger in a database is parsed at each fire.
    static RECENT: RefCell<[Option<Cron>; MOST_RECENT]> =
        const { RefCell::new([const { None }; MOST_RECENT]) };
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cron").field(&self.as_str()).finish()
    }
}

serde_as_text!(Cron, "a cron expression");
