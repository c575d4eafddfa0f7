use super::{Held, MINUTE, Quick, Rig, hour, hourly, hours, on_the_hour};
use crate::Outcome::{Cancelled, Skipped, Succeeded};
use crate::schedule::{Calendar, Schedule, Timing};
use crate::{Cause, Error, JobDef, Overlap, Pause, Scope, Trigger};

pub(crate) async fn a_backfill_runs_what_its_preview_lists_in_order_also_when_paused(rig: Rig) {
    let client = rig.client();
    let _node = rig.declare([hourly("job", Held)]).await;
    rig.go_to(hour(1)).await;
    let key = rig.call().await.cx.idempotency_key();
    client.pause(Scope::job("job"), Pause::new()).await.unwrap();
    rig.reach(hour(2) + 30 * MINUTE).await;

    let preview = client.preview_backfill("job", hour(-1), hour(9)).await.unwrap();
    assert_eq!((preview.count, &preview.first), (Some(4), &hours(-1..=2)));
    rig.settle().await;
    rig.assert_no_call();
    assert_eq!(client.backfill("job", hour(-1), hour(9)).await.unwrap(), preview);
    for n in -1..=2 {
        let call = rig.call().await;
        assert_eq!((call.cx.cause(), call.cx.scheduled_at()), (Cause::Backfill, hour(n)));
        assert_eq!(call.cx.idempotency_key() == key, n == 1);
    }
    rig.settle().await;
    rig.assert_no_call();
    assert!(matches!(client.backfill("job", hour(1), hour(0)).await, Err(Error::Invalid(_))));
}

pub(crate) async fn cancelling_a_job_ends_its_backfill_and_leaves_its_trigger(rig: Rig) {
    let client = rig.client();
    let _node = rig.declare([hourly("job", Held)]).await;
    client.backfill("job", hour(-100), hour(0)).await.unwrap();
    let call = rig.call().await;
    assert_eq!(client.cancel("job").await.unwrap(), 101);
    call.cx.cancelled().await;
    drop(call);
    rig.settle().await;
    let dropped = rig.history("job").await.into_iter().find_map(|run| run.stretch).unwrap();
    assert_eq!((dropped.first, dropped.last, dropped.count), (hour(-99), hour(0), Some(100)));
    rig.go_to(hour(1)).await;
    assert_eq!(rig.call().await.cx.scheduled_at(), hour(1));
}

pub(crate) async fn a_previewed_backfill_runs_what_was_shown_or_nothing(rig: Rig) {
    let client = rig.client();
    rig.add([hourly("job", Quick)]).await;
    client.pause(Scope::All, Pause::new()).await.unwrap();
    let preview = client.preview_backfill("job", hour(-2), hour(9)).await.unwrap();
    let confirm =
        async |until| client.backfill_previewed("job", hour(-2), until, &preview.token).await;
    rig.go_to(hour(3)).await;
    assert!(matches!(confirm(hour(8)).await, Err(Error::Refused(_))));
    assert_eq!(confirm(hour(9)).await.unwrap(), preview);

    let other = Timing::new(Schedule::cron("0 */2 * * *").unwrap());
    client.reschedule("job", other).await.unwrap();
    assert!(matches!(confirm(hour(9)).await, Err(Error::Refused(_))));
    let _node = rig.worker().await;
    rig.settle().await;
    assert_eq!(rig.ran("job"), hours(-2..=0));
}

pub(crate) async fn a_backfill_keeps_its_occurrences_when_their_calendar_changes(rig: Rig) {
    let client = rig.client();
    let quiet = |hours: &str| Calendar::cron(format!("* * {hours} * * ?").parse().unwrap());
    client.set_calendar("quiet", quiet("21")).await.unwrap();
    rig.add([hourly("job", Quick).calendar("quiet")]).await;
    let asked = client.backfill("job", hour(-4), hour(0)).await.unwrap();
    assert_eq!(asked.first, hours([-4, -2, -1, 0]));
    client.set_calendar("quiet", quiet("22,23")).await.unwrap();
    let _node = rig.worker().await;
    rig.settle().await;
    assert_eq!(rig.ran("job"), asked.first);
}

/// Scheduled runs take 40 minutes, so by themselves they never meet. One of the backfill's takes
/// over two hours. The job's own trigger, and one with another key, wait in different ways.
async fn share_the_job(rig: Rig, overlap: Overlap) {
    let (client, _node) = (rig.client(), rig.worker().await);
    for (job, trigger, n) in [("own", "own", 0), ("linked", "trigger", 10)] {
        rig.go_to(hour(n) + MINUTE).await;
        client.add_job(JobDef::new(job, Held).overlap(overlap)).await.unwrap();
        rig.add([Trigger::for_job(trigger, job, on_the_hour())]).await;
        client.backfill(trigger, hour(-9), hour(-8)).await.unwrap();
        for (instant, ends) in
            [(-9, 130), (n + 1, 170), (n + 2, 210), (n + 3, 250), (n + 4, 290), (-8, 295)]
        {
            let call = rig.call().await;
            assert_eq!(call.cx.scheduled_at(), hour(instant), "{job}");
            rig.settle().await;
            rig.reach(hour(n) + ends * MINUTE).await;
            assert!(!call.cx.is_cancelled());
        }
        assert_eq!(rig.recorded(job, 6).await, [Succeeded; 6], "{job}");
        client.delete_job(job).await.unwrap();
    }
}

pub(crate) async fn a_backfill_costs_a_job_that_waits_no_fire(rig: Rig) {
    share_the_job(rig, Overlap::Wait).await;
}

pub(crate) async fn a_backfill_costs_a_job_that_skips_no_fire(rig: Rig) {
    share_the_job(rig, Overlap::Skip).await;
}

pub(crate) async fn a_backfill_and_a_job_that_replaces_cancel_no_run(rig: Rig) {
    share_the_job(rig, Overlap::Replace).await;
}

pub(crate) async fn a_run_that_a_backfill_delayed_is_still_replaced_or_skipped_past_in_its_time(
    rig: Rig,
) {
    let job = |overlap: Overlap| hourly(&overlap.to_string(), Held).overlap(overlap);
    let _node = rig.declare([Overlap::Replace, Overlap::Skip].map(job)).await;
    for job in ["replace", "skip"] {
        rig.client().backfill(job, hour(-1), hour(-1)).await.unwrap();
    }
    let backfills = rig.calls(2).await;
    rig.reach(hour(1) + 30 * MINUTE).await;
    drop(backfills);
    let mut delayed = rig.calls(2).await;
    delayed.sort_by_key(|call| call.cx.job().to_owned());
    rig.reach(hour(2)).await;
    rig.reach(hour(2) + 40 * MINUTE).await;
    delayed[0].cx.cancelled().await;
    drop(delayed);

    drop(rig.call().await);
    rig.settle().await;
    assert_eq!(rig.outcomes("replace").await, [Succeeded, Cancelled, Succeeded]);
    assert_eq!(rig.outcomes("skip").await, [Succeeded, Succeeded, Skipped]);
}
