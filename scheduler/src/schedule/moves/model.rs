//! Random edits, fires and dropped stretches, against the set of handled nominal instants.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use jiff::tz::TimeZone;

use crate::schedule::units::{DAY, Micros, SECOND, floor, instant};
use crate::schedule::{Calendar, Calendars, Cursor, IfExcluded, Schedule, Timing};

const A_DAY: Micros = DAY * SECOND;
const HOUR: Micros = 3600 * SECOND;
/// 1 January 2030.
const NEW_YEAR: Micros = 21_915 * A_DAY;

/// Closed days, counted from New Year, and the seconds of each minute that are excluded.
#[derive(Clone, Debug)]
struct Closed {
    days: Vec<i64>,
    seconds: Range<i64>,
}

impl Closed {
    fn calendars(&self) -> Calendars {
        let Range { start, end } = self.seconds;
        let quiet = Calendar::cron(format!("{start}-{} * * * * ?", end - 1).parse().unwrap());
        let date = |day: &i64| TimeZone::UTC.to_datetime(instant(NEW_YEAR + day * A_DAY)).date();
        let closed = Calendar::holiday(self.days.iter().map(date)).with_base("quiet");
        Calendars::from_iter([("quiet", quiet), ("closed", closed)])
    }

    fn allows(&self, at: Micros) -> bool {
        !self.days.contains(&(at - NEW_YEAR).div_euclid(A_DAY))
            && !self.seconds.contains(&(at / SECOND % 60))
    }

    fn landing(&self, nominal: Micros, way: IfExcluded) -> Option<Micros> {
        let step = if way == IfExcluded::Next { A_DAY } else { -A_DAY };
        (0..=self.days.len() as i64).map(|days| nominal + days * step).find(|&at| self.allows(at))
    }
}

struct Model {
    timing: Timing,
    cursor: Cursor,
    closed: Closed,
    /// The nominal instants that have neither run nor been dropped in a stretch.
    unhandled: BTreeSet<Micros>,
    /// Those that need not run: a calendar gave them no landing, or one before the trigger began.
    excused: BTreeSet<Micros>,
    /// The latest fire.
    last: Micros,
    story: Vec<String>,
}

impl Model {
    fn new(bare: &Timing, way: IfExcluded, closed: Closed, now: Micros) -> Self {
        let (none, before) = (Calendars::default(), instant(NEW_YEAR - 9 * A_DAY));
        let all = bare.table("", &none).unwrap();
        let unhandled: BTreeSet<_> = all.preview(before).map(|fire| floor(fire.at)).collect();
        let is_excused = |it: &Micros| closed.landing(*it, way).is_none_or(|at| at <= now);
        let excused = unhandled.iter().copied().filter(is_excused).collect();
        let timing = bare.clone().calendar("closed").if_excluded(way);
        let cursor = timing.table("", &closed.calendars()).unwrap().begin(instant(now));
        let story = vec![format!("{}, {way}, {}, {closed:?}", bare.describe(""), instant(now))];
        Self { timing, cursor, closed, unhandled, excused, last: now, story }
    }

    fn landing(&self, nominal: Micros) -> Option<Micros> {
        self.closed.landing(nominal, self.timing.if_excluded)
    }

    /// The landings that must still run, each with its nominal instant.
    fn owed(&self) -> impl Iterator<Item = (Micros, Micros)> {
        self.unhandled.difference(&self.excused).filter_map(|&it| Some((self.landing(it)?, it)))
    }

    #[track_caller]
    fn check(&self, holds: bool, fault: &str) {
        assert!(holds, "{fault}:\n{}\n{:?}", self.story.join("\n"), self.cursor);
    }

    /// Nothing that is owed lands before the next fire, unless that fire makes up for it.
    fn check_next(&self, after: Micros) {
        let at_once = Some((after / SECOND + 1) * SECOND).filter(|&at| self.closed.allows(at));
        let next = self.cursor.progress().next;
        for (landing, nominal) in self.owed() {
            let due = if landing > after { Some(landing) } else { at_once };
            let kept = next.is_some_and(|next| {
                let covers = (next.earliest..=next.latest).contains(&nominal);
                due.is_none_or(|due| next.at <= due) && (next.at < landing || covers)
            });
            if !kept {
                self.check(false, &format!("{} is lost", instant(nominal)));
            }
        }
    }

    fn handle_through(&mut self, at: Micros) {
        let landed: Vec<_> = self.owed().filter(|&(landing, _)| landing <= at).collect();
        for (_, nominal) in landed {
            self.unhandled.remove(&nominal);
        }
        self.check_next(at);
    }

    fn edit(&mut self, closed: Closed, now: Micros) {
        self.story.push(format!("edit at {}: {closed:?}", instant(now)));
        self.closed = closed;
        let dropped = self.unhandled.iter().filter(|&&it| self.landing(it).is_none());
        self.excused.extend(dropped.copied().collect::<Vec<_>>());
        let after = self.cursor.next_micros().map_or(now, |next| now.min(next - 1)).max(self.last);
        let calendars = self.closed.calendars();
        let table = self.timing.table("", &calendars).unwrap();
        self.cursor = table.retime(self.cursor, instant(after));
        self.check_next(after);
    }

    /// Runs the oldest due fire, runs the latest in place of all, or drops them all.
    fn advance(&mut self, now: Micros, rng: &mut Rng) {
        let Some(oldest) = self.cursor.next_micros().filter(|&at| at <= now) else { return };
        let (calendars, timing) = (self.closed.calendars(), self.timing.clone());
        let table = timing.table("", &calendars).unwrap();
        let (skipped, stretch) = table.skip_through(self.cursor, instant(now));
        let at = match rng.u8(..6) {
            0 => {
                self.story.push(format!("drop {stretch:?}"));
                self.cursor = skipped;
                return self.handle_through(now);
            }
            1 | 2 => stretch.unwrap().last,
            _ => instant(oldest),
        };
        let nominal = table.nominal(self.cursor, at).unwrap_or(at);
        self.story.push(format!("fire at {at} for {nominal}"));
        self.check(self.closed.allows(floor(at)), "the fire is excluded");
        self.check(self.landing(floor(nominal)).is_some_and(|it| it <= floor(at)), "it is early");
        let is_new = self.unhandled.remove(&floor(nominal));
        self.check(is_new, "it is doubled");
        (self.cursor, self.last) = (table.fire(self.cursor, at), floor(at));
        self.handle_through(floor(at));
    }
}

/// Plays one trigger, while time passes in steps of up to `pace` and the calendar is one of these.
fn play(schedule: Schedule, calendars: &[Closed], pace: Micros, rng: &mut Rng) {
    let bare = Timing::new(schedule)
        .start(instant(NEW_YEAR - 4 * A_DAY))
        .end(instant(NEW_YEAR + 8 * A_DAY));
    let way = [IfExcluded::Previous, IfExcluded::Next][rng.usize(..2)];
    let any = |rng: &mut Rng| calendars[rng.usize(..calendars.len())].clone();
    let mut now = NEW_YEAR + rng.i64(0..pace);
    let mut model = Model::new(&bare, way, any(rng), now);
    for _ in 0..60 {
        match rng.u8(..8) {
            0 | 1 => model.edit(any(rng), now),
            2 | 3 => now += rng.i64(0..pace),
            4 => now += SECOND,
            _ => model.advance(now, rng),
        }
    }
    for _ in 0..8 {
        now += 2 * A_DAY;
        while model.cursor.next_micros().is_some_and(|next| next <= now) {
            model.advance(now, rng);
        }
    }
    model.check(model.owed().next().is_none(), "some never ran");
}

#[test]
fn a_calendar_that_goes_back_and_forth_within_minutes_neither_doubles_nor_loses() {
    let calendars = [
        Closed { days: vec![-1, 1], seconds: 20..30 },
        Closed { days: vec![-1, 1, -2, 2], seconds: 35..50 },
    ];
    let days = ["2,3 1", "3 1", "30,31 12", "1-4,30,31 1,12"];
    for seed in 0..200 {
        let cron = Schedule::cron(format!("0/5 0-1 0 {} ?", days[seed % days.len()])).unwrap();
        play(cron, &calendars, 15 * SECOND, &mut Rng::with_seed(seed as u64));
    }
}

#[test]
fn any_edits_over_days_neither_double_nor_lose() {
    let every = |hours: u64| Schedule::every(std::time::Duration::from_secs(hours * 3600));
    let crons = ["0 9 * * *", "0 9,17 * * *", "0 */3 * * *", "0 */2 2,3,5 * *", "0 9 3 * *"];
    let crons = crons.map(|it| Schedule::cron(it).unwrap());
    let schedules: Vec<_> = crons.into_iter().chain([5, 23, 31].map(every)).collect();
    for seed in 0..800 {
        let rng = &mut Rng::with_seed(seed as u64);
        let calendars = [(); 4].map(|()| {
            let odds = rng.u8(1..4);
            Closed { days: (-3..8).filter(|_| rng.u8(..4) < odds).collect(), seconds: 20..30 }
        });
        let pace = [3 * HOUR, 20 * HOUR][rng.usize(..2)];
        play(schedules[seed % schedules.len()].clone(), &calendars, pace, rng);
    }
}

#[test]
fn a_day_with_too_many_beats_to_compare_goes_on_where_it_stopped() {
    let closed = |days| Closed { days, seconds: 20..30 }.calendars();
    let (near, far) = (closed(vec![1]), closed(vec![1, 2]));
    let timing = Timing::new(Schedule::cron("* * * 3 1 ?").unwrap());
    let timing = timing.calendar("closed").if_excluded(IfExcluded::Previous);
    let (near, far) = (timing.table("", &near).unwrap(), timing.table("", &far).unwrap());
    let (now, third) = (NEW_YEAR + 10 * HOUR, NEW_YEAR + 2 * A_DAY);

    let cursor = far.retime(near.begin(instant(now)), instant(now));
    let made_up = cursor.progress().next.unwrap();
    assert_eq!((made_up.earliest, made_up.latest), (third, third + 10 * HOUR + SECOND));
    let cursor = near.retime(far.fire(cursor, instant(made_up.at)), instant(made_up.at));
    assert_eq!(cursor.next_micros(), Some(made_up.latest + SECOND));
}
