//! A recurrence in English.

use jiff::Timestamp;

use super::days::Days;
use super::pattern::Pattern;
use super::rule::{Frequency, MONDAY, Ordinal, Rule};
use super::source::Rrule;
use super::stamp::Stamp;
use super::times::Times;
use crate::schedule::text::{MONTHS, WEEKDAYS, bits, clock, list, ordinal, ranges};
use crate::schedule::units::{DAY, Wall, time_of};
use crate::schedule::{Weekdays, Zone};

/// More times or dates than this are not named one by one.
const MOST_NAMED: usize = 5;

impl Rrule {
    /// The recurrence in English. [`Timing::describe`](crate::schedule::Timing::describe) adds
    /// what it takes from the timing's start.
    pub fn describe(&self) -> String {
        self.describe_from(None, self.zone().unwrap_or(&Zone::utc()))
    }

    pub(in crate::schedule) fn describe_from(
        &self,
        start: Option<Timestamp>,
        zone: &Zone,
    ) -> String {
        let lines = &*self.0;
        let start = self.start(start, zone).map(|(_, wall)| wall);
        let mut sources: Vec<_> = lines.rules.iter().map(|it| rule(it, start)).collect();
        if !lines.added.is_empty() {
            sources.push(format!("on {}", dates(&lines.added)));
        }
        let mut text = sources.join(", and ");
        if !lines.removed.is_empty() {
            text += &format!(", but not on {}", dates(&lines.removed));
        }
        if let Some(start) = &lines.start {
            text += &format!(", starting {start}");
        }
        text
    }
}

fn dates(stamps: &[Stamp]) -> String {
    if stamps.len() > MOST_NAMED { format!("{} listed dates", stamps.len()) } else { list(stamps) }
}

fn rule(rule: &Rule, start: Option<Wall>) -> String {
    let unit = match rule.frequency {
        Frequency::Secondly => "second",
        Frequency::Minutely => "minute",
        Frequency::Hourly => "hour",
        Frequency::Daily => "day",
        Frequency::Weekly => "week",
        Frequency::Monthly => "month",
        Frequency::Yearly => "year",
    };
    let mut words = vec![match rule.interval {
        1 => format!("every {unit}"),
        count => format!("every {count} {unit}s"),
    }];
    words.extend(days(rule, &Days::new(rule, start.map(|wall| wall.div_euclid(DAY)))));
    words.extend(times(rule, Pattern::new(rule, start.unwrap_or(0)).times));
    let remarks = [
        places(&rule.positions).map(|kept| format!("but only the {kept} of these in each {unit}")),
        (rule.week_start != MONDAY
            && (rule.frequency == Frequency::Weekly || !rule.weeks.is_empty()))
        .then(|| format!("with weeks that begin on {}", WEEKDAYS[rule.week_start as usize])),
        rule.count.map(|n| if n == 1 { "once only".into() } else { format!("{n} times in all") }),
        rule.until.as_ref().map(|until| format!("until {until}")),
    ];
    let clauses: Vec<_> =
        [words.join(" ")].into_iter().chain(remarks.into_iter().flatten()).collect();
    clauses.join(", ")
}

/// "first, 15th and last", unless there are none.
fn places(ordinals: &[Ordinal]) -> Option<String> {
    (!ordinals.is_empty()).then(|| list(ordinals.iter().map(|nth| ordinal(nth.0))))
}

fn days(rule: &Rule, days: &Days) -> impl Iterator<Item = String> {
    let months = days.months.map(|months| {
        let name = |month: u32| MONTHS[month as usize - 1].to_owned();
        format!("in {}", list(ranges(bits(months), " to ", name)))
    });
    let weeks = places(&rule.weeks).map(|weeks| format!("in the {weeks} week"));

    let scope = if days.numbers_by_month() { "" } else { " of the year" };
    let numbered = (rule.nth_weekdays.iter())
        .map(|&(nth, day)| format!("the {} {}{scope}", ordinal(nth.0), WEEKDAYS[day as usize]));
    let plain = (days.weekdays != 0).then(|| Weekdays::from_bits(days.weekdays).describe());
    let weekdays = Some(list(numbered.chain(plain))).filter(|named| !named.is_empty());
    let conditions = [
        places(&rule.year_days).map(|nth| format!("the {nth} day of the year")),
        places(days.month_days()).map(|nth| format!("the {nth} day of the month")),
        weekdays,
    ];
    let conditions: Vec<_> = conditions.into_iter().flatten().collect();
    let on = (!conditions.is_empty()).then(|| format!("on {}", conditions.join(" if that is ")));
    [months, weeks, on].into_iter().flatten()
}

fn times(rule: &Rule, times: Times) -> Option<String> {
    if rule.frequency >= Frequency::Daily && (1..=MOST_NAMED as i64).contains(&times.count()) {
        let each = (0..times.count()).map(|index| clock(time_of(times.at(index))));
        return Some(format!("at {}", list(each)));
    }
    let parts = [
        ("hour", Frequency::Hourly, rule.hours, times.hours),
        ("minute", Frequency::Minutely, rule.minutes, times.minutes),
        ("second", Frequency::Secondly, rule.seconds, times.seconds),
    ];
    let parts = parts.into_iter().filter_map(|(name, unit, given, filled)| {
        // Second 0 goes without saying.
        let filled = Some(filled).filter(|&set| unit != Frequency::Secondly || set != 1);
        let set = if unit < rule.frequency { filled } else { given }?;
        let plural = if set.count_ones() == 1 { "" } else { "s" };
        // Only a leap second leaves a set empty.
        let values =
            ranges(bits(if set == 0 { 1 << 60 } else { set }), " to ", |it| it.to_string());
        Some(format!("{name}{plural} {}", list(values)))
    });
    let parts: Vec<_> = parts.collect();
    (!parts.is_empty()).then(|| format!("at {}", parts.join(", ")))
}
