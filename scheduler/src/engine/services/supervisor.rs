//! Starting a node's services in order, and stopping them in reverse.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::keeper::{Keeper, Reins};
use super::{Definition, awaited};
use crate::engine::core::Core;
use crate::engine::life::Control;
use crate::error::Error;

/// What services get to stop in when the runs have used up the grace period.
const LEAST_TIME: Duration = Duration::from_secs(1);

/// Returns when every service has ended, which they are told to once the runs are `over`.
pub(in crate::engine) async fn supervise(
    core: Arc<Core>,
    control: Control,
    mut services: Vec<Definition>,
    over: CancellationToken,
) {
    let kill = CancellationToken::new();
    let in_order = async {
        let mut kept: Vec<(Reins, JoinHandle<()>)> = Vec::new();
        while !services.is_empty() && !core.host.stopping.is_cancelled() {
            let reins = Reins { kill: kill.clone(), ..Reins::default() };
            let (started, service) = (reins.started.clone(), services.remove(0));
            let keeper = Keeper {
                core: core.clone(),
                control: control.clone(),
                service,
                reins: reins.clone(),
            };
            kept.push((reins, tokio::spawn(keeper.keep())));
            core.host.stopping.run_until_cancelled(started.cancelled()).await;
            *core.host.vitals.starting.lock() = awaited(&services);
            core.stir.notify_one();
        }
        over.cancelled().await;
        for (reins, keeper) in kept.into_iter().rev() {
            reins.stop.cancel();
            let _ = keeper.await;
        }
    };
    let deadline = async {
        let grace = async {
            control.stop.cancelled().await;
            sleep(core.config.grace.unwrap_or(Duration::MAX)).await;
        };
        let least = async {
            over.cancelled().await;
            sleep(LEAST_TIME).await;
        };
        control.abort.run_until_cancelled(async { tokio::join!(grace, least) }).await;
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
