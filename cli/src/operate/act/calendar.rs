//! Storing a calendar.

use std::path::PathBuf;

use campanile::schedule::{Calendar, Cron, EventFilter, MonthDay, Weekdays, Zone};
use jiff::civil::{Date, Time};
use serde_json::json;

use super::doubts;
use crate::error::{Error, Result};
use crate::operate::input::time_range;
use crate::operate::session::Session;
use crate::plan::source::read_bytes;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    campanile calendars set holidays --holiday 2027-12-24,2027-12-25 --zone Europe/Rome\n  \
    campanile calendars set closed --weekly SAT,SUN --base holidays\n  \
    campanile calendars set bavaria --ics germany.ics --matching 'public holiday'")]
pub(crate) struct SetCalendar {
    /// Its name
    name: String,

    /// Exclude these dates
    #[arg(long, value_name = "DATES", group = "excludes", value_delimiter = ',')]
    #[arg(value_parser = date)]
    holiday: Option<Vec<Date>>,

    /// Exclude these days of every year, such as 01-01,12-25
    #[arg(long, value_name = "DAYS", group = "excludes", value_delimiter = ',')]
    annual: Option<Vec<MonthDay>>,

    /// Exclude these days of every month, such as 1,15
    #[arg(long, value_name = "DAYS", group = "excludes", value_delimiter = ',')]
    monthly: Option<Vec<u8>>,

    /// Exclude these weekdays, such as SAT,SUN
    #[arg(long, value_name = "DAYS", group = "excludes")]
    weekly: Option<Weekdays>,

    /// Exclude this part of every day, such as 22:00-06:00
    #[arg(long, value_name = "FROM-TO", group = "excludes", value_parser = time_range)]
    daily: Option<(Time, Time)>,

    /// Exclude all of every day but this part
    #[arg(long, value_name = "FROM-TO", group = "excludes", value_parser = time_range)]
    daily_outside: Option<(Time, Time)>,

    /// Exclude every second that this expression matches
    #[arg(long, value_name = "EXPR", group = "excludes")]
    cron: Option<Cron>,

    /// Exclude the all-day events of this iCalendar file
    #[arg(long, value_name = "FILE", group = "excludes")]
    ics: Option<PathBuf>,

    /// With --ics: only events that contain this text; may be given several times
    #[arg(long, value_name = "TEXT", requires = "ics", conflicts_with_all = NOT_ICS)]
    matching: Vec<String>,

    /// With --ics: not the events that contain this text; may be given several times
    #[arg(long, value_name = "TEXT", requires = "ics", conflicts_with_all = NOT_ICS)]
    except: Vec<String>,

    /// The IANA zone of its dates and times
    #[arg(long, default_value = "UTC")]
    zone: Zone,

    /// Also exclude whatever this calendar does
    #[arg(long, value_name = "NAME")]
    base: Option<String>,

    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
}

const NOT_ICS: [&str; 7] =
    ["holiday", "annual", "monthly", "weekly", "daily", "daily_outside", "cron"];

impl SetCalendar {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        self.cron.iter().try_for_each(|cron| doubts::weekdays_of(cx, cron))?;
        let filter = EventFilter::new(self.matching, self.except);
        let from_file = |path: PathBuf| {
            let file = read_bytes(&path).map_err(Error::invalid)?;
            Calendar::from_ics(file, &filter).map_err(Error::invalid)
        };
        let kinds = [
            self.holiday.map(Calendar::holiday),
            self.annual.map(Calendar::annual),
            self.monthly.map(Calendar::monthly),
            self.weekly.map(Calendar::weekly),
            self.daily.map(|(from, to)| Calendar::daily(from, to)),
            self.daily_outside.map(|(from, to)| Calendar::daily_outside(from, to)),
            self.cron.map(Calendar::cron),
            self.ics.map(from_file).transpose()?,
        ];
        let calendar = kinds.into_iter().flatten().next().ok_or_else(|| {
            Error::invalid(
                "say what it excludes, with --holiday, --annual, --monthly, --weekly, --daily, \
                 --daily-outside, --cron or --ics",
            )
        })?;
        let calendar = self.base.into_iter().fold(calendar.in_zone(self.zone), Calendar::with_base);
        let calendar = self.description.into_iter().fold(calendar, Calendar::with_description);
        let (name, described) = (self.name, calendar.describe());
        cx.client.set_calendar(&name, calendar).await?;
        cx.report(json!({ "name": name }), format!("Stored calendar {name:?}: {described}."))
    }
}

fn date(text: &str) -> Result<Date, &'static str> {
    // The parser would take a whole instant too, and drop the rest of it.
    text.parse().ok().filter(|_| !text.contains(':')).ok_or("write a date such as 2027-12-25")
}
