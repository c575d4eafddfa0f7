//! The methods that set a job's options, the same on every builder that carries a job.

use std::time::Duration;

use crate::model::key::{clip, key_fault, name_fault, word_fault};
use crate::model::{Backoff, IfWaiting, Inherits, JobOptions};
use crate::schedule::format_duration;

pub(crate) const LONGEST_DESCRIPTION: usize = 2000;
const MOST_KEYS: usize = 8;

/// Needs the methods `options_mut` and `inherits_mut`.
macro_rules! job_option_setters {
    () => {
        /// What happens when the job is due while it runs. By default the fire waits.
        #[must_use]
        pub fn overlap(mut self, overlap: $crate::Overlap) -> Self {
            self.options_mut().overlap = overlap;
            self.inherits_mut().into_iter().for_each(|it| it.own_overlap = true);
            self
        }

        /// Cancels a run that takes longer, which counts as a failure.
        #[must_use]
        pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
            self.options_mut().timeout = Some(timeout);
            self
        }

        /// Cancels a run that goes this long without a [sign of life](crate::Context::heartbeat).
        /// That counts as a timeout.
        #[must_use]
        pub fn heartbeat_timeout(mut self, silence: std::time::Duration) -> Self {
            self.options_mut().heartbeat_timeout = Some(silence);
            self
        }

        /// How often a failed run is tried again before it becomes a dead letter. The default is
        /// 10 for an enqueued job. A scheduled job has none, and then leaves no dead letter.
        #[must_use]
        pub fn retries(mut self, retries: u32) -> Self {
            self.options_mut().retries = Some(retries);
            self
        }

        /// The wait before the first retry, which doubles for each further one up to `longest`.
        #[must_use]
        pub fn backoff(mut self, first: std::time::Duration, longest: std::time::Duration) -> Self {
            self.options_mut().backoff = $crate::Backoff::new(first, longest);
            self.inherits_mut().into_iter().for_each(|it| it.own_backoff = true);
            self
        }

        /// Whether a run that a crash or a shutdown cut off starts again, as it does by default.
        #[must_use]
        pub fn rerun(mut self, rerun: bool) -> Self {
            self.options_mut().rerun = Some(rerun);
            self
        }

        /// How long after its node's last check-in a run is taken over: at least one lease. The
        /// default grows from one lease to five minutes with what a takeover would waste.
        #[must_use]
        pub fn takeover_after(mut self, wait: std::time::Duration) -> Self {
            self.options_mut().takeover_after = Some(wait);
            self
        }

        /// The most slots that its runs hold on one node, which matters if they may overlap. By
        /// default a job with a trigger holds up to half, while the node has other scheduled jobs.
        #[must_use]
        pub fn max_slots(mut self, slots: u32) -> Self {
            self.options_mut().max_slots = Some(slots);
            self
        }

        /// Runs the job only on nodes that have this tag.
        #[must_use]
        pub fn requires_tag(mut self, tag: &str) -> Self {
            self.options_mut().requires_tag = Some(tag.into());
            self
        }

        /// Runs the job apart from every other that has this key, across the cluster.
        #[must_use]
        pub fn exclusive_key(mut self, key: &str) -> Self {
            self.options_mut().exclusive_key = Some(key.into());
            self
        }

        /// Gives the job a value for a key, such as `("tenant", "acme")`. The key's
        /// [limit](crate::LimitScope::Key) holds for each value by itself, and due jobs of one value
        /// and priority start in the order in which they were enqueued.
        #[must_use]
        pub fn with_key(mut self, name: &str, value: impl std::fmt::Display) -> Self {
            self.options_mut().keys.insert(name.into(), value.to_string().into());
            self
        }

        /// Whether an enqueued job that waits to be tried again holds back those behind it at its
        /// keys. By default they go on meanwhile. A dead letter holds nothing back.
        #[must_use]
        pub fn strict_order(mut self, strict: bool) -> Self {
            self.options_mut().strict_order = strict;
            self
        }

        /// Reports the job as overdue when it goes this long without a success.
        #[must_use]
        pub fn must_succeed_within(mut self, period: std::time::Duration) -> Self {
            self.options_mut().must_succeed_within = Some(period);
            self
        }

        /// Starts the stored job with this key, once for the cluster and with an
        /// [`Alert`](crate::Alert) as its arguments, when this one fails for good or is overdue.
        #[must_use]
        pub fn on_failure(mut self, job: &str) -> Self {
            self.options_mut().on_failure = Some(job.into());
            self
        }

        /// Starts the stored job with this key, with an [`Alert`](crate::Alert) of the kind
        /// [`Recovery`](crate::AlertKind::Recovery), at this one's first success after it has
        /// failed for good or been overdue.
        #[must_use]
        pub fn on_recovery(mut self, job: &str) -> Self {
            self.options_mut().on_recovery = Some(job.into());
            self
        }

        /// For a job that others name in `on_failure`: it is told of one that keeps failing at once,
        /// and then at intervals that grow from five minutes to twelve hours, with what came in
        /// between [folded](Self::fold_alerts). The enqueued jobs of a kind count as one job.
        #[must_use]
        pub fn space_alerts(mut self, space: bool) -> Self {
            self.options_mut().space_alerts = space;
            self
        }

        /// For a job that others name in `on_failure`: each of them has one alert on its way at a
        /// time, and later ones are folded into one with a [count](crate::Alert::count). By default
        /// it runs once for every alert.
        #[must_use]
        pub fn fold_alerts(mut self, fold: bool) -> Self {
            self.options_mut().fold_alerts = fold;
            self
        }
    };
}

pub(crate) use job_option_setters;

impl JobOptions {
    job_option_setters!();

    fn options_mut(&mut self) -> &mut Self {
        self
    }

    fn inherits_mut(&mut self) -> Option<&mut Inherits> {
        None
    }

    pub(crate) fn faults(&self, lease: Duration) -> Vec<String> {
        let mut faults = Vec::new();
        for (name, duration) in [
            ("timeout", self.timeout),
            ("must_succeed_within", self.must_succeed_within),
            ("heartbeat_timeout", self.heartbeat_timeout),
            ("wait_for", self.wait_for),
        ] {
            if duration.is_some_and(|duration| duration < Duration::from_millis(1)) {
                faults.push(format!("{name} must be at least a millisecond"));
            }
        }
        if self.takeover_after.is_some_and(|wait| wait < lease) {
            let lease = format_duration(lease);
            faults.push(format!("takeover_after must be at least one lease, which is {lease}"));
        }
        let tuned = [self.unique_for.is_some(), self.debounces(), self.longest_wait.is_some()];
        let misfits = [
            (
                self.unique_key.is_none() && tuned.contains(&true),
                "unique_for, if_waiting and longest_wait need a unique_key",
            ),
            (
                self.debounces() && self.unique_for.is_some(),
                "unique_for needs if_waiting to be keep: the others always run again after a job has ended",
            ),
            (
                self.longest_wait.is_some() && self.if_waiting != IfWaiting::Reschedule,
                "longest_wait needs if_waiting to be reschedule",
            ),
        ];
        faults.extend(misfits.into_iter().filter(|it| it.0).map(|it| it.1.into()));
        let durations = [
            self.timeout,
            self.heartbeat_timeout,
            self.must_succeed_within,
            self.takeover_after,
            self.unique_for,
            self.longest_wait,
            self.wait_for,
        ];
        faults.extend(too_long(durations.into_iter().flatten().chain([self.backoff.longest])));
        if self.max_slots == Some(0) {
            faults.push("max_slots of 0 would stop the job: pause it instead".into());
        }
        if self.backoff.longest < self.backoff.first {
            faults.push("backoff's longest wait is shorter than its first".into());
        }
        let mut check =
            |name: &str, fault: Option<String>| faults.extend(fault.map(|f| format!("{name} {f}")));
        check("the required tag", self.requires_tag.as_deref().and_then(word_fault));
        check("the exclusive key", self.exclusive_key.as_deref().and_then(name_fault));
        for (name, value) in &self.keys {
            let equals = name.contains('=').then(|| "must not hold a `=`".into());
            check("the name of a key", word_fault(name).or(equals));
            check(&format!("the value of the key {:?}", clip(name, 64)), name_fault(value));
        }
        let keys = self.keys.len();
        check(
            "it",
            (keys > MOST_KEYS).then(|| format!("has {keys} keys, and the limit is {MOST_KEYS}")),
        );
        check("the de-duplication key", self.unique_key.as_deref().and_then(name_fault));
        check("the key in on_failure", self.on_failure.as_deref().and_then(key_fault));
        check("a key in after", self.after.iter().find_map(|key| key_fault(key)));
        check("the key in on_recovery", self.on_recovery.as_deref().and_then(key_fault));
        faults.extend(description_fault(self.description.as_deref()));
        faults
    }
}

impl Backoff {
    /// Doubles from `first` up to `longest`.
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest }
    }
}

pub(crate) fn too_long(mut durations: impl Iterator<Item = Duration>) -> Option<String> {
    const CENTURY: Duration = Duration::from_secs(36_525 * 86_400);
    durations
        .any(|duration| duration > CENTURY)
        .then(|| "a duration is longer than 100 years".into())
}

pub(crate) fn description_fault(description: Option<&str>) -> Option<String> {
    let length = description?.len();
    (length > LONGEST_DESCRIPTION).then(|| {
        format!("the description is {length} bytes long, and the limit is {LONGEST_DESCRIPTION}")
    })
}
