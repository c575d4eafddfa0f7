//! Cron triggers of many expressions, zones and calendars. All are due at one second, and none is
//! due again for a quarter of an hour.

use std::iter::successors;

use campanile::schedule::Calendar;
use campanile::{Client, Job, Timestamp, Trigger};
use jiff::civil::DateTime;

use super::Outcome;

const ZONES: [&str; 11] = [
    "UTC",
    "Europe/Rome",
    "Europe/London",
    "America/New_York",
    "America/Los_Angeles",
    "America/Sao_Paulo",
    "Africa/Cairo",
    "Asia/Kolkata",
    "Asia/Tokyo",
    "Australia/Lord_Howe",
    "Pacific/Auckland",
];
const WEEKDAYS: [&str; 7] = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"];
/// Each zone has as many.
const CALENDARS: usize = 9 * ZONES.len();

pub struct Schedules {
    pub due: Timestamp,
    /// What each zone's clock shows then.
    clocks: Vec<DateTime>,
}

impl Schedules {
    pub fn due_at(instant: Timestamp) -> Outcome<Self> {
        let due = Timestamp::from_second(instant.as_second())?;
        let clocks = ZONES.iter().map(|zone| due.in_tz(zone).map(|at| at.datetime()));
        Ok(Self { due, clocks: clocks.collect::<Result<_, _>>()? })
    }

    pub fn trigger(&self, key: String, n: usize, job: impl Job) -> Trigger {
        let (zone, clock) = (ZONES[n % ZONES.len()], self.clocks[n % ZONES.len()]);
        let (second, minute, hour, day) =
            (clock.second(), clock.minute(), clock.hour(), clock.day());
        let weekday = WEEKDAYS[clock.weekday().to_monday_zero_offset() as usize];
        let other_hour = (hour as usize + 1 + n % 23) % 24;
        let rest = match n % 7 {
            0 => format!("{}/15 * * * ?", minute % 15),
            1 => format!("{minute} {}/6 * * ?", hour % 6),
            2 => format!("{minute} {hour},{other_hour} * * ?"),
            3 => format!("{minute} {hour},{other_hour} ? * {weekday}"),
            4 => format!("{minute} {hour} {day},{} * ?", 1 + n % 31),
            5 => format!("{minute} {hour},{other_hour} ? * {weekday}#{}", (day + 6) / 7),
            _ => format!("{minute} {hour} {day} {},{} ?", clock.month(), 1 + n % 12),
        };
        Trigger::cron(key, format!("{second} {rest}").as_str(), job).zone(zone).start(self.due)
    }

    /// The name of a calendar in the zone of trigger `n`.
    pub fn calendar(n: usize) -> String {
        format!("holidays-{}", n % CALENDARS)
    }

    /// Twenty holidays from tomorrow on, over a base that excludes a day of each week.
    pub async fn store_calendars(&self, client: &Client) -> Outcome {
        for n in 0..CALENDARS {
            let (zone, today) = (ZONES[n % ZONES.len()], self.clocks[n % ZONES.len()].date());
            let base = format!("weekly-{}", n % ZONES.len());
            if n < ZONES.len() {
                let weekly =
                    Calendar::weekly([today.weekday().wrapping_add(2)].into_iter().collect());
                client.set_calendar(&base, weekly.in_zone(zone.parse()?)).await?;
            }
            let coming = successors(today.tomorrow().ok(), |day| day.tomorrow().ok());
            let holidays = Calendar::holiday(coming.step_by(2 + n % 17).take(20));
            let holidays = holidays.in_zone(zone.parse()?).with_base(base);
            client.set_calendar(&Self::calendar(n), holidays).await?;
        }
        Ok(())
    }
}
