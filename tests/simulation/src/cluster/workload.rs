//! The cluster and the jobs that a seed stands for.

use std::time::Duration;

use campanile::schedule::{
    BusinessDay, BusinessPeriod, Calendar, Calendars, IfExcluded, Schedule, Timing,
};
use campanile::{
    Declarations, Job as _, JobDef, JobOptions, Limit, Misfire, Overlap, Rate, Trigger,
    TriggerOptions,
};
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::pipeline::Pipeline;
use super::process::{Millis, instant};
use super::theme::Theme;
use super::{Sabotage, hangs};
use crate::history::{History, JobTerms, TriggerTerms};

pub(super) const KIND: &str = "work";
pub(super) const LIMITED: &str = "limited";
/// The groups of enqueued jobs. A stored job may be in the limited one too.
pub(super) const QUEUES: [&str; 4] = ["plain", Keyed::KIND, Fragile::KIND, LIMITED];
/// The values of the key `tenant`. Each has a group, whose jobs come in bursts.
pub(super) const TENANTS: [&str; 2] = ["acme", "bolt"];
/// The group of the jobs that are debounced, all under one key.
pub(super) const EDITS: &str = "edits";
/// By then the first node has stored every trigger.
pub(super) const SET_UP: Millis = 3000;

/// A kind whose jobs take turns with each other, and with some of the stored ones.
#[derive(Serialize, Deserialize)]
pub(super) struct Keyed;

impl campanile::Job for Keyed {
    const KIND: &str = "keyed";

    fn options() -> JobOptions {
        JobOptions::default().exclusive_key("key")
    }
}

/// A kind whose runs do not start again when they are cut off.
#[derive(Serialize, Deserialize)]
pub(super) struct Fragile;

impl campanile::Job for Fragile {
    const KIND: &str = "fragile";

    fn options() -> JobOptions {
        JobOptions::default().rerun(false).takeover_after(seconds(20))
    }
}

#[derive(Debug)]
pub(super) struct Workload {
    pub theme: Theme,
    pub sabotage: Option<Sabotage>,
    pub nodes: usize,
    pub slots: usize,
    pub check_in: Millis,
    /// The longest that a call takes when nothing is wrong.
    pub latency: Millis,
    /// Whether liveness is exact, and the store has one writer at a time.
    pub one_host: bool,
    /// How far one process may run ahead of another, and so how late a notification may be.
    pub lookahead: Millis,
    /// How far the store's clock goes ahead before it is set right, if it does.
    pub excursion: Option<Millis>,
    pub limits: Vec<(&'static str, Limit)>,
    pub jobs: Vec<Job>,
    pub pipeline: Pipeline,
}

#[derive(Debug)]
pub(super) struct Job {
    pub key: String,
    pub options: JobOptions,
    /// If not, an operator adds it.
    pub declared: bool,
    /// The seat whose nodes alone declare it, unless all do.
    pub seat: Option<usize>,
    pub triggers: Vec<Plan>,
}

#[derive(Debug)]
pub(super) struct Plan {
    pub key: String,
    pub options: TriggerOptions,
    /// The second, if any, is that of the second release or of an operator's edit.
    pub timings: Vec<Timing>,
    /// Whether the second release lacks it.
    pub dropped: bool,
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(super) fn pick<T: Clone>(rng: &mut Rng, among: &[T]) -> T {
    among[rng.usize(..among.len())].clone()
}

pub(super) fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

/// Each release is quiet in another part of the minute. The days before and after the simulated
/// one are holidays, and the second release adds one at each end.
fn calendars(release: usize) -> [(&'static str, Calendar); 2] {
    let expression = ["20-29 * * * * ?", "35-49 * * * * ?"][release];
    let holidays = ["2029-12-31", "2030-01-02", "2029-12-30", "2030-01-03"];
    let holidays = holidays[..2 + 2 * release].iter().map(|it| it.parse().expect("a valid date"));
    [
        ("quiet", Calendar::cron(expression.parse().expect("a valid expression"))),
        ("closed", Calendar::holiday(holidays).with_base("quiet")),
    ]
}

/// Some of the limits of a group, a kind and a key. The rates leave room for the calm's fires.
fn limits(rng: &mut Rng, theme: Theme) -> Vec<(&'static str, Limit)> {
    let rates = [Rate::per_second(4), Rate::new(1, Duration::from_millis(250))];
    let (rate, two) = (pick(rng, &rates), Limit::cluster(2));
    let common = [Limit::cluster(1), two, Limit::rate(rate), two.with_rate(rate)];
    let own = [
        (LIMITED, Limit::per_node(1)),
        ("kind/work", two.with_per_node(1)),
        ("key/tenant", Limit::fair()),
    ];
    let chosen = own.map(|(scope, own)| {
        let limit = if one_in(rng, 4) { own } else { pick(rng, &common) };
        one_in(rng, if scope == "kind/work" { 8 } else { 2 }).then_some((scope, limit))
    });
    // A job that hangs would use up the limit of its kind, which its bystander shares.
    chosen.into_iter().flatten().filter(|it| it.0 != "kind/work" || !theme.has_hangs()).collect()
}

/// The tenant of the jobs that are enqueued in a group.
pub(super) fn tenant_of(group: &str) -> Option<&str> {
    TENANTS
        .contains(&group)
        .then_some(group)
        .or([Keyed::KIND, LIMITED].contains(&group).then_some(TENANTS[0]))
}

/// Only the nodes know what the options of the kinds with groups of their own are.
pub(super) fn kind_of(group: &str) -> &str {
    if [Keyed::KIND, Fragile::KIND].contains(&group) { group } else { KIND }
}

impl Workload {
    pub fn new(rng: &mut Rng, sabotage: Option<Sabotage>) -> Self {
        let theme = Theme::pick(rng);
        let mut workload = Self {
            theme,
            sabotage,
            nodes: pick(rng, &[1, 2, 2, 2, 3, 3]),
            slots: pick(rng, &[2, 4, 100, 100]),
            check_in: pick(rng, &[7500, 7500, 7500, 4000]),
            latency: pick(rng, &[1, 3, 3, 12]),
            one_host: one_in(rng, 6),
            lookahead: pick(rng, &[250, 1000, 1000, 1000]),
            excursion: one_in(rng, 8).then(|| rng.u64(600_000..1_200_000)),
            limits: limits(rng, theme),
            jobs: Vec::new(),
            pipeline: Pipeline::default(),
        };
        match theme {
            Theme::Storm | Theme::StormWithHangs => {}
            Theme::Forgetting => (workload.one_host, workload.excursion) = (false, None),
            Theme::OnlySlowStore => (workload.check_in, workload.excursion) = (7500, None),
            Theme::OnlyHangs => return Self { excursion: None, ..workload },
        }
        workload.jobs = (0..rng.usize(2..=4)).map(|nth| workload.job(rng, nth)).collect();
        if workload.nodes > 1 && one_in(rng, 3) {
            workload.give_jobs_to_seats(rng);
        }
        let is_on_every_node = |job: &Job| job.triggers.iter().any(|it| it.options.every_node);
        let mut jobs = workload.jobs.iter();
        let root = jobs.find(|job| job.declared && job.seat.is_none() && !is_on_every_node(job));
        // With a generator of its own, so that a change to pipelines leaves other seeds as they are.
        let rng = &mut rng.clone().fork();
        if let Some(root) = root.filter(|_| one_in(rng, 3)) {
            workload.pipeline = Pipeline::under(&root.key, rng);
        }
        workload
    }

    /// Has only the nodes of one seat declare some of the jobs, as if each seat had its own file.
    fn give_jobs_to_seats(&mut self, rng: &mut Rng) {
        let is_shared =
            |job: &Job| job.triggers.iter().any(|it| it.dropped || it.options.every_node);
        for job in self.jobs.iter_mut().filter(|job| job.declared && !is_shared(job)) {
            job.seat = Some(rng.usize(..self.nodes));
            job.triggers.iter_mut().for_each(|plan| plan.timings.truncate(1));
        }
    }

    /// Seats that have jobs of their own are services of their own.
    pub fn service(&self, seat: Option<usize>) -> String {
        let own = seat.filter(|_| self.jobs.iter().any(|job| job.seat.is_some()));
        own.map_or("app".into(), |seat| format!("seat-{seat}"))
    }

    fn job(&self, rng: &mut Rng, nth: usize) -> Job {
        let key = format!("{}j{nth}", pick(rng, &["", "team/", "limited/"]));
        let overlaps =
            [Overlap::Wait, Overlap::Wait, Overlap::Skip, Overlap::Replace, Overlap::Allow];
        let mut options = JobOptions::default().overlap(pick(rng, &overlaps));
        options.exclusive_key = one_in(rng, 4).then(|| "key".into());
        options.keys.extend(one_in(rng, 4).then(|| ("tenant".into(), pick(rng, &TENANTS).into())));
        options.timeout = one_in(rng, 4).then(|| seconds(rng.u64(1..20)));
        options.retries = one_in(rng, 3).then(|| rng.u32(1..4));
        options.rerun = one_in(rng, 4).then_some(false);
        let lease = 2 * self.check_in.max(7500);
        options.takeover_after =
            one_in(rng, 3).then(|| Duration::from_millis(lease + rng.u64(..9000)));
        let declared = !one_in(rng, 3);
        let keys = match rng.u8(..6) {
            0 => vec![format!("a{nth}"), format!("b{nth}")],
            1 => vec![key.clone(), format!("b{nth}")],
            _ => vec![key.clone()],
        };
        let alone = keys.len() == 1;
        let triggers = keys.into_iter().map(|key| self.plan(rng, key, declared, alone)).collect();
        Job {
            key,
            options: options.backoff(seconds(1), seconds(3)),
            declared,
            seat: None,
            triggers,
        }
    }

    fn plan(&self, rng: &mut Rng, key: String, declared: bool, alone: bool) -> Plan {
        let cron = |step: u64| {
            Timing::new(Schedule::cron(format!("0/{step} * * * * ?").as_str()).expect("valid"))
        };
        let from = |start, schedule| Timing::new(schedule).start(instant(start));
        let mut options = TriggerOptions::default();
        options.misfire = pick(rng, &[Misfire::FireOnce, Misfire::Skip, Misfire::FireAll]);
        let interval = seconds(pick(rng, &[5, 7, 10]));
        let timings = match rng.u8(..15) {
            0 => vec![cron(pick(rng, &[5, 10]))],
            1 => vec![cron(10).jitter(seconds(rng.u64(..3)))],
            2 => vec![cron(10), cron(5)],
            3 => vec![cron(15), from(0, Schedule::every(seconds(5)))],
            4 => vec![cron(5).calendar("quiet")],
            5 => vec![Timing::new(Schedule::every(interval))],
            6 => vec![Timing::new(Schedule::AfterRun(interval))],
            7 => vec![Timing::new(Schedule::At(instant(rng.u64(1..9) * 5000)))],
            8 => vec![from(5000, Schedule::Every { interval, repeat: Some(rng.u32(2..9)) })],
            9 => {
                options.misfire = pick(rng, Misfire::ALL);
                vec![from(5000, Schedule::every(interval))]
            }
            10 if alone => {
                (options.every_node, options.misfire) = (true, Misfire::Skip);
                vec![cron(10)]
            }
            11 => {
                let rules = [
                    "FREQ=SECONDLY;INTERVAL=7",
                    "FREQ=SECONDLY;INTERVAL=5;COUNT=9",
                    "RRULE:FREQ=MINUTELY;BYSECOND=5,15,25,35,45,55;BYSETPOS=1,3,4,-1 \
                     EXDATE:20300101T000025Z RDATE:20300101T000020Z",
                ];
                vec![from(0, Schedule::rrule(pick(rng, &rules)).expect("a valid rule"))]
            }
            12 => {
                let moves = [
                    ("0/5 * * 2 1 ?", IfExcluded::Previous),
                    ("0/5 * * 31 12 ?", IfExcluded::Next),
                    // An edit of the holidays carries some of these across the present.
                    ("0/5 0-29 0 2,3 1 ?", IfExcluded::Previous),
                    ("0/5 0-29 0 3 1 ?", IfExcluded::Previous),
                    ("0/5 0-29 0 30,31 12 ?", IfExcluded::Next),
                    ("0/10 * * * * ?", IfExcluded::Next),
                ];
                let (expression, way) = pick(rng, &moves);
                let timing = Timing::new(Schedule::cron(expression).expect("valid"));
                vec![timing.calendar("closed").if_excluded(way)]
            }
            13 if one_in(rng, 2) => {
                let time = pick(rng, &["00:00:15", "00:00:50"]).parse().expect("a valid time");
                let first = BusinessDay::new(1, BusinessPeriod::Quarter, time);
                vec![Timing::new(first.into()).calendar("closed")]
            }
            _ => vec![from(0, Schedule::every(interval))],
        };
        options.misfire_threshold = (!one_in(rng, 3)).then(|| seconds(rng.u64(2..15)));
        let bounded = self.excursion.is_some() || one_in(rng, 3);
        options.horizon = (options.misfire == Misfire::FireAll && bounded).then(|| seconds(20));
        options.priority = pick(rng, &[0, 0, 0, 1]);
        // Its record of the time without a node would look like a fire that was dropped.
        let drops_nothing = options.misfire == Misfire::FireAll && options.horizon.is_none();
        let dropped = declared && !drops_nothing && !options.every_node && one_in(rng, 5);
        Plan { key, options, timings, dropped }
    }

    pub fn triggers(&self) -> impl Iterator<Item = (&Job, &Plan)> {
        self.jobs.iter().flat_map(|job| job.triggers.iter().map(move |plan| (job, plan)))
    }

    /// What a release declares in a seat, or for `None` what the operator adds.
    pub fn declarations(&self, release: Option<usize>, seat: Option<usize>) -> Declarations {
        let mut all = Declarations::new();
        if self.triggers().any(|(_, plan)| plan.timings[0].calendar.is_some()) {
            for (name, calendar) in calendars(release.unwrap_or(0)) {
                all.calendar(name, calendar);
            }
        }
        for &(scope, limit) in self.limits.iter().filter(|_| release.is_none()) {
            all.limit(scope, limit);
        }
        if self.theme.has_hangs() && release.is_some() {
            let lifted = self.sabotage == Some(Sabotage::LiftMaxSlots);
            hangs::declare(&mut all, KIND, lifted.then_some(self.slots as u32));
        }
        let jobs = self.jobs.iter().filter(|job| job.seat.is_none() || job.seat == seat);
        for job in jobs.filter(|job| job.declared == release.is_some()) {
            all.job(JobDef::of_kind(&job.key, KIND, ()).options(job.options.clone()));
            for plan in job.triggers.iter().filter(|plan| !plan.dropped || release != Some(1)) {
                let timing = plan.timings.get(release.unwrap_or(0)).unwrap_or(&plan.timings[0]);
                let trigger = Trigger::for_job(&plan.key, &job.key, timing.clone());
                all.trigger(trigger.options(plan.options.clone()));
            }
        }
        release.inspect(|&release| self.pipeline.declare(release, KIND, &mut all));
        all
    }

    /// A history in which nothing has happened yet.
    pub fn terms(&self) -> History {
        let stored = self.jobs.iter().map(|job| {
            let exclusive_key = job.options.exclusive_key.as_deref().map(String::from);
            let rerun = job.options.rerun.unwrap_or(true);
            let keys = job.options.keys.iter().map(|(name, it)| (name.to_string(), it.to_string()));
            let (overlap, kind, keys) = (job.options.overlap, KIND.into(), keys.collect());
            (
                job.key.clone(),
                JobTerms { overlap, exclusive_key, kind, keys, rerun, ..JobTerms::default() },
            )
        });
        let enqueued = QUEUES.into_iter().chain(TENANTS).map(|group| {
            let exclusive_key = (group == "keyed").then(|| "key".into());
            (
                group.into(),
                JobTerms {
                    exclusive_key,
                    kind: kind_of(group).into(),
                    keys: tenant_of(group)
                        .map(|it| ("tenant".into(), it.into()))
                        .into_iter()
                        .collect(),
                    in_order: TENANTS.contains(&group),
                    rerun: group != "fragile",
                    ..JobTerms::default()
                },
            )
        });
        let triggers = self.triggers().map(|(job, Plan { key, options, timings, dropped })| {
            let terms = TriggerTerms {
                job: job.key.clone(),
                timings: timings.clone(),
                misfire: options.misfire,
                horizon: options.horizon.is_some(),
                every_node: options.every_node,
                threshold: options.misfire_threshold.unwrap_or(seconds(60)),
                retirable: *dropped,
                stored_by: instant(SET_UP),
                ..TriggerTerms::default()
            };
            (key.clone(), terms)
        });
        let (exclusive_key, kind) = (Some(EDITS.into()), KIND.into());
        let edits =
            JobTerms { exclusive_key, kind, debounced: true, rerun: true, ..JobTerms::default() };
        let calendars = [0, 1].map(|release| Calendars::from_iter(calendars(release)));
        let mut history = History {
            jobs: stored.chain(enqueued).chain([(EDITS.into(), edits)]).collect(),
            triggers: triggers.collect(),
            calendars: calendars.into(),
            limits: self.limits.iter().map(|&(scope, limit)| (scope.into(), limit)).collect(),
            slots: Some(self.slots),
            tolerance: seconds(3),
            waking: Duration::from_millis(1),
            bystander: (self.theme == Theme::OnlyHangs).then(|| hangs::BYSTANDER.into()),
            ..History::default()
        };
        if self.theme.has_hangs() {
            hangs::add_terms(&mut history, KIND, instant(SET_UP));
        }
        self.pipeline.add_terms(&mut history, KIND);
        history
    }
}
