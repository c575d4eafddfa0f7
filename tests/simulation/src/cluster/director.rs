//! Plays a script: gives each process its turns, and does to them what the script says.

use std::collections::BTreeMap;
use std::sync::Arc;

use campanile::Client;
use campanile::inspect::FindingKind;
use campanile::store::RecordId;
use parking_lot::Mutex;
use tokio::sync::mpsc::{self, UnboundedSender};

use super::node::{self, Signal};
use super::operator::Operator;
use super::process::{Millis, Process, instant};
use super::script::{Event, STORM};
use super::server::at_once;
use super::workload::Workload;
use super::world::{Host, HostState, World};
use super::{Sabotage, monitor};
use crate::history::{FaultKind, Finally, History, Reading};
use crate::pipelines::read_unfinished;

const OPERATOR: usize = 0;
/// How long retries and catching up are given, once the last takeover is over.
const SETTLING: Millis = 10_000;
const CALM: Millis = 14_000;
/// How late a notification may be in the calm, where a fire may wait for several in a row.
const CALM_LOOKAHEAD: Millis = 250;
/// Longer than the longest takeover.
const PATIENCE: Millis = 420_000;

pub(super) struct Director {
    world: Arc<Mutex<World>>,
    workload: Arc<Workload>,
    events: BTreeMap<(Millis, usize), Event>,
    serial: usize,
    /// By the index of their hosts.
    actors: BTreeMap<usize, Actor>,
    operator: Option<Operator>,
    /// Each of the operator's tasks holds a clone.
    errands: Arc<()>,
    release: usize,
    phase: Phase,
}

struct Actor {
    process: Process,
    seat: Option<usize>,
    signals: UnboundedSender<Signal>,
    frozen: bool,
    /// The fault that strikes when its fuse has burnt down.
    pending: Option<(FaultKind, Millis)>,
}

fn has_a_silent_node(reading: &Reading) -> bool {
    reading.findings.iter().any(|finding| finding.kind == FindingKind::SilentNode)
}

/// Whether a run has just started that had been due for long. Under a rate, that may go on.
fn is_catching_up(history: &History, now: Millis) -> bool {
    let mut latest = history.executions.iter().filter(|run| instant(now - 1000) < run.during.start);
    latest.any(|run| run.scheduled < history.store_time(instant(now - SETTLING)))
}

enum Phase {
    /// Until the faults have ended, and every seat is taken.
    Storm,
    /// Until the runs that were then in progress have ended or been taken over.
    Recovery(Vec<RecordId>),
    Settling,
    Calm,
    Stopping,
    Over,
}

impl Director {
    pub fn new(
        world: Arc<Mutex<World>>,
        workload: Arc<Workload>,
        script: Vec<(Millis, Event)>,
    ) -> Self {
        let mut director = Self {
            world,
            workload,
            events: BTreeMap::new(),
            serial: 0,
            actors: BTreeMap::new(),
            operator: None,
            errands: Arc::default(),
            release: 0,
            phase: Phase::Storm,
        };
        let (host, _) = director.cast(0, None);
        let seed = director.world.lock().rng.u64(..);
        director.operator = Some(Operator::new(host, seed));
        script.into_iter().for_each(|(at, event)| director.plan(at, event));
        director
    }

    fn plan(&mut self, at: Millis, event: Event) {
        self.serial += 1;
        self.events.insert((at, self.serial), event);
    }

    fn cast(
        &mut self,
        now: Millis,
        seat: Option<usize>,
    ) -> (Host, mpsc::UnboundedReceiver<Signal>) {
        let (process, (signals, receiver)) = (Process::new(now), mpsc::unbounded_channel());
        let hosts = &mut self.world.lock().hosts;
        let index = hosts.len();
        let name = seat.map_or("operator".into(), |_| format!("n{index}"));
        hosts.push(HostState { name, seat, ..HostState::default() });
        let (pace, workload, world) =
            (process.pace.clone(), self.workload.clone(), self.world.clone());
        self.actors.insert(index, Actor { process, seat, signals, frozen: false, pending: None });
        (Host { index, pace, workload, world }, receiver)
    }

    pub fn play(mut self) {
        while !matches!(self.phase, Phase::Over) {
            let next = self.events.first_key_value().expect("a look is always planned").0.0;
            // An operator with nothing to do need not be waited for.
            let idle = |index: usize| index == OPERATOR && Arc::strong_count(&self.errands) == 1;
            let awake = self.actors.iter().filter(|&(&index, actor)| !actor.frozen && !idle(index));
            let clocks = awake.map(|(&index, actor)| (actor.process.at, index));
            match clocks.clone().min().filter(|&(at, _)| at < next) {
                Some((_, index)) => {
                    let others = clocks.filter(|&(_, other)| other != index).min();
                    self.turn(index, others.map_or(Millis::MAX, |(at, _)| at), next);
                }
                None => {
                    let (_, event) = self.events.pop_first().expect("it was just seen");
                    self.happen(next, event);
                }
            }
        }
    }

    fn turn(&mut self, index: usize, others: Millis, limit: Millis) {
        let actor = self.actors.get_mut(&index).expect("an actor that is awake");
        let lookahead = match self.phase {
            Phase::Calm => CALM_LOOKAHEAD,
            _ => self.workload.lookahead,
        };
        actor.process.drive(others, limit, lookahead);
        let now = actor.process.at;
        let (struck, exited) = {
            let host = &mut self.world.lock().hosts[index];
            (std::mem::take(&mut host.struck), host.exited)
        };
        if exited {
            let pause = self.world.lock().rng.u64(1..4000);
            self.replace(now, index, pause);
        } else if let Some((kind, length)) = actor.pending.take_if(|_| struck) {
            self.strike(now, index, kind, length);
        }
    }

    /// Ends a node's process, and has another take its seat after a while.
    fn replace(&mut self, now: Millis, index: usize, after: Millis) {
        let seat = self.actors.remove(&index).and_then(|actor| actor.seat);
        self.world.lock().hosts[index].node = None;
        if let Some(seat) = seat.filter(|_| !matches!(self.phase, Phase::Stopping)) {
            self.plan(now + after, Event::Start { seat });
        }
    }

    fn seated(&self, seat: usize) -> Option<usize> {
        self.actors.iter().find(|(_, actor)| actor.seat == Some(seat)).map(|(&index, _)| index)
    }

    fn errand<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        now: Millis,
        errand: impl FnOnce(Operator) -> F,
    ) {
        let errand = errand(self.operator.clone().expect("it was cast first"));
        let (process, busy) = (
            &mut self.actors.get_mut(&OPERATOR).expect("it never goes").process,
            self.errands.clone(),
        );
        process.skip_to(now);
        process.spawn(async move {
            errand.await;
            drop(busy);
        });
    }

    fn happen(&mut self, now: Millis, event: Event) {
        let shared = self.world.clone();
        match event {
            Event::Start { seat } => {
                let (host, signals) = self.cast(now, Some(seat));
                self.actors[&host.index].process.spawn(node::main(host, self.release, signals));
            }
            Event::SetUp => self.errand(now, Operator::set_up),
            Event::Reanchor => self.errand(now, Operator::reanchor),
            Event::Act => {
                let rng = shared.lock().rng.fork();
                self.errand(now, |operator| operator.act(rng));
            }
            Event::Fault { seat, kind, length, fuse } => {
                let Some(index) = self.seated(seat) else { return };
                if fuse.is_none() {
                    return self.strike(now, index, kind, length);
                }
                shared.lock().hosts[index].fuse = fuse;
                self.actors.entry(index).and_modify(|actor| actor.pending = Some((kind, length)));
            }
            Event::Thaw { host } => {
                self.actors.entry(host).and_modify(|actor| {
                    actor.frozen = false;
                    actor.process.skip_to(now);
                });
            }
            Event::Signal { seat, signal } => {
                let Some(index) = self.seated(seat) else { return };
                let reloads = matches!(signal, Signal::Reload(_));
                let kind = if reloads { FaultKind::Redeploy } else { FaultKind::Stop };
                shared.lock().fault(kind, Some(index), now, now);
                let _ = self.actors[&index].signals.send(signal);
            }
            Event::Release(release) => self.release = release,
            Event::Lossy { seat, length } => {
                let index = seat.and_then(|seat| self.seated(seat)).unwrap_or(OPERATOR);
                shared.lock().hosts[index].suffers.insert(FaultKind::LostReply, now + length);
            }
            Event::Outage { length } => shared.lock().go_down(FaultKind::Outage, now, length),
            Event::Failover { lag, length } => {
                let runtime = self.actors[&OPERATOR].process.handle();
                let (_inside, mut world) = (runtime.enter(), shared.lock());
                world.fail_over(now, lag);
                world.go_down(FaultKind::Failover, now, length);
                world.mended_by = world.down_until + 2 * self.workload.check_in;
            }
            Event::SlowStore { round_trip, length } => {
                let mut world = shared.lock();
                let factor = if world.sabotage == Some(Sabotage::Crawl) { 10 } else { 1 };
                world.slow = (factor * round_trip, now + length);
                world.fault(FaultKind::SlowStore, None, now, now + length);
            }
            Event::ClockStep { micros } => {
                let mut world = shared.lock();
                world.ahead += micros;
                world.fault(FaultKind::ClockStep(micros), None, now, now);
            }
            Event::Monitor => {
                let runtime = self.actors[&OPERATOR].process.handle();
                let _inside = runtime.enter();
                monitor::read(&mut shared.lock(), now);
                self.plan(now + monitor::EVERY, Event::Monitor);
            }
            Event::Look => self.look(now),
        }
    }

    fn strike(&mut self, now: Millis, index: usize, kind: FaultKind, length: Millis) {
        let (shared, until) = (self.world.clone(), now + length);
        let actor = self.actors.get_mut(&index).expect("a node in its seat");
        if kind == FaultKind::Freeze && std::mem::replace(&mut actor.frozen, true) {
            return;
        }
        let mut world = shared.lock();
        world.fault(kind, Some(index), now, until);
        let (coin, host) = (world.rng.bool(), &mut world.hosts[index]);
        host.refused = coin;
        // A machine that loses power closes no connection.
        let silent = kind == FaultKind::Crash && coin && !self.workload.one_host;
        let known =
            host.suffers.entry(if silent { FaultKind::Partition } else { kind }).or_default();
        *known = until.max(*known);
        drop(world);
        match kind {
            FaultKind::Freeze => self.plan(until, Event::Thaw { host: index }),
            FaultKind::Crash => {
                actor.process.skip_to(now);
                self.replace(now, index, length);
            }
            _ => {}
        }
    }

    /// Moves on to the next phase, if it is time.
    fn look(&mut self, now: Millis) {
        let shared = self.world.clone();
        let mut world = shared.lock();
        let nodes: Vec<_> =
            self.actors.keys().copied().filter(|&index| index != OPERATOR).collect();
        let seated = nodes.len() == self.workload.nodes
            && nodes.iter().all(|&index| world.hosts[index].declared.is_some());
        let mut wait = 1000;
        match &self.phase {
            _ if now > STORM + PATIENCE => {
                world.mishaps.push("the cluster never came to rest".into());
                self.phase = Phase::Over;
            }
            Phase::Storm => {
                world.healed = world.healed.min(now);
                self.actors.values_mut().for_each(|actor| actor.pending = None);
                let ends = world.hosts.iter().flat_map(|host| host.suffers.values().copied());
                let of_store = [world.down_until, world.slow.1, world.mended_by];
                let quiet =
                    ends.chain(of_store).all(|end| end <= now) && !world.server.awaits_commits(now);
                if quiet && seated && Arc::strong_count(&self.errands) == 1 {
                    self.phase = Phase::Recovery(world.server.claims());
                }
            }
            Phase::Recovery(claims) => {
                let history = &world.history;
                let set_back: i64 = history.steps().map(|(_, by)| by.clamp(-20_000_000, 0)).sum();
                if !world.server.claims().iter().any(|claim| claims.contains(claim)) {
                    (self.phase, wait) =
                        (Phase::Settling, SETTLING + set_back.unsigned_abs() / 1000);
                }
            }
            // A node that was told to stop in the storm may have gone only now.
            Phase::Settling if !seated => self.phase = Phase::Storm,
            // A dead node that had no runs is found out only after a lease of unbroken contact.
            Phase::Settling
                if world.sabotage.is_none()
                    && world.history.readings.last().is_some_and(has_a_silent_node) =>
            {
                wait = 2 * monitor::EVERY;
            }
            Phase::Settling if is_catching_up(&world.history, now) => {}
            Phase::Settling => {
                world.history.calm = instant(now)..instant(now + CALM);
                world.history.survivors =
                    nodes.iter().map(|&i| world.hosts[i].name.clone()).collect();
                self.note_what_is_in_force(&mut world, &nodes);
                world.trace(now, None, format_args!("the calm begins"));
                (self.phase, wait) = (Phase::Calm, CALM);
            }
            Phase::Calm => {
                // As nodes stop, another release may come into force and start steps that none runs.
                let client = Client::new(world.server.store.clone()).seeded(0);
                let runtime = self.actors[&OPERATOR].process.handle();
                let _inside = runtime.enter();
                world.history.pipeline.unfinished =
                    at_once(read_unfinished(&client)).expect("the store is up");
                self.actors.values().for_each(|actor| _ = actor.signals.send(Signal::Stop));
                self.phase = Phase::Stopping;
            }
            Phase::Stopping if nodes.is_empty() => self.phase = Phase::Over,
            Phase::Stopping | Phase::Over => {}
        }
        self.plan(now + wait, Event::Look);
    }

    /// The release that was declared last is in force, if it is clear which that was.
    fn note_what_is_in_force(&self, world: &mut World, nodes: &[usize]) {
        let declared: Vec<_> =
            nodes.iter().filter_map(|&node| world.hosts[node].declared).collect();
        let is_last = |&(release, began, _): &(usize, Millis, Millis)| {
            declared.iter().all(|&(other, _, ended)| other == release || ended < began)
        };
        // The store may have forgotten an operator's edit.
        for (_, plan) in self.workload.triggers().filter(|_| world.mended_by > 0) {
            let terms = world.history.triggers.get_mut(&plan.key).expect("a planned trigger");
            terms.finally = Finally::Any;
        }
        let last = declared.iter().copied().find(is_last).map(|(release, ..)| release);
        for (_, plan) in self.workload.triggers().filter(|(job, _)| job.declared) {
            let is_mixed = declared.iter().any(|it| it.0 != declared[0].0);
            if is_mixed && plan.timings.len() > 1 && !plan.dropped {
                world.history.differing.push(plan.key.clone());
            }
            let terms = world.history.triggers.get_mut(&plan.key).expect("a planned trigger");
            terms.finally = match last {
                _ if plan.dropped && declared.iter().all(|it| it.0 == 1) => Finally::Orphaned,
                _ if plan.dropped || plan.timings.len() == 1 => Finally::Timing(0),
                last => last.map_or(Finally::Any, Finally::Timing),
            };
        }
    }
}
