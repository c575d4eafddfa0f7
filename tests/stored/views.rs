//! The SQL views, held against the listings that the command line prints.

use campanile::conformance::behaviour::HOUR;
use campanile::inspect::{
    DeadFilter, JobFilter, JobOrigin, JobState, Paging, RunFilter, TriggerFilter,
};
use campanile::schedule::{Schedule, Timing};
use campanile::{
    Batch, Client, Context, Enqueue, JobDef, JobError, JobResult, Outcome, Pause, Scheduler, Scope,
    Timestamp, Trigger,
};
use campanile_tests::{Backend, Database, eventually, on_backends};
use serde_json::{Value, json};

use crate::contents::{Task, task, trigger};

const VIEWS: [&str; 4] = ["runs", "triggers", "waiting_jobs", "dead_letters"];

/// A column's text as the JSON that a listing would have.
fn value(column: &str, text: Option<String>) -> Value {
    let Some(text) = text else { return Value::Null };
    match column {
        "args" | "schedule" => serde_json::from_str(&text).unwrap(),
        "attempt" | "attempts" | "waits_for" | "unfinished" | "succeeded" | "dead"
        | "cancelled" => json!(text.parse::<u32>().unwrap()),
        "paused" => json!(matches!(&*text, "t" | "1")),
        _ if column.ends_with("_at") => {
            let instant = text.parse().or_else(|_| format!("{text}Z").parse::<Timestamp>());
            json!(instant.unwrap())
        }
        _ => json!(text),
    }
}

async fn assert_rows(database: &Database, view: &str, columns: &str, listed: Vec<Value>) {
    let sql = format!("SELECT {columns} FROM campanile_{view} WHERE namespace = 'default'");
    let row = |row: Vec<_>| {
        Value::from_iter(columns.split(", ").zip(row).map(|(column, text)| value(column, text)))
    };
    let viewed = Vec::from_iter(database.rows(&sql).await.into_iter().map(row));
    let [viewed, listed] = [viewed, listed].map(|rows| {
        let mut rows = Vec::from_iter(rows.iter().map(Value::to_string));
        rows.sort();
        rows
    });
    assert!(!listed.is_empty(), "nothing to compare {view} with");
    let only = |these: &[String], others: &[String]| {
        Vec::from_iter(these.iter().filter(|row| !others.contains(row)).cloned())
    };
    assert_eq!(only(&viewed, &listed), only(&listed, &viewed), "{view}");
    assert_eq!(viewed.len(), listed.len(), "{view}");
}

/// Compares all that does not depend on the time of day.
pub async fn assert_work_agrees(database: &Database, client: &Client) {
    let all = Paging::first(Paging::MOST);
    let runs = client.runs(&RunFilter::default(), &all).await.unwrap().items;
    let runs = runs.iter().map(|it| {
        json!([
            it.id,
            it.job,
            it.kind,
            it.trigger,
            it.cause,
            it.outcome,
            it.attempt,
            it.node,
            it.scheduled_at,
            it.started_at,
            it.ended_at,
            it.error
        ])
    });
    let columns = "run_id, job_key, kind, trigger_key, cause, outcome, attempt, node, \
                   scheduled_at, started_at, ended_at, error";
    assert_rows(database, "runs", columns, runs.collect()).await;

    let jobs = client.jobs(&JobFilter::default().origin(JobOrigin::Enqueued), &all).await.unwrap();
    let waits = |state| matches!(state, JobState::Waiting | JobState::Retrying | JobState::Paused);
    let jobs = jobs.items.iter().filter(|it| waits(it.state)).map(|it| {
        json!([
            it.key,
            it.kind,
            it.args,
            it.due_at,
            it.attempt,
            it.error,
            it.pause.is_some(),
            it.batch,
            it.waits_for
        ])
    });
    let columns = "job_key, kind, args, due_at, attempt, error, paused, batch, waits_for";
    assert_rows(database, "waiting_jobs", columns, jobs.collect()).await;

    let letters = client.dead_letters(&DeadFilter::default(), &all).await.unwrap().items;
    let letters = letters.iter().map(|it| {
        let error = it.errors.last();
        json!([it.id, it.job, it.kind, it.args, it.scheduled_at, it.died_at, it.attempts, error])
    });
    let columns = "run_id, job_key, kind, args, scheduled_at, died_at, attempts, error";
    assert_rows(database, "dead_letters", columns, letters.collect()).await;
}

pub async fn assert_triggers_agree(database: &Database, client: &Client) {
    let triggers = client.triggers(&TriggerFilter::default(), &Paging::default()).await.unwrap();
    let triggers = triggers
        .items
        .iter()
        .map(|it| json!([it.key, it.job, it.kind, it.timing, it.next_fire_at, it.pause.is_some()]));
    let columns = "trigger_key, job_key, kind, schedule, next_fire_at, paused";
    assert_rows(database, "triggers", columns, triggers.collect()).await;
}

async fn assert_batches_agree(database: &Database, client: &Client) {
    let batches = client.batches(&Paging::default()).await.unwrap().items;
    let batches = batches.iter().map(|it| {
        let (unfinished, stored) = (it.waiting + it.running, it.created_at);
        json!([
            it.name,
            it.state,
            unfinished,
            it.succeeded,
            it.dead,
            it.cancelled,
            it.part_of,
            stored,
            it.ended_at
        ])
    });
    let columns =
        "batch, state, unfinished, succeeded, dead, cancelled, part_of, created_at, ended_at";
    assert_rows(database, "batches", columns, batches.collect()).await;
}

async fn assert_steps_agree(database: &Database, client: &Client) {
    let runs = client.pipeline_runs(None, &Paging::default()).await.unwrap().items;
    let steps = runs.iter().flat_map(|run| {
        run.steps.iter().map(|it| json!([run.root, run.scheduled_at, it.job, it.state]))
    });
    assert_rows(database, "steps", "root_key, scheduled_at, job_key, state", steps.collect()).await;
}

#[tokio::test]
async fn the_steps_of_a_stalled_pipeline_are_in_their_view() {
    for backend in [Backend::Sqlite, Backend::Postgres, Backend::Mysql] {
        let database = backend.database().await;
        let job = |key: &str, name: &str| JobDef::new(key, Task { name: name.into() });
        let node = Scheduler::builder(database.store().await, ()).handle(work);
        let node =
            node.declare_job(job("rôot", "fine")).declare_job(job("a", "doomed").after("rôot"));
        let node = node.declare_job(job("b", "fine").after("a")).start().await.unwrap();
        let client = node.client();
        client.run_now("rôot").await.unwrap();
        eventually("the failure", async || {
            let runs = client.pipeline_runs(None, &Paging::default()).await.unwrap().items;
            runs.iter().any(|run| run.stalled_at == ["a"])
        })
        .await;
        assert_steps_agree(&database, client).await;
        node.stop().await.unwrap();
    }
}

async fn work(Task { name }: Task, _: Context) -> JobResult {
    match &*name {
        "stuck" => std::future::pending().await,
        "flaky" => Err(JobError::msg("try \"later\", s'il vous plaît \\u0000\n😀")),
        "doomed" => Err(JobError::give_up("no such customer")),
        _ => Ok(()),
    }
}

fn far_off() -> Timing {
    Timing::new(Schedule::every(HOUR)).start(Timestamp::now() + 1000 * HOUR).jitter(HOUR)
}

on_backends! {
    #[on(sqlite, postgres, mysql)]
    async fn the_views_agree_with_the_listings(backend: Backend) {
        let database = backend.database().await;
        let client = Client::new(database.store().await);
        let keys = ["plain", "own", "job", "resumed", "Ünï \"g\"/in-group", "DEFAULT/apart"];
        client.add_all(keys.map(|key| trigger(key, far_off()))).await.unwrap();
        let now = || Timing::new(Schedule::At(Timestamp::now()));
        client.add_job(JobDef::new("host", task("fine")).retries(1)).await.unwrap();
        let linked = [
            Trigger::for_job("of-job", "job", far_off()),
            Trigger::for_job("of-group", "Ünï \"g\"/in-group", far_off()),
            Trigger::for_job("dies", "host", now()).args(json!({"name": "doomed", "more": [1]})),
            Trigger::for_job("hangs", "plain", now()).args(task("stuck")),
            trigger("once", now()),
        ];
        client.add_all(linked).await.unwrap();
        let paused = [Scope::trigger("own"), Scope::job("job"), Scope::group("Ünï \"g\"")];
        for scope in paused.into_iter().chain([Scope::job("resumed")]) {
            client.pause(scope, Pause::new()).await.unwrap();
        }
        client.resume(Scope::job("resumed")).await.unwrap();

        let job = |name| Enqueue::new(task(name));
        let later = client.enqueue(job("later").delay(HOUR)).await.unwrap();
        let cancelled = client.enqueue(job("unwanted").delay(HOUR)).await.unwrap();
        client.cancel(&cancelled.key).await.unwrap();
        let odd = [
            job("follower").after(&later),
            job("held").group("Ünï \"g\""),
            job("flaky").backoff(HOUR, HOUR),
            job("doomed"),
            job("stuck"),
        ];
        let outer = Batch::new("Ünï \"b\"").open().job(job("member").delay(HOUR));
        let outer = client.enqueue_batch(outer.on_end(job("last"))).await.unwrap();
        let inner = Batch::new("inner").part_of(&outer).job(job("member").after(&later));
        let other = Batch::new("ünï \"B\"").job(job("member").delay(HOUR));
        for batch in [inner, other, Batch::new("empty").part_of(&outer)] {
            client.enqueue_batch(batch).await.unwrap();
        }
        client.pause(Scope::batch(&outer.name), Pause::new()).await.unwrap();
        client.enqueue_all(odd.into_iter().chain((0..200).map(|_| job("fine")))).await.unwrap();
        let node = Scheduler::builder(database.store().await, ()).name("nœud").handle(work);
        let node = node.start().await.unwrap();
        eventually("all that can end to have ended", async || {
            let runs = client.runs(&RunFilter::default(), &Paging::first(1000)).await.unwrap().items;
            let count = |outcome| runs.iter().filter(|run| run.outcome == outcome).count();
            let counts = [Outcome::Succeeded, Outcome::Failed, Outcome::Running].map(count);
            if counts == [201, 3, 2] { Ok(()) } else { Err(counts) }
        })
        .await;

        assert_work_agrees(&database, &client).await;
        assert_triggers_agree(&database, &client).await;
        assert_batches_agree(&database, &client).await;
        for scope in [Scope::kind("other"), Scope::kind("task"), Scope::All] {
            client.pause(scope.clone(), Pause::new()).await.unwrap();
            assert_work_agrees(&database, &client).await;
            assert_triggers_agree(&database, &client).await;
            client.resume(scope).await.unwrap();
        }

        let examples = include_str!("../../docs/sql-views.md").split("```sql").skip(1);
        let mut examples = [Backend::Postgres, Backend::Mysql, Backend::Sqlite].iter().zip(examples);
        let example = examples.find(|(of, _)| **of == backend).unwrap().1;
        let failures = database.rows(example.split("```").next().unwrap()).await;
        assert!(failures.len() == 3 && failures.contains(&vec![Some("host".into()), Some("1".into())]));

        for view in VIEWS {
            let count = format!("SELECT COUNT(*) FROM campanile_{view}");
            let before = database.rows(&count).await;
            for write in ["DELETE FROM campanile_VIEW", "UPDATE campanile_VIEW SET job_key = 'x'"] {
                assert!(database.try_rows(&write.replace("VIEW", view)).await.is_err(), "{view}");
            }
            assert_eq!(database.rows(&count).await, before);
        }
        node.abort();
    }

    #[on(sqlite, postgres, mysql)]
    async fn a_row_that_sql_cannot_read_fails_no_query(backend: Backend) {
        let database = backend.database().await;
        let client = Client::new(database.store().await);
        client.add_all(["good", "bad"].map(|key| trigger(key, far_off()))).await.unwrap();
        let jobs = client.enqueue_all(["nul \0", "a", "b"].map(task)).await.unwrap();
        client.cancel(&jobs[1].key).await.unwrap();
        let damage = "UPDATE campanile_records SET spec = state WHERE id = 'default:j:bad'; \
                      UPDATE campanile_history SET summary = fingerprints";
        database.execute(damage).await;
        client.cancel(&jobs[2].key).await.unwrap();

        let mut kinds = Vec::new();
        for view in VIEWS {
            database.rows(&format!("SELECT * FROM campanile_{view}")).await;
            kinds.push(database.rows(&format!("SELECT kind FROM campanile_{view} ORDER BY job_key")).await.concat());
        }
        let task = || Some("task".to_owned());
        assert_eq!(kinds, [vec![task()], vec![None, task()], vec![task()], vec![]]);
    }
}
