//! Calling a run's handler, and ending it when it is told to or takes too long.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::time::sleep;
use tracing::Instrument;

use super::handler::{Ending, Handler, Handlers};
use super::pulse::silence;
use super::result::{JobError, caught};
use super::run::{Active, Completion};
use crate::engine::node::spool::Spool;
use crate::model::{Json, Outcome, Stop};
use crate::rules::retry::RunResult;
use crate::rules::takeover;

/// How long a cancelled run has to end by itself.
pub(crate) const KILL_AFTER: Duration = Duration::from_secs(10);
/// The same at a shutdown's deadline, which must leave time to record it within 30 s.
pub(crate) const KILL_AFTER_DEADLINE: Duration = Duration::from_secs(2);
/// How long a result waits for its run's output to be stored.
const OUTPUT_PATIENCE: Duration = Duration::from_secs(30);
const OUTPUT_PATIENCE_IF_KILLED: Duration = Duration::from_millis(500);

/// Sees a run to its end, and says how that went.
pub(crate) async fn execute(handlers: &Handlers, active: Arc<Active>) -> Completion {
    let (job, run) = (&*active.record.id.key, active.run());
    let (attempt, traceparent) =
        (run.fire.attempt, active.job().spec.options.traceparent.as_deref());
    let span = tracing::info_span!("run", job, run = run.number, attempt, traceparent);
    #[cfg(feature = "opentelemetry")]
    crate::trace::adopt(&span, traceparent);
    let stop = active.state.lock().stop;
    let returned = match (stop, Handler::of(handlers, &active.job().spec.kind)) {
        (None, Some(handler)) => call(&active, handler).instrument(span.clone()).await,
        _ => None,
    };

    let (mut extras, stop, heeded, spool) = {
        let state = &mut *active.state.lock();
        state.over = true;
        (state.extras.take(), state.stop, state.heeded, state.spool.take())
    };
    let end = match (returned, stop) {
        (Some(Ok(result)), _) if !heeded => {
            result
                .into_iter()
                .for_each(|result| extras.get_or_insert_default().result = Some(result));
            RunResult::Succeeded
        }
        (Some(Err(JobError(end))), None) => end,
        (_, stop) => RunResult::Stopped(stop.unwrap_or(Stop::Shutdown)),
    };
    span.in_scope(|| match end.outcome() {
        Outcome::Succeeded => tracing::debug!("run succeeded"),
        outcome if outcome.is_failure() => {
            tracing::warn!(%outcome, error = end.message(), "run failed")
        }
        outcome => tracing::info!(%outcome, reason = end.message(), "run ended"),
    });

    let report = active.report(end, extras);
    if let Some(spool) = spool {
        Box::pin(await_output(&active, &spool)).await;
    }
    Completion::new(active, report)
}

/// Whoever sees that a run has ended must find all of its output. If the wait is cut short, the
/// rest is still stored for as long as the node lives.
async fn await_output(active: &Active, spool: &Spool) {
    let is_hurried = async {
        active.until(|state| state.killed.then_some(())).await;
        sleep(OUTPUT_PATIENCE_IF_KILLED).await;
    };
    tokio::select! {
        biased;
        () = spool.close() => {}
        () = is_hurried => {}
        () = sleep(OUTPUT_PATIENCE) => {}
    }
}

/// Calls a handler and sees it to its end. `None` if it had to be dropped.
pub(crate) async fn call(
    active: &Arc<Active>,
    handler: &Handler,
) -> Option<Result<Option<Json>, JobError>> {
    let began = active.job().spec.options.timeout.map(|limit| (tokio::time::Instant::now(), limit));
    active.beat();
    let mut call = pin!(caught(async { (handler.call)(active.clone()).await }));
    if let Poll::Ready(returned) =
        std::future::poll_fn(|cx| Poll::Ready(call.as_mut().poll(cx))).await
    {
        return Some(returned);
    }
    let timeout = began.map(|(began, limit)| limit.saturating_sub(began.elapsed()));
    // Boxed, so that the many runs that never wait do not carry its size.
    let enforce = Box::pin(enforce(active, timeout));
    tokio::select! {
        biased;
        () = enforce => {}
        returned = &mut call => return Some(returned),
    }
    match handler.ending {
        Ending::Dropped => None,
        Ending::Itself => Some(call.await),
    }
}

/// Cancels a run at its timeout or when it falls silent, and returns when a cancelled one has had its time to end.
async fn enforce(active: &Active, timeout: Option<Duration>) {
    let promised = active.job().spec.options.heartbeat_timeout;
    let why = tokio::select! {
        biased;
        why = active.until(|state| state.stop) => why,
        () = sleep(timeout.unwrap_or_default()), if timeout.is_some() => Stop::TimedOut,
        () = silence(promised, || active.state.lock().heartbeat) => Stop::Silent,
    };
    active.stop(why);
    let margin = takeover::kill_margin(active.host().lease.length);
    let patience = match why {
        Stop::Fenced | Stop::Displaced => margin,
        Stop::Shutdown => KILL_AFTER_DEADLINE,
        Stop::Cancelled | Stop::Replaced | Stop::TimedOut | Stop::Silent => KILL_AFTER,
    };
    // It may lose its place to another run while it is being given time to end.
    let displaced = async {
        active.until(|state| state.disowned.then_some(())).await;
        sleep(margin).await;
    };
    tokio::select! {
        biased;
        () = active.until(|state| state.killed.then_some(())) => {}
        () = sleep(patience) => {}
        () = displaced, if active.is_fenced() => {}
    }
    active.kill();
}
