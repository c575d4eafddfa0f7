//! Keeping one service running.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::time::{Instant, interval, sleep};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::context::Term;
use super::gate::{self, Tenure};
use super::service::Definition;
use crate::engine::node::control::Control;
use crate::engine::node::host::Host;
use crate::engine::observing::events::Event;
use crate::engine::observing::meters;
use crate::engine::observing::observer::Observer;
use crate::engine::running::call::KILL_AFTER;
use crate::engine::running::pulse::silence;
use crate::engine::running::result::caught;
use crate::model::NodeMode;
use crate::rules::{retry, takeover};
use crate::schedule::format_duration;

/// How the supervisor and a keeper signal each other.
#[derive(Clone, Default)]
pub(crate) struct KeeperSignals {
    /// The next service may start.
    pub started: CancellationToken,
    pub stop: CancellationToken,
    /// There is no time left to stop in.
    pub kill: CancellationToken,
}

pub(crate) struct Keeper {
    pub host: Arc<Host>,
    pub observer: Arc<Observer>,
    pub control: Control,
    pub service: Definition,
    pub signals: KeeperSignals,
}

impl Keeper {
    pub async fn keep(self) {
        let (host, Definition { name, terms, .. }) = (&*self.host, &self.service);
        let KeeperSignals { started, stop, .. } = &self.signals;
        let mut failures = 0;
        while !stop.is_cancelled() {
            let acquired = async {
                match terms.singleton {
                    true => Some(gate::acquire(host, name, || started.cancel()).await),
                    false => None,
                }
            };
            let tenure = stop.run_until_cancelled(acquired).await;
            let began = Instant::now();
            let failure = match tenure {
                Some(tenure) => self.serve(tenure).await,
                None => None,
            };
            if terms.singleton {
                gate::release(host, name).await;
            }
            let Some(error) = failure else {
                if terms.once {
                    return started.cancel();
                }
                continue;
            };
            tracing::error!(service = &**name, error, "a service failed");
            meters::service_failed(&host.repository.namespace, name);
            self.observer
                .listeners
                .tell(Event::ServiceFailed { service: name.clone(), error: error.clone() });
            let Some(backoff) = terms.restart else {
                let _ = host.vitals.failure.set(format!("service {name:?} failed: {error}"));
                self.control.stop.cancel();
                return host.stopping.cancel();
            };
            failures = if began.elapsed() > backoff.longest { 1 } else { failures + 1 };
            let wait = retry::backoff(backoff, failures, host.repository.rng().f64());
            stop.run_until_cancelled(sleep(wait)).await;
        }
    }

    /// Runs the service once, and returns why it failed if it did.
    async fn serve(&self, tenure: Option<Tenure>) -> Option<String> {
        let (Definition { name, terms, call }, signals) = (&self.service, &self.signals);
        let term = Arc::new(Term {
            host: self.host.clone(),
            cancelled: signals.stop.child_token(),
            ready: signals.started.clone(),
            fencing_token: tenure.as_ref().map(|tenure| tenure.fencing_token),
            heartbeat: Instant::now().into(),
        });
        // Whoever still holds its context sees that it is over.
        let _over = term.cancelled.clone().drop_guard();
        let span = tracing::info_span!("service", service = &**name);
        let mut task = pin!(caught(async { call(term.clone()).await }).instrument(span));
        let task = poll_fn(|cx| {
            let poll = task.as_mut().poll(cx);
            if !terms.holds_readiness {
                signals.started.cancel();
            }
            poll
        });
        let mut fell_silent = false;
        let patience = async {
            let lost = async {
                match term.fencing_token {
                    Some(token) => gate::lost(&self.host, name, token).await,
                    None => std::future::pending().await,
                }
            };
            fell_silent = tokio::select! {
                biased;
                () = term.cancelled.cancelled() => false,
                () = lost => false,
                () = silence(terms.heartbeat_timeout, || Some(*term.heartbeat.lock())) => true,
            };
            term.cancelled.cancel();
            signals.kill.run_until_cancelled(sleep(KILL_AFTER)).await;
        };
        let returned = tokio::select! {
            biased;
            () = self.fence(tenure, &term) => None,
            returned = task => Some(returned),
            () = patience => None,
        };
        if let Some(promised) = terms.heartbeat_timeout.filter(|_| fell_silent) {
            return Some(format!("it gave no sign of life for {}", format_duration(promised)));
        }
        match (returned, term.cancelled.is_cancelled()) {
            (None, _) => {
                tracing::warn!(service = &**name, "a service did not end, and was dropped")
            }
            (Some(Err(error)), true) => {
                tracing::warn!(service = &**name, %error, "a service ended with an error")
            }
            (Some(Err(error)), false) => return Some(error.to_string()),
            (Some(Ok(())), false) if !terms.once && !self.host.stopping.is_cancelled() => {
                return Some("it returned without being told to".into());
            }
            // It has heeded the node's stop without waiting for its turn.
            (Some(Ok(())), false) if !terms.once => signals.stop.cancel(),
            (Some(Ok(())), _) => {}
        }
        None
    }

    /// Cancels a singleton that this node must give up, and returns when it has to be dropped.
    /// It looks at every poll, so a service that was frozen does not take another step.
    async fn fence(&self, tenure: Option<Tenure>, term: &Term) {
        let Some(mut tenure) = tenure else { return std::future::pending().await };
        let (host, lease) = (&self.host, &self.host.lease);
        let notice = takeover::cancel_margin(lease.length) - takeover::kill_margin(lease.length);
        let mut ticks = interval((notice / 4).max(Duration::from_millis(1)));
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        poll_fn(|cx| {
            while ticks.poll_tick(cx).is_ready() {}
            let lapsed = tenure.lapsed_for(lease);
            let cluster = host.repository.cluster();
            let deposed = cluster.node(host.id).is_none_or(|me| me.mode == NodeMode::Standby);
            if lapsed.is_some() || deposed {
                term.cancelled.cancel();
            }
            let expired = lapsed.is_some_and(|lapsed| lapsed >= notice);
            if expired { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}
