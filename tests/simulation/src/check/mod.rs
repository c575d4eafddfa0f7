//! The checker: a history goes in, and the promises that it breaks come out.

mod alone;
mod backfills;
mod case;
mod forgotten;
mod graphs;
mod limits;
mod local;
mod lost;
mod once;
mod orders;
mod pauses;
mod pipelines;
mod promise;
mod schedules;
mod silent;
mod unique;

use case::{Case, Job};
pub use forgotten::Forgotten;
use promise::Verdict;
pub use promise::{Promise, Violation};

use crate::history::History;

/// Every way in which a history breaks the promises.
pub fn check(history: &History, forgotten: &Forgotten) -> Vec<Violation> {
    forgotten.excuse(history, check_strictly)
}

fn check_strictly(history: &History) -> Vec<Violation> {
    let (case, mut verdict) = (Case::new(history), Verdict::default());
    for check in [
        once::check,
        schedules::check,
        lost::check,
        alone::check,
        limits::check,
        orders::check,
        pauses::check,
        unique::check,
        backfills::check,
        silent::check,
        local::check,
        graphs::check,
        pipelines::check,
    ] {
        check(&case, &mut verdict);
    }
    verdict.0
}
