//! What the log says about a file that was taken.

use crate::plan::source::Source;
use crate::plan::{Plan, When};

pub(super) fn log_warnings(plan: &Plan, source: Source) {
    for warning in source.list(&plan.warnings) {
        tracing::warn!("{warning}");
    }
    for entry in &plan.entries {
        let note = match entry.when {
            When::SwitchedOff => "a line is switched off: its schedule can never fire",
            When::OnDemand => "has no schedule, and runs only when started by hand",
            When::Scheduled(_) | When::AtStart | When::After { .. } | When::Enqueued => continue,
        };
        tracing::info!(job = entry.job, "{note}");
    }
}
