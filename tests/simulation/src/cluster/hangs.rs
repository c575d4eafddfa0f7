//! A job and a hook that hang for as long as the storm lasts, and a bystander that must not notice.

use std::time::Duration;

use campanile::schedule::{Schedule, Timing};
use campanile::{Declarations, JobDef, JobOptions, Overlap, Timestamp, Trigger};

use crate::history::{History, JobTerms, TriggerTerms};

pub(super) const HOG: &str = "hog";
pub(super) const FAILING: &str = "failing";
pub(super) const HOOK: &str = "hook";
pub(super) const BYSTANDER: &str = "bystander";

/// Each job, with its schedule if it has one.
fn jobs() -> [(&'static str, JobOptions, Option<Timing>); 4] {
    let every = |step: u8| {
        let cron = Schedule::cron(format!("0/{step} * * * * ?").as_str());
        Some(Timing::new(cron.expect("a valid expression")))
    };
    let plain = JobOptions::default;
    [
        (HOG, plain().overlap(Overlap::Allow), every(4)),
        (FAILING, plain().on_failure(HOOK), every(3)),
        (HOOK, plain().overlap(Overlap::Allow), None),
        (BYSTANDER, plain(), every(5)),
    ]
}

/// `max_slots` is how many slots the job that hangs is allowed, if not the default.
pub(super) fn declare(all: &mut Declarations, kind: &str, max_slots: Option<u32>) {
    for (key, mut options, timing) in jobs() {
        options.max_slots = max_slots.filter(|_| key == HOG);
        all.job(JobDef::of_kind(key, kind, ()).options(options));
        if let Some(timing) = timing {
            all.trigger(Trigger::for_job(key, key, timing));
        }
    }
}

pub(super) fn add_terms(history: &mut History, kind: &str, stored_by: Timestamp) {
    for (key, JobOptions { overlap, .. }, timing) in jobs() {
        let terms = JobTerms {
            overlap,
            kind: kind.into(),
            rerun: true,
            is_hook: key == HOOK,
            ..JobTerms::default()
        };
        history.jobs.insert(key.into(), terms);
        if let Some(timing) = timing {
            let (job, timings, threshold) = (key.into(), vec![timing], Duration::from_secs(60));
            let terms = TriggerTerms { job, timings, threshold, stored_by, ..Default::default() };
            history.triggers.insert(key.into(), terms);
        }
    }
}
