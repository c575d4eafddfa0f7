//! The results that a node has recorded lately, which it keeps in case the store forgets them.

use std::collections::VecDeque;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::model::{Json, Moment, Output, RecordId};
use crate::rules::finish::{Extras, Report};
use crate::rules::retry::RunResult;

/// About how many bytes of them are kept.
const MOST_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct RecentResults {
    results: VecDeque<RecentResult>,
    bytes: usize,
}

/// A plain success keeps nothing on the heap. Even its job's key, left among the short-lived memory
/// of each fire, would fragment the heap and slow a burst by a tenth.
struct RecentResult {
    job_hash: u64,
    number: i64,
    ended: Moment,
    detail: Option<Box<(RunResult, Option<Box<Extras>>)>>,
}

impl RecentResults {
    pub fn push(&mut self, Report { job, number, ended, end, extras, .. }: Report) {
        let is_plain = matches!(end, RunResult::Succeeded) && extras.is_none();
        let detail = (!is_plain).then(|| Box::new((end, extras)));
        let result = RecentResult { job_hash: hash(&job), number, ended, detail };
        self.bytes += result.size();
        self.results.push_back(result);
        while self.bytes > MOST_BYTES
            && let Some(oldest) = self.results.pop_front()
        {
            self.bytes -= oldest.size();
        }
    }

    /// Puts into a report how its run really ended, if that is still known.
    pub fn recall(&self, report: &mut Report) {
        let run = (hash(&report.job), report.number);
        if let Some(result) = self.results.iter().rfind(|it| (it.job_hash, it.number) == run) {
            report.ended = result.ended;
            (report.end, report.extras) =
                result.detail.as_deref().cloned().unwrap_or((RunResult::Succeeded, None));
        }
    }
}

impl RecentResult {
    /// About how many bytes it keeps alive.
    fn size(&self) -> usize {
        let Some(detail @ (end, extras)) = self.detail.as_deref() else { return size_of::<Self>() };
        let json = |json: Option<&Json>| json.map_or(0, |json| json.text().len());
        let extras = extras.as_deref().map_or(0, |extras| {
            let output = extras.output.as_ref().map_or(0, |_| 2 * Output::KEPT);
            size_of::<Extras>()
                + output
                + json(extras.result.as_ref())
                + json(extras.carry.iter().flatten().next())
        });
        size_of::<Self>() + size_of_val(detail) + end.text().map_or(0, str::len) + extras
    }
}

fn hash(job: &RecordId) -> u64 {
    xxh3_64_with_seed(job.key.as_bytes(), job.space.letter().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(job: RecordId, number: i64, end: RunResult) -> Report {
        let (node, node_name, ended) = Default::default();
        Report { job, number, node, node_name, ended, end, extras: None }
    }

    fn recalled(recent: &RecentResults, job: RecordId, number: i64) -> RunResult {
        let mut report = report(job, number, RunResult::Forgotten);
        recent.recall(&mut report);
        report.end
    }

    #[test]
    fn a_result_is_recalled_for_its_own_run_until_later_ones_crowd_it_out() {
        let (mut recent, job) = (RecentResults::default(), RecordId::job);
        recent.push(report(job("a"), 1, RunResult::Succeeded));
        recent.push(report(job("b"), 1, RunResult::Failed("x".repeat(MOST_BYTES / 2))));
        assert!(matches!(recalled(&recent, job("a"), 1), RunResult::Succeeded));
        assert!(matches!(recalled(&recent, job("b"), 1), RunResult::Failed(_)));
        assert!(matches!(recalled(&recent, job("a"), 2), RunResult::Forgotten));
        assert!(matches!(recalled(&recent, RecordId::enqueued("a"), 1), RunResult::Forgotten));

        recent.push(report(job("c"), 1, RunResult::Failed("x".repeat(MOST_BYTES / 2))));
        assert!(matches!(recalled(&recent, job("a"), 1), RunResult::Forgotten));
        assert!(matches!(recalled(&recent, job("c"), 1), RunResult::Failed(_)));
    }
}
