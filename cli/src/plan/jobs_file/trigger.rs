//! The keys that say when a job fires, in its own table or in `[[jobs.NAME.triggers]]`.

use std::sync::Arc;
use std::time::Duration;

use campanile::Trigger;
use campanile::schedule::{DailyWindow, Misfire, Schedule, Timing, Zone};
use jiff::Timestamp;

use super::defaults::Defaults;
use super::table::{Read, Table, Value};
use super::time;
use crate::plan::source::Span;
use crate::plan::{Plan, check_count, trigger_key};

const SCHEDULES: [&str; 5] = ["cron", "every", "at", "calendar_interval", "after_run"];
const OPTIONS: [&str; 10] = [
    "zone",
    "start",
    "end",
    "jitter",
    "calendar",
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
    /// Goes with one expression, so no other trigger inherits it.
    wall_clock: Option<bool>,
    misfire: Misfire,
    misfire_threshold: Option<Duration>,
    horizon: Option<Duration>,
    priority: Option<i16>,
    every_node: bool,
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
    let first = usize::from(own.is_some());
    if let Some((Some(schedule), place)) = own {
        shared.declare((job, job), place, schedule, None, plan);
    }
    for (index, value) in others.into_iter().enumerate() {
        if !value.remarks.has_room() || check_count(plan.triggers).is_err() {
            break;
        }
        value.remarks.keep(read_one(job, first + index, value, shared.clone(), plan));
    }
    true
}

fn read_one(job: &str, index: usize, value: Value, shared: Options, plan: &mut Plan) -> Read<()> {
    let mut table = value.table()?;
    let name = table.get("name", Value::text);
    let key = name.map_or_else(|| trigger_key(job, index), |name| format!("{job}.{name}"));
    let description = table.get("description", Value::text);
    let (schedule, options) = (schedule(&mut table), shared.read(&mut table));
    table.forbid(&["args"], super::task::NO_ARGUMENTS);
    match (table.finish(), schedule) {
        (_, Some((Some(schedule), place))) => {
            options.declare((&key, job), place, schedule, description, plan);
        }
        (true, None) => {
            let help = format!("add one of: {}", SCHEDULES.join(", "));
            return Err(value.remark("this trigger has no schedule").help(help));
        }
        _ => {}
    }
    Ok(())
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
            misfire: table.get("misfire", time::parsed).unwrap_or(self.misfire),
            misfire_threshold: (table.get("misfire_threshold", time::duration))
                .or(self.misfire_threshold),
            horizon: table.get("horizon", time::duration).or(self.horizon),
            priority: table.get("priority", Value::number).or(self.priority),
            every_node: table.get("every_node", Value::flag).unwrap_or(self.every_node),
        }
    }

    fn declare(
        &self,
        keys: (&str, &str),
        place: Span,
        schedule: Schedule,
        description: Option<&str>,
        plan: &mut Plan,
    ) {
        let Self { zone, start, end, jitter, calendar, .. } = self.clone();
        let timing = Timing::new(schedule)
            .zone(zone)
            .start(start)
            .end(end)
            .jitter(jitter)
            .wall_clock(self.wall_clock)
            .calendar(calendar.as_deref());
        plan.add_trigger(keys, place, timing, |trigger| {
            let trigger = trigger.misfire(self.misfire);
            let trigger =
                self.misfire_threshold.into_iter().fold(trigger, Trigger::misfire_threshold);
            let trigger = self.horizon.into_iter().fold(trigger, Trigger::horizon);
            let trigger = self.priority.into_iter().fold(trigger, Trigger::priority);
            let trigger = description.into_iter().fold(trigger, Trigger::description);
            if self.every_node { trigger.every_node() } else { trigger }
        });
    }
}
