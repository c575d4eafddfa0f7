//! Bringing a cluster to rest, and giving its history to the checker.

use std::collections::BTreeMap;

use campanile::inspect::{Paging, RunFilter};
use campanile::{Outcome, Overlap, Timestamp};
use campanile_cluster_tests::{KIND, NOT_STARTED, TriggerPlan};
use campanile_simulation::history::{Execution, History, JobTerms, TriggerTerms};
use campanile_simulation::{Promise, read_records};
use campanile_tests::{PATIENCE, eventually};

use super::{Cluster, millis};

impl Cluster {
    /// Waits until every trigger fires again, stops the nodes, and asserts that no promise was
    /// broken. The test must have ended its faults.
    pub async fn verify(&self) -> History {
        self.release();
        let mut restarts = 0..8;
        loop {
            let calm = Timestamp::now();
            self.fires_after(calm).await;
            self.dead_nodes_hold_nothing().await;
            self.stop().await;
            let history = self.history(calm).await;
            let violations = campanile_simulation::check(&history, &self.forgotten.borrow());
            if violations.is_empty() {
                self.nothing_went_wrong_inside();
                return history;
            }
            // A rerun or an enqueued job that the stop came before is not lost yet.
            let owed = violations.iter().all(|it| it.promise == Promise::NothingLost);
            let lines = Vec::from_iter(violations.iter().take(20).map(ToString::to_string));
            assert!(owed && restarts.next().is_some(), "{}", lines.join("\n"));
            self.start::<1>().await;
        }
    }

    async fn dead_nodes_hold_nothing(&self) {
        let mut dead = self.nodes();
        dead.retain(|node| node.exit().is_some());
        let running = RunFilter::default().outcome(Outcome::Running);
        eventually("the runs of dead nodes to be taken over", async || {
            let runs = self.client().await.runs(&running, &Paging::first(Paging::MOST)).await;
            let mut holders = runs.ok()?.items.into_iter().filter_map(|run| run.node);
            holders.all(|holder| dead.iter().all(|node| node.name != holder)).then_some(())
        })
        .await;
    }

    async fn stop(&self) {
        let mut live = self.nodes();
        live.retain(|node| node.exit().is_none());
        live.iter().for_each(|node| node.terminate());
        for node in live {
            node.exited().await;
        }
    }

    fn nothing_went_wrong_inside(&self) {
        for node in self.nodes() {
            let log = node.log();
            assert!(!log.contains("panicked") && !log.contains(" ERROR "), "{}: {log}", node.name);
            let code = node.exit().and_then(|status| status.code());
            assert!(code.is_none_or(|code| [0, 1, NOT_STARTED.into()].contains(&code)), "{log}");
        }
    }

    /// Every occurrence up to `calm` must be accounted for. Nothing need be on time.
    pub async fn history(&self, calm: Timestamp) -> History {
        let (client, executions) = (self.client().await, self.runs());
        // A node stores all its triggers before it runs anything.
        let stored_by = executions.first().expect("something ran").during.start;
        let trigger = |(key, plan): (&String, &TriggerPlan)| {
            let (job, timings) = (plan.job.clone(), vec![plan.timing.clone()]);
            let misfire = plan.options.misfire;
            (key.clone(), TriggerTerms { job, timings, misfire, stored_by, ..Default::default() })
        };
        History {
            jobs: self.job_terms(),
            triggers: self.plan.triggers.iter().map(trigger).collect(),
            limits: self.plan.limits.clone(),
            records: eventually("the history", async || read_records(client).await).await,
            actions: self.actions.borrow().clone(),
            faults: self.nodes().iter().flat_map(|node| node.freezes()).collect(),
            calm: calm..calm + PATIENCE,
            tolerance: PATIENCE,
            waking: millis(500),
            executions,
            ..History::default()
        }
    }

    fn job_terms(&self) -> BTreeMap<String, JobTerms> {
        let declared = self.plan.jobs.iter().map(|(key, job)| {
            let exclusive_key = job.options.exclusive_key.as_deref().map(Into::into);
            let rerun = job.options.rerun.unwrap_or(true);
            (
                key.clone(),
                JobTerms {
                    overlap: job.options.overlap,
                    exclusive_key,
                    rerun,
                    ..JobTerms::default()
                },
            )
        });
        let enqueued = JobTerms { overlap: Overlap::Wait, rerun: true, ..JobTerms::default() };
        declared.chain([(KIND.into(), enqueued)]).collect()
    }
}

/// Asserts that no run was cut off or started again.
pub fn assert_undisturbed(history: &History) {
    let plain = |outcome, attempt| (outcome, attempt) == (Outcome::Succeeded, 1);
    let odd = history
        .records
        .iter()
        .find(|record| record.claimed && !plain(record.outcome, record.attempt));
    assert_eq!(odd, None);
}

/// The runs of one job.
pub fn runs_of<'a>(history: &'a History, job: &str) -> Vec<&'a Execution> {
    history.executions.iter().filter(|run| run.job == job).collect()
}
