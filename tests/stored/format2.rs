//! What a sample store holds from format 2 on, in a namespace of its own.

use campanile::conformance::behaviour::{HOUR, Rig};
use campanile::inspect::{JobFilter, JobInfo, JobOrigin, JobState, Paging, RunFilter};
use campanile::schedule::{BusinessDay, BusinessPeriod, Calendar, IfExcluded, Schedule, Timing};
use campanile::{
    Batch, Builder, Client, Context, Ending, Enqueue, JobDef, Limit, LimitScope, Outcome, Pause,
    Rate, Retention, Scope, Trigger,
};
use campanile_tests::{Database, eventually};
use jiff::civil::{date, time};

use crate::contents::{Journal, at, task, trigger};

const NAMESPACE: &str = "format-2";

fn node(rig: &Rig, journal: &Journal) -> Builder<()> {
    let print = async |(): (), cx: Context| {
        cx.write_output(long_output().as_bytes());
        Ok(())
    };
    let step = |key, name, after| JobDef::new(key, task(name)).after(after);
    let node = journal.node(rig, "keeper").namespace(NAMESPACE).service_name("sample");
    node.handle_kind("print", Ending::Dropped, print)
        .declare(Trigger::cron("extract", "0 0 * * *", task("extract")))
        .declare_job(step("clean", "doomed", "extract"))
        .declare_job(step("load", "load", "clean"))
}

/// More than history keeps.
fn long_output() -> String {
    String::from_iter((0..2000).map(|line| format!("line {} of many\n", line % 10)))
}

fn timings() -> [(&'static str, Timing); 3] {
    let rule = Schedule::rrule("FREQ=WEEKLY;BYDAY=MO;BYHOUR=2;COUNT=3").unwrap();
    let fifth = BusinessDay::new(5, BusinessPeriod::Month, time(2, 30, 0, 0));
    let tuesday = Timing::new(Schedule::cron("0 3 * * TUE").unwrap()).calendar("closed");
    [
        ("rule", Timing::new(rule).start(at("01:00"))),
        ("business-day", Timing::new(fifth.into()).calendar("closed")),
        ("moved", tuesday.if_excluded(IfExcluded::Previous)),
    ]
}

fn limits() -> [(LimitScope, Limit); 3] {
    [
        (LimitScope::group("daily"), Limit::rate(Rate::new(1, 24 * HOUR))),
        (LimitScope::kind("print"), Limit::cluster(4)),
        (LimitScope::key("tenant"), Limit::cluster(1).with_fair(true)),
    ]
}

fn retention() -> Retention {
    Retention::default().age(90 * 24 * HOUR).per_job(50)
}

fn job(name: &str) -> Enqueue {
    Enqueue::new(task(name))
}

fn edit(name: &str) -> Enqueue {
    job(name).debounce("document", HOUR, 2 * HOUR)
}

pub async fn write(rig: &Rig, database: &Database) {
    let journal = Journal::default();
    let node = rig.start(node(rig, &journal)).await;
    let client = node.client();
    let closed = Calendar::holiday([date(2030, 1, 1), date(2030, 1, 2), date(2030, 1, 8)]);
    client.set_calendar("closed", closed).await.unwrap();
    client.add_all(timings().map(|(key, timing)| trigger(key, timing))).await.unwrap();
    for (scope, limit) in limits() {
        client.set_limit(scope, limit).await.unwrap();
    }
    client.set_retention(retention()).await.unwrap();
    client.pause(Scope::kind("unknown"), Pause::new()).await.unwrap();
    client.run_now("extract").await.unwrap();

    client.enqueue_batch(Batch::new("outer").open().on_end(job("after-outer"))).await.unwrap();
    let members = [job("member"), job("doomed"), job("late-member").at(at("02:00"))];
    let inner = Batch::new("inner").part_of("outer").jobs(members).on_success(job("after-inner"));
    client.enqueue_batch(inner).await.unwrap();
    let parents = [job("parent"), job("late-parent").at(at("02:00"))];
    let parents = client.enqueue_all(parents).await.unwrap();
    let of_tenant = |name| job(name).with_key("tenant", "acme").strict_order(true);
    for job in [
        job("child").after_all(&parents),
        job("within-rate").group("daily"),
        job("over-rate").group("daily"),
        of_tenant("flaky").backoff(HOUR, HOUR),
        of_tenant("in-line"),
        edit("first-edit"),
        edit("last-edit"),
        Enqueue::of_kind("print", ()),
    ] {
        client.enqueue(job).await.unwrap();
    }
    eventually("the first runs to be on record", async || {
        let runs = client.runs(&RunFilter::default(), &Paging::default()).await.unwrap().items;
        let count = |outcome| runs.iter().filter(|run| run.outcome == outcome).count();
        (count(Outcome::Succeeded), count(Outcome::Failed)) == (5, 3)
    })
    .await;
    node.stop().await.unwrap();
    let row =
        format!(r#"('{NAMESPACE}', 'task', '{{"name": "inserted"}}', '2030-01-07 02:00:00')"#);
    let insert =
        format!("INSERT INTO campanile_inbox (namespace, kind, args, run_at) VALUES {row}");
    database.execute(&insert).await;
}

pub async fn find(rig: &Rig) {
    let client = Client::in_namespace(rig.store(), NAMESPACE).unwrap();
    for (key, timing) in timings() {
        assert_eq!(client.trigger(key, 0).await.unwrap().trigger.timing, Some(timing));
    }
    let stored = client.limits().await.unwrap().into_iter().map(|it| (it.group, it.limit));
    assert_eq!(Vec::from_iter(stored), limits().map(|(scope, limit)| (scope.to_string(), limit)));
    assert_eq!(client.retention().await, Ok(retention()));
    let pauses = client.pauses(&Paging::default()).await.unwrap().items;
    assert_eq!(Vec::from_iter(pauses.into_iter().map(|it| it.scope)), [Scope::kind("unknown")]);

    let inner = client.batch("inner").await.unwrap();
    assert_eq!((inner.total, inner.waiting, inner.succeeded, inner.dead), (3, 1, 1, 1));
    assert_eq!(inner.part_of.as_deref(), Some("outer"));
    let nights = client.pipeline_runs(None, &Paging::default()).await.unwrap().items;
    assert_eq!(Vec::from_iter(nights.iter().map(|it| &it.stalled_at)), [&["clean"]]);
    let printed = RunFilter::default().kind("print");
    let printed = client.runs(&printed, &Paging::default()).await.unwrap().items.remove(0);
    assert_eq!(client.run_output(&printed.id, 0).await.unwrap().text, long_output());
}

#[rustfmt::skip]
const GO_ON: [&str; 16] = [
    "business-day 02:30", "declared 02:00", "declared 03:00", "moved 03:00", "rule 02:00",
    "doomed", "load", "late-member", "after-inner", "after-outer", "late-parent", "child",
    "flaky", "in-line", "last-edit", "inserted",
];

pub async fn fire(rig: &Rig) {
    let journal = Journal::default();
    let node = rig.start(node(rig, &journal).poll_inbox(true)).await;
    let client = node.client();
    client.run_again("clean", at("01:10")).await.unwrap();
    assert_eq!(client.retry_batch("inner").await, Ok(1));
    assert_eq!(client.close_batch("outer").await, Ok(true));
    journal.await_all(&GO_ON).await;
    let client = client.clone();
    node.stop().await.unwrap();

    assert_eq!(journal.entries(), GO_ON.into_iter().map(String::from).collect());
    let enqueued = JobFilter::default().origin(JobOrigin::Enqueued);
    let jobs = client.jobs(&enqueued, &Paging::default()).await.unwrap().items;
    let waits = |job: &&JobInfo| job.state == JobState::Waiting;
    let waiting = jobs.iter().filter(waits).map(|job| job.key.split('/').next());
    assert_eq!(Vec::from_iter(waiting), [Some("daily")]);
}
