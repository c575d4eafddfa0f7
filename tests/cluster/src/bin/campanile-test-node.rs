//! A node that plays the [`Role`] in its argument, until it is stopped or its input is closed.

use std::error::Error;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use campanile::{Context, Ending, JobResult, Outcome, Scheduler, Timestamp};
use campanile_cluster_tests::{Event, KIND, NOT_STARTED, RELEASE, Role, Start, Work};
use campanile_store_sql::SqlStore;
use tokio::time::sleep;

const TICK: Duration = Duration::from_millis(25);
/// A tick that takes longer is a freeze, whether a test or an overloaded machine caused it.
const STALL: Duration = Duration::from_millis(125);

#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    let role = std::env::args().nth(1).expect("a role as the argument");
    let role: Role = serde_json::from_str(&role).expect("a role in JSON");
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1);
    });
    let clock = RealClock { skew: role.skew };
    tokio::spawn(report_stalls(clock));

    let scheduler = match start(role, clock).await {
        Ok(scheduler) => scheduler,
        Err(error) => {
            tracing::warn!(%error, "the node did not start");
            return NOT_STARTED.into();
        }
    };
    write(&Event::Ready { at: clock.now() });
    match scheduler.stopped().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::warn!(%error, "the node did not stop cleanly");
            ExitCode::FAILURE
        }
    }
}

async fn start(role: Role, clock: RealClock) -> Result<Scheduler, Box<dyn Error>> {
    let node = Scheduler::builder(SqlStore::connect(&role.url).await?, clock)
        .name(&role.name)
        .check_in_interval(role.plan.check_in)
        .grace(None)
        .handle_kind(KIND, Ending::Dropped, work)
        .declare_all(role.plan.declarations());
    let scheduler = if role.standby { node.standby() } else { node }.start().await?;
    drop(scheduler.stop_on_signal()?);
    Ok(scheduler)
}

async fn work(work: Work, cx: Context<RealClock>) -> JobResult {
    write(&Event::Started(Start {
        job: cx.job().into(),
        trigger: cx.trigger().map(Into::into),
        cause: cx.cause(),
        scheduled: cx.scheduled_at(),
        claimed: cx.started_at(),
        attempt: cx.attempt(),
        key: cx.idempotency_key(),
        token: cx.fencing_token(),
        at: cx.state().now(),
    }));
    let mut witness = Witness { cx: &cx, outcome: Outcome::Interrupted };
    let by_itself = async {
        match work {
            Work::UpTo(most) => {
                sleep(Duration::from_millis(fastrand::u64(..=most))).await;
                Outcome::Succeeded
            }
            Work::Held => {
                cx.cancelled().await;
                Outcome::Cancelled
            }
        }
    };
    witness.outcome = tokio::select! {
        outcome = by_itself => outcome,
        () = released() => Outcome::Succeeded,
    };
    Ok(())
}

async fn released() {
    while !Path::new(RELEASE).exists() {
        sleep(TICK).await;
    }
}

/// Writes down a handler's end, however that comes.
struct Witness<'a> {
    cx: &'a Context<RealClock>,
    outcome: Outcome,
}

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        let Self { cx, outcome } = *self;
        let (job, token) = (cx.job().into(), cx.fencing_token());
        write(&Event::Ended { job, token, at: cx.state().now(), outcome });
    }
}

#[derive(Clone, Copy)]
struct RealClock {
    skew: i64,
}

impl RealClock {
    fn now(self) -> Timestamp {
        let micros = Timestamp::now().as_microsecond() - self.skew * 1_000_000;
        Timestamp::from_microsecond(micros).expect("an instant in range")
    }
}

async fn report_stalls(clock: RealClock) {
    let mut from = clock.now();
    loop {
        sleep(TICK).await;
        let until = clock.now();
        if from + STALL < until {
            write(&Event::Stalled { from, until });
        }
        from = until;
    }
}

/// In one write, so that a kill cuts no line short.
fn write(event: &Event) {
    let line = serde_json::to_string(event).expect("an event is JSON") + "\n";
    io::stdout().write_all(line.as_bytes()).expect("write the journal");
}
