//! Which runs a filter selects, and which pages of history can hold them.

use super::RunFilter;
use super::common::passes;
use super::history::{SLACK, first_at, last_at};
use crate::model::key::group_of;
use crate::model::{HistoryRecord, Moment, Outcome};
use crate::repository::pages::Name;
use crate::store::PageQuery;

impl RunFilter {
    /// Leaves out the pages that cannot hold a match, but for those of other jobs.
    pub(super) fn narrow(&self, query: &mut PageQuery) {
        query.troubled = self.failed || self.outcome.is_some_and(|it| it != Outcome::Succeeded);
        let names = [
            self.kind.as_deref().map(Name::Kind),
            self.group.as_deref().map(Name::Group),
            self.node.as_deref().map(Name::Node),
            self.outcome.map(Name::Outcome),
        ];
        query.fingerprints.extend(names.into_iter().flatten().map(Name::fingerprint));
        let covered = self.covering_from.map(|from| Moment::from(from) - SLACK);
        query.from = self.since.map(Moment::from).max(covered).map_or(query.from, first_at);
        query.until = self.until.map_or(query.until, |until| last_at(until.into()));
        query.begun_by = self.covering_until;
    }

    /// `since` and `until` are about when a page was written, and are left to [`Self::narrow`].
    pub(super) fn admits(&self, run: &HistoryRecord) -> bool {
        passes(&self.job, Some(&run.job.key))
            && passes(&self.group, Some(group_of(&run.job.key)))
            && passes(&self.kind, run.kind.as_deref())
            && passes(&self.trigger, run.trigger_key().map(|key| &**key))
            && passes(&self.node, run.node.as_deref())
            && self.outcome.is_none_or(|wanted| wanted == run.outcome)
            && (run.outcome.is_failure() || !self.failed)
            && self.is_covered_by(run)
    }

    fn is_covered_by(&self, run: &HistoryRecord) -> bool {
        let from = self.covering_from.map_or(Moment::MIN, Moment::from);
        let until = self.covering_until.map_or(Moment::MAX, Moment::from);
        // What was cancelled before it fell due covers no time after that.
        let overlaps = |(first, last): (Moment, Moment)| {
            first.min(run.ended).max(from) <= last.min(run.ended).min(until)
        };
        overlaps(run.due())
            || run.started.is_some_and(|started| overlaps((started.min(run.ended), run.ended)))
    }
}
