//! The text of a recurrence: one bare rule, or the lines that calendar widgets write.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::rule::{Mistake, Rule};
use super::stamp::Stamp;
use crate::schedule::text::{quoted, serde_as_text};
use crate::schedule::{ScheduleError, Zone};

/// In bytes.
const LONGEST: usize = 64 << 10;
const MOST_RULES: usize = 16;
const PROPERTIES: [&str; 5] = ["DTSTART", "RRULE", "RDATE", "EXDATE", "EXRULE"];

/// A recurrence rule of RFC 5545, alone or with `DTSTART`, `RDATE` and `EXDATE` lines.
///
/// Without a `DTSTART` line, the [start](crate::schedule::Timing::start) of its timing stands for
/// one. Whatever the rule leaves open, such as the time of day, comes from there.
///
/// ```
/// use campanile::schedule::{Calendars, Schedule, Timing};
///
/// let payday = Schedule::rrule("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1")?;
/// let timing = Timing::new(payday).start(Some("2027-01-01T09:00:00Z".parse()?));
/// let calendars = Calendars::default();
/// let table = timing.table("pay", &calendars)?;
/// let first = table.preview("2027-01-01T00:00:00Z".parse()?).next().unwrap();
/// assert_eq!(first.at.to_string(), "2027-01-29T09:00:00Z");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Rrule(pub(super) Arc<Lines>);

#[derive(Default, PartialEq, Eq)]
pub(super) struct Lines {
    source: Box<str>,
    pub start: Option<Stamp>,
    pub rules: Vec<Rule>,
    pub added: Vec<Stamp>,
    pub removed: Vec<Stamp>,
}

impl Rrule {
    /// The text that was parsed.
    pub fn as_str(&self) -> &str {
        &self.0.source
    }

    /// The zone that its `DTSTART` names with `TZID`, unless that is UTC.
    pub fn zone(&self) -> Option<&Zone> {
        match &self.0.start {
            Some(Stamp::Zoned(_, zone)) if !zone.is_utc() => Some(zone),
            _ => None,
        }
    }
}

impl Lines {
    fn read<'a>(&mut self, line: &'a str) -> Result<(), Mistake<'a>> {
        let mistake = |piece: &'a str, why: String| Mistake { piece, why };
        let name = &line[..line.find([':', ';', '=']).unwrap_or(0)];
        let (head, value) = match line.split_once(':') {
            Some(parts) if !name.is_empty() && !line[name.len()..].starts_with('=') => parts,
            _ => ("RRULE", line),
        };
        let mut parameters = head.split(';').map(str::trim);
        let name = parameters.next().unwrap_or_default().to_ascii_uppercase();
        let mut zone = None;
        for parameter in parameters {
            let (key, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            if key.eq_ignore_ascii_case("TZID") {
                let named = value.trim_matches('"').parse::<Zone>();
                zone = Some(named.map_err(|error| mistake(value, error.to_string()))?);
            } else if !key.eq_ignore_ascii_case("VALUE") {
                let why = format!("unknown parameter {}; there are TZID and VALUE", quoted(key));
                return Err(mistake(parameter, why));
            }
        }
        let stamp = |text: &'a str| {
            Stamp::parse(text.trim(), zone.as_ref()).map_err(|why| mistake(text, why))
        };
        match name.as_str() {
            "RRULE" if self.rules.len() == MOST_RULES => {
                return Err(mistake(line, format!("it has more than {MOST_RULES} rules")));
            }
            "RRULE" => self.rules.push(Rule::parse(value)?),
            "DTSTART" if self.start.is_some() => {
                return Err(mistake(line, "DTSTART is given twice".into()));
            }
            "DTSTART" => self.start = Some(stamp(value)?),
            "RDATE" => {
                for item in value.split(',') {
                    // Of a period, only the start matters to a trigger.
                    self.added.push(stamp(item.split_once('/').map_or(item, |(start, _)| start))?);
                }
            }
            "EXDATE" => {
                for item in value.split(',') {
                    self.removed.push(stamp(item)?);
                }
            }
            "EXRULE" => {
                return Err(mistake(
                    head,
                    "RFC 5545 has no EXRULE; use EXDATE or a calendar".into(),
                ));
            }
            _ => {
                let known = "there are DTSTART, RRULE, RDATE and EXDATE";
                return Err(mistake(head, format!("unknown line {}; {known}", quoted(&name))));
            }
        }
        Ok(())
    }
}

fn starts_property(text: &str) -> bool {
    PROPERTIES.iter().any(|name| {
        text.split_at_checked(name.len()).is_some_and(|(head, rest)| {
            head.eq_ignore_ascii_case(name) && rest.starts_with([':', ';'])
        })
    })
}

/// One property to a line. The RFC takes an indented line for the rest of the one before, but
/// people also indent whole properties, or put them side by side on a command line.
fn unfold(source: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for line in source.trim_start_matches('\u{feff}').lines() {
        let mut continues = line.starts_with([' ', '\t']);
        for word in line.trim().split_inclusive([' ', '\t']) {
            match lines.last_mut() {
                Some(last) if continues && !starts_property(word) => last.push_str(word),
                _ => lines.push(word.into()),
            }
            continues = true;
        }
    }
    lines
}

impl FromStr for Rrule {
    type Err = ScheduleError;

    fn from_str(source: &str) -> Result<Self, ScheduleError> {
        let refuse = |Mistake { piece, why }: Mistake<'_>| {
            // A piece that was folded is not in the source as it stands.
            let span = source.find(piece).map_or(0..source.len(), |at| at..at + piece.len());
            ScheduleError::new(format!("bad recurrence rule: {why}")).at(span)
        };
        let whole = |why: String| refuse(Mistake { piece: source, why });
        if source.len() > LONGEST {
            return Err(whole(format!("it is longer than the limit of {LONGEST} bytes")));
        }
        let mut lines = Lines { source: source.into(), ..Lines::default() };
        for line in unfold(source) {
            lines.read(line.trim()).map_err(refuse)?;
        }
        if lines.rules.is_empty() && lines.added.is_empty() {
            return Err(whole("it needs a rule, such as FREQ=DAILY, or an RDATE".into()));
        }
        Ok(Self(Arc::new(lines)))
    }
}

impl fmt::Display for Rrule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Rrule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rrule").field(&self.as_str()).finish()
    }
}

serde_as_text!(Rrule, "a recurrence rule like \"FREQ=WEEKLY;BYDAY=MO\"");
