use super::*;
use crate::model::{Route, Via};
use crate::rules::samples::{self, second};

/// A dispatcher of one node, with a clock that the test moves.
struct Bench {
    dispatcher: Dispatcher,
    cluster: ClusterState,
    origin: Instant,
    elapsed: Duration,
    optimistic: bool,
}

fn queue(lane: QueueLane) -> Queue {
    Route { lane, kind: samples::KIND.into(), ..Route::chores(Via::Any) }.queue()
}

impl Bench {
    /// One that has read these heads, each given in seconds from the start.
    fn new(slots: usize, heads: &[(QueueLane, u64)]) -> Self {
        let (origin, cluster) = (Instant::now(), samples::cluster(1));
        let dispatcher = Dispatcher::new(slots, origin);
        let mut bench =
            Self { dispatcher, cluster, origin, elapsed: Duration::ZERO, optimistic: false };
        bench.read(heads);
        bench
    }

    fn handle(&mut self, event: DispatchEvent) {
        self.dispatcher.handle(event, self.origin + self.elapsed);
    }

    fn poll(&mut self) -> (Vec<Order>, Duration) {
        let (now, store_now) = (self.origin + self.elapsed, second(0) + self.elapsed);
        let (cluster, me) = (&self.cluster, self.cluster.nodes.first());
        self.dispatcher.poll(Situation {
            now,
            store_now,
            cluster,
            me,
            open: true,
            optimistic: self.optimistic,
        })
    }

    fn read(&mut self, heads: &[(QueueLane, u64)]) {
        assert!(matches!(self.poll().0[..], [Order::ReadHeads { .. }]));
        let heads = heads.iter().map(|&(lane, at)| queue(lane).at(second(at)));
        self.handle(DispatchEvent::HeadsRead(Some(heads.collect())));
    }

    /// The lane and the slots of each claim that is ordered now.
    fn claims(&mut self) -> Vec<(QueueLane, usize)> {
        let claim = |order| match order {
            Order::Claim(claim) => Some((claim.lane, claim.slots)),
            _ => None,
        };
        self.poll().0.into_iter().filter_map(claim).collect()
    }

    fn claimed(
        &mut self,
        (lane, slots): (QueueLane, usize),
        from: u64,
        started: usize,
        found: QueueOutcome,
    ) {
        let queues = vec![(queue(lane), second(from), found)];
        let outcome = Some(ClaimOutcome { queues, started, moved: 0 });
        self.handle(DispatchEvent::Claimed { lane, slots, outcome });
    }

    fn warns(&mut self) -> bool {
        self.poll().0.iter().any(|order| matches!(order, Order::WarnOfStall { .. }))
    }
}

use QueueLane::{Alerts, Backlog, Scheduled};

#[test]
fn it_sleeps_until_the_earliest_head_is_due() {
    let mut bench = Bench::new(10, &[(Scheduled, 1)]);
    bench.elapsed = Duration::from_millis(200);
    let (orders, wait) = bench.poll();
    assert_eq!((orders.len(), wait), (0, Duration::from_millis(800)));
    bench.elapsed += wait;
    assert_eq!(bench.claims(), [(Scheduled, 10)]);
}

#[test]
fn a_slot_is_taken_from_its_claim_until_its_run_ends() {
    let mut bench = Bench::new(3, &[(Backlog, 0)]);
    assert_eq!(bench.claims(), [(Backlog, 3)]);
    // A run can end before its claim has reported.
    bench.handle(DispatchEvent::RunEnded(Backlog));
    bench.claimed((Backlog, 3), 0, 3, QueueOutcome::More(second(0)));
    assert_eq!(bench.claims(), [(Backlog, 1)]);
    bench.claimed((Backlog, 1), 0, 1, QueueOutcome::More(second(0)));
    assert_eq!(bench.claims(), []);
}

#[test]
fn a_failed_claim_gives_its_slots_back_and_all_is_read_again_after_a_rest() {
    let mut bench = Bench::new(4, &[(Backlog, 0)]);
    assert_eq!(bench.claims(), [(Backlog, 4)]);
    bench.handle(DispatchEvent::Claimed { lane: Backlog, slots: 4, outcome: None });
    let (orders, wait) = bench.poll();
    assert_eq!((orders.len(), wait), (0, RETRY));
    bench.elapsed += wait;
    assert!(matches!(bench.poll().0[..], [Order::ReadHeads { with_cluster: true }]));
    bench.handle(DispatchEvent::HeadsRead(Some(vec![queue(Backlog).at(second(0))])));
    assert_eq!(bench.claims(), [(Backlog, 4)]);
}

#[test]
fn a_place_heard_of_during_a_read_is_not_lost() {
    let mut bench = Bench::new(4, &[]);
    assert_eq!(bench.claims(), []);
    bench.handle(DispatchEvent::Woken(Wake::Look));
    assert_eq!(bench.poll().0.len(), 1);
    bench.handle(DispatchEvent::Woken(Wake::At(vec![queue(Backlog).at(second(0))])));
    bench.handle(DispatchEvent::HeadsRead(Some(Vec::new())));
    assert_eq!(bench.claims(), [(Backlog, 4)]);
}

#[test]
fn polls_that_come_faster_than_the_store_answers_keep_no_claim_waiting() {
    let mut bench = Bench::new(4, &[]);
    assert_eq!(bench.claims(), []);
    bench.handle(DispatchEvent::Woken(Wake::Look));
    assert_eq!(bench.poll().0.len(), 1);
    bench.handle(DispatchEvent::Woken(Wake::Look));
    bench.handle(DispatchEvent::HeadsRead(Some(vec![queue(Backlog).at(second(0))])));
    let (orders, wait) = bench.poll();
    assert!(matches!(orders[..], [Order::Claim(_)]) && wait.is_zero());
    bench.read(&[]);
}

#[test]
fn claims_wait_while_too_many_results_are_unrecorded() {
    let mut bench = Bench::new(1000, &[(Backlog, 0)]);
    for _ in 0..3 {
        assert_eq!(bench.claims(), [(Backlog, 1000)]);
        bench.claimed((Backlog, 1000), 0, 1000, QueueOutcome::More(second(0)));
        (0..1000).for_each(|_| bench.handle(DispatchEvent::RunEnded(Backlog)));
    }
    assert_eq!(bench.claims(), []);
    bench.handle(DispatchEvent::Recorded { runs: 1000, had_gates: false });
    assert_eq!(bench.claims(), [(Backlog, 1000)]);
}

#[test]
fn alerts_and_jobs_cannot_take_each_others_room() {
    let mut bench = Bench::new(2, &[(Scheduled, 0), (Alerts, 0)]);
    let room = dispatch::ALERT_SLOTS;
    assert_eq!(bench.claims(), [(Alerts, room), (Scheduled, 2)]);
    bench.claimed((Alerts, room), 0, room, QueueOutcome::More(second(0)));
    bench.claimed((Scheduled, 2), 0, 2, QueueOutcome::More(second(0)));
    bench.handle(DispatchEvent::RunEnded(Scheduled));
    assert_eq!(bench.claims(), [(Scheduled, 1)]);
    bench.handle(DispatchEvent::RunEnded(Alerts));
    assert_eq!(bench.claims(), [(Alerts, 1)]);
}

#[test]
fn a_head_that_stays_locked_is_reported_once() {
    let (mut bench, mut warnings) = (Bench::new(1, &[(Scheduled, 0)]), 0);
    for _ in 0..20 {
        warnings += usize::from(bench.warns());
        bench.claimed((Scheduled, 1), 0, 0, QueueOutcome::Nothing);
        bench.read(&[(Scheduled, 0)]);
        bench.elapsed += Duration::from_millis(200);
    }
    assert_eq!(warnings, 1);
}

#[test]
fn losing_one_race_after_another_to_a_peer_is_no_stall() {
    let mut bench = Bench::new(1, &[(Scheduled, 0)]);
    for at in [0, 2, 4, 6] {
        bench.elapsed = Duration::from_secs(at);
        assert!(!bench.warns());
        // The peer has moved the trigger on, which this node reads before its own claim reports.
        bench.handle(DispatchEvent::Woken(Wake::Look));
        bench.read(&[(Scheduled, at + 2)]);
        assert_eq!(bench.claims(), []);
        bench.claimed((Scheduled, 1), at, 0, QueueOutcome::Nothing);
        bench.read(&[(Scheduled, at + 2)]);
    }
}

#[test]
fn among_many_priorities_it_claims_the_highest_that_are_due_and_reads_only_those_again() {
    let queue = |priority| Route { priority, ..Route::of(&queue(Backlog)).unwrap() }.queue();
    let mut bench = Bench::new(100, &[]);
    // The highest hundred are not due yet.
    let places = (0..1000).map(|n| queue(n).at(second(if n < 900 { 0 } else { 5 })));
    bench.handle(DispatchEvent::Woken(Wake::At(places.collect())));
    let drain = |bench: &mut Bench, highest: i16| {
        let expected = Vec::from_iter((0..16).map(|n| queue(highest - n)));
        let [Order::Claim(claim)] = &bench.poll().0[..] else { panic!("no claim") };
        assert!(claim.heads.iter().map(|head| &head.queue).eq(&expected));
        let queues =
            claim.heads.iter().map(|it| (it.queue.clone(), it.at.unwrap(), QueueOutcome::All));
        let outcome = Some(ClaimOutcome { queues: queues.collect(), started: 16, moved: 0 });
        bench.handle(DispatchEvent::Claimed { lane: Backlog, slots: claim.slots, outcome });
        bench.poll().0.pop()
    };
    for highest in [899, 883] {
        let Some(Order::ReadSomeHeads(queues)) = drain(&mut bench, highest) else { panic!() };
        assert!(queues.into_iter().eq((highest - 15..=highest).map(queue)));
        bench.handle(DispatchEvent::HeadsRead(Some(Vec::new())));
    }
    bench.elapsed = Duration::from_secs(5);
    drain(&mut bench, 999);
}

#[test]
fn no_second_claim_runs_beside_one_that_takes_no_locks() {
    for (optimistic, second_claims) in [(false, 1), (true, 0)] {
        let mut bench = Bench { optimistic, ..Bench::new(4, &[(Backlog, 0)]) };
        assert_eq!(bench.claims(), [(Backlog, 4)]);
        bench.claimed((Backlog, 4), 0, 4, QueueOutcome::More(second(0)));
        (0..2).for_each(|_| bench.handle(DispatchEvent::RunEnded(Backlog)));
        assert_eq!(bench.claims(), [(Backlog, 2)]);
        (0..2).for_each(|_| bench.handle(DispatchEvent::RunEnded(Backlog)));
        assert_eq!(bench.claims().len(), second_claims);
    }
}
