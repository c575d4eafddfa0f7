use std::collections::{BTreeMap, BTreeSet};

use campanile::store::{Changes, Page, PageId, PageQuery, StoreError, StoreResult};
use jiff::Timestamp;

/// The pages of one namespace.
#[derive(Default)]
pub(crate) struct History {
    pages: BTreeMap<PageId, Page>,
    by_job: BTreeSet<(i64, PageId)>,
    troubled: BTreeSet<PageId>,
}

impl History {
    pub(crate) fn pages(&self, query: &PageQuery) -> Vec<Page> {
        let PageQuery { from, until, .. } = *query;
        match query.job_hash {
            _ if from > until => Vec::new(),
            // Rare as troubled pages are, one job's pages are the narrower index.
            Some(job_hash) if !(query.troubled && job_hash == Page::SEVERAL_JOBS) => {
                let ids = self.by_job.range((job_hash, from)..=(job_hash, until));
                select(ids.map(|(_, id)| &self.pages[id]), query)
            }
            _ if query.troubled => {
                select(self.troubled.range(from..=until).map(|id| &self.pages[id]), query)
            }
            _ => select(self.pages.range(from..=until).map(|(_, page)| page), query),
        }
    }

    pub(crate) fn released_sizes(&self, now: Timestamp) -> Vec<(i64, u64)> {
        let mut sizes = BTreeMap::new();
        for page in self.pages.values().filter(|page| page.held_until <= now) {
            *sizes.entry(page.source).or_default() += u64::from(page.runs);
        }
        sizes.into_iter().collect()
    }

    pub(crate) fn check(&self, changes: &Changes) -> StoreResult<()> {
        let (mut removed, mut added) = (BTreeSet::new(), BTreeSet::new());
        let exists = |id: &PageId| self.pages.contains_key(id);
        let applies = changes.remove_pages.iter().all(|id| exists(id) && removed.insert(id))
            && changes
                .add_pages
                .iter()
                .all(|Page { id, .. }| (!exists(id) || removed.contains(id)) && added.insert(id));
        applies.then_some(()).ok_or(StoreError::Conflict)
    }

    pub(crate) fn apply(&mut self, changes: &Changes) {
        changes.remove_pages.iter().for_each(|id| self.remove(id));
        changes.add_pages.iter().for_each(|page| self.add(page));
    }

    fn add(&mut self, page: &Page) {
        self.pages.insert(page.id, page.clone());
        self.by_job.insert((page.job_hash, page.id));
        if page.troubled {
            self.troubled.insert(page.id);
        }
    }

    fn remove(&mut self, id: &PageId) {
        let Some(page) = self.pages.remove(id) else { return };
        self.by_job.remove(&(page.job_hash, page.id));
        self.troubled.remove(id);
    }
}

fn select<'a>(
    oldest_first: impl DoubleEndedIterator<Item = &'a Page>,
    query: &PageQuery,
) -> Vec<Page> {
    let matches = oldest_first.filter(|page| {
        query.job_hash.is_none_or(|job_hash| page.job_hash == job_hash)
            && (query.sources.is_empty() || query.sources.contains(&page.source))
            && query.begun_by.is_none_or(|instant| page.covers_from <= instant)
            && (page.troubled || !query.troubled)
            && query.released_by.is_none_or(|instant| page.held_until <= instant)
            && query
                .fingerprints
                .iter()
                .all(|wanted| page.fingerprints.array_windows().any(|it| it == wanted))
    });
    if query.newest_first {
        matches.rev().take(query.limit).cloned().collect()
    } else {
        matches.take(query.limit).cloned().collect()
    }
}
