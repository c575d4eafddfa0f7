//! The keys that say when a job fires, in its own table or in `[[jobs.NAME.triggers]]`.

use std::sync::Arc;
use std::time::Duration;

use campanile::Trigger;
use campanile::schedule::{BusinessDay, DailyWindow, IfExcluded, Misfire, Schedule, Timing, Zone};
use jiff::Timestamp;

use super::defaults::Defaults;
use super::table::{Read, Table, Value};
use super::time;
use crate::plan::numbering::Unkeyed;
use crate::plan::source::Span;
use crate::plan::{Plan, check_count};

const SCHEDULES: [&str; 7] =
    ["cron", "every", "at", "calendar_interval", "after_run", "rrule", "business_day"];
const OPTIONS: [&str; 11] = [
    "zone",
    "start",
    "end",
    "jitter",
    "calendar",
    "if_excluded",
    "misfire",
    "misfire_threshold",
    "horizon",
    "priority",
    "every_node",
];

/// What a trigger has beside its schedule. Set on a job, it holds for all of the job's triggers.
#[derive(Clone, Default)]
struct Options {
    zone: Zone,
    start: Option<Timestamp>,
    end: Option<Timestamp>,
    jitter: Duration,
    calendar: Option<Arc<str>>,
    if_excluded: IfExcluded,
    /// Goes with one expression, so no other trigger inherits it.
    wall_clock: Option<bool>,
    misfire: Misfire,
    misfire_threshold: Option<Duration>,
    horizon: Option<Duration>,
    priority: Option<i16>,
    every_node: bool,
}

/// A trigger that has been read, and has no key yet.
struct Written<'a> {
    name: Option<&'a str>,
    description: Option<&'a str>,
    place: Span,
    timing: Timing,
    options: Options,
}

/// Adds the job's triggers to the plan, and says whether it names any.
pub(super) fn read_all(job: &str, table: &mut Table, defaults: &Defaults, plan: &mut Plan) -> bool {
    let own = schedule(table);
    let others = table.value("triggers").map(Value::items).unwrap_or_default();
    if own.is_none() && others.is_empty() {
        table.forbid(&OPTIONS, "has no effect, as the job has no schedule");
        return false;
    }
    let shared = Options { zone: defaults.zone.clone(), ..Options::default() }.read(table);
    let mut triggers = Vec::new();
    if let Some((Some(schedule), place)) = own {
        triggers.push(Written::new(schedule, place, shared.clone()));
    }
    for value in &others {
        if !value.remarks.has_room() || check_count(plan.triggers + triggers.len()).is_err() {
            break;
        }
        triggers.extend(value.remarks.keep(read_one(*value, shared.clone())).flatten());
    }

    // A schedule that stands alone has its job's key, so most files need not ask the store.
    let keys = if others.is_empty() {
        vec![job.to_owned()]
    } else {
        let unkeyed = triggers.iter().map(|it| Unkeyed { name: it.name, timing: &it.timing });
        plan.trigger_keys(job, &Vec::from_iter(unkeyed), defaults.numbering)
    };
    for (trigger, key) in triggers.into_iter().zip(keys) {
        trigger.declare((&key, job), plan);
    }
    true
}

/// `None` if what it says was refused.
fn read_one(value: Value<'_>, shared: Options) -> Read<Option<Written<'_>>> {
    let mut table = value.table()?;
    let name = table.get("name", Value::text);
    let description = table.get("description", Value::text);
    let (schedule, options) = (schedule(&mut table), shared.read(&mut table));
    table.forbid(&["args"], super::task::NO_ARGUMENTS);
    match (table.finish(), schedule) {
        (_, Some((Some(schedule), place))) => {
            Ok(Some(Written { name, description, ..Written::new(schedule, place, options) }))
        }
        (true, None) => {
            let help = format!("add one of: {}", SCHEDULES.join(", "));
            Err(value.remark("this trigger has no schedule").help(help))
        }
        _ => Ok(None),
    }
}

/// If the table names a schedule: the schedule, unless it was refused, and its place.
fn schedule(table: &mut Table) -> Option<(Option<Schedule>, Span)> {
    let named = table.one_of(&SCHEDULES);
    if !matches!(named, Some(("every", _))) {
        table.forbid(&["repeat", "window"], "goes with `every`");
    }
    if !matches!(named, Some(("cron", _))) {
        table.forbid(&["wall_clock"], "goes with `cron`");
    }
    let (kind, value) = named?;
    let schedule = match kind {
        "cron" => time::cron(value).map(Schedule::Cron),
        "at" => time::instant(value).map(Schedule::At),
        "after_run" => time::duration(value).map(Schedule::after_run),
        "rrule" => time::parsed(value).map(Schedule::Rrule),
        "business_day" => business_day(value),
        "every" => interval(value, table),
        _ => calendar_interval(value),
    };
    Some((value.remarks.keep(schedule), value.span()))
}

fn interval(every: Value, table: &mut Table) -> Read<Schedule> {
    let (repeat, window) = (table.get("repeat", Value::number), table.value("window"));
    let interval = time::duration(every).map_err(|error| match calendar_interval(every) {
        Ok(_) => error.help("for months and years, use `calendar_interval`"),
        Err(_) => error,
    })?;
    let Some(window) = window else {
        return Ok(Schedule::Every { interval, repeat });
    };
    let mut table = window.table()?;
    let opens = table.require("opens", time::time_of_day).unwrap_or_default();
    let closes = table.require("closes", time::time_of_day).unwrap_or_default();
    let window = DailyWindow::new(opens, closes, interval);
    let window = table.set(window, "weekdays", time::weekdays, DailyWindow::on);
    table.finish();
    Ok(repeat.into_iter().fold(window, DailyWindow::repeat).into())
}

fn business_day(value: Value) -> Read<Schedule> {
    let example = r#"a table such as { nth = -1, of = "month", time = "09:00" }"#;
    let mut table = value.table().map_err(|_| value.expected(example))?;
    let nth = table.require("nth", Value::number).unwrap_or(1);
    let of = table.get("of", time::parsed).unwrap_or_default();
    let time = table.require("time", time::time_of_day).unwrap_or_default();
    table.finish();
    Ok(BusinessDay::new(nth, of, time).into())
}

fn calendar_interval(value: Value) -> Read<Schedule> {
    let parse = |(count, unit): (&str, &str)| {
        Some(Schedule::calendar_interval(count.parse().ok()?, unit.trim().parse().ok()?))
    };
    value.text()?.trim().split_once(' ').and_then(parse).ok_or_else(|| {
        value.remark(r#"expected a number of days, weeks, months or years, as in "3 months""#)
    })
}

impl Options {
    /// These options, with whatever the table sets anew.
    fn read(self, table: &mut Table) -> Self {
        Self {
            zone: table.get("zone", time::parsed).unwrap_or(self.zone),
            start: table.get("start", time::instant).or(self.start),
            end: table.get("end", time::instant).or(self.end),
            jitter: table.get("jitter", time::duration).unwrap_or(self.jitter),
            calendar: table.get("calendar", Value::calendar_name).map(Arc::from).or(self.calendar),
            wall_clock: table.get("wall_clock", Value::flag),
            if_excluded: table.get("if_excluded", time::parsed).unwrap_or(self.if_excluded),
            misfire: table.get("misfire", time::parsed).unwrap_or(self.misfire),
            misfire_threshold: (table.get("misfire_threshold", time::duration))
                .or(self.misfire_threshold),
            horizon: table.get("horizon", time::duration).or(self.horizon),
            priority: table.get("priority", Value::number).or(self.priority),
            every_node: table.get("every_node", Value::flag).unwrap_or(self.every_node),
        }
    }
}

impl Written<'_> {
    fn new(schedule: Schedule, place: Span, options: Options) -> Self {
        let Options { zone, start, end, jitter, calendar, .. } = options.clone();
        let timing = Timing::new(schedule)
            .zone(zone)
            .start(start)
            .end(end)
            .jitter(jitter)
            .if_excluded(options.if_excluded)
            .wall_clock(options.wall_clock)
            .calendar(calendar.as_deref());
        Self { name: None, description: None, place, timing, options }
    }

    fn declare(self, keys: (&str, &str), plan: &mut Plan) {
        let Self { description, place, timing, options, .. } = self;
        plan.add_trigger(keys, place, timing, |trigger| {
            let trigger = trigger.misfire(options.misfire);
            let trigger =
                options.misfire_threshold.into_iter().fold(trigger, Trigger::misfire_threshold);
            let trigger = options.horizon.into_iter().fold(trigger, Trigger::horizon);
            let trigger = options.priority.into_iter().fold(trigger, Trigger::priority);
            let trigger = description.into_iter().fold(trigger, Trigger::description);
            if options.every_node { trigger.every_node() } else { trigger }
        });
    }
}
