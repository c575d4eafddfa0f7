//! What the processes of a simulation share.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use campanile::store::Changes;
use campanile::{Client, Timestamp};
use campanile_store_ram::RamStore;
use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use uuid::Uuid;

use super::process::{Millis, ORIGIN, Pace, instant};
use super::server::{Mailbox, Server, at_once, written};
use super::theme::Theme;
use super::workload::{SET_UP, Workload};
use super::{Options, Sabotage};
use crate::history::{Fault, FaultKind, History};
use crate::{Forgotten, read_records};

pub(super) struct World {
    pub rng: Rng,
    pub server: Server,
    pub hosts: Vec<HostState>,
    pub history: History,
    /// How many microseconds the store's clock is ahead.
    pub ahead: i64,
    pub down_until: Millis,
    /// How long every call takes, and until when.
    pub slow: (Millis, Millis),
    pub forgotten: Forgotten,
    /// By when the nodes must have mended what the last failover forgot.
    pub mended_by: Millis,
    /// From when handlers are quick, and succeed.
    pub healed: Millis,
    pub sabotage: Option<Sabotage>,
    pub calls: u64,
    /// The fencing token that each enqueued job last stored as its checkpoint.
    pub checkpoints: std::collections::BTreeMap<String, i64>,
    /// What went wrong that the history cannot show.
    pub mishaps: Vec<String>,
    pub trace: Option<Vec<(Millis, String)>>,
    /// Each commit so far, if a replica will need them.
    log: Option<Vec<(Millis, Changes)>>,
    store_clock: Arc<AtomicI64>,
}

/// What can be wrong with one process, and what is known of it.
#[derive(Default)]
pub(super) struct HostState {
    pub name: String,
    pub seat: Option<usize>,
    /// Set while it attends the store.
    pub node: Option<Uuid>,
    pub mailbox: Mailbox,
    /// Until when it has each fault that lasts.
    pub suffers: BTreeMap<FaultKind, Millis>,
    /// Whether a partition refuses its calls, rather than swallowing them.
    pub refused: bool,
    /// How many more steps of calls to the store it takes before a fault strikes.
    pub fuse: Option<u32>,
    pub struck: bool,
    pub heard_from: Millis,
    /// The release that it declares, and when it began and finished declaring that.
    pub declared: Option<(usize, Millis, Millis)>,
    pub exited: bool,
}

impl HostState {
    pub fn has(&self, fault: FaultKind, now: Millis) -> bool {
        self.suffers.get(&fault).is_some_and(|&until| now < until)
    }
}

/// One process's handle on the world.
#[derive(Clone)]
pub(super) struct Host {
    pub index: usize,
    pub pace: Arc<Pace>,
    pub workload: Arc<Workload>,
    pub world: Arc<Mutex<World>>,
}

impl Host {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock()
    }

    pub fn now(&self) -> Timestamp {
        instant(self.pace.now())
    }

    pub fn trace(&self, line: fmt::Arguments) {
        self.world().trace(self.pace.now(), Some(self.index), line);
    }
}

fn empty_store(clock: &Arc<AtomicI64>) -> RamStore {
    let clock = clock.clone();
    RamStore::new()
        .with_clock(move || Timestamp::from_microsecond(clock.load(Relaxed)).expect("in range"))
}

impl World {
    pub fn new(rng: Rng, workload: &Workload, options: Options) -> Self {
        let store_clock = Arc::new(AtomicI64::new(ORIGIN.as_microsecond()));
        let mut forgotten = Forgotten::default();
        forgotten.mending = Some(Duration::from_millis(2 * workload.check_in));
        Self {
            rng,
            server: Server::new(empty_store(&store_clock), workload.one_host),
            hosts: Vec::new(),
            history: workload.terms(),
            ahead: 0,
            down_until: 0,
            slow: (0, 0),
            forgotten,
            mended_by: 0,
            healed: Millis::MAX,
            sabotage: options.sabotage,
            calls: 0,
            checkpoints: Default::default(),
            mishaps: Vec::new(),
            trace: options.trace.then(Vec::new),
            log: (workload.theme == Theme::Forgetting).then(Vec::new),
            store_clock,
        }
    }

    /// Brings the server to this time.
    pub fn advance(&mut self, now: Millis) {
        self.store_clock.store(ORIGIN.as_microsecond() + now as i64 * 1000 + self.ahead, Relaxed);
        for changes in self.server.catch_up(now) {
            self.committed(now, None, &changes);
        }
    }

    /// Puts a store in the server's place that lacks the commits of the last `lag`.
    pub fn fail_over(&mut self, now: Millis, lag: Millis) {
        self.advance(now);
        let since = now.saturating_sub(lag).max(SET_UP);
        let log = self.log.as_mut().expect("commits are logged wherever a failover is planned");
        let lost = log.split_off(log.iter().take_while(|&&(at, _)| at < since).count());
        for update in lost.iter().flat_map(|(_, changes)| &changes.update) {
            let is_its = |node: Uuid| *update.record.id.key == node.to_string();
            let hosts = self.hosts.iter().filter(|host| host.node.is_some_and(is_its));
            self.forgotten.check_ins.extend(hosts.map(|host| (host.name.clone(), instant(now))));
        }
        self.server.store = empty_store(&self.store_clock);
        for (_, changes) in log {
            self.server.apply(changes).expect("it was applied once before");
        }
        let client = Client::new(self.server.store.clone()).seeded(0);
        let kept = at_once(read_records(&client)).expect("the store is up");
        self.forgotten.add(instant(since)..instant(now), &kept);
        self.trace(now, None, format_args!("FORGETS all since {}", instant(since)));
    }

    pub fn committed(&mut self, now: Millis, by: Option<usize>, changes: &Changes) {
        self.log.iter_mut().for_each(|log| log.push((now, changes.clone())));
        if self.trace.is_some() {
            let stored = changes.update.iter().map(|update| &update.record).chain(&changes.insert);
            let mut lines = String::new();
            for id in written(changes) {
                let record = stored.clone().find(|record| record.id == *id);
                let place =
                    record.map(|r| r.place.as_ref().map(|place| (&place.queue.0, place.at)));
                let place = place.map_or("deleted".into(), |place| format!("{place:?}"));
                lines += &format!(" [{}:{} {place}]", id.space.letter(), id.key.escape_debug());
            }
            self.trace(now, by, format_args!("commit{lines}"));
        }
        for host in self.hosts.iter_mut().filter(|h| h.node.is_some() && !changes.wake.is_empty()) {
            let deaf = [FaultKind::Partition, FaultKind::LostNotifications];
            match deaf.iter().filter_map(|fault| host.suffers.get(fault)).max() {
                Some(&until) if now < until => host.mailbox.look_at = Some(until),
                _ => host.mailbox.places.extend_from_slice(&changes.wake),
            }
            host.mailbox.filled.notify_one();
        }
    }

    pub fn go_down(&mut self, kind: FaultKind, now: Millis, length: Millis) {
        self.down_until = self.down_until.max(now + length);
        self.server.restart();
        self.fault(kind, None, now, now + length);
    }

    pub fn fault(&mut self, kind: FaultKind, host: Option<usize>, from: Millis, until: Millis) {
        self.trace(from, host, format_args!("FAULT {kind:?} for {} ms", until - from));
        let node = host.map(|host| self.hosts[host].name.clone());
        self.history.faults.push(Fault { kind, node, during: instant(from)..instant(until) });
    }

    pub fn trace(&mut self, now: Millis, host: Option<usize>, line: fmt::Arguments) {
        if let Some(trace) = &mut self.trace {
            let name = host.map_or("store", |host| &self.hosts[host].name);
            trace.push((now, format!("{:.3} {name:8} {line}", instant(now))));
        }
    }
}
