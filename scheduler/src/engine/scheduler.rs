use std::sync::{Arc, Weak};

use uuid::Uuid;

use super::builder::Builder;
use super::core::{Core, Host};
use super::declare;
use super::life::Control;
use crate::client::{Client, Requested};
use crate::define::Declarations;
use crate::error::{Error, Result};
use crate::model::Cause;
use crate::store::JobStore;

/// A running node. Clones are handles to the same one, and dropping the last [aborts](Self::abort) it.
///
/// ```
/// # use campanile::{Job, JobEnd, Scheduler};
/// # use campanile_store_ram::RamStore;
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Double(u32);
///
/// impl Job for Double {
///     const KIND: &str = "double";
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> campanile::Result<()> {
/// let scheduler = Scheduler::builder(RamStore::new(), ())
///     .handle(|Double(number), _| async move { Ok(2 * number) })
///     .start()
///     .await?;
///
/// let job = scheduler.client().enqueue(Double(21)).await?;
/// assert_eq!(scheduler.client().wait(job).await?, JobEnd::Succeeded(42));
/// scheduler.stop().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use = "dropping the scheduler stops it"]
pub struct Scheduler(pub(super) Arc<Handle>);

pub(super) struct Handle {
    pub core: Weak<Core>,
    pub host: Arc<Host>,
    pub client: Client,
    pub control: Control,
}

impl Drop for Handle {
    fn drop(&mut self) {
        if !self.host.stopping.is_cancelled() {
            tracing::warn!(
                "the scheduler was dropped without being stopped, so its runs are cut off"
            );
        }
        self.abort();
    }
}

impl Handle {
    fn abort(&self) {
        self.control.abort.cancel();
        self.host.stopping.cancel();
    }
}

impl std::fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scheduler").field("name", &self.name()).field("id", &self.id()).finish()
    }
}

impl Scheduler {
    /// Begins to set up a node on a store. Every handler gets `state`; pass `()` if there is none.
    pub fn builder<S: Send + Sync + 'static>(store: impl JobStore, state: S) -> Builder<S> {
        Builder::new(Arc::new(store), state)
    }

    /// A client of this node's namespace.
    pub fn client(&self) -> &Client {
        &self.0.client
    }

    /// What tells this start of the node from every other.
    pub fn id(&self) -> Uuid {
        self.0.host.id
    }

    /// The node's name.
    pub fn name(&self) -> &str {
        &self.0.host.name
    }

    /// Replaces all that this node declares, without disturbing a run. If anything is wrong with
    /// the new declarations, nothing changes.
    pub async fn redeclare(&self, declarations: Declarations) -> Result<()> {
        let core = self.0.core.upgrade().filter(|_| !self.0.host.stopping.is_cancelled());
        let core = core.ok_or_else(|| Error::Stopped("the node is stopping".into()))?;
        declare::declare(&core, declarations, Vec::new()).await
    }

    /// Starts a stored job on this node, whatever other nodes do.
    pub async fn run_here(&self, job: &str) -> Result<Requested> {
        self.0.client.request(job, None, Some(self.id()), Cause::Manual).await
    }

    /// The same for a job that runs because this node has started, which is how history lists it.
    pub async fn run_at_start(&self, job: &str) -> Result<Requested> {
        self.0.client.request(job, None, Some(self.id()), Cause::AtStart).await
    }

    /// Stops claiming, gives runs the [grace period](Builder::grace) to end, cancels those that
    /// have not, and hands over to the peers. The stop goes on if this future is dropped.
    ///
    /// It fails if a result could not be recorded, or a run would not end; peers then take those over.
    pub async fn stop(&self) -> Result<()> {
        self.0.control.stop.cancel();
        self.0.host.stopping.cancel();
        self.stopped().await
    }

    /// Stops with no grace: every run is cut off at once. [`stopped`](Self::stopped) waits for it.
    pub fn abort(&self) {
        self.0.abort();
    }

    /// Waits until a stop has begun, for whatever reason.
    pub async fn stopping(&self) {
        self.0.host.stopping.cancelled().await;
    }

    /// Waits until the node has stopped: because it was told to, was drained, or failed.
    pub async fn stopped(&self) -> Result<()> {
        let mut outcome = self.0.control.outcome.subscribe();
        let outcome = outcome.wait_for(Option::is_some).await.map(|outcome| outcome.clone());
        outcome.ok().flatten().unwrap_or(Ok(()))
    }
}
