//! Totals over time, from the tallies that nodes keep.

use std::time::Duration;

use super::history::{Reader, SLACK};
use super::{Bucket, Seconds, SeriesFilter, TimeSeries};
use crate::client::Client;
use crate::error::Result;
use crate::model::{Moment, Space, Tally, Totals};
use crate::repository::{Txn, pages};
use crate::rules::tally;
use crate::store::{Lock, Scan};

impl Client {
    /// Totals of runs, failures and lateness over time, for charts. Buckets are whole minutes, lag
    /// by up to five seconds, and go back as far as history's age limit. What a node had not stored
    /// when it died is added within two minutes of its death being noticed.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// for bucket in client.series(&SeriesFilter::default().hours(72).buckets(3)).await?.buckets {
    ///     println!("{}: {} of {} runs failed", bucket.at, bucket.failures, bucket.runs);
    /// }
    /// # Ok(()) });
    /// ```
    pub async fn series(&self, filter: &SeriesFilter) -> Result<TimeSeries> {
        let minutes = 60 * filter.hours.unwrap_or(24).clamp(1, 2160);
        let step = minutes.div_ceil(filter.buckets.unwrap_or(48).clamp(1, 1000));
        let (count, step) = (i64::from(minutes.div_ceil(step)), i64::from(step));
        let mut txn = self.repository.read().await?;
        txn.get(&[], Lock::None).await?;
        let first = ((Tally::minute_of(txn.records.now) / step + 1 - count) * step).max(0);

        let mut sums = vec![Totals::default(); count as usize];
        let mut add = |counted: &Tally| {
            for (minute, &totals) in counted.0.range(first..) {
                if let Some(sum) = sums.get_mut(((minute - first) / step) as usize) {
                    *sum = tally::sum(*sum, totals);
                }
            }
        };
        if let Some(job) = &filter.job {
            let mut reader = Reader::since(job, Tally::start_of(first));
            while !reader.is_done() {
                let mut counted = Tally::default();
                tally::count(&mut counted, &reader.records(&mut txn).await?);
                add(&counted);
            }
        } else {
            let after = (first >= 60).then(|| Tally::id(first - 60).key);
            let stored = txn.scan_all(Scan { after, ..Scan::of(Space::TALLY) }).await?;
            stored.iter().filter_map(|record| record.body.get()).for_each(add);
        }
        let length = |minutes: i64| Duration::from_secs(60 * minutes as u64);
        let starts = (0..).map(|nth| Moment::default() + length(first + nth * step));
        Ok(TimeSeries {
            step: Seconds(length(step)),
            buckets: starts.zip(sums).map(bucket).collect(),
        })
    }
}

/// Adds a minute up from history. `None` if any of it was recorded after `settled`.
pub(crate) async fn recount(
    txn: &mut Txn<'_>,
    minute: i64,
    settled: Moment,
) -> Result<Option<Totals>> {
    let mut reader = Reader::newest(None, 8).after(Tally::start_of(minute) - SLACK);
    reader.query.begun_by = Some(Tally::start_of(minute + 1).into());
    let mut counted = Tally::default();
    while !reader.is_done() {
        for page in reader.next(txn).await? {
            let mut records = pages::unpack(&page).unwrap_or_default();
            records.retain(|record| Tally::minute_of(record.ended) == minute);
            if !records.is_empty() && settled < page.id.at.into() {
                return Ok(None);
            }
            tally::count(&mut counted, &records);
        }
    }
    Ok(Some(counted.0.remove(&minute).unwrap_or_default()))
}

fn bucket((at, totals): (Moment, Totals)) -> Bucket {
    let mean = |sum: u64, count| sum.checked_div(count).map(Duration::from_micros).map(Seconds);
    Bucket {
        at: at.into(),
        runs: totals.runs,
        failures: totals.failures,
        missed: totals.missed,
        mean_lateness: mean(totals.lateness, totals.timed),
        max_lateness: mean(totals.max_lateness, totals.timed.min(1)),
        mean_duration: mean(totals.duration, totals.runs),
    }
}
