use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{HOUR, Held, Quick, Rig, hour, hourly, on_the_hour, until};
use crate::store::{Flags, Space};
use crate::{
    Backoff, Builder, Context, Ending, Enqueue, Error, Job, JobDef, JobEnd, JobError, JobOptions,
    Json, Overlap, Trigger,
};

pub(crate) async fn a_job_runs_now_after_a_delay_or_at_an_instant(rig: Rig) {
    let job = |name| Enqueue::of_kind("quick", name);
    let jobs = [job("at").at(hour(3)), job("delay").delay(HOUR), job("now")];
    rig.client().enqueue_all(jobs).await.unwrap();
    let _node = rig.worker().await;
    rig.settle().await;
    for (n, so_far) in [(2, 1), (3, 2)] {
        assert_eq!(rig.seen().len(), so_far);
        rig.reach(hour(n)).await;
    }
    let order: Vec<_> = rig.seen().into_iter().map(|seen| seen.args).collect();
    assert_eq!(order, ["now", "delay", "at"]);
}

pub(crate) async fn each_of_many_jobs_runs_once_on_two_nodes(rig: Rig) {
    let _nodes = (rig.start(rig.node().slots(20)).await, rig.start(rig.node().slots(20)).await);
    rig.client().enqueue_all((0..300).map(|n| Enqueue::of_kind("quick", n))).await.unwrap();
    rig.settle().await;
    let seen = rig.seen();
    let distinct: BTreeSet<_> = seen.iter().map(|seen| seen.args.as_u64()).collect();
    assert_eq!((seen.len(), distinct.len()), (300, 300));
    assert_eq!(rig.keys(Space::ENQUEUED, Flags::PENDING).await, [""; 0]);
    assert_eq!(rig.keys(Space::CLAIM, Flags::empty()).await, [""; 0]);
}

pub(crate) async fn a_caller_awaits_a_result_or_cancels(rig: Rig) {
    let client = rig.client();
    let _node = rig.worker().await;
    let job = client.enqueue(Held).await.unwrap();
    let answer = async { rig.call().await.end(Ok(json!([4, 2]))) };
    assert_eq!(tokio::join!(client.wait(&job), answer).0.unwrap(), JobEnd::Succeeded([4, 2]));
    assert_eq!(client.cancel(&job).await.unwrap(), 0);

    let waiting = client.enqueue(Enqueue::new(Held).at(hour(1))).await.unwrap();
    let running = client.enqueue(Held).await.unwrap();
    let call = rig.call().await;
    for job in [&waiting, &running] {
        assert_eq!(client.cancel(job).await.unwrap(), 1);
    }
    call.cx.cancelled().await;
    drop(call);
    for job in [&waiting, &running] {
        assert!(matches!(client.wait::<()>(job).await.unwrap(), JobEnd::Cancelled(_)));
    }
    rig.reach(hour(2)).await;
    rig.assert_no_call();
    assert!(matches!(client.wait::<()>("held/none").await, Err(Error::NotFound { .. })));
}

pub(crate) async fn a_unique_key_is_held_until_a_day_after_its_job_ends(rig: Rig) {
    let job = || Enqueue::new(Held).unique_key("receipt-7");
    let (one, other) = (rig.client(), rig.client());
    let (a, b) = tokio::join!(one.enqueue_all([job(), job()]), other.enqueue(job()));
    let mut all = a.unwrap();
    all.push(b.unwrap());
    assert_eq!(all.iter().filter(|job| !job.duplicate).count(), 1);
    assert!(all.iter().all(|job| job.key == all[0].key));

    let _node = rig.worker().await;
    let call = rig.call().await;
    rig.reach(hour(30)).await;
    assert!(rig.client().enqueue(job()).await.unwrap().duplicate);
    call.succeed();
    rig.settle().await;
    rig.reach(hour(53)).await;
    assert!(rig.client().enqueue(job()).await.unwrap().duplicate);
    rig.reach(hour(55)).await;
    assert_eq!(rig.keys(Space::UNIQUE, Flags::empty()).await, [""; 0]);
    assert!(!rig.client().enqueue(job()).await.unwrap().duplicate);
    rig.call().await.succeed();
}

#[derive(Serialize, Deserialize)]
struct Renamed;

impl Job for Renamed {
    const KIND: &str = "renamed";
    const FORMER_KINDS: &[&str] = &["held"];
}

pub(crate) async fn a_unique_key_belongs_to_one_kind_and_follows_it_when_renamed(rig: Rig) {
    let client = rig.client();
    let enqueue = async |job: Enqueue| client.enqueue(job.unique_key("order-7")).await.unwrap();
    let (held, quick) = (enqueue(Held.into()).await, enqueue(Quick.into()).await);
    assert!(!held.duplicate && !quick.duplicate);
    assert_eq!(enqueue(Quick.into()).await.key, quick.key);
    assert_eq!(enqueue(Renamed.into()).await.key, held.key);

    // One kind's hold on the key ends, and the other's goes on.
    let _node = rig.worker().await;
    let _call = rig.call().await;
    rig.settle().await;
    rig.reach(hour(25)).await;
    assert_eq!(enqueue(Held.into()).await.key, held.key);
    assert!(!enqueue(Quick.into()).await.duplicate);
}

pub(crate) async fn a_cancel_frees_a_unique_key_once_the_run_has_ended(rig: Rig) {
    let client = rig.client();
    let enqueue = async || client.enqueue(Enqueue::new(Held).unique_key("order-7")).await.unwrap();
    client.cancel(enqueue().await).await.unwrap();
    let second = enqueue().await;
    assert!(!second.duplicate);

    let _node = rig.worker().await;
    let call = rig.call().await;
    client.cancel(&second).await.unwrap();
    call.cx.cancelled().await;
    assert_eq!(enqueue().await.key, second.key);
    drop(call);
    assert!(matches!(client.wait::<()>(&second).await.unwrap(), JobEnd::Cancelled(_)));
    assert!(!enqueue().await.duplicate);
    rig.call().await.succeed();
}

/// That is how format 1 stored a key.
pub(crate) async fn a_unique_key_that_names_no_kind_holds_for_its_jobs_own(rig: Rig) {
    let client = rig.client();
    let enqueue = async |job: Enqueue| client.enqueue(job.unique_key("order-7")).await.unwrap();
    let old = enqueue(Enqueue::new(Held).group("mail")).await;
    rig.tamper(Space::UNIQUE, "order-7", "[", "").await;
    rig.tamper(Space::UNIQUE, "order-7", r#""kind":"held","expires":null}]"#, r#""expires":null}"#)
        .await;
    assert!(!enqueue(Quick.into()).await.duplicate);
    assert_eq!(enqueue(Held.into()).await.key, old.key);
    client.cancel(&old).await.unwrap();
    assert!(!enqueue(Held.into()).await.duplicate);
}

pub(crate) async fn floats_in_arguments_and_results_arrive_exactly(rig: Rig) {
    let client = rig.client();
    let floats: Vec<_> = (1..1000).map(|n| f64::from(n).sqrt() / 1e30).collect();
    let job = client.enqueue(Enqueue::of_kind("held", &floats)).await.unwrap();
    let _node = rig.worker().await;
    let call = rig.call().await;
    let echo = call.args.clone();
    call.end(Ok(echo));
    assert_eq!(client.wait(job).await.unwrap(), JobEnd::Succeeded(floats));
    let refused = client.enqueue(Enqueue::of_kind("held", [f64::NAN])).await.unwrap_err();
    assert!(refused.to_string().contains("NaN"), "{refused}");
}

pub(crate) async fn a_continuation_starts_when_the_job_it_follows_has_succeeded(rig: Rig) {
    let client = rig.client();
    let _node = rig.worker().await;
    let parent = client.enqueue(Held).await.unwrap();
    let child = client.enqueue(Enqueue::new(Quick).after(&parent)).await.unwrap();
    let call = rig.call().await;
    let letter = call.cx.run_id();
    call.end(Err(JobError::give_up("not yet")));
    rig.settle().await;
    assert_eq!(rig.ran(&child.key), []);

    client.retry_dead(&[letter]).await.unwrap();
    rig.call().await.succeed();
    let late = client.enqueue(Enqueue::new(Quick).after(&parent)).await.unwrap();
    for job in [child, late] {
        assert_eq!(client.wait(job).await.unwrap(), JobEnd::Succeeded(()));
    }
    let unknown = client.enqueue(Enqueue::new(Quick).after("held/none")).await;
    assert!(matches!(unknown, Err(Error::NotFound { .. })), "{unknown:?}");
}

pub(crate) async fn cancelling_a_job_cancels_the_whole_chain_that_follows_it(rig: Rig) {
    let client = rig.client();
    let _node = rig.worker().await;
    let parent = client.enqueue(Enqueue::new(Quick).at(hour(1))).await.unwrap();
    let child = client.enqueue(Enqueue::new(Quick).after(&parent)).await.unwrap();
    let grandchild = client.enqueue(Enqueue::new(Quick).after(&child)).await.unwrap();
    client.cancel(&parent).await.unwrap();
    let late = client.enqueue(Enqueue::new(Quick).after(&parent)).await.unwrap();
    for job in [child, grandchild, late] {
        assert!(matches!(client.wait::<()>(job).await.unwrap(), JobEnd::Cancelled(_)));
    }
}

pub(crate) async fn jobs_with_one_exclusive_key_take_turns_by_priority(rig: Rig) {
    let client = rig.client();
    let _node = rig.worker().await;
    rig.add([hourly("statement", Held).exclusive_key("account-1")]).await;
    rig.go_to(hour(1)).await;
    let mut holder = rig.call().await;
    let job = |n| Enqueue::of_kind("held", n).priority(n).exclusive_key("account-1");
    rig.client().enqueue_all([1, 3, 2].map(job)).await.unwrap();
    let unrelated = client.enqueue(Enqueue::new(Quick).exclusive_key("account-2")).await.unwrap();
    client.wait::<()>(unrelated).await.unwrap();
    for n in [3, 2, 1] {
        rig.settle().await;
        rig.assert_no_call();
        let token = holder.cx.fencing_token();
        holder.succeed();
        holder = rig.call().await;
        assert_eq!(holder.args, n);
        assert!(holder.cx.fencing_token() > token);
    }
    holder.succeed();
    rig.settle().await;
    client.delete_trigger("statement").await.unwrap();
    rig.reach(hour(3)).await;
    assert_eq!(rig.keys(Space::GATE, Flags::empty()).await, [""; 0]);
}

pub(crate) async fn an_exclusive_key_passes_over_a_waiter_that_cannot_take_it(rig: Rig) {
    let client = rig.client();
    let _node = rig.worker().await;
    let job = |group| Enqueue::new(Held).exclusive_key("key").group(group);
    client.enqueue(job("first")).await.unwrap();
    let first = rig.call().await;
    let jobs = client.enqueue_all([job("paused").priority(1), job("last")]).await.unwrap();
    let refusal =
        client.pause(crate::Scope::job(&jobs[0].key), Default::default()).await.unwrap_err();
    assert!(refusal.to_string().contains("pause its kind, group or batch"), "{refusal}");
    rig.settle().await;
    client.pause(crate::Scope::group("paused"), Default::default()).await.unwrap();
    first.succeed();
    rig.settle().await;
    assert!(rig.call().await.cx.job().starts_with("last/"));
}

pub(crate) async fn oversized_arguments_are_refused_and_the_largest_allowed_arrive(rig: Rig) {
    let client = rig.client();
    let text = |size| Enqueue::of_kind("quick", "x".repeat(size - 2));
    let refused = client.enqueue_all([text(2), text(Json::LIMIT + 1)]).await.unwrap_err();
    assert!(refused.to_string().contains("the limit is 262144"), "{refused}");
    client.enqueue(text(Json::LIMIT)).await.unwrap();
    let _node = rig.worker().await;
    rig.settle().await;
    let sizes: Vec<_> = rig.seen().iter().map(|seen| seen.args.to_string().len()).collect();
    assert_eq!(sizes, [Json::LIMIT]);
}

#[derive(Serialize, Deserialize)]
struct Invoice {
    amounts: Vec<u32>,
}

impl Job for Invoice {
    const KIND: &str = "invoice";
}

pub(crate) async fn arguments_that_do_not_decode_are_retried_until_a_node_can_read_them(rig: Rig) {
    let client = rig.client();
    let invoice = Enqueue::of_kind("invoice", json!({"amounts": [1, "2"]})).backoff(HOUR, HOUR);
    let job = client.enqueue(invoice.clone()).await.unwrap();
    let last_try = client.enqueue(invoice.retries(0)).await.unwrap();
    let old = rig.start(rig.node().handle(|_: Invoice, _: Context| async { Ok(()) })).await;
    let end = client.wait::<()>(last_try).await.unwrap();
    assert!(matches!(&end, JobEnd::Dead(error) if error.contains("amounts[1]")), "{end:?}");
    rig.recorded(&job.key, 1).await;
    old.stop().await.unwrap();

    let lenient = |_: Json, _: Context| async { Ok(()) };
    let _new = rig.start(rig.node().handle_kind("invoice", Ending::Dropped, lenient)).await;
    rig.go_to(hour(2)).await;
    assert_eq!(client.wait(job).await.unwrap(), JobEnd::Succeeded(()));
}

#[derive(Serialize, Deserialize)]
struct Payout;

impl Job for Payout {
    const KIND: &str = "payout";

    fn options() -> JobOptions {
        let once = JobOptions::default().rerun(false).retries(0).exclusive_key("bank");
        once.overlap(Overlap::Skip).backoff(HOUR, HOUR)
    }
}

fn declining(rig: &Rig) -> Builder<()> {
    rig.node().handle(|_: Payout, _: Context| async { Err::<(), _>(JobError::msg("declined")) })
}

pub(crate) async fn a_kinds_options_hold_for_jobs_that_only_name_it(rig: Rig) {
    let named = |key: &str| JobDef::of_kind(key, "payout", ());
    let _node = rig.start(declining(&rig).declare_job(named("declared"))).await;
    let client = rig.client();
    let options = async |key: &str| client.job(key).await.unwrap().job.options;
    let later = Enqueue::of_kind("payout", ()).at(hour(9));
    let plain = client.enqueue(later.clone()).await.unwrap();
    client.add_job(named("stored")).await.unwrap();
    for key in [&plain.key, "declared", "stored"] {
        assert_eq!(options(key).await, Payout::options(), "{key}");
    }

    // What is given wins, even if it is the default.
    let Backoff { first, longest } = Backoff::default();
    let own = client.enqueue(later.retries(3).backoff(first, longest)).await.unwrap();
    assert_eq!(options(&own.key).await, Payout::options().retries(3).backoff(first, longest));
    client.add_job(named("waits").overlap(Overlap::Wait)).await.unwrap();
    assert_eq!(options("waits").await, Payout::options().overlap(Overlap::Wait));
    client.add_job(named("reset").options(JobOptions::default())).await.unwrap();
    assert_eq!(options("reset").await, JobOptions::default());
}

pub(crate) async fn a_kinds_options_reach_jobs_that_were_stored_before_any_node_knew_it(rig: Rig) {
    let client = rig.client();
    let _worker = rig.worker().await;
    client.enqueue(Enqueue::new(Held).exclusive_key("bank")).await.unwrap();
    let holder = rig.call().await;
    let job = client.enqueue(Enqueue::of_kind("payout", ())).await.unwrap();
    rig.add([Trigger::with_job(JobDef::of_kind("stored", "payout", ()), on_the_hour())]).await;
    let export = client.export().await.unwrap();
    client.delete_job("stored").await.unwrap();
    client.import(&export, &Default::default()).await.unwrap();

    let _node = rig.start(declining(&rig)).await;
    let has_options = async |key: &str| {
        (client.job(key).await.unwrap().job.options == Payout::options()).then_some(())
    };
    until("the kind's options", async || has_options(&job.key).await).await;
    rig.settle().await;
    assert_eq!(rig.outcomes(&job.key).await, []);
    holder.succeed();
    assert_eq!(client.wait::<()>(job).await.unwrap(), JobEnd::Dead("declined".into()));
    rig.go_to(hour(1)).await;
    rig.recorded("stored", 1).await;
    assert!(has_options("stored").await.is_some());
}
