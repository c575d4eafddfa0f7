//! Random faults of every kind at once. `CAMPANILE_TORTURE_SECONDS` says for how long, and
//! `CAMPANILE_TORTURE_ON` on which of `postgres,mysql,sqlite`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::env;
use std::rc::Rc;
use std::time::{Duration, Instant};

use campanile::{Enqueue, Limit, Misfire, Outcome, Overlap, Timestamp};
use campanile_cluster_tests::{KIND, NOT_STARTED, Plan, Work};
use campanile_simulation::history::{Action, Operation};
use campanile_tests::{Backend, Server, eventually};
use futures_util::future::join_all;
use tokio::time::sleep;

use crate::rig::*;

const NODES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Stop,
    Freeze,
    Cut,
    Refuse,
    Stall,
    Swallow,
    Delay,
    LostMessage,
    LostReply,
    LostCommitReply,
    /// A node starts with its wall clock out by up to a day.
    Skew,
    ServerCrash,
}

const OF_PROCESSES: &[Fault] =
    &[Fault::Kill, Fault::Kill, Fault::Freeze, Fault::Freeze, Fault::Stop];
const OF_NETWORKS: &[Fault] = &[
    Fault::Cut,
    Fault::Refuse,
    Fault::Stall,
    Fault::Swallow,
    Fault::Delay,
    Fault::LostMessage,
    Fault::LostReply,
    Fault::LostCommitReply,
];

#[test]
fn the_promises_hold_under_torture() {
    let seconds = env::var("CAMPANILE_TORTURE_SECONDS").map_or(12, |text| {
        text.parse().expect("CAMPANILE_TORTURE_SECONDS should be a whole number")
    });
    let named = |name: &str| {
        let found = DATABASES.into_iter().find(|it| format!("{it:?}").to_lowercase() == name);
        found.expect("CAMPANILE_TORTURE_ON should list some of postgres,mysql,sqlite")
    };
    let backends = env::var("CAMPANILE_TORTURE_ON")
        .map_or(DATABASES.to_vec(), |names| names.split(',').map(named).collect());
    each(backends, async |backend| {
        let (server, database) = if backend == Backend::Sqlite {
            (None, backend.database().await)
        } else {
            let server = Server::private(backend).await;
            let database = server.database().await;
            (Some(server), database)
        };
        let cluster = Cluster::new(database, plan());
        let nodes = cluster.start::<NODES>().await;
        cluster.client().await;
        let until = Instant::now() + Duration::from_secs(seconds);
        let torture = Torture { cluster, server, until, faults: RefCell::default() };
        let hosts = join_all(nodes.map(|node| torture.plague_host(node)));
        tokio::join!(hosts, torture.plague_server(), torture.enqueue());

        let history = torture.cluster.verify().await;
        let (faults, runs) = (torture.faults.take(), history.executions.len());
        let cut_off =
            history.records.iter().filter(|it| it.outcome == Outcome::Interrupted).count();
        let count: usize = faults.values().sum();
        println!("{backend:?}: {count} faults, {runs} runs, {cut_off} interrupted; {faults:?}");
    });
}

/// Jobs of every sort that a fault treats differently.
fn plan() -> Plan {
    let mut plan = ticks(SHORT, 4, every(400));
    let fenced = exclusive().takeover_after(plan.lease());
    plan.limits.insert("limited".into(), Limit::cluster(2));
    let jobs = [
        ("long", 6000, fenced.clone(), Misfire::FireOnce),
        ("aging", 5000, exclusive(), Misfire::FireOnce),
        ("unrepeatable", 2000, exclusive().rerun(false), Misfire::FireOnce),
        ("skipping", 1500, fenced.clone().overlap(Overlap::Skip), Misfire::Skip),
        ("parallel", 3000, overlapping(), Misfire::FireAll),
        ("shared", 300, fenced.clone(), Misfire::FireOnce),
        ("keyed-1", 1500, overlapping().exclusive_key("key"), Misfire::FireOnce),
        ("keyed-2", 1500, overlapping().exclusive_key("key"), Misfire::FireOnce),
        ("limited/1", 3000, overlapping(), Misfire::FireOnce),
        ("limited/2", 3000, fenced, Misfire::FireOnce),
    ];
    for (key, most, options, misfire) in jobs {
        // A busy machine must be able to catch up.
        let period = if misfire == Misfire::FireAll { 2000 } else { 500 };
        let trigger = plan.job(key, Work::UpTo(most), options).trigger(key, key, every(period));
        trigger.options.misfire = misfire;
        trigger.options.misfire_threshold = Some(millis(2000));
    }
    plan.trigger("shared-too", "shared", each_second());
    plan
}

struct Torture {
    cluster: Cluster,
    server: Option<Server>,
    until: Instant,
    faults: RefCell<BTreeMap<Fault, usize>>,
}

impl Torture {
    fn goes_on(&self) -> bool {
        Instant::now() < self.until
    }

    fn count(&self, fault: Fault) {
        *self.faults.borrow_mut().entry(fault).or_default() += 1;
    }

    /// Mostly a moment, and sometimes longer than a lease or than the server waits for a client.
    async fn a_while(&self) {
        let most = fastrand::choice([100, 300, 300, 1000, 3000, 6000]).unwrap();
        sleep(millis(fastrand::u64(..most))).await;
    }

    /// Strikes one node again and again, and replaces it when it is gone.
    async fn plague_host(&self, mut node: Rc<Node>) {
        let of_networks = if self.server.is_some() { OF_NETWORKS } else { &[] };
        let faults = [OF_PROCESSES, of_networks].concat();
        while self.goes_on() {
            self.a_while().await;
            assert_eq!(node.exit(), None, "{} ended by itself", node.name);
            let fault = *fastrand::choice(&faults).unwrap();
            if self.strike(&node, fault).await {
                self.count(fault);
            }
            if node.exit().is_some() {
                node = self.replacement().await;
            }
        }
    }

    /// Says whether the fault came about.
    async fn strike(&self, node: &Node, fault: Fault) -> bool {
        match fault {
            Fault::Kill => node.kill(),
            Fault::Stop => {
                node.terminate();
                self.a_while().await;
                node.kill();
            }
            Fault::Freeze => {
                node.freeze();
                self.a_while().await;
                node.thaw();
            }
            Fault::Cut => node.relay().cut(),
            Fault::Swallow => node.relay().swallow(),
            Fault::Refuse => node.relay().refuse(),
            Fault::Stall => node.relay().stall(),
            Fault::Delay => node.relay().delay(millis(fastrand::u64(10..300))),
            Fault::LostMessage => node.relay().drop_message(fastrand::u64(1..10)),
            Fault::LostReply => node.relay().drop_reply(fastrand::u64(1..10)),
            Fault::LostCommitReply => node.relay().drop_commit_reply(),
            Fault::Skew | Fault::ServerCrash => unreachable!("it strikes no running node"),
        }
        if !OF_NETWORKS.contains(&fault) {
            return true;
        }
        self.a_while().await;
        let sprung = !node.relay().is_armed();
        node.relay().heal();
        sprung
    }

    /// Starts nodes until one joins, as a supervisor would while the store is out of reach.
    async fn replacement(&self) -> Rc<Node> {
        // SQLite's clock is the node's own.
        let skewed = self.server.is_some() && fastrand::bool();
        let skew = if skewed { fastrand::i64(-86_400..86_400) } else { 0 };
        let setup = Setup { skew, ..Setup::default() };
        let mut node = self.cluster.spawn(setup);
        eventually("a new node to join", async || {
            if let Some(status) = node.exit() {
                assert_eq!(status.code(), Some(NOT_STARTED.into()), "{}", node.log());
                sleep(millis(500)).await;
                node = self.cluster.spawn(setup);
            }
            node.is_ready()
        })
        .await;
        if skewed {
            self.count(Fault::Skew);
        }
        node
    }

    async fn plague_server(&self) {
        let Some(server) = &self.server else { return };
        let mut next = Instant::now() + millis(fastrand::u64(3000..10_000));
        while next < self.until {
            tokio::time::sleep_until(next.into()).await;
            server.crash().await;
            self.count(Fault::ServerCrash);
            self.a_while().await;
            server.start().await;
            next = Instant::now() + millis(fastrand::u64(3000..20_000));
        }
    }

    async fn enqueue(&self) {
        let client = self.cluster.client().await;
        while self.goes_on() {
            let began = Timestamp::now();
            let job = Enqueue::of_kind(KIND, Work::UpTo(1000)).group(KIND);
            if let Ok(job) = client.enqueue(job).await {
                let operation = Operation::Enqueue {
                    job: job.key.to_string(),
                    kind: KIND.into(),
                    unique_key: None,
                    after: None,
                };
                let action =
                    Action { operation, during: began..Timestamp::now(), acknowledged: true };
                self.cluster.actions.borrow_mut().push(action);
            }
            sleep(millis(200)).await;
        }
    }
}
