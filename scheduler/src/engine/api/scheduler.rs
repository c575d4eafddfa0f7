use std::sync::{Arc, Weak};

use uuid::Uuid;

use crate::client::{Client, Requested};
use crate::define::Declarations;
use crate::engine::membership::declare::Declarer;
use crate::engine::node::control::Control;
use crate::engine::node::host::Host;
use crate::engine::node::wakeups::Wakeups;
use crate::engine::running::handler::Handlers;
use crate::engine::running::runs::Runs;
use crate::error::{Error, Result};
use crate::model::Cause;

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
pub struct Scheduler(pub(crate) Arc<Handle>);

/// The weak parts go when the node stops, and with them the program's state and the store's lock.
pub(crate) struct Handle {
    pub declarer: Weak<Declarer>,
    pub handlers: Weak<Handlers>,
    pub runs: Weak<Runs>,
    pub wakeups: Wakeups,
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

    /// Replaces all that this node declares, in one commit and without disturbing a run. If it
    /// fails, because of the declarations or of the store, the node goes on with the old ones.
    /// If that commit gets no answer, it waits for the store to come back, and then completes.
    pub async fn redeclare(&self, declarations: Declarations) -> Result<()> {
        self.redeclare_with(declarations, || {}).await
    }

    /// The same, for a program whose handlers change along with its declarations. `switch` is
    /// called if the new ones have been stored, and before this node claims anything under them.
    pub async fn redeclare_with(
        &self,
        declarations: Declarations,
        switch: impl FnOnce() + Send,
    ) -> Result<()> {
        let declarer = self.0.declarer.upgrade().filter(|_| !self.0.host.stopping.is_cancelled());
        let declarer = declarer.ok_or_else(|| Error::Stopped("the node is stopping".into()))?;
        declarer.declare(declarations, Vec::new(), switch).await
    }

    /// Starts a stored job on this node, whatever other nodes do.
    pub async fn run_here(&self, job: &str) -> Result<Requested> {
        self.0.client.request(job, None, Some(self.id()), Cause::Manual).await
    }

    /// The same for a job that runs because this node has started, which is how history lists it.
    pub async fn run_at_start(&self, job: &str) -> Result<Requested> {
        self.0.client.request(job, None, Some(self.id()), Cause::AtStart).await
    }

    /// Stops claiming, gives runs the [grace period](crate::Builder::grace) to end, cancels those that
    /// have not, and hands over to the peers. The stop goes on if this future is dropped.
    /// Before all that, the node is [unready](crate::Builder::unready_for) for a while if it was told to be.
    ///
    /// It fails if a result could not be recorded, or a run would not end; peers then take those over.
    pub async fn stop(&self) -> Result<()> {
        self.0.control.ask_to_stop(&self.0.host.stopping);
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
