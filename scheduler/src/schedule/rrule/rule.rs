//! The parts of one `RRULE`, and how they are read.

use std::ops::RangeInclusive;

use super::stamp::Stamp;
use crate::schedule::text::{list, nearest, quoted};
use crate::schedule::units::DAY;

/// Sunday is 0.
const WEEKDAYS: [&str; 7] = ["SU", "MO", "TU", "WE", "TH", "FR", "SA"];
pub(super) const MONDAY: u32 = 1;

#[rustfmt::skip]
const PARTS: [&str; 14] = [
    "FREQ", "UNTIL", "COUNT", "INTERVAL", "BYSECOND", "BYMINUTE", "BYHOUR", "BYDAY", "BYMONTHDAY",
    "BYYEARDAY", "BYWEEKNO", "BYMONTH", "BYSETPOS", "WKST",
];

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::schedule) enum Frequency {
    Secondly,
    Minutely,
    Hourly,
    #[default]
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

const FREQUENCIES: [(&str, Frequency); 7] = [
    ("SECONDLY", Frequency::Secondly),
    ("MINUTELY", Frequency::Minutely),
    ("HOURLY", Frequency::Hourly),
    ("DAILY", Frequency::Daily),
    ("WEEKLY", Frequency::Weekly),
    ("MONTHLY", Frequency::Monthly),
    ("YEARLY", Frequency::Yearly),
];

impl Frequency {
    /// The length of one period, if that is shorter than a day.
    pub(super) fn seconds(self) -> Option<i64> {
        match self {
            Self::Secondly => Some(1),
            Self::Minutely => Some(60),
            Self::Hourly => Some(3600),
            _ => None,
        }
    }
}

/// In each set, bit `n` stands for the value `n`. A part that is not given is `None` or empty.
#[derive(Clone, Default, PartialEq, Eq)]
pub(in crate::schedule) struct Rule {
    pub frequency: Frequency,
    pub count: Option<u32>,
    pub until: Option<Stamp>,
    pub(super) interval: i64,
    pub(super) seconds: Option<u64>,
    pub(super) minutes: Option<u64>,
    pub(super) hours: Option<u64>,
    pub(super) months: Option<u64>,
    /// The days of `BYDAY` that have no number.
    pub(super) weekdays: u8,
    /// The others, such as `-1FR`.
    pub(super) nth_weekdays: Vec<(Ordinal, u32)>,
    pub(super) month_days: Vec<Ordinal>,
    pub(super) year_days: Vec<Ordinal>,
    pub(super) weeks: Vec<Ordinal>,
    pub(super) positions: Vec<Ordinal>,
    pub(super) week_start: u32,
}

/// A place in a row of things: 1 is the first, and -1 the last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ordinal(pub i16);

impl Ordinal {
    /// Its index among `count` things, if there are enough.
    pub fn among(self, count: i64) -> Option<i64> {
        let index = i64::from(self.0) + if self.0 < 0 { count } else { -1 };
        (0..count).contains(&index).then_some(index)
    }
}

/// What is wrong, and the piece of the text that it is wrong with.
pub(in crate::schedule) struct Mistake<'a> {
    pub piece: &'a str,
    pub why: String,
}

impl Rule {
    /// Reads what follows `RRULE:`.
    pub fn parse(text: &str) -> Result<Self, Mistake<'_>> {
        let mut rule = Self { interval: 1, week_start: MONDAY, ..Self::default() };
        let mut given: Vec<(&str, &str)> = Vec::new();
        for piece in text.split(';').map(str::trim).filter(|part| !part.is_empty()) {
            let mistake = |why| Mistake { piece, why };
            let (typed, value) = piece.split_once('=').ok_or_else(|| {
                mistake(format!(
                    "{} is not of the form NAME=VALUE, as FREQ=DAILY is",
                    quoted(piece)
                ))
            })?;
            let name = PARTS.into_iter().find(|name| name.eq_ignore_ascii_case(typed.trim()));
            let name = name.ok_or_else(|| mistake(unknown_part(typed.trim())))?;
            if given.iter().any(|(known, _)| *known == name) {
                return Err(mistake(format!("{name} is given twice")));
            }
            given.push((name, piece));
            rule.set(name, value.trim()).map_err(|why| mistake(format!("{name}: {why}")))?;
        }
        let piece_of = |name: &str| given.iter().find(|it| it.0 == name).map(|it| it.1);
        let conflict = match piece_of("FREQ") {
            None => Some(("FREQ", "FREQ is missing; add one, such as FREQ=DAILY")),
            Some(_)
                if given.iter().filter(|it| it.0.starts_with("BY")).count() == 1
                    && !rule.positions.is_empty() =>
            {
                Some(("BYSETPOS", "BYSETPOS needs another BY part to pick from"))
            }
            Some(_) => rule.conflict(),
        };
        match conflict {
            Some((name, why)) => {
                Err(Mistake { piece: piece_of(name).unwrap_or(text), why: why.into() })
            }
            None => Ok(rule),
        }
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let positive = || number(value, 1..=u32::MAX.into());
        match name {
            "FREQ" => {
                let known = FREQUENCIES.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
                let names = || list(FREQUENCIES.map(|(name, _)| name));
                let unknown = || format!("unknown value {}; there are {}", quoted(value), names());
                self.frequency = known.ok_or_else(unknown)?.1;
            }
            "UNTIL" => self.until = Some(Stamp::parse(value, None)?),
            "COUNT" => self.count = Some(positive()? as u32),
            "INTERVAL" => self.interval = positive()?,
            // The RFC allows a leap second, which no clock of ours ever shows.
            "BYSECOND" => self.seconds = Some(set(value, 0..=60)? & !(1 << 60)),
            "BYMINUTE" => self.minutes = Some(set(value, 0..=59)?),
            "BYHOUR" => self.hours = Some(set(value, 0..=23)?),
            "BYMONTH" => self.months = Some(set(value, 1..=12)?),
            "BYMONTHDAY" => self.month_days = ordinals(value, 31)?,
            "BYYEARDAY" => self.year_days = ordinals(value, 366)?,
            "BYWEEKNO" => self.weeks = ordinals(value, 53)?,
            "BYSETPOS" => self.positions = ordinals(value, 366)?,
            "WKST" => self.week_start = weekday(value)?,
            _ => {
                for item in items(value) {
                    let name = item.trim_start_matches(|c| matches!(c, '+' | '-' | '0'..='9'));
                    match &item[..item.len() - name.len()] {
                        "" => self.weekdays |= 1 << weekday(name)?,
                        nth => self.nth_weekdays.push((ordinal(nth, 53)?, weekday(name)?)),
                    }
                }
                self.nth_weekdays.sort_unstable_by_key(|&(nth, day)| (nth.0 < 0, nth, day));
                self.nth_weekdays.dedup();
            }
        }
        Ok(())
    }

    /// The first combination that the RFC forbids: the part at fault, and why.
    fn conflict(&self) -> Option<(&'static str, &'static str)> {
        use Frequency::{Daily, Monthly, Weekly, Yearly};
        let (frequency, numbered) = (self.frequency, !self.nth_weekdays.is_empty());
        Some(if self.count.is_some() && self.until.is_some() {
            ("UNTIL", "a rule ends by COUNT or by UNTIL, not by both")
        } else if numbered && frequency < Monthly {
            ("BYDAY", "a numbered day in BYDAY needs FREQ=MONTHLY or FREQ=YEARLY")
        } else if numbered && !self.weeks.is_empty() {
            ("BYDAY", "a numbered day in BYDAY cannot go with BYWEEKNO")
        } else if !self.month_days.is_empty() && frequency == Weekly {
            ("BYMONTHDAY", "BYMONTHDAY cannot go with FREQ=WEEKLY")
        } else if !self.year_days.is_empty() && (Daily..=Monthly).contains(&frequency) {
            ("BYYEARDAY", "BYYEARDAY cannot go with FREQ=DAILY, WEEKLY or MONTHLY")
        } else if !self.weeks.is_empty() && frequency != Yearly {
            ("BYWEEKNO", "BYWEEKNO needs FREQ=YEARLY")
        } else {
            return None;
        })
    }

    pub(super) fn names_weekdays(&self) -> bool {
        self.weekdays != 0 || !self.nth_weekdays.is_empty()
    }

    fn names_days(&self) -> bool {
        self.names_weekdays() || !self.month_days.is_empty() || !self.year_days.is_empty()
    }

    pub(super) fn takes_weekday_from_start(&self) -> bool {
        (self.frequency == Frequency::Weekly || !self.weeks.is_empty()) && !self.names_days()
    }

    pub(super) fn takes_day_from_start(&self) -> bool {
        self.frequency >= Frequency::Monthly && self.weeks.is_empty() && !self.names_days()
    }

    pub(super) fn takes_month_from_start(&self) -> bool {
        self.frequency == Frequency::Yearly
            && (self.months.is_none() && self.weeks.is_empty() && self.year_days.is_empty())
            && (!self.month_days.is_empty() || !self.names_weekdays())
    }

    /// Why its occurrences depend on the date of the start, if they do.
    pub(super) fn needs_start(&self) -> Option<&'static str> {
        let alike_each_day = match self.frequency.seconds() {
            Some(unit) => DAY % (unit * self.interval) == 0,
            None => self.interval == 1,
        };
        let needs = [
            (self.count.is_some(), "COUNT counts from it"),
            (!alike_each_day, "INTERVAL counts from it"),
            (self.takes_weekday_from_start(), "without BYDAY, the weekday comes from it"),
            (self.takes_day_from_start(), "without BYMONTHDAY or BYDAY, the day comes from it"),
            (self.takes_month_from_start(), "without BYMONTH, the month comes from it"),
        ];
        needs.into_iter().find_map(|(needed, why)| needed.then_some(why))
    }
}

fn unknown_part(typed: &str) -> String {
    let hint = match nearest(typed, PARTS) {
        _ if typed.eq_ignore_ascii_case("DTSTART") => "give it a line of its own".into(),
        Some(name) => format!("did you mean {name}?"),
        None => format!("there are {}", list(PARTS)),
    };
    format!("unknown part {}; {hint}", quoted(typed))
}

fn items(value: &str) -> impl Iterator<Item = &str> {
    value.split(',').map(str::trim)
}

fn number(text: &str, range: RangeInclusive<i64>) -> Result<i64, String> {
    text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
        format!("{} is not a number from {} to {}", quoted(text), range.start(), range.end())
    })
}

fn set(value: &str, range: RangeInclusive<i64>) -> Result<u64, String> {
    items(value).try_fold(0, |set, item| Ok(set | 1 << number(item, range.clone())?))
}

fn ordinal(text: &str, most: i16) -> Result<Ordinal, String> {
    let nth = text.parse().ok().filter(|nth: &i16| *nth != 0 && (-most..=most).contains(nth));
    nth.map(Ordinal).ok_or_else(|| {
        format!("{} is not a number from 1 to {most}, or from -1 to -{most}", quoted(text))
    })
}

/// Those from the front come first.
fn ordinals(value: &str, most: i16) -> Result<Vec<Ordinal>, String> {
    let mut all = items(value).map(|item| ordinal(item, most)).collect::<Result<Vec<_>, _>>()?;
    all.sort_unstable_by_key(|nth| (nth.0 < 0, nth.0));
    all.dedup();
    Ok(all)
}

fn weekday(text: &str) -> Result<u32, String> {
    let day = WEEKDAYS.iter().position(|name| name.eq_ignore_ascii_case(text));
    day.map(|day| day as u32)
        .ok_or_else(|| format!("unknown day {}; there are {}", quoted(text), list(WEEKDAYS)))
}
