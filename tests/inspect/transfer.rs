use campanile::inspect::*;
use campanile::schedule::{Calendar, Schedule, Timing};
use campanile::{Error, JobDef, Limit, Pause, Scope, Trigger};
use campanile_tests::{Backend, on_backends};
use serde_json::{Value, to_value};

use super::*;

async fn triggers(client: &Client) -> Value {
    to_value(client.triggers(&TriggerFilter::default(), &Paging::default()).await.unwrap()).unwrap()
}

on_backends! {
    async fn schedules_move_with_their_phase_and_pauses(backend: Backend) {
        let store = Backend::Memory.database().await.store().await;
        let declared = || Trigger::every("declared", HOUR, Work::Succeed);
        node(&store, "n").declare(declared()).start().await.unwrap().stop().await.unwrap();
        let source = Client::new(store);
        source.set_calendar("first", Calendar::monthly([1])).await.unwrap();
        source.set_limit("g", Limit::cluster(2)).await.unwrap();
        source.add_job(JobDef::of_kind("job", "work", [1, 2])).await.unwrap();
        source
            .add(Trigger::for_job("linked", "job", Timing::new(Schedule::every(HOUR))))
            .await
            .unwrap();
        source.add(Trigger::every("g/own", HOUR, Work::Succeed).calendar("first")).await.unwrap();
        source.pause(Scope::group("g"), Pause::new().reason("audit")).await.unwrap();
        source.pause(Scope::trigger("declared"), Pause::new().lasting(5 * HOUR)).await.unwrap();
        let text = serde_json::to_string(&source.export().await.unwrap()).unwrap();
        let export: Export = serde_json::from_str(&text).unwrap();

        let store = backend.database().await.store().await;
        let (target, plain) = (Client::new(store.clone()), ImportOptions::default());
        let rehearsed =
            target.import(&export, &ImportOptions::default().preview(true)).await.unwrap();
        assert_eq!(
            (rehearsed.added, rehearsed.pauses, target.status().await.unwrap().triggers),
            (8, 2, 0)
        );
        target.import(&export, &plain).await.unwrap();
        assert_eq!(triggers(&target).await, triggers(&source).await);
        let again = target.import(&export, &plain).await.unwrap();
        assert_eq!((again.added, again.unchanged, again.pauses), (0, 8, 0));
        node(&store, "n").declare(declared()).start().await.unwrap().stop().await.unwrap();
        assert_eq!(triggers(&target).await, triggers(&source).await);

        target.reschedule("linked", Timing::new(Schedule::every(2 * HOUR))).await.unwrap();
        target.delete_trigger("g/own").await.unwrap();
        let refused = target.import(&export, &plain).await.unwrap_err();
        assert!(refused.to_string().contains("trigger \"linked\""), "{refused}");
        assert!(matches!(target.trigger("g/own", 0).await, Err(Error::NotFound { .. })));
        let replaced =
            target.import(&export, &ImportOptions::default().replace(true)).await.unwrap();
        assert_eq!((replaced.added, replaced.replaced), (2, 1));
    }
}

#[tokio::test]
async fn a_wrong_document_stores_nothing() {
    let client = Client::new(store_with_clock().0);
    let good = r#""jobs": [{"key": "fine", "kind": "work"}]"#;
    let lost = r#""triggers": [{"key": "t", "job": "absent", "timing": {"schedule": {"cron": "@daily"}}}]"#;
    for text in
        [format!(r#"{{"format": 2, {good}}}"#), format!(r#"{{"format": 1, {good}, {lost}}}"#)]
    {
        let export = serde_json::from_str(&text).unwrap();
        assert!(client.import(&export, &ImportOptions::default()).await.is_err());
        assert_eq!(client.status().await.unwrap().jobs, 0);
    }
}

#[tokio::test]
async fn the_kinds_of_the_daemon_are_refused_however_they_are_stored() {
    let client = Client::new(RamStore::new());
    for kind in ["campanile.command", "campanile.http"] {
        let export = serde_json::json!({"format": 1, "jobs": [{"key": "j", "kind": kind}]});
        let export = serde_json::from_str(&export.to_string()).unwrap();
        for stored in [
            client.add_job(campanile::JobDef::of_kind("j", kind, ()).local()).await,
            client.enqueue(campanile::Enqueue::of_kind(kind, ())).await.map(drop),
            client.import(&export, &ImportOptions::default()).await.map(drop),
        ] {
            assert!(stored.unwrap_err().to_string().contains("is reserved"));
        }
    }
    assert!(client.is_empty().await.unwrap());
}
