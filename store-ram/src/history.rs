use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use campanile::store::{Changes, Page, PageId, PageQuery, StoreError, StoreResult};
use jiff::Timestamp;

/// The pages of one namespace.
#[derive(Default)]
pub(crate) struct History {
    pages: BTreeMap<PageId, Page>,
    shelves: BTreeSet<(i64, PageId)>,
    troubled: BTreeSet<PageId>,
    runs: u64,
    /// How many of the runs are held until each instant.
    held: BTreeMap<Timestamp, u64>,
}

impl History {
    pub(crate) fn pages(&self, query: &PageQuery) -> Vec<Page> {
        let PageQuery { from, until, .. } = *query;
        match query.shelf {
            _ if from > until => Vec::new(),
            // Rare as troubled pages are, one job's shelf is the narrower index.
            Some(shelf) if !(query.troubled && shelf == Page::MIXED) => {
                let ids = self.shelves.range((shelf, from)..=(shelf, until));
                select(ids.map(|(_, id)| &self.pages[id]), query)
            }
            _ if query.troubled => {
                select(self.troubled.range(from..=until).map(|id| &self.pages[id]), query)
            }
            _ => select(self.pages.range(from..=until).map(|(_, page)| page), query),
        }
    }

    pub(crate) fn released_runs(&self, now: Timestamp) -> u64 {
        let held = self.held.range((Bound::Excluded(now), Bound::Unbounded));
        self.runs - held.map(|(_, runs)| runs).sum::<u64>()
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
        self.shelves.insert((page.shelf, page.id));
        if page.troubled {
            self.troubled.insert(page.id);
        }
        self.runs += u64::from(page.runs);
        *self.held.entry(page.held_until).or_default() += u64::from(page.runs);
    }

    fn remove(&mut self, id: &PageId) {
        let Some(page) = self.pages.remove(id) else { return };
        self.shelves.remove(&(page.shelf, page.id));
        self.troubled.remove(id);
        self.runs -= u64::from(page.runs);
        if let Entry::Occupied(mut held) = self.held.entry(page.held_until) {
            *held.get_mut() -= u64::from(page.runs);
            if *held.get() == 0 {
                held.remove();
            }
        }
    }
}

fn select<'a>(
    oldest_first: impl DoubleEndedIterator<Item = &'a Page>,
    query: &PageQuery,
) -> Vec<Page> {
    let matches = oldest_first.filter(|page| {
        query.shelf.is_none_or(|shelf| page.shelf == shelf)
            && (page.troubled || !query.troubled)
            && query.released_by.is_none_or(|instant| page.held_until <= instant)
            && query.marks.iter().all(|mark| page.marks.array_windows().any(|it| it == mark))
    });
    if query.newest_first {
        matches.rev().take(query.limit).cloned().collect()
    } else {
        matches.take(query.limit).cloned().collect()
    }
}
