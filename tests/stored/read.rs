//! Restores each dump, finds all that it holds, and fires it.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use campanile::conformance::behaviour::{HOUR, Rig};
use campanile::inspect::{
    DeadFilter, JobFilter, JobOrigin, JobState, Paging, RunFilter, RunInfo, TriggerFilter,
    TriggerInfo,
};
use campanile::{Client, Enqueue, Json, Outcome, Overlap, Scope};
use campanile_store_sql::SqlStore;
use campanile_tests::{Backend, eventually, on_backends};
use serde_json::{Value, json};

use crate::contents::{self, HALTED, Journal, at, task};

on_backends! {
    #[on(sqlite, postgres, mysql)]
    async fn the_store_of_each_release_is_read_whole_and_fires(backend: Backend) {
        let releases = Vec::from_iter(fs::read_dir(crate::dumps()).unwrap());
        assert!(!releases.is_empty());
        for release in releases {
            let release = release.unwrap();
            let dump = release.path().join(crate::file_name(backend));
            println!("opening {}", dump.display());
            let database = backend.database().await;
            database.execute(&fs::read_to_string(dump).unwrap()).await;
            let store = database.store().await;
            let rig = Rig::new([store.clone(), store]);
            rig.step_to(at("03:30")).await;

            let client = Client::new(rig.store());
            find_schedules(&client).await;
            find_settings(&client).await;
            find_enqueued_jobs(&client).await;
            find_history(&client).await;
            crate::views::assert_work_agrees(&database, &client).await;
            let halted = Client::in_namespace(rig.store(), HALTED).unwrap();
            let pause = halted.trigger("halted", 0).await.unwrap().trigger.pause;
            assert_eq!(pause.unwrap().scope, Scope::All);
            if release.file_name() != "0.1.0" {
                crate::format2::find(&rig).await;
                crate::format2::fire(&rig).await;
            }
            fire(&rig, &client).await;
        }
    }

    /// Dropping the call closes its connections in mid-statement, as a kill does.
    #[on(sqlite, postgres, mysql)]
    async fn a_migration_survives_being_cut_off_again_and_again(backend: Backend) {
        let database = backend.database().await;
        let dump = crate::dumps().join("0.1.0").join(crate::file_name(backend));
        database.execute(&fs::read_to_string(dump).unwrap()).await;
        // Each try would otherwise begin by waiting to see whether the dump's node checks in.
        database.execute("DELETE FROM campanile_records WHERE id LIKE 'default:n:%'").await;
        let mut allowed = Duration::from_micros(500);
        let store = loop {
            match tokio::time::timeout(allowed, SqlStore::connect(database.url())).await {
                Ok(store) => break Arc::new(store.unwrap()),
                Err(_) => allowed = allowed.mul_f64(1.1),
            }
        };
        let rig = Rig::new([store.clone(), store]);
        rig.step_to(at("03:30")).await;
        let client = Client::new(rig.store());
        find_schedules(&client).await;
        find_settings(&client).await;
        find_enqueued_jobs(&client).await;
        find_history(&client).await;
        crate::views::assert_work_agrees(&database, &client).await;
    }
}

fn value(json: &Option<Json>) -> Value {
    serde_json::to_value(json).unwrap()
}

async fn runs(client: &Client) -> Vec<RunInfo> {
    client.runs(&RunFilter::default(), &Paging::first(Paging::MOST)).await.unwrap().items
}

async fn find_schedules(client: &Client) {
    let triggers = client.triggers(&TriggerFilter::default(), &Paging::default()).await.unwrap();
    let trigger = |key| triggers.items.iter().find(|it| it.key == key).expect(key);
    for (key, timing) in contents::timings() {
        assert_eq!(trigger(key).timing, Some(timing));
        assert_eq!(value(&client.job(key).await.unwrap().job.args), json!({"name": key}));
    }
    assert_eq!(triggers.items.len(), contents::timings().len() + 4);
    assert!(trigger("declared").declared && trigger("everywhere").options.every_node);
    assert_eq!(trigger("skipping").next_fire_at, Some(at("02:00")));
    assert_eq!(trigger("spent").next_fire_at, None);
    assert_eq!(trigger("override").job, "mail/shared");

    let options = client.job("mail/shared").await.unwrap().job.options;
    assert_eq!((options.overlap, options.timeout), (Overlap::Skip, Some(HOUR)));
    assert_eq!(options.exclusive_key.as_deref(), Some("mailer"));
    assert_eq!(options.on_failure.as_deref(), Some("alarm"));
    assert_eq!(client.job("alarm").await.unwrap().job.state, JobState::Idle);
    assert_eq!(value(&client.job("declared").await.unwrap().carried), 1);
}

async fn find_settings(client: &Client) {
    let calendars = client.calendars().await.unwrap();
    let calendars = calendars.iter().map(|it| (&*it.name, it.calendar.clone().unwrap()));
    assert_eq!(Vec::from_iter(calendars), contents::calendars());

    let limits = client.limits().await.unwrap();
    assert_eq!(Vec::from_iter(limits.iter().map(|it| (&*it.group, it.limit))), contents::limits());

    let pauses = client.pauses(&Paging::default()).await.unwrap().items;
    assert_eq!(pauses.len(), contents::pauses().len());
    for scope in contents::pauses() {
        let pause = pauses.iter().find(|it| it.scope == scope).unwrap();
        let terms = (pause.reason.as_deref(), pause.by.as_deref(), pause.until);
        assert_eq!(terms, (Some("audit"), Some("operator"), Some(at("23:00"))));
    }
}

async fn find_enqueued_jobs(client: &Client) {
    let filter = JobFilter::default().origin(JobOrigin::Enqueued);
    let jobs = client.jobs(&filter, &Paging::default()).await.unwrap().items;
    let job = |name| jobs.iter().find(|it| value(&it.args)["name"] == name).expect(name);
    let states = [
        ("behind", JobState::Waiting),
        ("done", JobState::Succeeded),
        ("doomed", JobState::Dead),
        ("flaky", JobState::Retrying),
        ("follower", JobState::Waiting),
        ("later", JobState::Waiting),
        ("stuck", JobState::Running),
    ];
    assert_eq!(states.map(|(name, _)| (name, job(name).state)), states);
    assert_eq!(jobs.len(), states.len());
    assert_eq!(value(&client.job(&job("done").key).await.unwrap().result), "done is done");
    let again = client.enqueue(Enqueue::new(task("again")).unique_key("order-7")).await.unwrap();
    assert_eq!((&*again.key, again.duplicate), (&*job("later").key, true));

    let letters = client.dead_letters(&DeadFilter::default(), &Paging::default()).await.unwrap();
    let [letter] = &letters.items[..] else { panic!("{letters:?}") };
    assert_eq!(letter.job, job("doomed").key);
    assert_eq!(letter.errors, ["no such customer"]);
}

async fn find_history(client: &Client) {
    let runs = runs(client).await;
    let count = |outcome| runs.iter().filter(|run| run.outcome == outcome).count();
    let outcomes = [Outcome::Succeeded, Outcome::Failed, Outcome::Missed, Outcome::Running];
    assert_eq!(outcomes.map(count), [10, 2, 1, 1], "{runs:#?}");
    let run = runs.iter().find(|run| run.job == "declared").unwrap();
    assert_eq!((run.scheduled_at, run.node.as_deref()), (at("01:00"), Some("writer")));
    assert_eq!(run.kind.as_deref(), Some("task"));
    assert_eq!(client.run(&run.id).await.unwrap().output, "at work\n");
    let actions = client.actions(&Paging::default()).await.unwrap().items;
    assert_eq!(actions.iter().filter(|action| action.verb == "pause").count(), 3);
}

#[rustfmt::skip]
const CAUGHT_UP: [&str; 17] = [
    "cron 02:00", "declared 02:00", "declared 03:00", "delay 02:10", "every 02:00", "every 03:00",
    "excluded 03:00", "monthly 02:30", "once 02:15", "override 03:00", "repeating 02:00",
    "window 01:30", "window 02:00", "doomed", "flaky", "follower", "later",
];

#[rustfmt::skip]
const AT_FOUR: [&str; 8] = [
    "declared 04:00", "everywhere 04:00", "excluded 04:00", "frozen/by-group 04:00",
    "override 04:00", "paused-job 04:00", "paused-trigger 04:00", "skipping 04:00",
];

const TAKEN_OVER: [&str; 2] = ["stuck", "behind"];

async fn fire(rig: &Rig, client: &Client) {
    let journal = Journal::default();
    let node = rig.start(journal.node(rig, "reader")).await;
    assert_eq!(client.retry_dead_matching(&DeadFilter::default()).await, Ok(1));
    journal.await_all(&CAUGHT_UP).await;
    eventually("the state to be carried through both runs", async || {
        value(&client.job("declared").await.unwrap().carried) == 3
    })
    .await;

    for scope in contents::pauses() {
        assert_eq!(client.resume(scope).await, Ok(true));
    }
    // A job that skips overlaps would drop its next fire while its last run is unrecorded.
    eventually("all that fires at four to be at rest", async || {
        let all = client.triggers(&TriggerFilter::default(), &Paging::default()).await.unwrap();
        let ready = |it: &&TriggerInfo| it.next_fire_at == Some(at("04:00")) && it.running == 0;
        all.items.iter().filter(ready).count() == AT_FOUR.len()
    })
    .await;
    rig.go_to(at("04:00")).await;
    journal.await_all(&AT_FOUR).await;
    node.stop().await.unwrap();

    // A node declares nobody dead within its own first lease, so this one has a short one.
    let heir = journal.node(rig, "heir").check_in_interval(Duration::from_millis(500));
    let heir = rig.start(heir).await;
    journal.await_all(&TAKEN_OVER).await;
    heir.stop().await.unwrap();

    let expected = [&CAUGHT_UP[..], &AT_FOUR, &TAKEN_OVER].concat();
    assert_eq!(journal.entries(), BTreeSet::from_iter(expected.into_iter().map(String::from)));
}
