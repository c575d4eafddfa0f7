//! The options that say when a trigger fires, named like the keys of a jobs file.

use std::time::Duration;

use campanile::inspect::WallClock;
use campanile::schedule::{
    BusinessDay, BusinessPeriod, CalendarUnit, Cron, DailyWindow, IfExcluded, Rrule, Schedule,
    Timing, Weekdays, Zone, parse_duration, parse_time_of_day,
};
use jiff::civil::Time;

use super::When;
use crate::error::{Error, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Schedule")]
pub(crate) struct TimingArgs {
    /// At the times of a cron expression
    #[arg(long, value_name = "EXPR", group = "schedule")]
    cron: Option<Cron>,

    /// By a recurrence rule, such as 'FREQ=WEEKLY;BYDAY=MO', with --start as its DTSTART
    #[arg(long, value_name = "RULE", group = "schedule")]
    rrule: Option<Rrule>,

    /// On the nth day that the calendar allows, at --time; -1 is the last
    #[arg(long, value_name = "NTH", group = "schedule", requires = "time")]
    #[arg(allow_negative_numbers = true)]
    business_day: Option<i16>,

    /// At a fixed interval, such as 90s
    #[arg(long, value_name = "DURATION", group = "schedule", value_parser = parse_duration)]
    every: Option<Duration>,

    /// Once
    #[arg(long, value_name = "INSTANT", group = "schedule")]
    at: Option<When>,

    /// Every so many days, weeks, months or years, such as '3 months'
    #[arg(long, value_name = "LENGTH", group = "schedule", value_parser = calendar_interval)]
    calendar_interval: Option<(u32, CalendarUnit)>,

    /// This long after each run ends
    #[arg(long, value_name = "DURATION", group = "schedule", value_parser = parse_duration)]
    after_run: Option<Duration>,

    /// With --every: how many fires follow the first
    #[arg(long, value_name = "N", requires = "every", conflicts_with_all = NOT_EVERY)]
    repeat: Option<u32>,

    /// With --every: only in this part of each day, such as 09:00-17:00
    #[arg(long, value_name = "FROM-TO", value_parser = time_range)]
    #[arg(requires = "every", conflicts_with_all = NOT_EVERY)]
    window: Option<(Time, Time)>,

    /// With --window: only on these days, such as MON-FRI
    #[arg(long, value_name = "DAYS", requires = "window")]
    weekdays: Option<Weekdays>,

    /// Whether a cron expression fires whenever the clock shows a match, also in a repeated hour
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    wall_clock: Option<bool>,

    /// With --business-day: count in each month, quarter or year [default: month]
    #[arg(long, value_name = "PERIOD", requires = "business_day")]
    #[arg(conflicts_with_all = NOT_BUSINESS_DAY)]
    of: Option<BusinessPeriod>,

    /// With --business-day: the time of day, such as 09:00
    #[arg(long, requires = "business_day", value_parser = parse_time_of_day)]
    #[arg(conflicts_with_all = NOT_BUSINESS_DAY)]
    time: Option<Time>,

    /// The IANA zone whose clock the schedule follows
    #[arg(long)]
    zone: Option<Zone>,

    /// The earliest instant at which it may fire
    #[arg(long, value_name = "INSTANT", allow_hyphen_values = true)]
    start: Option<When>,

    /// The latest instant at which it may fire
    #[arg(long, value_name = "INSTANT")]
    end: Option<When>,

    /// Put every fire off by a part of this window that depends on the key
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    jitter: Option<Duration>,

    /// Leave out the times that this calendar excludes
    #[arg(long, value_name = "NAME")]
    calendar: Option<String>,

    /// What becomes of a fire that the calendar excludes: skip, or the previous or next allowed day
    #[arg(long, value_name = "skip|previous|next")]
    if_excluded: Option<IfExcluded>,
}

const NOT_EVERY: [&str; 6] =
    ["cron", "rrule", "business_day", "at", "calendar_interval", "after_run"];
const NOT_BUSINESS_DAY: [&str; 6] =
    ["cron", "rrule", "every", "at", "calendar_interval", "after_run"];

impl TimingArgs {
    /// What was given, and for the rest what `old` has.
    pub(crate) fn over(self, old: Option<Timing>, clock: &WallClock) -> Result<Timing> {
        // Times typed beside a zone are in that zone.
        let clock = &WallClock { zone: self.zone.clone().unwrap_or(clock.zone.clone()), ..*clock };
        let mut timing = match (self.schedule(clock)?, old) {
            (Some(schedule), Some(mut old)) => {
                old.schedule = schedule;
                old
            }
            (Some(schedule), None) => Timing::new(schedule),
            (None, Some(old)) => old,
            (None, None) => {
                let options = "--cron, --every, --at, --calendar-interval, --after-run, --rrule \
                               or --business-day";
                return Err(Error::invalid(format!("say when it fires, with {options}")));
            }
        };
        let is_cron = matches!(timing.schedule, Schedule::Cron(_));
        timing.wall_clock = self.wall_clock.or(timing.wall_clock.filter(|_| is_cron));
        timing.zone = self.zone.unwrap_or(timing.zone);
        timing.start = When::maybe(self.start, clock)?.or(timing.start);
        timing.end = When::maybe(self.end, clock)?.or(timing.end);
        timing.jitter = self.jitter.unwrap_or(timing.jitter);
        timing.calendar = self.calendar.map(Into::into).or(timing.calendar);
        timing.if_excluded = self.if_excluded.unwrap_or(timing.if_excluded);
        Ok(timing)
    }

    fn schedule(&self, clock: &WallClock) -> Result<Option<Schedule>> {
        let every = |interval| match self.window {
            None => Schedule::Every { interval, repeat: self.repeat },
            Some((opens, closes)) => {
                let days = self.weekdays.unwrap_or_default();
                let window = DailyWindow::new(opens, closes, interval).on(days);
                self.repeat.into_iter().fold(window, DailyWindow::repeat).into()
            }
        };
        let schedules = [
            self.cron.clone().map(Schedule::Cron),
            self.rrule.clone().map(Schedule::Rrule),
            (self.business_day.zip(self.time))
                .map(|(nth, time)| BusinessDay::new(nth, self.of.unwrap_or_default(), time).into()),
            self.every.map(every),
            When::maybe(self.at, clock)?.map(Schedule::at).transpose().map_err(Error::invalid)?,
            self.calendar_interval.map(|(count, unit)| Schedule::calendar_interval(count, unit)),
            self.after_run.map(Schedule::after_run),
        ];
        Ok(schedules.into_iter().flatten().next())
    }
}

fn calendar_interval(text: &str) -> Result<(u32, CalendarUnit), &'static str> {
    let parse = |(count, unit): (&str, &str)| count.parse().ok().zip(unit.trim().parse().ok());
    let parsed = text.trim().split_once(' ').and_then(parse);
    parsed.ok_or("write a number of days, weeks, months or years, as in '3 months'")
}

pub(crate) fn time_range(text: &str) -> Result<(Time, Time), &'static str> {
    let time = |text| parse_time_of_day(text).ok();
    let parsed = text.split_once('-').and_then(|(from, to)| time(from).zip(time(to)));
    parsed.ok_or("write two times of day, as in 09:00-17:00")
}
