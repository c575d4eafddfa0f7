//! Random faults of every kind at once. `CAMPANILE_TORTURE_SECONDS` says for how long, and
//! `CAMPANILE_TORTURE_ON` on which of `postgres,mysql,sqlite,synchronous,asynchronous`. The last
//! two are PostgreSQL with a replica that is promoted again and again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::env;
use std::rc::Rc;
use std::time::{Duration, Instant};

use campanile::{Enqueue, Limit, Misfire, Outcome, Overlap, Timestamp};
use campanile_cluster_tests::{KIND, NOT_STARTED, Plan, Work};
use campanile_simulation::history::{Action, Operation};
use campanile_tests::{Backend, Database, Replicated, Replication, Server, eventually};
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
    Failover,
}

const STORES: [&str; 5] = ["postgres", "mysql", "sqlite", "synchronous", "asynchronous"];

/// What a store runs on.
enum Servers {
    None,
    One(Server),
    Pair(Box<Replicated>, Replication),
}

impl Servers {
    async fn named(name: &str) -> (Self, Database) {
        let one = async |backend| {
            let server = Server::private(backend).await;
            let database = server.database().await;
            (Self::One(server), database)
        };
        let pair = async |replication| {
            let pair = Replicated::new(replication).await;
            let database = pair.database();
            (Self::Pair(pair.into(), replication), database)
        };
        match name {
            "postgres" => one(Backend::Postgres).await,
            "mysql" => one(Backend::Mysql).await,
            "sqlite" => (Self::None, Backend::Sqlite.database().await),
            "synchronous" => pair(Replication::Synchronous).await,
            "asynchronous" => pair(Replication::Asynchronous).await,
            _ => panic!("CAMPANILE_TORTURE_ON should list some of {}", STORES.join(",")),
        }
    }

    fn exist(&self) -> bool {
        !matches!(self, Self::None)
    }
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
    let stores = env::var("CAMPANILE_TORTURE_ON").unwrap_or_else(|_| STORES.join(","));
    each(stores.split(','), async |store| {
        let (servers, database) = Servers::named(store).await;
        let cluster = Cluster::new(database, plan());
        let nodes = cluster.start::<NODES>().await;
        cluster.client().await;
        let until = Instant::now() + Duration::from_secs(seconds);
        let torture = Torture { cluster, servers, until, faults: RefCell::default() };
        let hosts = join_all(nodes.map(|node| torture.plague_host(node)));
        tokio::join!(hosts, torture.plague_servers(), torture.enqueue());

        let history = torture.cluster.verify().await;
        let (faults, runs) = (torture.faults.take(), history.executions.len());
        let cut_off =
            history.records.iter().filter(|it| it.outcome == Outcome::Interrupted).count();
        let count: usize = faults.values().sum();
        println!("{store}: {count} faults, {runs} runs, {cut_off} interrupted; {faults:?}");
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
    servers: Servers,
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
        let of_networks = if self.servers.exist() { OF_NETWORKS } else { &[] };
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
            Fault::Skew | Fault::ServerCrash | Fault::Failover => {
                unreachable!("it strikes no running node")
            }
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
        let skewed = self.servers.exist() && fastrand::bool();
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

    async fn plague_servers(&self) {
        match &self.servers {
            Servers::None => {}
            Servers::One(server) => self.keep_crashing(server).await,
            Servers::Pair(pair, replication) => self.keep_failing_over(pair, *replication).await,
        }
    }

    /// At least once. The replica falls behind first, which a synchronous primary waits for.
    async fn keep_failing_over(&self, pair: &Replicated, replication: Replication) {
        loop {
            sleep(millis(fastrand::u64(2000..6000))).await;
            let complete_at = Timestamp::now();
            pair.catch_up().await;
            match fastrand::bool() {
                true => pair.link().delay(millis(fastrand::u64(20..500))),
                false => pair.link().stall(),
            }
            sleep(millis(fastrand::u64(200..2000))).await;
            match replication {
                Replication::Synchronous => pair.fail_over().await,
                Replication::Asynchronous => self.cluster.fail_over_behind(pair, complete_at).await,
            }
            self.count(Fault::Failover);
            if !self.goes_on() {
                return;
            }
            pair.rebuild_replica().await;
        }
    }

    async fn keep_crashing(&self, server: &Server) {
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
