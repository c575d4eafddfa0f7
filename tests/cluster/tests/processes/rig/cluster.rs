use std::cell::RefCell;
use std::rc::Rc;

use campanile::inspect::NodeInfo;
use campanile::{Client, Outcome, Timestamp};
use campanile_cluster_tests::{Plan, RELEASE};
use campanile_simulation::Forgotten;
use campanile_simulation::history::{Action, Execution};
use campanile_simulation::read_records;
use campanile_tests::{Database, Replicated, eventually};
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::{Node, Setup};

/// Node processes that share a database and a plan. They are killed when it is dropped.
pub struct Cluster {
    pub plan: Plan,
    /// What the test has asked of the cluster, for the checker.
    pub actions: RefCell<Vec<Action>>,
    pub(super) forgotten: RefCell<Forgotten>,
    database: Database,
    /// Every node that there has been.
    nodes: RefCell<Vec<Rc<Node>>>,
    client: OnceCell<Client>,
    folder: TempDir,
}

impl Cluster {
    pub fn new(database: Database, plan: Plan) -> Self {
        let (actions, forgotten, nodes, client) = Default::default();
        let folder = TempDir::with_prefix("campanile-cluster-").unwrap();
        Self { plan, actions, forgotten, database, nodes, client, folder }
    }

    /// Starts a node, without waiting for it.
    pub fn spawn(&self, setup: Setup) -> Rc<Node> {
        let name = format!("node-{}", self.nodes.borrow().len());
        let node =
            Rc::new(Node::spawn(name, setup, &self.plan, &self.database, self.folder.path()));
        self.nodes.borrow_mut().push(node.clone());
        node
    }

    /// Starts nodes all at once, and waits until they have joined.
    pub async fn start_as<const N: usize>(&self, setups: [Setup; N]) -> [Rc<Node>; N] {
        let nodes = setups.map(|setup| self.spawn(setup));
        for node in &nodes {
            node.ready().await;
        }
        nodes
    }

    pub async fn start<const N: usize>(&self) -> [Rc<Node>; N] {
        self.start_as([Setup::default(); N]).await
    }

    pub fn nodes(&self) -> Vec<Rc<Node>> {
        self.nodes.borrow().clone()
    }

    pub fn node(&self, name: &str) -> Rc<Node> {
        self.nodes().into_iter().find(|node| node.name == name).unwrap()
    }

    /// It connects at first use, so that the nodes are the ones to migrate the database.
    pub async fn client(&self) -> &Client {
        self.client.get_or_init(async || Client::new(self.database.store().await)).await
    }

    /// What the store says of a node.
    pub async fn info(&self, node: &Node) -> NodeInfo {
        let client = self.client().await;
        eventually("a node's record", async || client.node(&node.name).await).await
    }

    /// Every call of a handler so far, in the order of their starts.
    pub fn runs(&self) -> Vec<Execution> {
        let mut runs: Vec<_> = self.nodes().iter().flat_map(|node| node.runs()).collect();
        runs.sort_by_key(|run| run.during.start);
        runs
    }

    /// Waits for a run that `wanted` picks.
    pub async fn run(&self, what: &str, wanted: impl Fn(&Execution) -> bool) -> Execution {
        eventually(what, async || self.runs().into_iter().find(&wanted)).await
    }

    /// Waits until a job is running.
    pub async fn running(&self, job: &str) -> Execution {
        let running = |run: &Execution| run.job == job && run.outcome == Outcome::Running;
        self.run(&format!("{job} to run"), running).await
    }

    /// Waits until each recurring trigger has had a success for an instant later than this one.
    pub async fn fires_after(&self, instant: Timestamp) {
        eventually("every trigger to fire again", async || {
            let mut idle = self.plan.triggers.clone();
            idle.retain(|_, trigger| !trigger.timing.is_one_shot());
            for run in self.runs() {
                if run.scheduled > instant && run.outcome == Outcome::Succeeded {
                    run.trigger.and_then(|key| idle.remove(&key));
                }
            }
            if idle.is_empty() { Ok(()) } else { Err(Vec::from_iter(idle.into_keys())) }
        })
        .await;
    }

    /// Fails over while the replica lacks what was committed since `complete_at`, and notes what
    /// that has lost, for [`verify`](Self::verify) to allow for.
    pub async fn fail_over_behind(&self, pair: &Replicated, complete_at: Timestamp) {
        pair.lose_primary().await;
        let lag = complete_at..Timestamp::now();
        let replica = Client::new(pair.database_on(pair.replica()).store().await);
        let kept = read_records(&replica).await.expect("read the replica");
        self.forgotten.borrow_mut().add(lag, &kept);
        pair.promote().await;
    }

    /// Ends the work of every run, now and from now on.
    pub fn release(&self) {
        std::fs::write(self.folder.path().join(RELEASE), "").unwrap();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("the nodes' journals and logs are in {}", self.folder.path().display());
            for node in self.nodes().iter().rev().take(4) {
                eprintln!("{}:\n{:.3000}", node.name, node.log());
            }
        }
    }
}
