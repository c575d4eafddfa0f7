use campanile::Trigger;
use campanile::inspect::*;
use campanile::store::{Access, Body, Changes, Record, Scan, Space, Update, Version};
use campanile_tests::{Backend, eventually, on_backends};

use super::*;

fn kinds(findings: Vec<Finding>) -> Vec<FindingKind> {
    findings.into_iter().map(|finding| finding.kind).collect()
}

on_backends! {
    async fn status_is_well_until_a_job_fails(backend: Backend) {
        let store = backend.database().await.store().await;
        let client = Client::new(store.clone());
        let status = client.status().await.unwrap();
        assert_eq!((status.ok, kinds(status.concerns)), (false, vec![FindingKind::EmptyNamespace]));
        assert_eq!(kinds(client.findings().await.unwrap()), [FindingKind::EmptyNamespace]);
        let scheduler =
            node(&store, "n").declare(Trigger::every("t", HOUR, Work::Fail)).start().await.unwrap();
        let status = client.status().await.unwrap();
        assert_eq!((status.ok, status.triggers, status.nodes[0].state), (true, 1, NodeState::Live));
        assert!(client.findings().await.unwrap().is_empty());
        client.run_now("t").await.unwrap();
        let status =
            eventually("it fails", async || client.status().await.ok().filter(|it| !it.ok)).await;
        assert!(kinds(status.concerns).contains(&FindingKind::Failing));
        scheduler.stop().await.unwrap();
    }

    async fn orphans_and_differing_declarations_are_found(backend: Backend) {
        let store = backend.database().await.store().await;
        let every = |key, hours| Trigger::every(key, HOUR * hours, Work::Succeed);
        node(&store, "twin")
            .declare(every("dropped", 1))
            .start()
            .await
            .unwrap()
            .stop()
            .await
            .unwrap();
        let one = node(&store, "twin").declare(every("t", 1)).start().await.unwrap();
        assert_eq!(in_state(one.client(), TriggerState::Orphaned).await, ["dropped"]);
        let two = node(&store, "twin").declare(every("t", 2)).start().await.unwrap();
        let expected =
            [FindingKind::SharedName, FindingKind::Orphans, FindingKind::DifferingDeclarations];
        assert_eq!(kinds(one.client().findings().await.unwrap()), expected);
        one.stop().await.unwrap();
        two.stop().await.unwrap();
    }
}

#[tokio::test]
async fn what_is_overdue_is_reported_without_any_node() {
    let (store, set_clock) = store_with_clock();
    let client = Client::new(store);
    client
        .add(Trigger::every("t", HOUR, Work::Succeed).must_succeed_within(2 * HOUR))
        .await
        .unwrap();
    set_clock("2030-01-07T05:00:00Z");
    let expected = [FindingKind::NoNodes, FindingKind::OverdueTriggers, FindingKind::OverdueJobs];
    assert_eq!(kinds(client.status().await.unwrap().concerns), expected);
    assert_eq!(in_state(&client, TriggerState::Overdue).await, ["t"]);
}

#[tokio::test]
async fn a_clock_that_was_set_back_is_found_until_reanchored() {
    let (store, set_clock) = store_with_clock();
    let client = Client::new(store);
    client.add(Trigger::every("t", HOUR, Work::Succeed)).await.unwrap();
    set_clock("2027-01-01T00:00:00Z");
    assert!(kinds(client.findings().await.unwrap()).contains(&FindingKind::ClockSetBack));
    assert!(kinds(client.status().await.unwrap().concerns).contains(&FindingKind::ClockSetBack));
    client.reanchor(false).await.unwrap();
    assert_eq!(kinds(client.findings().await.unwrap()), [FindingKind::NoNodes]);
}

#[tokio::test]
async fn a_node_whose_clock_differs_from_the_stores_is_found() {
    let (store, set_clock) = store_with_clock();
    set_clock("2001-01-01T00:00:00Z");
    let node = node(&store, "n").check_in_interval(Duration::from_secs(1)).start().await.unwrap();
    let first = async || node.client().findings().await.unwrap().into_iter().next();
    let found = eventually("a check-in", first).await;
    assert_eq!((found.kind, found.subjects), (FindingKind::ClockSkew, vec!["n".into()]));
    assert!(found.message.ends_with("ahead of the store's."), "{}", found.message);
    node.stop().await.unwrap();
}

#[tokio::test]
async fn a_node_with_older_zone_data_is_found() {
    let store: Arc<dyn JobStore> = Arc::new(RamStore::new());
    let start = |name| node(&store, name).check_in_interval(Duration::from_secs(30)).start();
    let (old, new) = (start("old").await.unwrap(), start("new").await.unwrap());
    let version = new.client().node("new").await.unwrap().zone_data;

    let mut txn = store.begin("default", Access::Write).await.unwrap();
    let nodes = txn.scan(&Scan::of(Space::NODE), 10).await.unwrap().items;
    let record = nodes.into_iter().find(|it| *it.id.key == old.id().to_string()).unwrap();
    let age = |part: Vec<u8>| String::from_utf8(part).unwrap().replace(&version, "2001a");
    let (spec, state) = (age(record.body.spec()), age(record.body.state()));
    let (from, body) = (record.version, Body::decode(Space::NODE, spec.as_ref(), state.as_ref()));
    let record = Record { body, version: Version(from.0.wrapping_add(1)), ..record };
    let update = vec![Update { from, record, respecified: true }];
    txn.commit(&Changes { update, ..Changes::default() }).await.unwrap();

    let found = new.client().findings().await.unwrap().remove(0);
    assert_eq!((found.kind, found.subjects), (FindingKind::ZoneData, vec!["old".into()]));
    assert!(found.message.ends_with(&format!("2001a, and there is {version}.")));
}
