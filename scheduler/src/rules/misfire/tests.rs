use super::*;
use crate::schedule::{Calendar, Calendars, Weekdays};

const YEAR: i64 = 365 * 86_400;
/// `t(0)` is a Friday; this is the midnight that ends it.
const SATURDAY: i64 = 86_400;

/// Seconds into 2027.
fn t(second: i64) -> Timestamp {
    Timestamp::from_second(1_798_761_600 + second).unwrap()
}

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn policy(misfire: Misfire) -> Policy {
    Policy { misfire, threshold: secs(60), horizon: None }
}

fn stretch(first: i64, last: i64, count: u64) -> Option<Stretch> {
    Some(Stretch { first: t(first), last: t(last), count: Some(count) })
}

struct Trigger(Timing, Calendars);

impl Trigger {
    fn new(schedule: Schedule) -> Self {
        Self(Timing::new(schedule), Calendars::default())
    }

    fn every(seconds: u64) -> Self {
        Self::new(Schedule::every(secs(seconds)))
    }

    fn on_weekdays(mut self) -> Self {
        self.0.calendar = Some("weekend".into());
        self.1.insert("weekend".into(), Calendar::weekly(Weekdays::WEEKEND));
        self
    }

    fn table(&self) -> Timetable<'_> {
        self.0.table("key", &self.1).unwrap()
    }

    /// Stored at `t(0)`, and first looked at `now`.
    fn decide(&self, policy: Policy, now: i64) -> Resolution {
        decide(&self.table(), self.table().begin(t(0)), policy, Duration::ZERO, t(now))
    }
}

/// What runs, what is dropped, and what comes next.
fn outcome(resolution: Resolution) -> (Option<Timestamp>, Option<Stretch>, Option<Timestamp>) {
    (resolution.run, resolution.dropped, resolution.cursor.next())
}

#[test]
fn nothing_runs_early_and_every_policy_runs_on_time() {
    for &misfire in Misfire::ALL {
        assert_eq!(
            outcome(Trigger::every(10).decide(policy(misfire), 9)),
            (None, None, Some(t(10)))
        );
        let resolution = Trigger::every(10).decide(policy(misfire), 10);
        assert_eq!(outcome(resolution), (Some(t(10)), None, Some(t(20))));
        assert!(!resolution.misfired);
    }
}

#[test]
fn up_to_the_threshold_only_the_latest_runs() {
    let resolution = Trigger::every(10).decide(policy(Misfire::Skip), 70);
    assert_eq!(outcome(resolution), (Some(t(70)), stretch(10, 60, 6), Some(t(80))));
    assert!(!resolution.misfired);
    let resolution = Trigger::every(10).decide(policy(Misfire::Skip), 71);
    assert_eq!(outcome(resolution), (None, stretch(10, 70, 7), Some(t(80))));
    assert!(resolution.misfired);
}

#[test]
fn counted_triggers_and_fire_all_run_each() {
    let each = (Some(t(10)), None, Some(t(20)));
    let counted = Trigger::new(Schedule::repeating(secs(10), 5));
    assert_eq!(outcome(counted.decide(policy(Misfire::Skip), 45)), each);
    assert_eq!(outcome(Trigger::every(10).decide(policy(Misfire::FireAll), YEAR)), each);
}

#[test]
fn time_behind_the_jobs_own_run_is_excused() {
    let trigger = Trigger::every(600);
    let table = trigger.table();
    let waited =
        |excused| decide(&table, table.begin(t(0)), policy(Misfire::Skip), secs(excused), t(900));
    assert_eq!((waited(240).run, waited(239).run), (Some(t(600)), None));
}

#[test]
fn a_year_of_missed_seconds_is_one_stretch() {
    let resolution = Trigger::every(1).decide(policy(Misfire::FireOnce), YEAR);
    let dropped = stretch(1, YEAR - 1, YEAR as u64 - 1);
    assert_eq!(outcome(resolution), (Some(t(YEAR)), dropped, Some(t(YEAR + 1))));

    let resolution = Trigger::new(Schedule::cron("* * * * * ?").unwrap())
        .decide(policy(Misfire::FireOnce), YEAR);
    let uncounted = Some(Stretch { first: t(1), last: t(YEAR - 1), count: None });
    assert_eq!(outcome(resolution), (Some(t(YEAR)), uncounted, Some(t(YEAR + 1))));
}

#[test]
fn a_stretch_ends_at_the_last_occurrence_that_the_calendar_allows() {
    let resolution = Trigger::every(7).on_weekdays().decide(policy(Misfire::Skip), SATURDAY + 5000);
    assert_eq!(resolution.dropped.map(|it| it.last), Some(t(SATURDAY / 7 * 7)));
}

#[test]
fn a_horizon_drops_only_what_is_older() {
    let policy = Policy { horizon: Some(secs(100)), ..policy(Misfire::FireAll) };
    let resolution = Trigger::every(10).decide(policy, 1000);
    assert_eq!(outcome(resolution), (Some(t(900)), stretch(10, 890, 89), Some(t(910))));
    let resolution = Trigger::every(600).decide(policy, 1000);
    assert_eq!(outcome(resolution), (None, stretch(600, 600, 1), Some(t(1200))));
}

#[test]
fn no_catch_up_fire_happens_at_an_excluded_time() {
    let trigger = Trigger::every(50_000).on_weekdays();
    for misfire in [Misfire::FireOnce, Misfire::RestartWithExistingCount] {
        let resolution = trigger.decide(policy(misfire), SATURDAY);
        assert_eq!((resolution.run, resolution.dropped), (None, stretch(50_000, 50_000, 1)));
        assert!(resolution.cursor.next() >= Some(t(3 * SATURDAY)));
    }
}

#[test]
fn past_its_end_only_a_one_shot_catches_up() {
    let (mut repeating, mut once) = (Trigger::every(10), Trigger::new(Schedule::At(t(10))));
    (repeating.0.end, once.0.end) = (Some(t(20)), Some(t(20)));
    assert_eq!(
        outcome(repeating.decide(policy(Misfire::FireOnce), 500)),
        (None, stretch(10, 20, 2), None)
    );
    assert_eq!(outcome(once.decide(policy(Misfire::FireOnce), 500)), (Some(t(10)), None, None));
}

#[test]
fn a_restart_counts_from_now_and_carries_a_missed_instant() {
    let trigger = Trigger::new(Schedule::repeating(secs(100), 9));
    let resolution = trigger.decide(policy(Misfire::RestartWithExistingCount), 350);
    assert_eq!(outcome(resolution), (Some(t(100)), None, Some(t(450))));
    assert_eq!(trigger.table().upcoming(resolution.cursor).count(), 9);
    let resolution = trigger.decide(policy(Misfire::RestartWithRemainingCount), 350);
    assert_eq!(outcome(resolution), (Some(t(300)), stretch(100, 200, 2), Some(t(450))));
    assert_eq!(trigger.table().upcoming(resolution.cursor).count(), 7);
}

#[test]
fn jitter_is_not_lateness() {
    let mut trigger = Trigger::every(10);
    trigger.0.jitter = secs(86_400);
    let table = trigger.table();
    let at = |now| decide(&table, table.begin(t(0)), policy(Misfire::Skip), Duration::ZERO, now);
    assert!(table.due(t(10)) > t(100));
    assert_eq!(at(just_before(table.due(t(10)))).run, None);
    assert_eq!(outcome(at(table.due(t(10)))), (Some(t(10)), None, Some(t(20))));
}

#[test]
fn a_fixed_delay_counts_from_the_end_of_its_run() {
    let trigger = Trigger::new(Schedule::after_run(secs(10)));
    let resolution = trigger.decide(policy(Misfire::FireOnce), 500);
    assert_eq!(outcome(resolution), (Some(t(10)), None, None));
    assert!(resolution.cursor.awaits_run());
    let table = trigger.table();
    assert_eq!(table.rewind(resolution.cursor, t(501)), resolution.cursor);
    let armed = table.after_run(resolution.cursor, t(503));
    assert_eq!(armed.next(), Some(t(513)));
    assert_eq!(table.after_run(armed, t(505)), armed);
}

#[test]
fn a_skipped_fixed_delay_does_not_wait_for_a_run() {
    let resolution = Trigger::new(Schedule::after_run(secs(10))).decide(policy(Misfire::Skip), 505);
    assert_eq!(outcome(resolution), (None, stretch(10, 10, 1), Some(t(510))));
}

#[test]
fn a_recent_start_fires_and_an_old_one_only_gives_the_phase() {
    let mut trigger = Trigger::every(100);
    trigger.0.start = Some(t(0));
    let first = |now| trigger.table().begin(t(now)).next();
    assert_eq!(
        [first(-500), first(60), first(61), first(1050)],
        [0, 0, 100, 1100].map(|it| Some(t(it)))
    );
    assert_eq!(Trigger::new(Schedule::At(t(0))).table().begin(t(YEAR)).next(), Some(t(0)));
}

#[test]
fn rewinding_after_a_clock_was_far_ahead_keeps_the_phase_and_the_count() {
    let trigger = Trigger::new(Schedule::repeating(secs(100), 1));
    let table = trigger.table();
    let rewound = table.rewind(table.begin(t(YEAR + 7)), t(0));
    assert_eq!(table.upcoming(rewound).collect::<Vec<_>>(), [t(7), t(107)]);
}

#[test]
fn the_past_can_be_looked_up_back_to_the_start() {
    let mut trigger = Trigger::every(100);
    let look_back = |it: &Trigger| it.table().next_after(it.table().begin(t(1007)), t(0));
    assert_eq!(look_back(&trigger), Some(t(7)));
    trigger.0.start = Some(t(550));
    assert_eq!(look_back(&trigger), Some(t(550)));
}

#[test]
fn a_cursor_keeps_its_stored_form() {
    let cursor = Trigger::new(Schedule::cron("@hourly").unwrap()).table().begin(t(0));
    let bytes = postcard::to_allocvec(&cursor).unwrap();
    assert_eq!(bytes, [1, 128, 144, 190, 140, 245, 253, 177, 6, 0, 0, 0]);
    assert_eq!(postcard::from_bytes(&bytes), Ok(cursor));
}

#[test]
fn senseless_policies_are_reported_together() {
    let policy = Policy { horizon: Some(secs(60)), ..policy(Misfire::RestartWithExistingCount) };
    assert_eq!(problems(&Timing::new(Schedule::cron("@daily").unwrap()), policy).len(), 2);
    assert_eq!(problems(&Trigger::every(10).0, Policy { horizon: None, ..policy }), []);
}
