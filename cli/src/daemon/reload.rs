//! SIGHUP: takes the file as it is now, or says why not and changes nothing.

use std::sync::Arc;

use campanile::Scheduler;
use parking_lot::RwLock;
use sd_notify::NotifyState;

use super::warnings::log_warnings;
use crate::error::with_remedy;
use crate::plan::source::Source;
use crate::plan::{FileArgs, Numbering, Plan, Refusal};
use crate::process::signals::Reloads;
use crate::process::systemd;
use crate::task::{Inheritance, Tasks};

pub(super) struct Reloader {
    file: FileArgs,
    /// The tasks of the file in force.
    current: Tasks,
    /// What handlers look in. It also has the tasks of the file before, since a run that was
    /// claimed just before a reload starts just after it.
    runnable: Arc<RwLock<Tasks>>,
    inheritance: Arc<Inheritance>,
}

impl Reloader {
    pub(super) fn new(
        file: FileArgs,
        runnable: Arc<RwLock<Tasks>>,
        inheritance: Arc<Inheritance>,
    ) -> Self {
        let current = runnable.read().clone();
        Self { file, current, runnable, inheritance }
    }

    pub(super) async fn follow<Never>(&mut self, hangups: &mut Reloads, node: &Scheduler) -> Never {
        while hangups.recv().await.is_some() {
            systemd::reloading();
            let status = match self.reload(node).await {
                Ok(()) => {
                    tracing::info!(jobs = self.current.len(), "reloaded");
                    ""
                }
                Err(reasons) => {
                    reasons.iter().for_each(|reason| tracing::error!("{reason}"));
                    tracing::error!("the file was not reloaded; the jobs go on as before");
                    "The last reload was refused"
                }
            };
            systemd::notify(&[NotifyState::Ready, NotifyState::Status(status)]);
        }
        std::future::pending().await
    }

    async fn reload(&mut self, node: &Scheduler) -> Result<(), Vec<String>> {
        let loaded = self.load(Numbering::default()).await?;
        let numbering = loaded.0.numbering(node.client()).await;
        let numbering = numbering.map_err(|error| vec![error.to_string()])?;
        let (plan, source) =
            if numbering.is_empty() { loaded } else { self.load(numbering).await? };
        log_warnings(&plan, source);
        self.inheritance.withhold(plan.secret_variables());

        let switch = || *self.runnable.write() = merged(&self.current, &plan.tasks);
        let declared = node.redeclare_with(plan.declarations, switch).await;
        declared.map_err(|error| vec![with_remedy(&error)])?;
        self.current = plan.tasks;
        Ok(())
    }

    async fn load(&self, numbering: Numbering) -> Result<(Plan, Source), Vec<String>> {
        let file = self.file.clone();
        let loaded = tokio::task::spawn_blocking(move || file.load_over(&numbering)).await;
        loaded.map_err(|error| vec![error.to_string()])?.map_err(|refusal| match refusal {
            Refusal::Unreadable(why) => vec![why],
            Refusal::Mistakes(source, errors) => source.list(&errors),
        })
    }
}

/// Both sets of tasks. Where they share a key, the one `over` holds.
fn merged(under: &Tasks, over: &Tasks) -> Tasks {
    under.iter().chain(over).map(|(key, duty)| (key.clone(), duty.clone())).collect()
}
