//! Calendars by name, and the chains that their bases form.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;

use jiff::Timestamp;

use super::text::{nearest, quoted};
use super::units::{DAY, SECOND, Seconds, floor};
use super::{Calendar, ScheduleError};

/// The most calendars in a chain: one, its base, the base of that, and so on.
const LONGEST_CHAIN: usize = 16;
/// A misspelt name is compared with this many.
const MOST_COMPARED: usize = 500;

/// The calendars of a namespace, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Calendars(BTreeMap<Arc<str>, Calendar>);

impl Calendars {
    /// Adds a calendar, and returns the one that had its name.
    pub fn insert(&mut self, name: Arc<str>, calendar: Calendar) -> Option<Calendar> {
        self.0.insert(name, calendar)
    }

    /// Takes a calendar out, even if others are based on it.
    pub fn remove(&mut self, name: &str) -> Option<Calendar> {
        self.0.remove(name)
    }

    /// The calendar of this name.
    pub fn get(&self, name: &str) -> Option<&Calendar> {
        self.0.get(name)
    }

    /// Every calendar, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = (&Arc<str>, &Calendar)> {
        self.0.iter()
    }

    /// Fails if the calendar or one of its bases is unknown, if the bases go round in a circle, or
    /// if it has more than 15 of them.
    pub fn check_chain(&self, name: &str) -> Result<(), ScheduleError> {
        self.chain(name).map(drop)
    }

    /// Whether `name` is `other`, or has it somewhere among its bases.
    pub fn depends_on(&self, name: &str, other: &str) -> bool {
        name == other || self.links(name).any(|(_, calendar)| calendar.base() == Some(other))
    }

    /// The name of the first calendar, from `name` down its bases, that excludes an instant.
    pub fn excluded_by(&self, name: &str, at: Timestamp) -> Option<&str> {
        let at = floor(at).div_euclid(SECOND);
        let mut links = self.links(name);
        links.find(|(_, calendar)| calendar.excluded_until(at).is_some()).map(|(name, _)| name)
    }

    pub(super) fn chain(&self, name: &str) -> Result<Chain<'_>, ScheduleError> {
        let first = self.get(name).ok_or_else(|| self.unknown(name, ""))?;
        match self.links(name).last().and_then(|(last, calendar)| Some((last, calendar.base()?))) {
            None => Ok(Chain { all: self, first }),
            Some((_, base)) if self.0.contains_key(base) => {
                let fault = match self.links(name).any(|(link, _)| link == base) {
                    true => "go round in a circle".into(),
                    false => format!("make a chain longer than the limit of {LONGEST_CHAIN}"),
                };
                Err(ScheduleError::new(format!("the bases of calendar {} {fault}", quoted(name))))
            }
            Some((last, base)) => {
                Err(self.unknown(base, &format!(", the base of {}", quoted(last))))
            }
        }
    }

    /// A calendar and its bases. It ends even if they form a circle.
    fn links(&self, name: &str) -> impl Iterator<Item = (&str, &Calendar)> + use<'_> {
        let link = |name: &str| self.0.get_key_value(name).map(|(name, found)| (&**name, found));
        iter::successors(link(name), move |(_, calendar)| link(calendar.base()?))
            .take(LONGEST_CHAIN)
    }

    fn unknown(&self, name: &str, role: &str) -> ScheduleError {
        let hint = nearest(name, self.0.keys().take(MOST_COMPARED))
            .map(|near| format!("; did you mean {}?", quoted(near)));
        ScheduleError::new(format!(
            "unknown calendar {}{role}{}",
            quoted(name),
            hint.unwrap_or_default()
        ))
    }
}

impl<Name: Into<Arc<str>>> FromIterator<(Name, Calendar)> for Calendars {
    fn from_iter<I: IntoIterator<Item = (Name, Calendar)>>(calendars: I) -> Self {
        Self(calendars.into_iter().map(|(name, calendar)| (name.into(), calendar)).collect())
    }
}

/// A calendar whose bases are known to exist and to end.
#[derive(Clone, Copy)]
pub(super) struct Chain<'a> {
    all: &'a Calendars,
    first: &'a Calendar,
}

impl<'a> Chain<'a> {
    pub fn calendars(self) -> impl Iterator<Item = &'a Calendar> {
        iter::successors(Some(self.first), move |calendar| self.all.get(calendar.base()?))
    }

    /// If a second is excluded, a later one before which all are.
    pub fn excluded_until(self, at: Seconds) -> Option<Seconds> {
        self.calendars().filter_map(|calendar| calendar.excluded_until(at)).max()
    }

    /// Whether the calendars that go by the date exclude a second, and a later one before which
    /// that stays so.
    pub fn dated_state(self, at: Seconds) -> (bool, Seconds) {
        let dated = || self.calendars().filter(|calendar| calendar.is_dated());
        match dated().filter_map(|calendar| calendar.excluded_until(at)).max() {
            Some(until) => (true, until),
            None => (false, dated().map(|it| it.allowed_until(at)).min().unwrap_or(at + DAY)),
        }
    }
}
