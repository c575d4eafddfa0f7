//! A node beside a later release, which stores fields that this one does not know.

use campanile::conformance::behaviour::{Quick, Rig, hour, hourly, until};
use campanile::inspect::TriggerState;
use campanile::store::{Access, Body, Changes, Lock, Record, RecordId, Space, Update};
use campanile::{Pause, Scope};
use campanile_tests::{Backend, on_backends};

async fn read(rig: &Rig, id: &RecordId) -> Record {
    let mut txn = rig.store().begin(rig.client().namespace(), Access::Read).await.unwrap();
    txn.get(std::slice::from_ref(id), Lock::None).await.unwrap().items.remove(0)
}

/// The state of a job ends in the added fields of its routing: a length, and that much JSON.
async fn add_to_state(rig: &Rig, id: &RecordId, fields: &str) {
    let old = read(rig, id).await;
    let mut state = old.body.state();
    assert_eq!(state.pop(), Some(0));
    state.push(fields.len() as u8);
    state.extend(fields.bytes());
    let record = Record { body: Body::decode(id.space, &old.body.spec(), &state), ..old };
    let update = vec![Update { from: record.version, record, respecified: false }];
    let txn = rig.store().begin(rig.client().namespace(), Access::Write).await.unwrap();
    txn.commit(&Changes { update, ..Changes::default() }).await.unwrap();
}

on_backends! {
    async fn unknown_fields_outlast_fires_and_edits(backend: Backend) {
        let store = backend.database().await.store().await;
        let (rig, job) = (Rig::new([store.clone(), store]), RecordId::new(Space::JOB, "a"));
        let (client, field) = (rig.client(), r#"{"later":[1,"two"]}"#);
        rig.add([hourly("a", Quick)]).await;
        client.pause(Scope::group("other"), Pause::new()).await.unwrap();
        add_to_state(&rig, &job, field).await;
        rig.tamper(Space::SETTINGS, "settings", "\"epoch\"", "\"later\":1,\"epoch\"").await;
        rig.tamper(Space::SETTINGS, "settings", "\"since\"", "\"nested\":2,\"since\"").await;

        let node = rig.worker().await;
        rig.go_to(hour(1)).await;
        until("a run", async || client.job("a").await.unwrap().job.last_success_at).await;
        client.pause(Scope::job("a"), Pause::new()).await.unwrap();
        node.stop().await.unwrap();

        assert!(read(&rig, &job).await.body.state().ends_with(field.as_bytes()));
        let settings = read(&rig, &RecordId::new(Space::SETTINGS, "settings")).await.body.spec();
        let settings: serde_json::Value = serde_json::from_slice(&settings).unwrap();
        assert_eq!(settings["later"], 1);
        assert_eq!(settings["group_pauses"]["other"]["nested"], 2);
    }

    async fn a_job_with_a_field_that_must_be_understood_is_left_to_later_nodes(backend: Backend) {
        let store = backend.database().await.store().await;
        let (rig, job) = (Rig::new([store.clone(), store]), RecordId::new(Space::JOB, "a"));
        rig.add([hourly("a", Quick), hourly("b", Quick)]).await;
        add_to_state(&rig, &job, r#"{"!held":true}"#).await;
        let (client, before) = (rig.client(), read(&rig, &job).await.body.state());

        let node = rig.worker().await;
        rig.go_to(hour(1)).await;
        until("the other to run", async || client.job("b").await.unwrap().job.last_success_at).await;
        node.stop().await.unwrap();
        assert_eq!(client.trigger("a", 0).await.unwrap().trigger.state, TriggerState::Unreadable);
        assert_eq!(read(&rig, &job).await.body.state(), before);
    }
}
