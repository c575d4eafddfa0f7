use campanile::inspect::*;
use campanile::schedule::{Schedule, Timing};
use campanile::{Enqueue, Error, Limit, Pause, Scope, Trigger};
use campanile_tests::{Backend, eventually, on_backends};

use super::*;

on_backends! {
    async fn triggers_are_filtered_and_paged(backend: Backend) {
        let client = Client::new(backend.database().await.store().await).as_operator("ops");
        let own = ["a/one", "a/two", "b/one", "plain"];
        client.add_all(own.map(|key| Trigger::every(key, HOUR, Work::Succeed))).await.unwrap();
        client
            .add(Trigger::for_job("c/extra", "a/one", Timing::new(Schedule::every(HOUR))))
            .await
            .unwrap();
        let none = TriggerFilter::default;
        assert_eq!(keys(&client, none()).await, ["a/one", "a/two", "b/one", "c/extra", "plain"]);
        assert_eq!(
            keys(&client, none().group("default")).await,
            ["plain"]
        );
        assert_eq!(
            keys(&client, none().search("one")).await,
            ["a/one", "b/one"]
        );
        assert_eq!(
            keys(&client, none().job("a/one")).await,
            ["a/one", "c/extra"]
        );
        assert!(keys(&client, none().search("\0")).await.is_empty());

        client.pause(Scope::job("a/one"), Pause::new().reason("audit")).await.unwrap();
        client.pause(Scope::group("a"), Pause::new()).await.unwrap();
        assert_eq!(in_state(&client, TriggerState::Paused).await, ["a/one", "a/two", "c/extra"]);
        assert_eq!(in_state(&client, TriggerState::Active).await, ["b/one", "plain"]);
        let extra = serde_json::to_value(client.trigger("c/extra", 3).await.unwrap()).unwrap();
        assert_eq!(
            (&extra["state"], &extra["pause"]["reason"]),
            (&"paused".into(), &"audit".into())
        );
        assert!(extra["next_fire_at"].is_null());
        assert_eq!(client.pauses(&Paging::default()).await.unwrap().items.len(), 2);
        let action = client.actions(&Paging::first(1)).await.unwrap().items.remove(0);
        assert_eq!((&*action.verb, &*action.subject), ("pause", "group \"a\""));

        let paging = Paging::default().cursor("0.é");
        assert!(matches!(client.triggers(&none(), &paging).await, Err(Error::Invalid(_))));
        assert!(matches!(
            client.runs(&RunFilter::default(), &paging).await,
            Err(Error::Invalid(_))
        ));
        let error = client.suggest(client.trigger("plian", 0).await.unwrap_err()).await;
        assert_eq!(error.to_string(), "there is no trigger \"plian\"; did you mean \"plain\"?");
        client.add(Trigger::every("backup.sh-a2c61be2fc", HOUR, Work::Succeed)).await.unwrap();
        let error = client.suggest(client.trigger("backup.sh", 0).await.unwrap_err()).await;
        assert!(error.to_string().ends_with("did you mean \"backup.sh-a2c61be2fc\"?"), "{error}");
    }

    #[on(sqlite, postgres, mysql)]
    async fn an_unreadable_row_is_listed_as_such(backend: Backend) {
        let database = backend.database().await;
        let client = Client::new(database.store().await);
        client
            .add_all(["bad", "good"].map(|key| Trigger::every(key, HOUR, Work::Succeed)))
            .await
            .unwrap();
        database
            .execute("UPDATE campanile_records SET spec = state WHERE id = 'default:j:bad'")
            .await;
        assert_eq!(keys(&client, TriggerFilter::default()).await, ["bad", "good"]);
        assert_eq!(in_state(&client, TriggerState::Unreadable).await, ["bad"]);
        assert_eq!(client.job("bad").await.unwrap().job.state, JobState::Unreadable);
        assert!(matches!(
            client.explain("bad", None).await.unwrap().holds[..],
            [Hold::Unreadable { .. }]
        ));
        assert_eq!(client.export().await.unwrap().unreadable, ["bad"]);
        let findings = client.findings().await.unwrap();
        assert!(
            findings.iter().any(|it| it.kind == FindingKind::Unreadable && it.subjects == ["bad"])
        );
    }

    async fn a_trigger_behind_a_limit_is_blocked(backend: Backend) {
        let store = backend.database().await.store().await;
        let scheduler = node(&store, "n").limit("g", Limit::cluster(1)).start().await.unwrap();
        let (client, now) = (scheduler.client(), scheduler.client().now().await.unwrap());
        client.add(Trigger::at("g/first", now, Work::Hang)).await.unwrap();
        eventually("it runs", async || {
            in_state(client, TriggerState::Running).await == ["g/first"]
        })
        .await;
        client.add(Trigger::at("g/second", now, Work::Succeed)).await.unwrap();
        assert_eq!(in_state(client, TriggerState::Blocked).await, ["g/second"]);
        assert!(matches!(
            client.explain("g/second", None).await.unwrap().holds[..],
            [Hold::Limit { .. }]
        ));
        assert_eq!(client.limits().await.unwrap()[0].running, 1);
        client.cancel("g/first").await.unwrap();
        eventually("both end", async || in_state(client, TriggerState::Finished).await.len() == 2)
            .await;
        scheduler.stop().await.unwrap();
        assert_eq!(client.node("n").await.unwrap().state, NodeState::Stopped);
    }

    async fn queues_count_what_is_due_and_what_is_not(backend: Backend) {
        let client = Client::new(backend.database().await.store().await);
        let past = at("2020-01-01T00:00:00Z");
        let now = || Enqueue::new(Work::Succeed).at(past);
        client
            .enqueue_all([now(), now().priority(5), Enqueue::new(Work::Succeed).delay(HOUR)])
            .await
            .unwrap();
        let [queue] = &client.queues().await.unwrap()[..] else { panic!("one kind is one queue") };
        assert_eq!(
            (queue.lane, queue.due.count, queue.later.count, queue.nodes),
            (Lane::Backlog, 2, 1, 0)
        );
        let filter = JobFilter::default().state(JobState::Waiting);
        assert_eq!(all(2, async |paging| client.jobs(&filter, paging).await).await.len(), 3);
    }
}

#[tokio::test]
async fn an_ended_pause_moves_the_next_fire_though_no_node_has_looked() {
    let (store, set_clock) = store_with_clock();
    let client = Client::new(store);
    client.add(Trigger::cron("g/hourly", "0 * * * *", Work::Succeed)).await.unwrap();
    client.pause(Scope::group("g"), Pause::new().until(at("2030-01-07T03:30:00Z"))).await.unwrap();
    let next = Some(at("2030-01-07T04:00:00Z"));
    for (clock, state) in [
        ("00:10", TriggerState::Paused),
        ("03:45", TriggerState::Active),
        ("04:05", TriggerState::Overdue),
    ] {
        set_clock(&format!("2030-01-07T{clock}:00Z"));
        let trigger = client.trigger("g/hourly", 0).await.unwrap().trigger;
        assert_eq!((trigger.state, trigger.next_fire_at), (state, next));
    }
}

#[tokio::test]
async fn the_agenda_holds_the_earliest_fires_of_few_triggers_or_many() {
    for others in [0, 5000] {
        let client = Client::new(store_with_clock().0);
        let yearly = |nth| Trigger::cron(format!("other/{nth:04}"), "0 0 1 6 *", Work::Succeed);
        let soon = [("x/hourly", "0 * * * *"), ("x/half", "30 1 * * *")];
        let soon = soon.map(|(key, cron)| Trigger::cron(key, cron, Work::Succeed));
        client.add_all((0..others).map(yearly).chain(soon)).await.unwrap();
        let agenda = client.agenda(&AgendaFilter::default().limit(3)).await.unwrap();
        let fires: Vec<_> = agenda.fires.iter().map(|fire| &*fire.trigger).collect();
        assert_eq!((fires, agenda.truncated), (vec!["x/hourly", "x/half", "x/hourly"], true));
        let agenda = client.agenda(&AgendaFilter::default()).await.unwrap();
        assert_eq!((agenda.fires.len(), agenda.truncated), (25, false));

        let active = TriggerFilter::default().state(TriggerState::Active);
        assert_eq!(
            all(1000, async |paging| client.triggers(&active, paging).await).await.len(),
            others + 2
        );
        let error = client.explain("x/hourlz", None).await.unwrap_err();
        assert!(error.to_string().ends_with("did you mean \"x/hourly\"?"), "{error}");
    }
}
