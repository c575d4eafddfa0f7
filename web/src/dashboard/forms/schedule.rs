//! The schedule editor, and deleting a trigger.

use campanile::Client;
use campanile::schedule::{
    BusinessDay, Calendars, IfExcluded, Schedule, Timing, Zone, format_duration, parse_duration,
};

use super::action::{Action, Control, Done, Input, Preview, Question};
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

#[derive(Clone, Copy)]
pub(super) struct Reschedule;

/// The form's fields for a timing, and the reverse of [`read`].
fn fill(given: Fields, timing: &Timing) -> Fields {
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
    given.with("calendar", timing.calendar.as_deref().unwrap_or_default())
}

/// The timing that the form describes. Start, end and jitter stay as they are in `old`.
fn read(given: &Fields, mut old: Timing) -> Result<Timing> {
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
    old.schedule = schedule.map_err(Problem::invalid)?;
    old.wall_clock = old.wall_clock.filter(|_| matches!(old.schedule, Schedule::Cron(_)));
    Ok(old.zone(zone.map_err(Problem::invalid)?).calendar(given.get("calendar")))
}

fn business_day(text: &str) -> Result<BusinessDay> {
    let parse = || match Vec::from_iter(text.split_whitespace())[..] {
        // The parser of times would take a whole instant too, and drop the rest of it.
        [nth, of, time] if !time.contains(['-', '+']) => {
            Some(BusinessDay::new(nth.parse().ok()?, of.parse().ok()?, time.parse().ok()?))
        }
        _ => None,
    };
    parse().ok_or_else(|| {
        Problem::invalid(
            "write which day, then month, quarter or year, then a time: -1 month 09:00",
        )
    })
}

async fn stored(client: &Client, key: &str) -> Result<(Timing, Vec<String>)> {
    let detail = client.trigger(key, 0).await?;
    let unreadable = || Problem::invalid(detail.trigger.problem.unwrap_or_default());
    Ok((detail.trigger.timing.ok_or_else(unreadable)?, detail.declared_by))
}

fn preview(cx: &View, key: &str, timing: &Timing, calendars: &Calendars) -> Result<Preview> {
    if let Some(problem) = timing.problems().pop() {
        return Err(Problem::invalid(problem));
    }
    let table = timing.table(key, calendars).map_err(Problem::invalid)?;
    let fires = table.preview(cx.clock.now).take(PREVIEWED).map(|fire| {
        let there = cx.clock.elsewhere(&fire.due, timing.effective_zone());
        let remarks = [fire.remark(), there, Some(cx.clock.relative(fire.due))];
        (cx.clock.dated(fire.due), remarks.into_iter().flatten().collect::<Vec<_>>().join(" · "))
    });
    match fires.collect::<Vec<_>>() {
        fires if fires.is_empty() => Err(Problem::invalid("it has no fire from now on")),
        fires => Ok(Preview { token: None, summary: timing.describe(key), fires }),
    }
}

impl Action for Reschedule {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let key = given.text("trigger");
        let (old, declared_by) = stored(&cx.app.client, key).await?;
        let given = &match given.get("kind") {
            Some(_) => given.clone(),
            None => fill(given.clone(), &old),
        };
        let (mut calendars, mut names) =
            (Calendars::default(), vec![(String::new(), "None".into())]);
        for entry in cx.app.client.calendars().await? {
            entry.calendar.map(|calendar| calendars.insert(entry.name.as_str().into(), calendar));
            names.push((entry.name.clone(), entry.name));
        }
        Ok(Question {
            title: format!("Edit the schedule of {key:?}"),
            consequence: match declared_by.is_empty() {
                true => {
                    "The new schedule counts from now. A pause, and a fire that is already due, survive."
                }
                false => {
                    "A live node declares this trigger. You can try a schedule out here, but must change it in that node's file or program."
                }
            },
            button: "Save",
            is_grave: false,
            subject: &["trigger"],
            inputs: vec![
                Input::new("kind", "Fires", Control::choice(&KINDS), given),
                Input::new("schedule", "Schedule", Control::Code, given).hint(
                    "Such as 0 9 * * MON-FRI, 90s, or 2030-01-31T09:00:00Z. A rule: \
                     DTSTART:20300107T090000 RRULE:FREQ=WEEKLY. The last business day: \
                     -1 month 09:00.",
                ),
                Input::new("zone", "Zone", Control::Text, given),
                Input::new("calendar", "Calendar", Control::Choice(names), given),
                Input::new("if_excluded", "If excluded", Control::choice(&IF_EXCLUDED), given),
            ],
            preview: Some(
                read(given, old).and_then(|timing| preview(cx, key, &timing, &calendars)),
            ),
        })
    }

    async fn perform(self, _: &View, client: &Client, given: &Fields) -> Result<Done> {
        let key = given.text("trigger");
        let timing = read(given, stored(client, key).await?.0)?;
        let message = format!("It now fires {}.", timing.describe(key));
        client.reschedule(key, timing).await?;
        Ok(message.into())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Delete;

impl Action for Delete {
    async fn ask(self, _: &View, given: &Fields) -> Result<Question> {
        Ok(Question {
            title: format!("Delete trigger {:?}?", given.text("trigger")),
            consequence: "So goes its job, if that came with it. History stays. This cannot be undone.",
            button: "Delete",
            is_grave: true,
            subject: &["trigger"],
            ..Question::default()
        })
    }

    async fn perform(self, cx: &View, client: &Client, given: &Fields) -> Result<Done> {
        let key = given.text("trigger");
        client.delete_trigger(key).await?;
        Ok(Done {
            message: format!("Deleted trigger {key:?}."),
            instead: Some(cx.section("triggers")),
        })
    }
}
