//! Records that make no sense, or that do not agree with each other.

use campanile::inspect::*;
use campanile::store::{
    Access, Body, Changes, Flags, Lock, Record, RecordId, Scan, Space, Update, Version,
};
use campanile::{Enqueue, Outcome, Pause, Scope, Trigger};
use campanile_tests::{Backend, eventually, on_backends};

use super::*;

/// Stores a record with this definition, in place of any that there is.
async fn overwrite(store: &Arc<dyn JobStore>, space: Space, key: &str, spec: &str) {
    let body = Body::decode(space, spec.as_bytes(), &[]);
    let (id, version) = (RecordId::new(space, key), Version(1));
    let mut txn = store.begin("default", Access::Write).await.unwrap();
    let old = txn.get(std::slice::from_ref(&id), Lock::Wait).await.unwrap().items.pop();
    let record = Record { id, version, place: None, flags: Flags::empty(), body };
    let mut changes = Changes::default();
    match old {
        Some(old) => changes.update.push(Update { from: old.version, record, respecified: true }),
        None => changes.insert.push(record),
    }
    txn.commit(&changes).await.unwrap();
}

on_backends! {
    async fn a_reset_of_unreadable_settings_frees_what_a_lost_pause_held(backend: Backend) {
        let store = backend.database().await.store().await;
        let client = Client::new(store.clone());
        client.pause(Scope::group("g"), Pause::new()).await.unwrap();
        let job = client.enqueue(Enqueue::new(Work::Succeed).group("g")).await.unwrap();
        let first = node(&store, "n").start().await.unwrap();
        let parked = Scan { with: Flags::PARKED, ..Scan::of(Space::ENQUEUED) };
        eventually("it waits for the pause", async || {
            let mut txn = store.begin("default", Access::Read).await.unwrap();
            txn.scan(&parked, 1).await.unwrap().items.pop()
        })
        .await;
        first.stop().await.unwrap();
        assert!(!client.reset_settings().await.unwrap());

        overwrite(&store, Space::SETTINGS, "settings", "nonsense").await;
        let error = client.status().await.unwrap_err().to_string();
        assert!(error.contains("campanile reset-settings"), "{error}");
        assert!(client.reset_settings().await.unwrap());
        let pauses = client.pauses(&Paging::default()).await.unwrap().items;
        assert_eq!(Vec::from_iter(pauses.into_iter().map(|it| it.scope)), [Scope::All]);

        let node = node(&store, "n").start().await.unwrap();
        client.resume(Scope::All).await.unwrap();
        let state = async || client.job(&job.key).await.unwrap().job.state;
        eventually("it runs", async || state().await == JobState::Succeeded).await;
        node.stop().await.unwrap();
    }
}

#[tokio::test]
async fn a_node_that_cannot_be_read_is_listed_and_is_a_concern() {
    let store: Arc<dyn JobStore> = Arc::new(RamStore::new());
    let (client, id) = (Client::new(store.clone()), uuid::Uuid::new_v4().to_string());
    overwrite(&store, Space::NODE, &id, "{}").await;
    let node = client.node(&id[..8]).await.unwrap();
    assert_eq!((node.state, &node.name), (NodeState::Unreadable, &id));
    assert!(node.problem.unwrap().contains("missing field"));
    let concern = client.status().await.unwrap().concerns.remove(0);
    assert_eq!((concern.kind, concern.subjects), (FindingKind::Unreadable, vec![id]));
}

#[tokio::test]
async fn a_job_is_not_held_by_a_run_of_its_own_that_began_after_it_was_read() {
    let store: Arc<dyn JobStore> = Arc::new(RamStore::new());
    let client = Client::new(store.clone());
    let keyed = |key| Trigger::every(key, HOUR, Work::Succeed).exclusive_key("disk");
    client.add_all([keyed("own"), keyed("other")]).await.unwrap();
    let gate = serde_json::json!({
        "holders": [{"job": "own", "number": 1, "node": uuid::Uuid::nil()}],
        "waiters": {"any": false, "mixed": false, "minded": false},
        "number": 1,
    });
    overwrite(&store, Space::GATE, "key\x1fdisk", &gate.to_string()).await;
    for (key, held) in [("own", false), ("other", true)] {
        let holds = client.explain(key, None).await.unwrap().holds;
        assert_eq!(holds.iter().any(|it| matches!(it, Hold::ExclusiveKey { .. })), held, "{key}");
    }
}

#[test]
fn a_run_whose_node_died_is_said_to_be_lost_and_has_no_duration() {
    let store: Arc<dyn JobStore> = Arc::new(RamStore::new());
    let client = Client::new(store.clone());
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    // Its tasks end with its runtime, which leaves it no time to record anything.
    let _dead = runtime().block_on(async {
        client.add(Trigger::every("j", HOUR, Work::Hang).rerun(false)).await.unwrap();
        client.run_now("j").await.unwrap();
        let node = node(&store, "dead").start().await.unwrap();
        eventually("it runs", async || client.job("j").await.unwrap().job.running == 1).await;
        node
    });
    runtime().block_on(async {
        let said = client.explain("j", None).await.unwrap().sentences.join(" ");
        assert!(said.contains("that node is dead; it holds the job until"), "{said}");
        let peer = node(&store, "peer").start().await.unwrap();
        let last = async || client.explain("j", None).await.unwrap().last_run;
        let run = eventually("a takeover", last).await;
        assert_eq!((run.outcome, run.duration), (Outcome::Interrupted, None));
        let said = client.explain("j", None).await.unwrap().sentences.join(" ");
        assert!(said.contains("was interrupted: \"its node died\""), "{said}");
        peer.stop().await.unwrap();
    });
}
