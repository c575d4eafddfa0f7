//! From a builder to a running node.

use std::sync::Arc;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::builder::Builder;
use super::scheduler::{Handle, Scheduler};
use crate::client::{Client, check_namespace};
use crate::engine::firing::claim::Claimer;
use crate::engine::firing::dispatch::{self, Dispatch};
use crate::engine::firing::inbox;
use crate::engine::firing::launch::Launcher;
use crate::engine::life::Life;
use crate::engine::membership::check_in::CheckIns;
use crate::engine::membership::declare::Declarer;
use crate::engine::membership::leave::leave_within;
use crate::engine::membership::reconcile::Reconciler;
use crate::engine::membership::recover::Recovery;
use crate::engine::node::control::Control;
use crate::engine::node::host::Host;
use crate::engine::node::identity::Identity;
use crate::engine::node::lease::{CHECK_INS, Lease};
use crate::engine::node::wakeups::Wakeups;
use crate::engine::observing::events::Event;
use crate::engine::observing::observer::Observer;
use crate::engine::publisher::Publisher;
use crate::engine::running::handler::{DECLARED_KINDS, Handler};
use crate::engine::running::runs::Runs;
use crate::engine::services::service;
use crate::engine::upkeep::{gauges, output, survey, tally, trim, zone_data};
use crate::error::{Error, Noun, Problem, Result};
use crate::model::key::{name_fault, word_fault};
use crate::model::{Moment, Node, NodeMode};
use crate::repository::Repository;
use crate::schedule::Zone;
use crate::store::Presence;

const MOST_SLOTS: usize = 1_000_000;

impl<S: Send + Sync + 'static> Builder<S> {
    /// Joins the cluster, stores what is declared, and begins to run jobs.
    ///
    /// It reports every bad expression, zone, option and missing handler together, and then stores
    /// nothing. If this future is dropped, peers find the node dead after a lease.
    pub async fn start(mut self) -> Result<Scheduler> {
        check_namespace(&self.namespace)?;
        let host_name = || gethostname::gethostname().to_string_lossy().into_owned();
        let name: Arc<str> = self.name.clone().unwrap_or_else(host_name).into();
        let faults: Vec<_> = self.faults(&name).collect();
        self.problems.extend(faults.into_iter().map(|f| Problem::new(Noun::Node, &name, f)));
        // One that is out of range has been noted, and must not upset the other checks.
        self.config.check_in = self.config.check_in.clamp(*CHECK_INS.start(), *CHECK_INS.end());

        let repository = Repository::new(self.store.clone(), &self.namespace, self.seed);
        if self.config.stepped {
            repository.clock.stand_still();
        }
        for handler in self.handlers.values_mut() {
            *handler = self.middleware.iter().rev().fold(handler.clone(), Handler::within);
        }
        let seeded = |_| {
            uuid::Builder::from_random_bytes(repository.rng().u128(..).to_le_bytes()).into_uuid()
        };
        let id = self.seed.map_or_else(uuid::Uuid::new_v4, seeded);
        let presence: Arc<dyn Presence> = self.store.attend(&self.namespace, id).await?.into();
        let host = Arc::new(Host {
            id,
            client: Client::on(repository.clone()),
            repository,
            lease: Lease::new(2 * self.config.check_in, presence.is_exact()),
            identity: Identity::new(self.record(id, name.clone())),
            name,
            stopping: Default::default(),
            held: self.config.stepped.into(),
            reported: Default::default(),
            inbox: Default::default(),
            spools: Default::default(),
            vitals: Default::default(),
        });
        *host.vitals.starting.lock() = service::awaited(&self.services);
        self.join(host, presence).await
    }

    /// Stores the node's declarations, and starts each loop with the parts that it uses.
    async fn join(self, host: Arc<Host>, presence: Arc<dyn Presence>) -> Result<Scheduler> {
        let (config, runs) = (self.config, Arc::<Runs>::default());
        let (wakeups, wakes) = Wakeups::channel();
        let observer = Arc::new(Observer { listeners: self.listeners, meters: Default::default() });
        let publisher = Publisher {
            observer: observer.clone(),
            wakeups: wakeups.clone(),
            counted: Arc::default(),
            growth: Arc::default(),
        };
        gauges::pulse(&host, &observer, &runs);

        let is_new = host.repository.refresh().await?.record.is_none();
        let (roster, heads) = (watch::Sender::default(), watch::Sender::default());
        let declarer = Arc::new(Declarer::new(
            host.clone(),
            presence.clone(),
            publisher.clone(),
            roster.clone(),
            self.handlers.contains_key(DECLARED_KINDS),
        ));
        if let Err(error) = declarer.declare(self.declarations, self.problems, || {}).await {
            if matches!(error, Error::Store(_)) {
                let _ = leave_within(&host, &runs, async {}).await;
            }
            return Err(error);
        }
        // The jobs that it declares are counted from their first run.
        gauges::pulse(&host, &observer, &runs);
        observer.listeners.tell(Event::Started);

        let (mut loops, handlers) = (JoinSet::new(), Arc::new(self.handlers));
        let (quiet, over) = (CancellationToken::new(), CancellationToken::new());
        let reconciler = Arc::new(Reconciler::new(
            host.clone(),
            runs.clone(),
            publisher.clone(),
            roster.clone(),
            heads.clone(),
        ));
        let check_ins = CheckIns {
            host: host.clone(),
            presence: presence.clone(),
            runs: runs.clone(),
            reconciler: reconciler.clone(),
            warns_of_jumps: !config.stepped,
        };
        let own_thread = !presence.is_exact() && self.seed.is_none();
        loops.spawn(check_ins.keep_alive(own_thread, over.clone()));
        loops.spawn(reconciler.run());
        loops.spawn(declarer.clone().follow());
        let recovery = Recovery {
            host: host.clone(),
            presence: presence.clone(),
            publisher: publisher.clone(),
        };
        loops.spawn(recovery.run(roster.subscribe()));

        let (ended, completions) = mpsc::unbounded_channel();
        let launcher = Launcher { handlers: handlers.clone(), ended, _presence: presence.clone() };
        let claimer = Claimer {
            host: host.clone(),
            runs: runs.clone(),
            publisher: publisher.clone(),
            launcher: Arc::new(launcher),
        };
        let dispatch = Dispatch::new(claimer, config.slots, wakes, completions);
        loops.spawn(dispatch.run(quiet.clone()));
        loops.spawn(dispatch::listen(presence.clone(), wakeups.clone()));
        if self.store.has_inbox() {
            loops.spawn(inbox::watch(host.clone(), publisher.clone(), config.polls_inbox));
        }

        if !config.stepped {
            loops.spawn(survey::survey(host.clone(), heads.subscribe(), roster.subscribe()));
        }
        loops.spawn(gauges::measure(host.clone(), observer, runs.clone()));
        loops.spawn(tally::keep(host.repository.clone(), publisher.counted.clone()));
        loops.spawn(output::keep(host.clone()));
        loops.spawn(trim::trim(host.clone(), publisher.growth.clone(), is_new));
        // What the machine has installed must not decide a test or a simulation.
        if !config.stepped && self.seed.is_none() {
            loops.spawn(zone_data::watch(host.clone()));
        }

        let control = Control { unready_for: config.unready_for, ..Control::default() };
        let handle = Handle {
            declarer: Arc::downgrade(&declarer),
            handlers: Arc::downgrade(&handlers),
            runs: Arc::downgrade(&runs),
            wakeups,
            host: host.clone(),
            client: host.client.clone(),
            control: control.clone(),
        };
        let grace = config.grace;
        let life = Life { host, presence, runs, publisher, control, grace, quiet, over };
        tokio::spawn(life.live(loops, self.listening.into_iter().collect(), self.services));
        Ok(Scheduler(Arc::new(handle)))
    }

    fn faults(&self, name: &str) -> impl Iterator<Item = String> {
        let tags = self
            .tags
            .iter()
            .filter_map(|tag| word_fault(tag).map(|f| format!("the tag {tag:?} {f}")));
        let others = [
            name_fault(name).map(|fault| format!("the name {fault}")),
            self.service_name
                .as_deref()
                .and_then(name_fault)
                .map(|it| format!("the service's name {it}")),
            (!(1..=MOST_SLOTS).contains(&self.config.slots))
                .then(|| format!("slots must be from 1 to {MOST_SLOTS}")),
            (!CHECK_INS.contains(&self.config.check_in))
                .then(|| "the check-in interval must be from 100ms to 30s".into()),
            Zone::check_data().err().map(|error| error.to_string()),
        ];
        tags.chain(others.into_iter().flatten())
    }

    /// The node's record, but for what joining fills in.
    fn record(&self, id: uuid::Uuid, name: Arc<str>) -> Node {
        let mut kinds: Vec<_> = self.handlers.keys().cloned().collect();
        kinds.retain(|kind| **kind != *DECLARED_KINDS);
        kinds.sort_unstable();
        Node {
            id,
            name,
            mode: if self.standby { NodeMode::Standby } else { NodeMode::Active },
            mode_since: Moment::default(),
            gone: None,
            started: Moment::default(),
            checked_in: Moment::default(),
            misread: None,
            lease: 2 * self.config.check_in,
            skew_ms: 0,
            slots: self.config.slots,
            running: 0,
            backlog: 0,
            alerts: 0,
            kinds,
            kind_options: self.kind_options.clone(),
            tags: self.tags.clone(),
            limits: Default::default(),
            manifest: 0,
            rank: 0,
            declared_at: 0,
            first_rank: 0,
            left_at: 0,
            manifest_since: Moment::default(),
            service: self.service_name.clone(),
            source: self.source.as_ref().map(|path| path.to_string_lossy().into()),
            claims: 0,
            release: env!("CARGO_PKG_VERSION").into(),
            zone_data: Zone::data_version().into(),
            moved_triggers: None,
            implied_zone: None,
        }
    }
}
