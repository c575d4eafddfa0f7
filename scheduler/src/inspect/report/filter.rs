use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{JobOrigin, JobState, TriggerState};
use crate::model::Outcome;
use crate::setters::setters;

/// Which page of a listing to return.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema, utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[serde(default)]
#[non_exhaustive]
pub struct Paging {
    /// The most items: 50 unless given, and never more than 1,000.
    pub limit: Option<usize>,
    /// Where to go on from: what the previous page gave as `next`, under the same filter.
    pub cursor: Option<String>,
}

setters!(Paging {
    limit: option<usize>,
    cursor: text,
});

impl Paging {
    /// How many items a page has unless told otherwise.
    pub const USUAL: usize = 50;
    /// The most items that a page has.
    pub const MOST: usize = 1000;

    /// The first page, of at most `limit` items.
    pub fn first(limit: usize) -> Self {
        Self { limit: Some(limit), cursor: None }
    }

    pub(crate) fn size(&self) -> usize {
        self.limit.unwrap_or(Self::USUAL).clamp(1, Self::MOST)
    }
}

/// Selects triggers. Every field that is given must match.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema, utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[serde(default)]
#[non_exhaustive]
pub struct TriggerFilter {
    /// The group of its key.
    pub group: Option<String>,
    /// What its key starts with.
    pub prefix: Option<String>,
    /// What its key, kind, description or schedule in words contains, without regard to case
    /// or stray spaces. Matches of the key come first.
    pub search: Option<String>,
    /// The key of its job.
    pub job: Option<String>,
    /// A calendar that it follows, directly or as a base.
    pub calendar: Option<String>,
    /// Its state.
    pub state: Option<TriggerState>,
    /// Only those whose job's last run failed.
    pub failing: bool,
}

setters!(TriggerFilter {
    group: text,
    prefix: text,
    search: text,
    job: text,
    calendar: text,
    state: option<TriggerState>,
    failing: value<bool>,
});

/// Selects jobs. Every field that is given must match.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema, utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[serde(default)]
#[non_exhaustive]
pub struct JobFilter {
    /// Only stored or only enqueued jobs. Without it, the stored ones come first.
    pub origin: Option<JobOrigin>,
    /// The group of its key.
    pub group: Option<String>,
    /// What its key starts with.
    pub prefix: Option<String>,
    /// What its key, kind, description or error contains, without regard to case or stray spaces.
    /// Matches of the key come first.
    pub search: Option<String>,
    /// Its kind.
    pub kind: Option<String>,
    /// The batch that it is a member of.
    pub batch: Option<String>,
    /// Its state.
    pub state: Option<JobState>,
    /// Only those whose last run failed.
    pub failing: bool,
}

setters!(JobFilter {
    origin: option<JobOrigin>,
    group: text,
    prefix: text,
    search: text,
    kind: text,
    batch: text,
    state: option<JobState>,
    failing: value<bool>,
});

/// Selects runs. Every field that is given must match.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema, utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[serde(default)]
#[non_exhaustive]
pub struct RunFilter {
    /// The key of its job.
    pub job: Option<String>,
    /// Its job's kind.
    pub kind: Option<String>,
    /// The group of its job's key.
    pub group: Option<String>,
    /// The key of the trigger that started it.
    pub trigger: Option<String>,
    /// The name of its node.
    pub node: Option<String>,
    /// What became of it.
    pub outcome: Option<Outcome>,
    /// Only those that failed, timed out or were interrupted.
    pub failed: bool,
    /// Only those whose end was recorded at or after this instant, or that have not ended.
    pub since: Option<Timestamp>,
    /// Only those whose end was recorded by this instant, or that began by then and have not ended.
    pub until: Option<Timestamp>,
    /// The start of a period, at some moment of which it must have been running or have fallen
    /// due. A stretch of fires that did not run covers all the time from its first to its last.
    pub covering_from: Option<Timestamp>,
    /// The end of that period.
    pub covering_until: Option<Timestamp>,
}

setters!(RunFilter {
    job: text,
    kind: text,
    group: text,
    covering_from: option<Timestamp>,
    covering_until: option<Timestamp>,
    trigger: text,
    node: text,
    outcome: option<Outcome>,
    failed: value<bool>,
    since: option<Timestamp>,
    until: option<Timestamp>,
});

/// Selects coming fires.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema, utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[serde(default)]
#[non_exhaustive]
pub struct AgendaFilter {
    /// Where to begin; now unless it is later.
    pub from: Option<Timestamp>,
    /// How far to look; 24 hours from the beginning unless given.
    pub until: Option<Timestamp>,
    /// The group of the trigger's key, or of its job's.
    pub group: Option<String>,
    /// The key of the trigger's job.
    pub job: Option<String>,
    /// The most fires: 200 unless given, and never more than 5,000.
    pub limit: Option<usize>,
    /// The most fires of any one trigger, so that a frequent one does not crowd out the rest.
    pub per_trigger: Option<usize>,
}

setters!(AgendaFilter {
    from: option<Timestamp>,
    until: option<Timestamp>,
    group: text,
    job: text,
    limit: option<usize>,
    per_trigger: option<usize>,
});

/// Selects what a chart shows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema, utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[serde(default)]
#[non_exhaustive]
pub struct SeriesFilter {
    /// Only the runs of the job with this key. They are added up from its history, which takes as
    /// long as listing them, and leaves out those that have been trimmed.
    pub job: Option<String>,
    /// How many hours back it goes: 24 unless given, and never more than 2,160 (90 days).
    pub hours: Option<u32>,
    /// About how many buckets to divide that into: 48 unless given, and never more than 1,000.
    pub buckets: Option<u32>,
}

setters!(SeriesFilter {
    job: text,
    hours: option<u32>,
    buckets: option<u32>,
});
