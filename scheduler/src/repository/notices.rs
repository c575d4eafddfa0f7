//! Delivering notices.
//!
//! A commit delivers its own as far as it can without waiting for a lock, and stores the rest as
//! chores. So jobs that end together never queue on the row of their batch or their follower.

use std::ops::Range;
use std::time::Duration;

use super::Txn;
use crate::error::Result;
use crate::model::{Announcement, Chore, Notice, Party, TiePage, Via};
use crate::rules::chores::BATCH;
use crate::rules::claim::WHILE_BROKEN;
use crate::rules::{notices, ties};
use crate::store::Lock;

/// How many notices one commit delivers.
const MOST_DELIVERED: usize = 5000;
/// How far one commit follows notices that cause others, as a cancel does along a chain.
const MOST_ROUNDS: usize = 16;
/// How long a notice waits for a record that another transaction holds.
const WHILE_BUSY: Duration = Duration::from_millis(10);

impl Txn<'_> {
    /// A commit does this by itself. Whoever keeps records as they will be written calls it first.
    pub async fn deliver_notices(&mut self) -> Result<()> {
        // A caller's transaction may stay open for long, and would hold the recipients meanwhile.
        let mut room = if self.enlisted { 0 } else { MOST_DELIVERED };
        let (mut busy, mut broken) = (Vec::new(), Vec::new());
        for _ in 0..MOST_ROUNDS {
            let count = self.records.notices.len().min(room);
            if count == 0 {
                break;
            }
            room -= count;
            let due: Vec<_> = self.records.notices.drain(..count).collect();
            self.gather(Lock::Skip, |records, needed| {
                due.iter().for_each(|notice| notices::needs(records, notice, needed));
            })
            .await?;
            for notice in due {
                let records = &self.records;
                if records.any_busy(|needed| notices::needs(records, &notice, needed)) {
                    busy.push(notice);
                } else if records.fault(&notice.recipient()).is_some() {
                    broken.push(notice);
                } else {
                    notices::deliver(&mut self.records, notice);
                }
            }
        }
        let rest = std::mem::take(&mut self.records.notices);
        self.postpone(&rest, Duration::ZERO);
        // On a test's clock, which stands still, any wait would last until the test moves it.
        let still = self.repository.clock.stands_still();
        self.postpone(&busy, if still { Duration::ZERO } else { WHILE_BUSY });
        self.postpone(&broken, WHILE_BROKEN);
        Ok(())
    }

    fn postpone(&mut self, notices: &[Notice], by: Duration) {
        for notices in notices.chunks(BATCH) {
            let chore = Chore::Deliver { notices: notices.to_vec() };
            self.records.add_chore(chore, Via::Any, self.records.now + by);
        }
    }

    /// Sends an announcement along the first of these pages. Returns the pages that are left, which
    /// begin with any that cannot be read.
    pub(super) async fn announce(
        &mut self,
        from: &Party,
        what: Announcement,
        mut pages: Range<u32>,
    ) -> Result<Range<u32>> {
        let first = pages.clone().take(BATCH.div_ceil(TiePage::SIZE));
        let ids: Vec<_> = first.map(|page| from.page(ties::audience(what), page)).collect();
        self.load(ids.clone(), Lock::None).await?;
        for id in &ids {
            if let Some(why) = self.records.fault(id) {
                tracing::error!(key = &*from.id().key, why, "a list of jobs cannot be read");
                break;
            }
            let page = self.records.get::<TiePage>(id).cloned();
            page.inspect(|page| ties::tell(&mut self.records, &page.0, what));
            pages.start += 1;
        }
        Ok(pages)
    }
}
