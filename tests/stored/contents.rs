//! What a sample store holds. It is written at 01:10 on one Monday, and opened at 03:30.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use campanile::conformance::behaviour::{HOUR, MINUTE, Rig};
use campanile::schedule::{Calendar, CalendarUnit, DailyWindow, MonthDay, Schedule, Timing};
use campanile::{
    Builder, Context, Job, JobDef, JobError, JobResult, Limit, Misfire, Scheduler, Scope,
    Timestamp, Trigger,
};
use campanile_tests::eventually;
use jiff::civil::{date, time};
use parking_lot::Mutex;

/// A second namespace, all of which is paused.
pub const HALTED: &str = "halted";

/// A time of that Monday, in UTC.
pub fn at(time: &str) -> Timestamp {
    format!("2030-01-07T{time}:00Z").parse().unwrap()
}

/// Its name says what its first attempt does.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Task {
    pub name: String,
}

impl Job for Task {
    const KIND: &str = "task";
}

pub fn task(name: &str) -> Task {
    Task { name: name.into() }
}

/// The runs that have begun: each task's name, and the instant of those that a trigger fired.
#[derive(Clone, Default)]
pub struct Journal(Arc<Mutex<BTreeSet<String>>>);

impl Journal {
    /// A node that notes its runs here, and whose lease outlasts any stall of the machine.
    pub fn node(&self, rig: &Rig, name: &str) -> Builder<()> {
        let journal = self.clone();
        Scheduler::builder(rig.store(), ())
            .name(name)
            .tags(["gpu"])
            .check_in_interval(Duration::from_secs(30))
            .handle(move |task, cx| journal.clone().run(task, cx))
            .declare(trigger("declared", hourly()))
    }

    async fn run(self, Task { name }: Task, cx: Context) -> JobResult<String> {
        let instant = cx.trigger().map(|_| cx.scheduled_at().strftime(" %H:%M").to_string());
        self.0.lock().insert(name.clone() + &instant.unwrap_or_default());
        cx.write_output(b"at work\n");
        cx.carry(&(cx.carried::<u32>()?.unwrap_or(0) + 1))?;
        match (name.as_str(), cx.attempt()) {
            ("stuck", 1) => std::future::pending().await,
            ("flaky", 1) => Err(JobError::msg("try later")),
            ("doomed", 1) => Err(JobError::give_up("no such customer")),
            _ => Ok(format!("{name} is done")),
        }
    }

    pub fn entries(&self) -> BTreeSet<String> {
        self.0.lock().clone()
    }

    pub async fn await_all(&self, entries: &[&str]) {
        eventually("runs to begin", async || {
            let begun = self.entries();
            let missing = Vec::from_iter(entries.iter().filter(|it| !begun.contains(**it)));
            if missing.is_empty() { Ok(()) } else { Err(format!("{missing:?} not in {begun:?}")) }
        })
        .await;
    }
}

pub fn hourly() -> Timing {
    Timing::new(Schedule::cron("0 * * * *").unwrap())
}

/// It makes up every fire, so its runs show where it stood.
pub fn trigger(key: &str, timing: Timing) -> Trigger {
    Trigger::with_job(JobDef::new(key, task(key)), timing).misfire(Misfire::FireAll)
}

/// Each kind of schedule, and the triggers that are paused.
pub fn timings() -> Vec<(&'static str, Timing)> {
    let from = |start, schedule| Timing::new(schedule).start(at(start));
    let window = DailyWindow::new(time(1, 0, 0, 0), time(2, 0, 0, 0), 30 * MINUTE);
    let in_rome = Timing::new(Schedule::cron("0 0 2,3 ? * MON#1").unwrap());
    vec![
        ("cron", in_rome.zone("Europe/Rome".parse().unwrap())),
        ("once", Timing::new(Schedule::At(at("02:15")))),
        ("spent", Timing::new(Schedule::At(at("01:00")))),
        ("every", from("01:00", Schedule::every(HOUR)).end(at("03:00")).jitter(MINUTE)),
        ("repeating", from("01:00", Schedule::repeating(HOUR, 1))),
        ("monthly", from("02:30", Schedule::calendar_interval(1, CalendarUnit::Month))),
        ("window", Timing::new(Schedule::DailyWindow(window.into()))),
        ("delay", from("01:00", Schedule::after_run(HOUR))),
        ("excluded", hourly().calendar("daily")),
        ("paused-trigger", hourly()),
        ("paused-job", hourly()),
        ("frozen/by-group", hourly()),
    ]
}

/// Each kind of calendar, in the order of their names.
pub fn calendars() -> Vec<(&'static str, Calendar)> {
    let (two, three) = (time(2, 0, 0, 0), time(2, 59, 59, 0));
    let holiday = Calendar::holiday([date(2030, 12, 24)]).in_zone("Europe/Kyiv".parse().unwrap());
    vec![
        ("annual", Calendar::annual([MonthDay::new(12, 25).unwrap()])),
        ("cron", Calendar::cron("* * 5 * * ?".parse().unwrap())),
        ("daily", Calendar::daily(two, three).with_base("annual")),
        ("holiday", holiday.with_description("Святвечір")),
        ("monthly", Calendar::monthly([1, 15])),
        ("outside", Calendar::daily_outside(two, three)),
        ("weekly", Calendar::weekly("SAT,SUN".parse().unwrap())),
    ]
}

pub fn limits() -> [(&'static str, Limit); 2] {
    [("billing", Limit::cluster(2)), ("mail", Limit::per_node(1))]
}

pub fn pauses() -> [Scope; 3] {
    [Scope::group("frozen"), Scope::job("paused-job"), Scope::trigger("paused-trigger")]
}
