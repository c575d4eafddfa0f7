use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::{Backend, Database, Relay, Server, eventually};

/// Whether a commit waits for the replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Replication {
    Synchronous,
    Asynchronous,
}

/// Two PostgreSQL servers, of which one streams from the other.
pub struct Replicated {
    servers: [Server; 2],
    has_swapped: AtomicBool,
    replication: Replication,
    link: Mutex<Option<Arc<Relay>>>,
    database: Database,
}

impl Replicated {
    /// Starts both, with an empty database.
    pub async fn new(replication: Replication) -> Self {
        let private = || Server::private(Backend::Postgres);
        let servers: [Server; 2] = tokio::join!(private(), private()).into();
        let (created, ports) = (servers[0].database().await, servers.each_ref().map(Server::port));
        let database = Database::served(Backend::Postgres, &ports, created.address().1);
        let (has_swapped, link) = Default::default();
        let pair = Self { servers, has_swapped, replication, link, database };
        pair.rebuild_replica().await;
        pair
    }

    /// The database, under a URL that names both servers.
    pub fn database(&self) -> Database {
        self.database.clone()
    }

    /// The server that takes writes.
    pub fn primary(&self) -> &Server {
        &self.servers[usize::from(self.has_swapped.load(Ordering::Relaxed))]
    }

    /// The other one.
    pub fn replica(&self) -> &Server {
        &self.servers[usize::from(!self.has_swapped.load(Ordering::Relaxed))]
    }

    /// The database as one of the two has it.
    pub fn database_on(&self, server: &Server) -> Database {
        Database::served(Backend::Postgres, &[server.port()], self.database.address().1)
    }

    /// The relay that the replica streams through.
    pub fn link(&self) -> Arc<Relay> {
        self.link.lock().clone().expect("the replica has been rebuilt")
    }

    /// Waits until the replica has received all that the primary has committed by now.
    pub async fn catch_up(&self) {
        let written = ask(self.primary(), "SELECT pg_current_wal_lsn()::text").await;
        let has_it = format!("SELECT (pg_last_wal_replay_lsn() >= '{written}')::text");
        eventually("the replica", async || ask(self.replica(), &has_it).await == "true").await;
    }

    /// Crashes the primary and promotes the replica.
    pub async fn fail_over(&self) {
        self.lose_primary().await;
        self.promote().await;
    }

    /// Crashes the primary and drops what was on its way. The replica then shows all that is left.
    pub async fn lose_primary(&self) {
        self.primary().crash().await;
        self.link.lock().take().expect("the replica has been rebuilt").refuse();
        // Its recovery process waits for this only once it has replayed all that it received.
        let is_idle = "SELECT (count(*) > 0)::text FROM pg_stat_activity \
            WHERE backend_type = 'startup' AND wait_event = 'RecoveryRetrieveRetryInterval'";
        eventually("the replay", async || ask(self.replica(), is_idle).await == "true").await;
    }

    /// Makes the replica the primary, once the old one is lost.
    pub async fn promote(&self) {
        // It may have copied the setting, and is to take writes before it has a replica itself.
        let replica = self.database_on(self.replica());
        replica.execute("ALTER SYSTEM RESET synchronous_standby_names").await;
        replica.execute("SELECT pg_reload_conf()").await;
        assert_eq!(ask(self.replica(), "SELECT pg_promote()::text").await, "true");
        self.has_swapped.fetch_xor(true, Ordering::Relaxed);
    }

    /// Makes the other server a replica of the primary, from scratch.
    pub async fn rebuild_replica(&self) {
        let link = Arc::new(Relay::to(self.primary().port()));
        self.replica().follow(link.port()).await;
        *self.link.lock() = Some(link);
        let state = match self.replication {
            Replication::Synchronous => {
                let primary = self.database_on(self.primary());
                primary.execute("ALTER SYSTEM SET synchronous_standby_names = '*'").await;
                primary.execute("SELECT pg_reload_conf()").await;
                "sync"
            }
            Replication::Asynchronous => "async",
        };
        let states = "SELECT coalesce(max(sync_state), '') FROM pg_stat_replication \
            WHERE state = 'streaming'";
        eventually("the stream", async || ask(self.primary(), states).await == state).await;
        // Commits from before it became synchronous did not wait for it.
        self.catch_up().await;
    }
}

async fn ask(server: &Server, sql: &str) -> String {
    let url = Database::served(Backend::Postgres, &[server.port()], "postgres").url();
    let mut connection = PgConnection::connect(&url).await.expect("connect");
    let answer = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&mut connection).await;
    connection.close().await.expect("disconnect");
    answer.unwrap_or_else(|error| panic!("{sql}: {error}"))
}
