use std::sync::Arc;

use jiff::Timestamp;

/// Records of runs that were written together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// Its place in time.
    pub id: PageId,
    /// Stands for its job if it has only one, and is [`Page::MIXED`] otherwise.
    pub shelf: i64,
    /// Whether it holds anything but successes. Such pages are rare and often asked for.
    pub troubled: bool,
    /// The [`Mark`]s of the jobs, nodes and outcomes in it, end to end.
    pub marks: Arc<[u8]>,
    /// How many records it holds.
    pub runs: u32,
    /// Until when trimming passes it over.
    pub held_until: Timestamp,
    /// The records, encoded; at most 1 MiB.
    pub data: Arc<[u8]>,
}

impl Page {
    /// The shelf of pages that hold several jobs.
    pub const MIXED: i64 = 0;
}

/// Names and orders pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PageId {
    /// When it was written.
    pub at: Timestamp,
    /// Tells apart pages of one instant.
    pub serial: i64,
}

/// A short hash by which a page can be ruled out without reading it.
pub type Mark = [u8; 4];

/// A selection of pages.
#[derive(Clone, Debug)]
pub struct PageQuery {
    /// The least id, inclusive.
    pub from: PageId,
    /// The greatest id, inclusive.
    pub until: PageId,
    /// Whether to go from `until` down rather than from `from` up.
    pub newest_first: bool,
    /// Only pages on this shelf. Its cost should not follow the size of other shelves.
    pub shelf: Option<i64>,
    /// Only troubled pages. Its cost should not follow the number of others.
    pub troubled: bool,
    /// At most three marks, each of which must occur in [`Page::marks`], at any offset.
    pub marks: Vec<Mark>,
    /// Only pages whose [`Page::held_until`] is at most this.
    pub released_by: Option<Timestamp>,
    /// The most pages to return.
    pub limit: usize,
}

impl PageQuery {
    /// The newest `limit` pages.
    pub fn newest(limit: usize) -> Self {
        let latest = Timestamp::constant(Timestamp::MAX.as_second(), 0);
        Self {
            from: PageId { at: Timestamp::UNIX_EPOCH, serial: i64::MIN },
            until: PageId { at: latest, serial: i64::MAX },
            newest_first: true,
            shelf: None,
            troubled: false,
            marks: Vec::new(),
            released_by: None,
            limit,
        }
    }
}
