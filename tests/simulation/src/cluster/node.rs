//! The program that each node runs, and its one handler.

use std::time::Duration;

use campanile::{Context, Ending, Error, JobError, JobResult, Outcome, Scheduler};
use serde::de::IgnoredAny;
use tokio::sync::mpsc::UnboundedReceiver;

use super::graphs;
use super::hangs::{BYSTANDER, FAILING, HOG, HOOK};
use super::link::wait;
use super::process::Millis;
use super::workload::{Fragile, KIND, Keyed, one_in, pick};
use super::world::Host;
use crate::history::{Execution, FaultKind};

/// What a node's supervisor can tell it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Signal {
    Stop,
    Abort,
    Reload(usize),
}

pub(super) async fn main(host: Host, release: usize, signals: UnboundedReceiver<Signal>) {
    let outcome = serve(&host, release, signals).await;
    host.trace(format_args!("exits with {outcome:?}"));
    {
        let mut world = host.world();
        world.hosts[host.index].exited = true;
        if let Err(error) = outcome {
            let in_calm = world.history.calm.start != Default::default();
            if in_calm || error.to_string().contains("loops died") {
                world.mishaps.push(format!("a node failed: {error}"));
            }
        }
    }
    host.pace.halt().await;
}

async fn serve(
    host: &Host,
    release: usize,
    mut signals: UnboundedReceiver<Signal>,
) -> campanile::Result<()> {
    let (workload, began) = (&host.workload, host.pace.now());
    let (seed, name, grace) = {
        let world = &mut *host.world();
        let grace = pick(&mut world.rng, &[3, 10, 25]);
        (world.rng.u64(..), world.hosts[host.index].name.clone(), grace)
    };
    let seat = host.world().hosts[host.index].seat;
    let declared = |release: Option<usize>, began| {
        host.world().hosts[host.index].declared = release.map(|it| (it, began, host.pace.now()));
    };
    let scheduler = Scheduler::builder(host.clone(), host.clone())
        .seeded(seed)
        .name(&name)
        .service_name(&workload.service(seat))
        .slots(workload.slots)
        .check_in_interval(Duration::from_millis(workload.check_in))
        .grace(Duration::from_secs(grace))
        .handle_kind(KIND, Ending::Dropped, work)
        .handle(|Keyed, cx| work(IgnoredAny, cx))
        .handle(|Fragile, cx| work(IgnoredAny, cx))
        .declare_all(workload.declarations(Some(release), seat))
        .start()
        .await?;
    host.trace(format_args!("started release {release} as {}", scheduler.id()));
    declared(Some(release), began);
    loop {
        let signal = tokio::select! {
            biased;
            outcome = scheduler.stopped() => return outcome,
            Some(signal) = signals.recv() => signal,
        };
        let (began, before) = (host.pace.now(), host.world().hosts[host.index].declared);
        declared(None, began);
        match signal {
            Signal::Stop => return scheduler.stop().await,
            Signal::Abort => scheduler.abort(),
            Signal::Reload(release) => {
                match scheduler.redeclare(workload.declarations(Some(release), seat)).await {
                    Ok(()) => declared(Some(release), began),
                    Err(Error::Store(_)) => {
                        let (now, (release, began, _)) =
                            (host.pace.now(), before.expect("it runs"));
                        host.world().fault(FaultKind::FailedReload, Some(host.index), now, now);
                        declared(Some(release), began);
                    }
                    Err(error) => return Err(error),
                }
            }
        }
    }
}

/// Records a handler's end, however that comes.
struct Witness<'a> {
    host: &'a Host,
    index: usize,
    outcome: Outcome,
}

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        let (now, mut world) = (self.host.now(), self.host.world());
        let run = &mut world.history.executions[self.index];
        (run.during.end, run.outcome) = (now, self.outcome);
        let token = run.token;
        drop(world);
        self.host.trace(format_args!("END @{token} {}", self.outcome));
    }
}

async fn work(_: IgnoredAny, cx: Context<Host>) -> JobResult {
    let (host, now) = (cx.state(), cx.state().now());
    let run = Execution {
        job: cx.job().into(),
        trigger: cx.trigger().map(Into::into),
        cause: cx.cause(),
        scheduled: cx.scheduled_at(),
        nominal: cx.nominal_at(),
        claimed: Some(cx.started_at()),
        attempt: cx.attempt(),
        key: cx.idempotency_key(),
        token: cx.fencing_token(),
        node: cx.node_name().into(),
        during: now..now,
        outcome: Outcome::Running,
    };
    host.trace(format_args!("START {run}"));
    let (index, rng, healed) = {
        let world = &mut *host.world();
        world.history.executions.push(run);
        (world.history.executions.len() - 1, world.rng.fork(), world.healed <= host.pace.now())
    };
    let mut witness = Witness { host, index, outcome: Outcome::Interrupted };
    let (outcome, result) = match cx.job() {
        FAILING if !healed => (Outcome::Failed, Err(JobError::msg("broken"))),
        FAILING | BYSTANDER => (Outcome::Succeeded, Ok(())),
        HOG | HOOK => {
            while host.pace.now() < host.world().healed {
                wait(2000).await;
            }
            (Outcome::Succeeded, Ok(()))
        }
        _ => return work_at_random(&cx, &mut witness, rng, healed).await,
    };
    witness.outcome = outcome;
    result
}

async fn work_at_random(
    cx: &Context<Host>,
    witness: &mut Witness<'_>,
    mut rng: fastrand::Rng,
    healed: bool,
) -> JobResult {
    let length: Millis = match rng.u8(..if healed { 5 } else { 10 }) {
        0 | 1 => 0,
        2..5 => rng.u64(1..30),
        5..8 => rng.u64(300..5000),
        _ => rng.u64(5000..35_000),
    };
    if length > 1000 && one_in(&mut rng, 4) {
        cx.progress(1, 2, "half way");
    }
    if !healed && length < 5000 && one_in(&mut rng, 4) {
        graphs::add_a_member(cx, &mut rng).await;
    }
    let heeds = rng.bool();
    if length > 0 {
        tokio::select! {
            biased;
            () = cx.cancelled(), if heeds => {
                witness.outcome = Outcome::Cancelled;
                return Ok(());
            }
            _ = async { tokio::join!(wait(length), checkpoint(cx, length > 1000)) } => {}
        }
    }
    let (outcome, result) = match rng.u8(..40) {
        _ if healed => (Outcome::Succeeded, Ok(())),
        0 => (Outcome::Snoozed, Err(JobError::snooze(Duration::from_secs(2)))),
        1 => (Outcome::Failed, Err(JobError::give_up("hopeless"))),
        2..7 => (Outcome::Failed, Err(JobError::msg("unlucky"))),
        7 => {
            witness.outcome = Outcome::Failed;
            // Unlike `panic!`, this prints nothing.
            std::panic::resume_unwind(Box::new("a bug"))
        }
        _ => (Outcome::Succeeded, Ok(())),
    };
    witness.outcome = outcome;
    result
}

/// Sees that an enqueued job has the last checkpoint that was acknowledged, and stores another.
async fn checkpoint(cx: &Context<Host>, stores: bool) {
    let host = cx.state();
    if cx.cause() != campanile::Cause::Enqueued
        || host.workload.theme == super::theme::Theme::Forgetting
    {
        return;
    }
    let (found, token) = (cx.carried::<i64>().expect("a token"), cx.fencing_token());
    let last = host.world().checkpoints.get(cx.job()).copied().filter(|&last| last < token);
    if found < last {
        host.world().mishaps.push(format!("{} lost the checkpoint {last:?}", cx.run_id()));
    }
    if stores && cx.checkpoint(&token).await.is_ok() {
        host.world().checkpoints.insert(cx.job().into(), token);
    }
}
