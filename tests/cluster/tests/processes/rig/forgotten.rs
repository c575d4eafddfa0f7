//! What failing over to a replica that was behind may cost, and no more.

use std::collections::HashSet;
use std::ops::Range;

use campanile::Timestamp;
use campanile_simulation::history::{Execution, History, Record};
use campanile_simulation::{Promise, Violation, check};

#[derive(Default)]
pub(super) struct Forgotten(Vec<Failover>);

struct Failover {
    /// Commits of this stretch may have been lost.
    lag: Range<Timestamp>,
    /// The job and token of each run that the replica knew of.
    kept: HashSet<(String, i64)>,
}

impl Forgotten {
    pub fn add(&mut self, lag: Range<Timestamp>, kept: &[Record]) {
        let kept = kept.iter().map(|record| (record.job.clone(), record.number)).collect();
        self.0.push(Failover { lag, kept });
    }

    /// Whether it was claimed on a primary whose successor never heard of that. A run whose end
    /// alone was forgotten needs no excuse.
    fn lost_claim_of(&self, run: &Execution) -> bool {
        let next = self.0.iter().find(|it| run.claimed.is_some_and(|at| at < it.lag.end));
        next.is_some_and(|failover| !failover.kept.contains(&(run.job.clone(), run.token)))
    }

    /// The promises that a history breaks, other than through a lost claim or a lost request.
    pub fn check(&self, history: &History) -> Vec<Violation> {
        let mut history = history.clone();
        for action in &mut history.actions {
            let Range { start, end } = action.during;
            action.acknowledged &=
                !self.0.iter().any(|it| start < it.lag.end && it.lag.start < end);
        }
        let is_of_overlap =
            |it: &Violation| [Promise::Alone, Promise::Limits].contains(&it.promise);
        let mut violations = check(&history);
        let lost = Vec::from_iter(history.executions.extract_if(.., |it| self.lost_claim_of(it)));
        violations.retain(|it| !is_of_overlap(it) && !lost.iter().any(|run| excuses(run, it)));
        // The checker names only the first overlap of each job, so it looks again without those runs.
        violations.extend(check(&history).into_iter().filter(is_of_overlap));
        violations
    }
}

fn excuses(lost: &Execution, Violation { promise, message }: &Violation) -> bool {
    let names_it = message.contains(&format!("{}@{} ", lost.job, lost.token));
    match promise {
        // Its occurrence was dealt with a second time.
        Promise::Once | Promise::Accounted | Promise::Policies => names_it,
        // Its node may have started it after the new primary had given the job to another.
        Promise::Tokens => message.starts_with(&lost.to_string()),
        Promise::NothingLost => *message == format!("{lost} is not on record"),
        _ => false,
    }
}
