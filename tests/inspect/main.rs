//! What the client reports, on every store.

mod damage;
mod explain;
mod health;
mod history;
mod holds;
mod listings;
mod runs;
mod settings;
mod transfer;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use campanile::inspect::{Listing, Paging, TriggerFilter, TriggerState};
use campanile::store::JobStore;
use campanile::{Builder, Client, Context, Exit, Job, JobError, JobResult, Scheduler, Timestamp};
use campanile_store_ram::RamStore;
use serde::{Deserialize, Serialize};

const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Work {
    Succeed,
    Fail,
    /// Reports, and waits to be cancelled.
    Hang,
}

impl Job for Work {
    const KIND: &str = "work";
}

async fn work(work: Work, cx: Context<()>) -> JobResult {
    match work {
        Work::Succeed => Ok(()),
        Work::Fail => {
            cx.write_output(b"no disk\n");
            cx.set_exit(Exit::Code(3));
            Err(JobError::msg("the disk is full"))
        }
        Work::Hang => {
            cx.write_output(b"begun\n");
            cx.progress(1, 2, "half");
            cx.cancelled().await;
            cx.write_output(b"ended\n");
            Err(JobError::msg("cancelled"))
        }
    }
}

fn node(store: &Arc<dyn JobStore>, name: &str) -> Builder<()> {
    Scheduler::builder(store.clone(), ()).name(name).grace(Duration::ZERO).handle(work)
}

fn at(text: &str) -> Timestamp {
    text.parse().unwrap()
}

/// A store whose clock stands still, at first on Monday 2030-01-07 at 00:00:30.
fn store_with_clock() -> (Arc<dyn JobStore>, impl Fn(&str)) {
    let second = Arc::new(AtomicI64::new(at("2030-01-07T00:00:30Z").as_second()));
    let read = second.clone();
    let store =
        RamStore::new().with_clock(move || Timestamp::from_second(read.load(Relaxed)).unwrap());
    (Arc::new(store), move |text: &str| second.store(at(text).as_second(), Relaxed))
}

/// Every item of a listing, `size` at a time.
async fn all<T>(
    size: usize,
    page: impl AsyncFn(&Paging) -> campanile::Result<Listing<T>>,
) -> Vec<T> {
    let (mut paging, mut items) = (Paging::first(size), Vec::new());
    loop {
        let listing = page(&paging).await.unwrap();
        assert!(listing.items.len() <= size);
        items.extend(listing.items);
        paging.cursor = listing.next;
        if paging.cursor.is_none() {
            return items;
        }
    }
}

async fn keys(client: &Client, filter: TriggerFilter) -> Vec<String> {
    let triggers = all(2, async |paging| client.triggers(&filter, paging).await).await;
    let mut keys: Vec<_> = triggers.into_iter().map(|trigger| trigger.key).collect();
    keys.sort();
    keys
}

async fn in_state(client: &Client, state: TriggerState) -> Vec<String> {
    keys(client, TriggerFilter::default().state(state)).await
}
