//! What is known of the jobs and batches that wait for one another.

use std::collections::BTreeMap;
use std::ops::Range;

use campanile::inspect::{BatchState, JobFilter, JobOrigin, JobState, Paging};
use campanile::{Client, Result, Timestamp};

/// An enqueued job by its key, or a batch by its name. Only keys hold a `/`.
pub type Name = String;

/// The graphs of one history.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graphs {
    /// What was stored, as far as that was acknowledged.
    pub asked: BTreeMap<Name, Asked>,
    /// From the call that stored each of those to its return.
    pub calls: BTreeMap<Name, Range<Timestamp>>,
    /// When each batch that was stored open was first asked to close.
    pub closed: BTreeMap<Name, Timestamp>,
    /// Every enqueued job and batch, as the store had it after every node had stopped.
    pub stored: BTreeMap<Name, Stored>,
}

/// The ties that a job or a batch was given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Asked {
    /// The batch that it was to join.
    pub batch: Option<Name>,
    /// What it was to wait for, each with whether any end would do.
    pub after: Vec<(Name, bool)>,
}

/// A job or a batch in the end.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    /// How it stood.
    pub standing: Standing,
    /// The batch that it was a member of.
    pub batch: Option<Name>,
    /// For a batch: how many members it counted for each [`Standing`], in their order.
    pub counts: Option<[u64; 4]>,
}

/// How a job or a batch stood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Standing {
    Unfinished,
    Succeeded,
    Dead,
    Cancelled,
}

/// Reads every enqueued job and every batch.
pub async fn read_stored(client: &Client) -> Result<BTreeMap<Name, Stored>> {
    let (paging, mut all) = (Paging::first(Paging::MOST), BTreeMap::new());
    let jobs = client.jobs(&JobFilter::default().origin(JobOrigin::Enqueued), &paging).await?;
    let batches = client.batches(&paging).await?;
    assert!(jobs.next.is_none() && batches.next.is_none(), "one page holds them all");
    for job in jobs.items {
        let standing = match job.state {
            JobState::Succeeded => Standing::Succeeded,
            JobState::Dead => Standing::Dead,
            JobState::Cancelled => Standing::Cancelled,
            _ => Standing::Unfinished,
        };
        all.insert(job.key, Stored { standing, batch: job.batch, counts: None });
    }
    for batch in batches.items {
        let standing = match batch.state {
            BatchState::Succeeded => Standing::Succeeded,
            BatchState::Failed => Standing::Dead,
            BatchState::Cancelled => Standing::Cancelled,
            _ => Standing::Unfinished,
        };
        let counts = [batch.waiting + batch.running, batch.succeeded, batch.dead, batch.cancelled];
        all.insert(batch.name, Stored { standing, batch: batch.part_of, counts: Some(counts) });
    }
    Ok(all)
}
