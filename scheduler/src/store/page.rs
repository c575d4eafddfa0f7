use std::sync::Arc;

use jiff::Timestamp;

/// Records of runs that were written together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// Its place in time.
    pub id: PageId,
    /// The hash of its job's key if it has only one job, or of the bucket that all its jobs are in.
    /// Otherwise [`Page::SEVERAL_JOBS`].
    pub job_hash: i64,
    /// Stands for what its records came from. Trimming takes from the largest sources first.
    pub source: i64,
    /// Whether it holds anything but successes. Such pages are rare and often asked for.
    pub troubled: bool,
    /// The earliest instant at which one of its runs was due or started.
    pub covers_from: Timestamp,
    /// When the last of its runs ended. Those of a troubled page all ended then.
    pub covers_until: Timestamp,
    /// The [`Fingerprint`]s of the jobs, groups, kinds, nodes and outcomes in it, end to end.
    pub fingerprints: Arc<[u8]>,
    /// How many records it holds.
    pub runs: u32,
    /// Until when trimming passes it over.
    pub held_until: Timestamp,
    /// What a listing shows of its records, as JSON that a database's views can read. At most 2 MiB.
    pub summary: Arc<[u8]>,
    /// The rest of its records, such as results and output, in binary. At most 1 MiB.
    pub details: Arc<[u8]>,
}

impl Page {
    /// The [`job_hash`](Self::job_hash) of pages that may hold any job.
    pub const SEVERAL_JOBS: i64 = 0;
}

/// Names and orders pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PageId {
    /// When it was written.
    pub at: Timestamp,
    /// Tells apart pages of one instant.
    pub serial: i64,
}

/// A short hash of a name, by which a page can be ruled out without reading it.
pub type Fingerprint = [u8; 4];

/// A selection of pages.
#[derive(Clone, Debug)]
pub struct PageQuery {
    /// The least id, inclusive.
    pub from: PageId,
    /// The greatest id, inclusive.
    pub until: PageId,
    /// Whether to go from `until` down rather than from `from` up.
    pub newest_first: bool,
    /// Only pages with this [`Page::job_hash`]. Its cost should not follow the number of others.
    pub job_hash: Option<i64>,
    /// Only pages of these sources, unless there is none. At most 500.
    pub sources: Vec<i64>,
    /// Only troubled pages. Its cost should not follow the number of others.
    pub troubled: bool,
    /// At most five fingerprints, each of which must occur in [`Page::fingerprints`], at any offset.
    pub fingerprints: Vec<Fingerprint>,
    /// Only pages whose [`Page::covers_from`] is at most this.
    pub begun_by: Option<Timestamp>,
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
            job_hash: None,
            sources: Vec::new(),
            troubled: false,
            fingerprints: Vec::new(),
            begun_by: None,
            released_by: None,
            limit,
        }
    }

    /// The oldest `limit` pages.
    pub fn oldest(limit: usize) -> Self {
        Self { newest_first: false, ..Self::newest(limit) }
    }

    /// Leaves out this page, and all that come before it in the query's order.
    pub fn go_past(&mut self, id: PageId) {
        match self.newest_first {
            true => self.until = PageId { serial: id.serial.saturating_sub(1), ..id },
            false => self.from = PageId { serial: id.serial.saturating_add(1), ..id },
        }
    }
}
