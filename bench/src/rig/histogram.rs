//! Percentiles of any number of times, to within a percent, in 16 KB.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Bucket `n` counts the times up to `LEAST_MS * STEP^n`. The last is past an hour.
const LEAST_MS: f64 = 0.01;
const STEP: f64 = 1.01;
const BUCKETS: usize = 2000;

pub struct Histogram([AtomicU64; BUCKETS]);

impl Default for Histogram {
    fn default() -> Self {
        Self([const { AtomicU64::new(0) }; BUCKETS])
    }
}

impl Histogram {
    pub fn add(&self, ms: f64) {
        let bucket = (ms / LEAST_MS).log(STEP).ceil() as usize;
        self.0[bucket.min(BUCKETS - 1)].fetch_add(1, Relaxed);
    }

    /// What was added since the last call.
    pub fn take(&self) -> Counts {
        Counts(self.0.iter().map(|count| count.swap(0, Relaxed)).collect())
    }
}

pub struct Counts(Vec<u64>);

impl Counts {
    pub fn len(&self) -> u64 {
        self.0.iter().sum()
    }

    /// By nearest rank. Of nothing it is not a number.
    pub fn percentile(&self, percent: u64) -> f64 {
        let (rank, mut seen) = ((self.len() * percent).div_ceil(100).max(1), 0);
        let bucket = self.0.iter().position(|count| {
            seen += count;
            seen >= rank
        });
        bucket.map_or(f64::NAN, |bucket| LEAST_MS * STEP.powf(bucket as f64))
    }
}

#[cfg(test)]
mod tests {
    use super::Histogram;

    #[test]
    fn a_percentile_is_at_most_a_percent_too_high() {
        let histogram = Histogram::default();
        (1..=200).for_each(|ms| histogram.add(ms.into()));
        let counts = histogram.take();
        assert_eq!(counts.len(), 200);
        assert!((100.0..=101.0).contains(&counts.percentile(50)));
        assert!((198.0..=200.0).contains(&counts.percentile(99)));
        assert!(histogram.take().percentile(50).is_nan());
    }
}
