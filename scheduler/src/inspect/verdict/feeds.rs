//! Calendars in use whose feed is about to run out of dates.

use std::sync::Arc;

use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};

use super::facts::{Facts, ShortFeed};
use crate::error::Result;
use crate::model::{Entry, Flags, Moment, Space};
use crate::repository::Txn;
use crate::schedule::{Calendar, Calendars, Timing};
use crate::store::Scan;

const BATCH: usize = 1000;

struct Feed<'a> {
    name: &'a Arc<str>,
    last: Date,
    /// A month before its last date begins.
    short_from: Timestamp,
    /// When its last date ends.
    ends: Timestamp,
}

impl<'a> Feed<'a> {
    fn of((name, calendar): (&'a Arc<str>, &Calendar)) -> Option<Self> {
        let last = calendar.last_known_date()?;
        let begins = |date: Date| calendar.zone.time_zone().to_timestamp(date.into()).ok();
        let short_from = begins(last.saturating_sub(1.month()))?;
        Some(Self { name, last, short_from, ends: begins(last.tomorrow().ok()?)? })
    }

    /// Whether a trigger follows it beyond its last date.
    fn is_outlasted_by(&self, timing: &Timing, calendars: &Calendars) -> bool {
        timing.calendar.as_ref().is_some_and(|own| calendars.depends_on(own, self.name))
            && timing.last_bound().is_none_or(|end| end >= self.ends)
    }
}

/// Triggers are read only while a feed is short, and only until one is found for each such feed.
pub(super) async fn find(txn: &mut Txn<'_>, facts: &mut Facts) -> Result<()> {
    let calendars = facts.cluster.calendars.clone();
    let (mut short, ample): (Vec<_>, Vec<_>) = (calendars.iter().filter_map(Feed::of))
        .partition(|feed| Moment::from(feed.short_from) <= facts.now);
    ample.iter().for_each(|feed| facts.expire_at(feed.short_from.into()));

    let without = Flags::FINISHED | Flags::ORPHANED;
    let mut scan = Scan { with: Flags::CIVIL, without, ..Scan::of(Space::JOB) };
    while !short.is_empty() {
        let batch = txn.scan(&scan, BATCH).await?;
        let triggers = batch.iter().filter_map(|it| it.body.get::<Entry>()?.trigger.as_ref());
        for trigger in triggers {
            let used =
                short.extract_if(.., |it| it.is_outlasted_by(&trigger.spec.timing, &calendars));
            facts
                .short_feeds
                .extend(used.map(|it| ShortFeed { name: it.name.clone(), last: it.last }));
        }
        let Some(last) = batch.get(BATCH - 1) else { break };
        scan.after = Some(last.id.key.clone());
    }
    Ok(())
}
