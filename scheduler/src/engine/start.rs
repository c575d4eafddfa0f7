//! From a builder to a running node.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use super::builder::Builder;
use super::core::{Core, Host};
use super::declare::{self, Declaring};
use super::handler::Handler;
use super::lease::Lease;
use super::life::{self, Control, Life};
use super::scheduler::{Handle, Scheduler};
use super::{meters, services};
use crate::client::{Client, check_namespace};
use crate::error::{Error, Noun, Problem, Result};
use crate::model::key::{name_fault, word_fault};
use crate::model::{Moment, Node, NodeMode};
use crate::repository::Repository;
use crate::schedule::Zone;

const MOST_SLOTS: usize = 1_000_000;
pub(super) const CHECK_INS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(30);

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
        let faults = faults.into_iter().chain(Zone::check_data().err().map(|it| it.to_string()));
        self.problems.extend(faults.map(|f| Problem::new(Noun::Node, &name, f)));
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
        let presence = self.store.attend(&self.namespace, id).await?;
        let own_thread = !presence.is_exact() && self.seed.is_none();
        let declaring = Declaring::new(self.record(id, name.clone()));
        let lease = Lease::new(2 * self.config.check_in, presence.is_exact());
        let host = Arc::new(Host {
            id,
            name,
            repository: repository.clone(),
            lease,
            stopping: Default::default(),
            reported: Default::default(),
            vitals: Default::default(),
        });
        let (ended, results) = mpsc::unbounded_channel();
        let core = Arc::new(Core {
            host: host.clone(),
            held: self.config.stepped.into(),
            config: self.config,
            presence,
            handlers: self.handlers,
            listeners: self.listeners,
            meters: Default::default(),
            declaring,
            runs: Default::default(),
            ended,
            hints: Default::default(),
            stir: Default::default(),
            roster: Default::default(),
            heads: Default::default(),
            untrimmed: Default::default(),
            trim_soon: Default::default(),
            counted: Default::default(),
        });
        *host.vitals.starting.lock() = services::awaited(&self.services);
        meters::pulse(&core);
        if let Err(error) = declare::declare(&core, self.declarations, self.problems).await {
            if matches!(error, Error::Store(_)) {
                let _ = life::leave(&core).await;
            }
            return Err(error);
        }

        let control = Control::default();
        let handle = Handle {
            core: Arc::downgrade(&core),
            host,
            client: Client::on(repository),
            control: control.clone(),
        };
        let life = Life::new(core, control, self.listening);
        tokio::spawn(life.live(results, self.services, own_thread));
        Ok(Scheduler(Arc::new(handle)))
    }

    fn faults(&self, name: &str) -> impl Iterator<Item = String> {
        let tags = self
            .tags
            .iter()
            .filter_map(|tag| word_fault(tag).map(|f| format!("the tag {tag:?} {f}")));
        let others = [
            name_fault(name).map(|fault| format!("the name {fault}")),
            (!(1..=MOST_SLOTS).contains(&self.config.slots))
                .then(|| format!("slots must be from 1 to {MOST_SLOTS}")),
            (!CHECK_INS.contains(&self.config.check_in))
                .then(|| "the check-in interval must be from 100ms to 30s".into()),
        ];
        tags.chain(others.into_iter().flatten())
    }

    /// The node's record, but for what joining fills in.
    fn record(&self, id: uuid::Uuid, name: Arc<str>) -> Node {
        let mut kinds: Vec<_> = self.handlers.keys().cloned().collect();
        kinds.sort_unstable();
        Node {
            id,
            name,
            mode: if self.standby { NodeMode::Standby } else { NodeMode::Active },
            gone: None,
            started: Moment::default(),
            checked_in: Moment::default(),
            misread: None,
            lease: 2 * self.config.check_in,
            skew_ms: 0,
            slots: self.config.slots,
            running: 0,
            backlog: 0,
            kinds,
            tags: self.tags.clone(),
            limits: Default::default(),
            manifest: 0,
            rank: 0,
            release: env!("CARGO_PKG_VERSION").into(),
            zone_data: Zone::data_version().into(),
            implied_zone: None,
        }
    }
}
