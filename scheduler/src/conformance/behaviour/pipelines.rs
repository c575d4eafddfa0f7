//! Pipelines of scheduled jobs.

use jiff::Timestamp;

use super::{HOUR, Held, MINUTE, Quick, Rig, hour, hourly, hours, until};
use crate::Outcome::{Cancelled, Failed, Skipped, Succeeded};
use crate::inspect::{DeadFilter, Fate, FindingKind, Hold, ImportOptions, Paging};
use crate::store::{Flags, Space};
use crate::{Client, Declarations, Error, JobDef, JobError, Overlap, Pause, Scheduler, Scope};

fn quick(key: &str, after: &[&str]) -> JobDef {
    after.iter().fold(JobDef::new(key, Quick), JobDef::after)
}

fn held(key: &str, after: &[&str]) -> JobDef {
    after.iter().fold(JobDef::new(key, Held), JobDef::after)
}

/// These steps, under an hourly root called `extract`.
fn pipeline(steps: impl IntoIterator<Item = JobDef>) -> Declarations {
    let mut all = Declarations::from_iter([hourly("extract", Quick)]);
    steps.into_iter().for_each(|step| _ = all.job(step));
    all
}

/// `load` follows `customers` and this job, which follow the root.
fn diamond(orders: JobDef) -> Declarations {
    let load = quick("load", &["orders", "customers"]);
    pipeline([orders.after("extract"), quick("customers", &["extract"]), load])
}

async fn start(rig: &Rig, all: Declarations) -> Scheduler {
    rig.start(rig.node().declare_all(all)).await
}

async fn fail(rig: &Rig, at: Timestamp) {
    rig.go_to(at).await;
    rig.call().await.fail("no");
    rig.settle().await;
}

async fn stalled_at(client: &Client) -> Vec<String> {
    let findings = client.findings().await.unwrap().into_iter();
    findings
        .filter(|it| it.kind == FindingKind::StalledPipelines)
        .flat_map(|it| it.subjects)
        .collect()
}

async fn assert_nothing_is_left(rig: &Rig) {
    rig.settle().await;
    for space in [Space::PIPELINE, Space::REQUEST] {
        assert_eq!(rig.keys(space, Flags::empty()).await, [""; 0]);
    }
}

pub(crate) async fn a_step_runs_once_for_each_instant_and_is_never_joined_with_another(rig: Rig) {
    let all = || diamond(held("orders", &[]).overlap(Overlap::Allow));
    let _nodes = [start(&rig, all()).await, start(&rig, all()).await];
    rig.reach(hour(1)).await;
    rig.reach(hour(2)).await;
    let [first, second] = [rig.call().await, rig.call().await];
    assert_eq!((rig.ran("customers"), rig.ran("load")), (hours(1..=2), vec![]));

    second.succeed();
    rig.recorded("load", 1).await;
    rig.settle().await;
    assert_eq!(rig.ran("load"), [hour(2)]);
    first.succeed();
    assert_nothing_is_left(&rig).await;
    assert_eq!(rig.ran("load"), hours([2, 1]));
}

pub(crate) async fn a_failed_step_is_named_and_running_it_again_lets_the_rest_go_on(rig: Rig) {
    let (client, mut all) = (rig.client(), diamond(held("orders", &[])));
    all.job(quick("report", &["load"]));
    let _node = start(&rig, all).await;
    rig.go_to(hour(1)).await;
    let call = rig.call().await;
    let key = call.cx.idempotency_key();
    call.fail("no");
    rig.settle().await;
    rig.go_to(hour(2)).await;
    rig.call().await.succeed();
    rig.settle().await;

    assert_eq!(stalled_at(&client).await, ["orders"]);
    let explanation = client.explain("report", Some(hour(1))).await.unwrap();
    let holds = &explanation.holds[..];
    assert!(
        matches!(holds, [Hold::AfterStep { job, failed: true, .. }, ..] if job == "orders"),
        "{holds:?}"
    );
    assert_eq!(explanation.occurrence.unwrap().fate, Fate::AfterSteps);
    for (job, at) in [("orders", 2), ("customers", 1), ("load", 1)] {
        assert!(matches!(client.run_again(job, hour(at)).await, Err(Error::Refused(_))));
    }

    assert_eq!(client.run_again("orders", hour(1)).await.unwrap().idempotency_key, key);
    assert!(client.run_again("orders", hour(1)).await.is_err());
    let call = rig.call().await;
    assert_eq!((call.cx.scheduled_at(), call.cx.attempt()), (hour(1), 2));
    call.succeed();
    assert_nothing_is_left(&rig).await;
    assert_eq!((rig.ran("customers"), rig.ran("report")), (hours([1, 2]), hours([2, 1])));
    assert_eq!(stalled_at(&client).await, [""; 0]);
}

pub(crate) async fn a_steps_dead_letter_is_retried_or_run_again_but_not_both(rig: Rig) {
    let client = rig.client();
    let _node = start(&rig, diamond(held("orders", &[]).retries(3))).await;
    rig.go_to(hour(1)).await;
    rig.call().await.end(Err(JobError::give_up("no")));
    rig.settle().await;
    assert_eq!(client.retry_dead_matching(&DeadFilter::default()).await.unwrap(), 1);
    assert!(client.run_again("orders", hour(1)).await.is_err());
    rig.call().await.end(Err(JobError::give_up("no")));
    rig.settle().await;

    client.run_again("orders", hour(1)).await.unwrap();
    assert_eq!(client.count_dead(&DeadFilter::default()).await.unwrap(), 0);
    rig.call().await.succeed();
    assert_nothing_is_left(&rig).await;
    assert_eq!(rig.ran("load"), [hour(1)]);
}

pub(crate) async fn a_root_that_is_run_again_after_a_backfill_repeats_no_attempt(rig: Rig) {
    let (client, mut all) = (rig.client(), Declarations::from_iter([hourly("extract", Held)]));
    all.job(quick("load", &["extract"]));
    let _node = start(&rig, all).await;
    fail(&rig, hour(1)).await;
    client.run_again("extract", hour(1)).await.unwrap();
    rig.call().await.fail("no");
    client.backfill("extract", hour(1), hour(1)).await.unwrap();
    rig.call().await.fail("no");
    rig.settle().await;

    client.run_again("extract", hour(1)).await.unwrap();
    assert_eq!(rig.call().await.cx.attempt(), 3);
}

pub(crate) async fn a_failed_root_goes_on_when_it_is_run_again_or_backfilled(rig: Rig) {
    let (client, mut all) = (rig.client(), Declarations::from_iter([hourly("extract", Held)]));
    all.job(quick("load", &["extract"]));
    let _node = start(&rig, all).await;
    fail(&rig, hour(1)).await;
    fail(&rig, hour(2)).await;
    assert_eq!(stalled_at(&client).await, ["extract"]);

    client.run_again("extract", hour(2)).await.unwrap();
    rig.call().await.succeed();
    rig.settle().await;
    client.backfill("extract", hour(1), hour(1)).await.unwrap();
    rig.call().await.succeed();
    assert_nothing_is_left(&rig).await;
    assert_eq!(rig.ran("load"), hours([2, 1]));
}

pub(crate) async fn a_run_by_hand_and_a_backfill_carry_on_downstream(rig: Rig) {
    let client = rig.client();
    let _node = start(&rig, diamond(quick("orders", &[]).overlap(Overlap::Skip))).await;
    let asked = client.run_now("extract").await.unwrap();
    rig.settle().await;
    assert_eq!(rig.ran("load"), [asked.scheduled_at]);

    client.backfill("extract", hour(-5), hour(-1)).await.unwrap();
    client.run_now("orders").await.unwrap();
    assert_nothing_is_left(&rig).await;
    let mut backfilled = rig.ran("load").split_off(1);
    backfilled.sort();
    assert_eq!(backfilled, hours(-5..=-1));
}

pub(crate) async fn what_is_skipped_skips_its_followers_and_history_says_so(rig: Rig) {
    let client = rig.client();
    let _node = start(&rig, diamond(held("orders", &[]).overlap(Overlap::Skip))).await;
    rig.reach(hour(1)).await;
    rig.reach(hour(2)).await;
    assert_eq!(
        (rig.outcomes("load").await, rig.instants("load").await),
        (vec![Skipped], hours([2]))
    );
    assert_eq!(rig.messages("load").await, ["what it follows was skipped or cancelled"]);
    rig.call().await.succeed();
    rig.settle().await;

    client.pause(Scope::job("extract"), Pause::new()).await.unwrap();
    rig.reach(hour(4) + MINUTE).await;
    client.resume(Scope::job("extract")).await.unwrap();
    assert_nothing_is_left(&rig).await;
    assert_eq!(rig.dropped("load").await, [(Skipped, hour(3), hour(4))]);
    assert_eq!(rig.ran("load"), [hour(1)]);
}

pub(crate) async fn a_clean_up_runs_once_when_nothing_before_it_is_active(rig: Rig) {
    let steps = [
        held("orders", &["extract"]),
        held("customers", &["extract"]),
        quick("load", &["orders", "customers"]),
        quick("tidy", &["load"]).always(true),
    ];
    let _node = start(&rig, pipeline(steps)).await;
    rig.go_to(hour(1)).await;
    let [failing, other] = [rig.call().await, rig.call().await];
    let failed = failing.cx.job().to_owned();
    failing.fail("no");
    rig.settle().await;
    assert_eq!(rig.ran("tidy"), []);
    other.succeed();
    rig.settle().await;
    assert_eq!((rig.ran("load"), rig.ran("tidy")), (vec![], hours([1])));

    rig.client().run_again(&failed, hour(1)).await.unwrap();
    rig.call().await.succeed();
    assert_nothing_is_left(&rig).await;
    assert_eq!((rig.ran("load"), rig.ran("tidy")), (hours([1]), hours([1])));
}

pub(crate) async fn what_waits_too_long_or_is_cancelled_is_skipped_and_nothing_piles_up(rig: Rig) {
    let (client, mut all) = (rig.client(), Declarations::new());
    all.job(held("extract", &[]).wait_for(HOUR)).job(quick("load", &["extract"]));
    all.job(quick("report", &["load"]).wait_for(9 * HOUR));
    let _node = start(&rig, all).await;
    client.run_now("extract").await.unwrap();
    fail(&rig, hour(1)).await;
    rig.go_to(hour(3)).await;
    assert_nothing_is_left(&rig).await;
    assert_eq!(rig.messages("load").await, ["it waited for longer than its wait_for"]);

    client.pause(Scope::job("load"), Pause::new()).await.unwrap();
    client.run_now("extract").await.unwrap();
    rig.call().await.succeed();
    rig.settle().await;
    assert_eq!(client.job("load").await.unwrap().waiting.len(), 1);
    rig.go_to(hour(5)).await;
    assert_nothing_is_left(&rig).await;

    client.run_now("extract").await.unwrap();
    fail(&rig, hour(5) + MINUTE).await;
    assert_eq!(client.cancel("report").await.unwrap(), 1);
    assert_eq!(client.cancel("extract").await.unwrap(), 1);
    assert_nothing_is_left(&rig).await;
    assert_eq!(rig.outcomes("extract").await, [Failed, Succeeded, Failed]);
    assert_eq!(rig.outcomes("load").await, [Skipped; 3]);
    assert_eq!(rig.outcomes("report").await, [Skipped, Skipped, Cancelled]);
}

pub(crate) async fn a_deploy_that_changes_the_graph_strands_nothing(rig: Rig) {
    let mut all = diamond(held("orders", &[]));
    all.job(quick("audit", &["orders"]));
    let node = start(&rig, all).await;
    fail(&rig, hour(1)).await;

    let steps = [quick("customers", &["extract"]), quick("prices", &["customers"])];
    let mut all = pipeline(steps);
    all.job(quick("load", &["prices"]));
    node.redeclare(all).await.unwrap();
    assert_nothing_is_left(&rig).await;
    assert_eq!(["customers", "prices", "load"].map(|job| rig.ran(job)), [[hour(1)]; 3]);
    assert_eq!(rig.messages("audit").await, ["it was taken out of its pipeline"]);

    node.redeclare(diamond(held("orders", &[]))).await.unwrap();
    fail(&rig, hour(2)).await;
    node.redeclare(Declarations::new()).await.unwrap();
    until("the run to end", async || stalled_at(&rig.client()).await.is_empty().then_some(()))
        .await;
    assert_nothing_is_left(&rig).await;
    assert_eq!(rig.outcomes("load").await, [Succeeded, Skipped]);
}

pub(crate) async fn steps_are_recorded_as_skipped_if_their_root_is_replaced_while_it_runs(
    rig: Rig,
) {
    let under = |root: &str, steps: Vec<JobDef>| {
        let mut all = Declarations::from_iter([hourly(root, Held)]);
        steps.into_iter().for_each(|step| _ = all.job(step));
        all
    };
    let node = start(&rig, under("extract", vec![quick("load", &["extract"])])).await;
    rig.go_to(hour(1)).await;
    let call = rig.call().await;
    let steps = vec![held("extract", &["prepare"]), quick("load", &["extract"])];
    node.redeclare(under("prepare", steps)).await.unwrap();
    call.succeed();
    assert_nothing_is_left(&rig).await;
    assert_eq!(rig.messages("load").await, ["its pipeline was taken out, or got another root"]);

    rig.go_to(hour(1) + MINUTE).await;
    rig.client().run_now("extract").await.unwrap();
    rig.call().await.succeed();
    rig.go_to(hour(2)).await;
    let call = rig.call().await;
    node.redeclare(under("fetch", vec![quick("load", &["fetch"])])).await.unwrap();
    call.succeed();
    assert_nothing_is_left(&rig).await;
    assert_eq!(
        (rig.outcomes("load").await, rig.instants("load").await),
        (vec![Skipped; 2], hours([1, 2]))
    );
}

pub(crate) async fn only_a_node_defines_a_pipeline_and_an_import_keeps_it(rig: Rig) {
    let client = rig.client();
    let refused = client.store(diamond(quick("orders", &[]))).await.unwrap_err();
    assert!(refused.to_string().contains("jobs that a node declares"), "{refused}");
    start(&rig, diamond(quick("orders", &[]))).await.stop().await.unwrap();

    let export = client.export().await.unwrap();
    let imported = client.import(&export, &ImportOptions::default()).await.unwrap();
    assert_eq!((imported.unchanged, imported.replaced), (5, 0));
    assert!(client.pipeline_runs(Some("load"), &Paging::default()).await.unwrap().items.is_empty());
}
