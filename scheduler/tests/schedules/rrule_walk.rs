//! Random recurrence rules against a plain walk over the days, which knows no shortcut.

use std::collections::BTreeMap;

use campanile::schedule::{Calendars, Schedule, Timing};
use fastrand::Rng;
use jiff::civil::{Date, DateTime, date};
use jiff::tz::Offset;
use jiff::{SignedDuration, ToSpan};

const FREQUENCIES: [&str; 7] =
    ["SECONDLY", "MINUTELY", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"];
const DAYS: [&str; 7] = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];
const DAILY: usize = 3;
const WEEKLY: usize = 4;
const MONTHLY: usize = 5;
const YEARLY: usize = 6;

#[derive(Default)]
struct Rule {
    frequency: usize,
    interval: i64,
    week_start: i64,
    /// The seconds, minutes and hours.
    times: [Vec<i64>; 3],
    months: Vec<i64>,
    month_days: Vec<i64>,
    year_days: Vec<i64>,
    weeks: Vec<i64>,
    /// A number, which is 0 for none, and a day.
    weekdays: Vec<(i64, i64)>,
    positions: Vec<i64>,
}

/// A few numbers of a range, in one of `odds` cases. A range around 0 leaves that out.
fn some(rng: &mut Rng, odds: u8, low: i64, high: i64) -> Vec<i64> {
    let count = if rng.u8(..odds) == 0 { rng.usize(1..6) } else { 0 };
    (0..count).map(|_| rng.i64(low..=high)).filter(|&n| n != 0 || low == 0).collect()
}

fn is_listed(list: &[i64], place: i64, of: i64) -> bool {
    list.is_empty() || list.contains(&place) || list.contains(&(place - of - 1))
}

fn weekday(day: Date) -> i64 {
    day.weekday().to_monday_zero_offset().into()
}

fn days_between(first: Date, second: Date) -> i64 {
    second.duration_since(first).as_hours() / 24
}

impl Rule {
    fn any(rng: &mut Rng) -> Self {
        let frequency = [0, 1, 2, 2, 3, 3, 4, 4, 5, 5, 5, 6, 6, 6, 6][rng.usize(..15)];
        let mut rule = Self {
            frequency,
            interval: [1, 1, 2, 3, 7, 25][rng.usize(..if frequency < WEEKLY { 6 } else { 4 })],
            week_start: rng.i64(0..7),
            times: [some(rng, 3, 0, 59), some(rng, 3, 0, 59), some(rng, 3, 0, 23)],
            months: some(rng, 5, 1, 12),
            ..Self::default()
        };
        match rng.u8(..4) {
            0 if frequency != WEEKLY => rule.month_days = some(rng, 1, -31, 31),
            1 if frequency == YEARLY || frequency == 2 => rule.year_days = some(rng, 1, -366, 366),
            2 if frequency == YEARLY => {
                rule.weeks = some(rng, 1, -53, 53);
                rule.weeks.push([1, -1, 53, -53][rng.usize(..4)]);
            }
            _ => {}
        }
        for day in some(rng, 2, 0, 6) {
            let numbered = frequency >= MONTHLY && rule.weeks.is_empty() && rng.bool();
            rule.weekdays.push((if numbered { rng.i64(-5..=6) } else { 0 }, day));
        }
        if rule.text().contains("BY") {
            rule.positions = some(rng, 3, -4, 4);
        }
        rule
    }

    fn text(&self) -> String {
        let (frequency, week_start) = (FREQUENCIES[self.frequency], DAYS[self.week_start as usize]);
        let numbers = |list: &[i64]| list.iter().map(i64::to_string).collect::<Vec<_>>();
        let weekdays = self.weekdays.iter().map(|&(nth, day)| match nth {
            0 => DAYS[day as usize].to_owned(),
            _ => format!("{nth:+}{}", DAYS[day as usize]),
        });
        let parts = [
            ("SECOND", numbers(&self.times[0])),
            ("MINUTE", numbers(&self.times[1])),
            ("HOUR", numbers(&self.times[2])),
            ("MONTH", numbers(&self.months)),
            ("MONTHDAY", numbers(&self.month_days)),
            ("YEARDAY", numbers(&self.year_days)),
            ("WEEKNO", numbers(&self.weeks)),
            ("DAY", weekdays.collect()),
            ("SETPOS", numbers(&self.positions)),
        ];
        let parts = parts.iter().filter(|(_, items)| !items.is_empty());
        let parts: String =
            parts.map(|(name, items)| format!(";BY{name}={}", items.join(","))).collect();
        format!("FREQ={frequency};INTERVAL={};WKST={week_start}{parts}", self.interval)
    }

    /// Fills in what comes from the start.
    fn complete(&mut self, start: DateTime) {
        for (unit, value) in [start.second(), start.minute(), start.hour()].into_iter().enumerate()
        {
            if unit < self.frequency && self.times[unit].is_empty() {
                self.times[unit].push(value.into());
            }
        }
        let (no_weekday, no_day) = (self.weekdays.is_empty(), self.month_days.is_empty());
        let by_year = !self.year_days.is_empty() || !self.weeks.is_empty();
        if self.frequency == YEARLY && self.months.is_empty() && !by_year && (no_weekday || !no_day)
        {
            self.months.push(start.month().into());
        }
        if no_weekday && (self.frequency == WEEKLY || !self.weeks.is_empty()) {
            self.weekdays.push((0, weekday(start.date())));
        } else if no_weekday && no_day && !by_year && self.frequency >= MONTHLY {
            self.month_days.push(start.day().into());
        }
    }

    /// A week belongs to the year of its fourth day.
    fn middle_of_week(&self, day: Date) -> Date {
        day + (3 - (weekday(day) - self.week_start).rem_euclid(7)).days()
    }

    fn has_day(&self, day: Date, numbers_by_month: bool) -> bool {
        let in_month = (i64::from(day.day()), i64::from(day.days_in_month()));
        let in_year = |day: Date| (i64::from(day.day_of_year()), i64::from(day.days_in_year()));
        let by_weeks =
            |(place, of): (i64, i64)| ((place + 6) / 7, (place + 6) / 7 + (of - place) / 7);
        let (week, weeks) = by_weeks(in_year(self.middle_of_week(day)));
        let (nth, of) = by_weeks(if numbers_by_month { in_month } else { in_year(day) });
        let fits =
            |&(n, name): &(i64, i64)| name == weekday(day) && (n == 0 || is_listed(&[n], nth, of));
        is_listed(&self.months, day.month().into(), 12)
            && is_listed(&self.month_days, in_month.0, in_month.1)
            && is_listed(&self.year_days, in_year(day).0, in_year(day).1)
            && is_listed(&self.weeks, week, weeks)
            && (self.weekdays.is_empty() || self.weekdays.iter().any(fits))
    }

    fn period(&self, day: Date, second: i64) -> i64 {
        let number = |day| days_between(date(2000, 1, 1), day);
        match self.frequency {
            DAILY => number(day),
            WEEKLY => number(self.middle_of_week(day)) / 7,
            MONTHLY => i64::from(day.year()) * 12 + i64::from(day.month()),
            YEARLY if self.weeks.is_empty() => day.year().into(),
            YEARLY => self.middle_of_week(day).year().into(),
            unit => (number(day) * 86_400 + second) / 60_i64.pow(unit as u32),
        }
    }

    /// Every fire from the start to the end of `last`.
    fn walk(mut self, start: DateTime, last: Date) -> Vec<DateTime> {
        let numbers_by_month = self.frequency == MONTHLY || !self.months.is_empty();
        self.complete(start);
        let values = |unit: usize, count| {
            (0..count).filter(|n| is_listed(&self.times[unit], *n, 99)).collect::<Vec<i64>>()
        };
        let mut times = values(2, 24);
        for unit in [1, 0] {
            let finer = values(unit, 60);
            times =
                times.iter().flat_map(|time| finer.iter().map(move |n| time * 60 + n)).collect();
        }
        let first = match self.frequency {
            YEARLY if !self.has_day(start.date(), numbers_by_month) => start.year().into(),
            _ => self.period(start.date(), start.duration_since(start.start_of_day()).as_secs()),
        };
        // The first and the last period are walked whole, since positions count within them.
        let margin = [0, 0, 0, 0, 7, 31, 372][self.frequency].days();
        let days = (start.date() - margin).series(1.day()).take_while(|&day| day <= last + margin);
        let mut periods = BTreeMap::<_, Vec<_>>::new();
        for day in days.filter(|&day| self.has_day(day, numbers_by_month)) {
            for &time in &times {
                let period = self.period(day, time);
                if (period - first) % self.interval == 0 {
                    periods.entry(period).or_default().push((day, time));
                }
            }
        }
        let kept = periods.values().flat_map(|all| {
            let kept =
                (1..).zip(all).filter(|(n, _)| is_listed(&self.positions, *n, all.len() as i64));
            kept.map(|(_, (day, time))| day.at(0, 0, 0, 0) + SignedDuration::from_secs(*time))
        });
        kept.filter(|&at| start <= at && at.date() <= last).collect()
    }
}

#[test]
fn a_plain_walk_finds_the_same_fires() {
    let (none, mut compared) = (Calendars::default(), 0);
    let instant = |wall: DateTime| Offset::UTC.to_timestamp(wall).unwrap();
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let rule = Rule::any(rng);
        // Half of the starts lie around a new year, where weeks are hardest.
        let spread = if rng.bool() { 8 } else { 365 } * 86_400;
        let start = date(rng.i16(2020..2030), 12, 28).at(0, 0, 0, 0) + rng.i64(0..spread).seconds();
        let last = start.date() + [1, 5, 50, 200, 300, 800, 2200][rule.frequency].days();
        let text = rule.text();
        let walked: Vec<_> = rule.walk(start, last).into_iter().map(instant).collect();

        let timing = Timing::new(Schedule::rrule(&text).unwrap());
        let timing = timing.start(instant(start)).end(instant(last.at(23, 59, 59, 0)));
        let table = timing.table("", &none).unwrap();
        for from in [0, rng.usize(..=walked.len()), walked.len().saturating_sub(20)] {
            let after = from.checked_sub(1).map_or(instant(start - 1.day()), |index| walked[index]);
            let found: Vec<_> = table.preview(after).take(30).map(|fire| fire.at).collect();
            let expected = &walked[from..walked.len().min(from + 30)];
            assert_eq!(found, expected, "seed {seed}: {text} from {start}, after {after}");
            compared += found.len();
        }
    }
    assert!(compared > 10_000, "only {compared} fires");
}
