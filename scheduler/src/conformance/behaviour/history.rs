use std::time::Duration;

use tokio::time::timeout;

use super::{Held, Quick, Rig, hour, hourly, hours, until};
use crate::store::{Flags, Space};
use crate::{Enqueue, JobDef, JobError, Misfire, Retention, Trigger};

/// Runs a node that only trims, until `probe` gives something. Trimming takes a lease of punctual
/// check-ins, so a store that is too slow for a short lease gets a longer one.
pub(super) async fn trim<T>(
    rig: &Rig,
    retention: Retention,
    probe: impl AsyncFn() -> Option<T>,
) -> T {
    for interval in [200, 1000, 5000].map(Duration::from_millis) {
        let node = rig.bare_node(rig.store()).check_in_interval(interval).retention(retention);
        let node = rig.start(node).await;
        let found = timeout(8 * interval, until("a trim", &probe)).await;
        node.stop().await.unwrap();
        if let Ok(found) = found {
            return found;
        }
    }
    panic!("history was not trimmed");
}

pub(crate) async fn old_history_goes_but_for_each_recurring_jobs_last_twenty(rig: Rig) {
    rig.add([hourly("job", Quick).misfire(Misfire::FireAll)]).await;
    let node = rig.worker().await;
    rig.reach(hour(23)).await;
    node.stop().await.unwrap();
    rig.go_to(hour(32 * 24)).await;
    let trimmed = async || Some(rig.instants("job").await).filter(|kept| kept.len() <= 20);
    assert_eq!(trim(&rig, Retention::default(), trimmed).await, hours(4..=23));
}

pub(crate) async fn history_is_cut_to_its_count_oldest_first(rig: Rig) {
    let client = rig.client();
    let (node, mut jobs) = (rig.worker().await, Vec::new());
    for _ in 0..6 {
        let job = client.enqueue(Quick).await.unwrap();
        client.wait::<()>(&job).await.unwrap();
        jobs.push(job.key.to_string());
    }
    node.stop().await.unwrap();
    let retention = Retention { records: 2, ..Retention::default() };
    let kept = async || Some(rig.keys(Space::ENQUEUED, Flags::empty()).await);
    let kept = trim(&rig, retention, async || kept().await.filter(|kept| kept.len() <= 2)).await;
    assert_eq!(kept, jobs[4..]);
    assert_eq!(rig.outcomes(&jobs[3]).await, []);
    assert_eq!(rig.outcomes(&jobs[4]).await.len(), 1);
}

pub(crate) async fn the_noisiest_job_is_trimmed_first(rig: Rig) {
    let (client, node) = (rig.client(), rig.worker().await);
    for (job, runs) in [("quiet", 4), ("noisy", 12)] {
        client.add_job(JobDef::new(job, Quick)).await.unwrap();
        for count in 1..=runs {
            client.run_now(job).await.unwrap();
            rig.recorded(job, count).await;
        }
    }
    node.stop().await.unwrap();
    let noisy = rig.instants("noisy").await;
    let kept = async || Some(rig.instants("noisy").await).filter(|kept| kept.len() <= 6);
    assert_eq!(trim(&rig, Retention::default().records(10).per_job(1), kept).await, noisy[6..]);
    assert_eq!(rig.instants("quiet").await.len(), 4);
}

pub(crate) async fn one_shots_go_with_their_history_and_what_decides_behaviour_stays(rig: Rig) {
    let client = rig.client();
    let once = |key| Trigger::at(key, hour(1), Quick);
    let second = Trigger::for_job("second", "shared", super::on_the_hour()).start(hour(9999));
    rig.add([once("added"), once("shared"), second]).await;
    let node = rig.declare([once("declared")]).await;
    let dead = client.enqueue_all([Enqueue::new(Held), Quick.into()]).await.unwrap().remove(0);
    let call = rig.call().await;
    let letter = call.cx.run_id();
    call.end(Err(JobError::give_up("no")));
    rig.reach(hour(1)).await;
    let last = client.enqueue(Quick).await.unwrap();
    client.wait::<()>(&last).await.unwrap();
    node.stop().await.unwrap();

    rig.go_to(hour(32 * 24)).await;
    let gone = async || rig.outcomes(&last.key).await.is_empty().then_some(());
    trim(&rig, Retention::default(), gone).await;
    assert_eq!(rig.keys(Space::JOB, Flags::TRIGGER).await, ["declared", "second"]);
    assert_eq!(rig.keys(Space::JOB, Flags::JOB).await, ["declared", "shared"]);
    assert_eq!(rig.keys(Space::ENQUEUED, Flags::empty()).await, [&*dead.key]);

    let _node = rig.declare([once("declared")]).await;
    rig.client().retry_dead(&[letter]).await.unwrap();
    rig.call().await.succeed();
    rig.settle().await;
    assert_eq!(rig.ran("declared"), hours([1]));
}
