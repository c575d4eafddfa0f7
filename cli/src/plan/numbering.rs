//! Which of a job's triggers each of its lines is.
//!
//! Lines with one command differ only in their schedules, which people edit, and in their order,
//! which a new line shifts. So a line finds its trigger, and with it its pause, among those stored.

use std::collections::{HashMap, HashSet};

use campanile::Client;
use campanile::inspect::{Paging, TriggerFilter, TriggerInfo, TriggerState};
use campanile::schedule::{Schedule, Timing};

/// The triggers that earlier versions of a crontab left in the store, by job.
#[derive(Default)]
pub(crate) struct Numbering(HashMap<String, Vec<Stored>>);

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

    /// For each line, the index of the stored trigger most like it, or else the lowest one free.
    pub(super) fn indexes(&self, job: &str, lines: &[&Timing]) -> Vec<usize> {
        let mut stored: Vec<_> = self.0.get(job).into_iter().flatten().collect();
        stored.sort_by_key(|it| (it.orphaned, it.index));
        let (mut found, mut taken) = (vec![None; lines.len()], HashSet::new());
        let likenesses: [fn(&Timing) -> Vec<&str>; 3] = [words, days, |_| Vec::new()];
        for likeness in likenesses {
            let mut alike: HashMap<_, Vec<_>> = HashMap::new();
            for it in stored.iter().rev().filter(|it| !taken.contains(&it.index)) {
                alike.entry(likeness(&it.timing)).or_default().push(it.index);
            }
            for (index, line) in found.iter_mut().zip(lines).filter(|(index, _)| index.is_none()) {
                *index = alike.get_mut(&likeness(line)).and_then(Vec::pop);
                taken.extend(*index);
            }
        }
        let mut free = (0..).filter(|index| !taken.contains(index));
        found.into_iter().filter_map(|index| index.or_else(|| free.next())).collect()
    }
}

impl Stored {
    fn of(trigger: &TriggerInfo) -> Option<Self> {
        let index = match trigger.key.strip_prefix(&trigger.job)? {
            "" => 0,
            suffix => suffix.strip_prefix('.')?.parse::<usize>().ok()?.checked_sub(1)?,
        };
        let timing = trigger.timing.clone().filter(|_| trigger.declared)?;
        Some(Self { index, orphaned: trigger.state == TriggerState::Orphaned, timing })
    }
}

/// The fields of the expression, and then the zone.
fn words(timing: &Timing) -> Vec<&str> {
    let Schedule::Cron(cron) = &timing.schedule else { return Vec::new() };
    cron.as_str().split_whitespace().chain([timing.zone.name()]).collect()
}

/// The same, less the time of day.
fn days(timing: &Timing) -> Vec<&str> {
    let words = words(timing);
    let time_fields = if words.len() > 6 { 3 } else { 2 };
    words.into_iter().skip(time_fields).collect()
}

/// The key of a job's trigger that has no name: the job's own for the first, then `job.2` and on.
pub(super) fn trigger_key(job: &str, index: usize) -> String {
    if index == 0 { job.to_owned() } else { format!("{job}.{}", index + 1) }
}
