//! The fields in which a schedule is written, and its preview.

use campanile::schedule::{
    BusinessDay, Fire, IfExcluded, Schedule, Timing, Zone, format_duration, parse_duration,
    parse_time_of_day,
};

use super::action::{Control, Input, Preview, field};
use crate::address::Fields;
use crate::dashboard::clock::OnPage;
use crate::dashboard::view::View;
use crate::problem::{Problem, Result};

const KINDS: [(&str, &str); 7] = [
    ("cron", "By a cron expression"),
    ("rrule", "By a recurrence rule"),
    ("business", "On a business day"),
    ("every", "At a fixed interval"),
    ("after", "A delay after each run"),
    ("at", "Once"),
    ("json", "Any schedule, as JSON"),
];
const IF_EXCLUDED: [(&str, &str); 3] = [
    ("skip", "Skip the fire"),
    ("previous", "Move it to the previous allowed day"),
    ("next", "Move it to the next allowed day"),
];
const PREVIEWED: usize = 5;

/// The form's fields for a timing, and the reverse of [`read`].
pub(super) fn fill(cx: &View, given: Fields, timing: &Timing) -> Fields {
    let (kind, text) = match &timing.schedule {
        Schedule::Cron(cron) => ("cron", cron.to_string()),
        // The field has one line, so a text of several is shown as JSON.
        Schedule::Rrule(rule) if !rule.as_str().contains('\n') => ("rrule", rule.to_string()),
        Schedule::BusinessDay(BusinessDay { nth, of, time, .. }) => {
            ("business", format!("{nth} {of} {time}"))
        }
        Schedule::Every { interval, repeat: None } => ("every", format_duration(*interval)),
        Schedule::AfterRun(delay) => ("after", format_duration(*delay)),
        Schedule::At(instant) => ("at", instant.to_string()),
        other => ("json", serde_json::json!(other).to_string()),
    };
    let given = given.with("kind", kind).with("schedule", &text).with("zone", timing.zone.name());
    let given = given.with("if_excluded", timing.if_excluded.name());
    let given = given.with("end", &timing.end.map(|end| cx.clock.written(end)).unwrap_or_default());
    given.with("calendar", timing.calendar.as_deref().unwrap_or_default())
}

/// The timing that the form describes. Start and jitter stay as they are in `old`.
pub(super) fn read(cx: &View, given: &Fields, mut old: Timing) -> Result<Timing> {
    let text = given.text("schedule").trim();
    let schedule = match given.text("kind") {
        "cron" => Schedule::cron(text),
        "rrule" => Schedule::rrule(text),
        "business" => Ok(business_day(text)?.into()),
        "every" => parse_duration(text).map(Schedule::every),
        "after" => parse_duration(text).map(Schedule::after_run),
        "at" => Schedule::at(text),
        _ => Ok(serde_json::from_str(text).map_err(Problem::invalid)?),
    };
    old.if_excluded = match (given.get("calendar"), given.get("if_excluded")) {
        (None, _) => IfExcluded::Skip,
        (_, None) => old.if_excluded,
        (_, Some(choice)) => choice.parse().map_err(Problem::invalid)?,
    };
    let zone = given.get("zone").map_or(Ok(Zone::utc()), |name| name.trim().parse());
    old.end = match given.all("end").next() {
        None => old.end,
        Some("") => None,
        Some(_) => {
            let wall: jiff::civil::DateTime = field(given, "end")?;
            // The field shows neither a fraction of a second, nor which pass of a repeated hour.
            let kept = old.end.filter(|&end| cx.clock.written(end) == wall.to_string());
            Some(kept.map_or_else(|| cx.clock.read(wall), Ok)?)
        }
    };
    old.schedule = schedule.map_err(Problem::invalid)?;
    old.wall_clock = old.wall_clock.filter(|_| matches!(old.schedule, Schedule::Cron(_)));
    Ok(old.zone(zone.map_err(Problem::invalid)?).calendar(given.get("calendar")))
}

fn business_day(text: &str) -> Result<BusinessDay> {
    let parse = || match Vec::from_iter(text.split_whitespace())[..] {
        [nth, of, time] => Some(BusinessDay::new(
            nth.parse().ok()?,
            of.parse().ok()?,
            parse_time_of_day(time).ok()?,
        )),
        _ => None,
    };
    parse().ok_or_else(|| {
        Problem::invalid(
            "write which day, then month, quarter or year, then a time: -1 month 09:00",
        )
    })
}

pub(super) async fn inputs(cx: &View, given: &Fields) -> Result<Vec<Input>> {
    let names = cx.app.client.calendars().await?.into_iter().map(|it| (it.name.clone(), it.name));
    let calendars = [(String::new(), "None".into())].into_iter().chain(names).collect();
    Ok(vec![
        Input::new("kind", "Fires", Control::choice(&KINDS), given),
        Input::new("schedule", "Schedule", Control::Code, given).hint(
            "Such as 0 9 * * MON-FRI, 90s, or 2030-01-31T09:00:00Z. A rule: \
             DTSTART:20300107T090000 RRULE:FREQ=WEEKLY. The last business day: -1 month 09:00.",
        ),
        Input::new("zone", "Zone", Control::Text, given),
        Input::new("end", "Ends", Control::WallClock, given)
            .hint(format!("Optional, and in {}.", cx.clock.zone.name())),
        Input::new("calendar", "Calendar", Control::Choice(calendars), given),
        Input::new("if_excluded", "If excluded", Control::choice(&IF_EXCLUDED), given),
    ])
}

/// What saving would do. Where this is an error, saving is refused with it.
pub(super) async fn preview(cx: &View, key: &str, timing: Result<Timing>) -> Result<Preview> {
    let timing = timing?;
    let fires = cx.app.client.preview_timing(key, &timing, PREVIEWED).await?;
    let line = |fire: &Fire| {
        let there = cx.clock.elsewhere(&fire.due, timing.effective_zone());
        let remarks = [fire.remark(), there, Some(cx.clock.relative(fire.due))];
        (cx.clock.dated(fire.due), Vec::from_iter(remarks.into_iter().flatten()).join(" · "))
    };
    let doubt = match fires.first() {
        None => Some("it has no fire from now on, so it is finished once it is saved"),
        Some(first) => {
            (first.due <= cx.clock.now).then_some("its instant has passed, so it is due at once")
        }
    };
    Ok(Preview {
        summary: doubt.map_or_else(|| format!("it fires {}", timing.describe(key)), String::from),
        warns: doubt.is_some(),
        lines: fires.iter().map(line).collect(),
        token: None,
    })
}
