//! The keys of triggers that have no name: the lines of a crontab, and some of a jobs file.
//!
//! Such triggers of one job differ only in their schedules, which people edit, and in their order,
//! which a new one shifts. So each finds its key, and with it its pause, among those stored.

use std::collections::{HashMap, HashSet};

use campanile::Client;
use campanile::inspect::{Paging, TriggerFilter, TriggerInfo, TriggerState};
use campanile::schedule::{Schedule, Timing};
use serde_json::json;

/// The triggers that earlier versions of a file left in the store, by job.
#[derive(Default)]
pub(crate) struct Numbering(HashMap<String, Vec<Stored>>);

/// A trigger as a file has it.
pub(super) struct Unkeyed<'a> {
    pub(super) name: Option<&'a str>,
    pub(super) timing: &'a Timing,
}

/// Two timings are alike if one of these gives the same for both. The closest likeness comes first.
const LIKENESSES: [fn(&Timing) -> String; 5] = [
    |timing| json!(timing).to_string(),
    |timing| format!("{} {}", schedule(timing), timing.zone.name()),
    schedule,
    |timing| format!("{} {}", days(timing), timing.zone.name()),
    |_| String::new(),
];

struct Stored {
    /// 0 for `KEY`, 1 for `KEY.2`.
    index: usize,
    orphaned: bool,
    timing: Timing,
}

impl Numbering {
    pub(crate) async fn read(client: &Client) -> campanile::Result<Self> {
        let (mut numbering, mut paging) = (Self::default(), Paging::first(Paging::MOST));
        loop {
            let page = client.triggers(&TriggerFilter::default(), &paging).await?;
            for trigger in page.items {
                if let Some(stored) = Stored::of(&trigger) {
                    numbering.0.entry(trigger.job).or_default().push(stored);
                }
            }
            paging.cursor = page.next;
            if paging.cursor.is_none() {
                return Ok(numbering);
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A trigger without a name gets the key of the stored trigger most like it, or else that of
    /// its position, or else the lowest one free.
    pub(super) fn keys(&self, job: &str, triggers: &[Unkeyed]) -> Vec<String> {
        let named = |trigger: &Unkeyed| Some(format!("{job}.{}", trigger.name?));
        let mut keys: Vec<_> = triggers.iter().map(named).collect();
        // A name can be a number too.
        let mut taken: HashSet<_> =
            keys.iter().flatten().filter_map(|key| index_of(job, key)).collect();

        let mut stored: Vec<_> = self.0.get(job).into_iter().flatten().collect();
        stored.sort_by_key(|it| (it.orphaned, it.index));
        for likeness in LIKENESSES {
            stored.retain(|it| !taken.contains(&it.index));
            if stored.is_empty() {
                break;
            }
            let mut alike: HashMap<_, Vec<_>> = HashMap::new();
            for it in stored.iter().rev() {
                alike.entry(likeness(&it.timing)).or_default().push(it.index);
            }
            for (key, trigger) in keys.iter_mut().zip(triggers).filter(|(key, _)| key.is_none()) {
                let index = alike.get_mut(&likeness(trigger.timing)).and_then(Vec::pop);
                *key = index.map(|index| trigger_key(job, index));
                taken.extend(index);
            }
        }

        for (position, key) in keys.iter_mut().enumerate() {
            if key.is_none() && taken.insert(position) {
                *key = Some(trigger_key(job, position));
            }
        }
        let mut free = (0..).filter(|index| !taken.contains(index)).map(|it| trigger_key(job, it));
        keys.into_iter().filter_map(|key| key.or_else(|| free.next())).collect()
    }
}

impl Stored {
    fn of(trigger: &TriggerInfo) -> Option<Self> {
        let index = index_of(&trigger.job, &trigger.key)?;
        let timing = trigger.timing.clone().filter(|_| trigger.declared)?;
        Some(Self { index, orphaned: trigger.state == TriggerState::Orphaned, timing })
    }
}

/// The schedule as text, whatever blanks an expression was written with.
fn schedule(timing: &Timing) -> String {
    match &timing.schedule {
        Schedule::Cron(cron) => Vec::from_iter(cron.as_str().split_whitespace()).join(" "),
        other => json!(other).to_string(),
    }
}

/// An expression less its time of day. Of any other schedule, only its kind.
fn days(timing: &Timing) -> String {
    let Schedule::Cron(cron) = &timing.schedule else {
        return format!("{:?}", std::mem::discriminant(&timing.schedule));
    };
    let fields = Vec::from_iter(cron.as_str().split_whitespace());
    let time_fields = if fields.len() > 5 { 3 } else { 2 };
    fields.get(time_fields..).unwrap_or_default().join(" ")
}

/// The reverse of [`trigger_key`].
fn index_of(job: &str, key: &str) -> Option<usize> {
    let index = match key.strip_prefix(job)? {
        "" => 0,
        suffix => suffix.strip_prefix('.')?.parse::<usize>().ok()?.checked_sub(1)?,
    };
    (trigger_key(job, index) == key).then_some(index)
}

/// The key of a job's trigger that has no name: the job's own for the first, then `job.2` and on.
pub(super) fn trigger_key(job: &str, index: usize) -> String {
    if index == 0 { job.to_owned() } else { format!("{job}.{}", index + 1) }
}
