//! Database servers that go away, or stop taking writes.

use campanile::Timestamp;
use campanile_cluster_tests::Work;
use campanile_tests::{Backend, Server, eventually};
use tokio::time::sleep;

use crate::rig::*;

#[test]
fn after_an_outage_nodes_check_in_before_they_claim_and_nothing_runs_twice() {
    each(SERVERS, async |backend| {
        let server = Server::private(backend).await;
        let (database, mut plan) = (server.database().await, ticks(SHORT, 5, every(500)));
        let lease = plan.lease();
        // The outage outlasts this, and a check-in that the machine holds up does not.
        plan.job("long", Work::Held, exclusive().takeover_after(3 * lease));
        plan.trigger("long", "long", at_once());
        let cluster = Cluster::new(database, plan);
        let [b] = cluster.start().await;
        let long = cluster.running("long").await;
        let [a] = cluster.start().await;

        server.stop().await;
        b.relay().refuse();
        sleep(3 * lease).await;
        let back = Timestamp::now();
        server.start().await;
        a.fires().await;
        assert!(cluster.info(&a).await.checked_in_at.unwrap() > back);
        let moved = |run: &_| !is_same(run, &long) && run.job == "long" && run.node == a.name;
        let moved = cluster.run("the absent node's run to move", moved).await;
        assert!(moved.during.start >= back + lease, "a peer was judged without a lease of contact");

        let back = Timestamp::now();
        b.relay().heal();
        cluster.release();
        a.terminate();
        b.fires().await;
        assert!(cluster.info(&b).await.checked_in_at.unwrap() > back);
        cluster.verify().await;
    });
}

#[test]
fn nodes_leave_sessions_that_have_turned_read_only_and_fire_again() {
    each(SERVERS, async |backend| {
        let server = Server::private(backend).await;
        let database = server.database().await;
        let cluster = Cluster::new(database.clone(), ticks(SHORT, 5, every(200)));
        let nodes = cluster.start::<2>().await;
        // Either setting stays with the sessions that were opened under it.
        let read_only = |value| match backend {
            Backend::Postgres => format!(
                "BEGIN READ WRITE; \
                 ALTER ROLE postgres SET default_transaction_read_only = {value}; COMMIT"
            ),
            _ => format!(
                "SET GLOBAL /*M! tx_read_only */ /*!80000 transaction_read_only */ = {value}"
            ),
        };
        cluster.fires_after(Timestamp::now()).await;
        database.execute(&read_only("on")).await;
        for node in &nodes {
            node.relay().cut();
            let refused =
                async || node.log().to_lowercase().replace('-', " ").contains("read only");
            eventually("a write to be refused", refused).await;
        }
        database.execute(&read_only("off")).await;
        cluster.verify().await;
    });
}
