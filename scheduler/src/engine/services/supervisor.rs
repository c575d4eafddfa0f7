//! Starting a node's services in order, and stopping them in reverse.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::keeper::{Keeper, KeeperSignals};
use super::service::{Definition, awaited};
use crate::engine::node::control::Control;
use crate::engine::node::host::Host;
use crate::engine::publisher::Publisher;
use crate::error::Error;

/// What services get to stop in when the runs have used up the grace period.
const LEAST_TIME: Duration = Duration::from_secs(1);

/// Returns when every service has ended, which they are told to once the runs are `over`.
pub(crate) async fn supervise(
    host: Arc<Host>,
    publisher: Publisher,
    control: Control,
    grace: Option<Duration>,
    mut services: Vec<Definition>,
    over: CancellationToken,
) {
    let kill = CancellationToken::new();
    let in_order = async {
        let mut kept: Vec<(KeeperSignals, JoinHandle<()>)> = Vec::new();
        while !services.is_empty() && !host.stopping.is_cancelled() {
            let signals = KeeperSignals { kill: kill.clone(), ..KeeperSignals::default() };
            let (started, service) = (signals.started.clone(), services.remove(0));
            let keeper = Keeper {
                host: host.clone(),
                observer: publisher.observer.clone(),
                control: control.clone(),
                service,
                signals: signals.clone(),
            };
            kept.push((signals, tokio::spawn(keeper.keep())));
            host.stopping.run_until_cancelled(started.cancelled()).await;
            *host.vitals.starting.lock() = awaited(&services);
            publisher.wakeups.reconsider();
        }
        over.cancelled().await;
        for (signals, keeper) in kept.into_iter().rev() {
            signals.stop.cancel();
            let _ = keeper.await;
        }
    };
    let deadline = async {
        let grace_over = async {
            control.stop.cancelled().await;
            sleep(grace.unwrap_or(Duration::MAX)).await;
        };
        let least = async {
            over.cancelled().await;
            sleep(LEAST_TIME).await;
        };
        control.abort.run_until_cancelled(async { tokio::join!(grace_over, least) }).await;
        kill.cancel();
        over.cancelled().await;
        sleep(2 * LEAST_TIME).await;
        // It may still hold its gate, so the node checks in for as long as the process lives.
        control.conclude(Err(Error::Stopped("a service did not end in time".into())));
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = in_order => {}
        () = deadline => {}
    }
}
