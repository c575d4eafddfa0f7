use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Json, Key, Moment, StoredPause, extensible, is_default};
use crate::schedule::{Cursor, Misfire, StoredCursor, Timing, duration_text};

/// A stored schedule for one job.
#[derive(Clone, Debug)]
pub(crate) struct StoredTrigger {
    pub spec: Arc<TriggerSpec>,
    pub state: StoredTriggerState,
}

impl StoredTrigger {
    /// When its oldest unhandled occurrence is to start, given its own key.
    pub fn due(&self, key: &str) -> Option<Moment> {
        Some(self.state.next()? + self.spec.timing.jitter_for(key))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TriggerSpec {
    /// The job's key, unless it is the trigger's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<Key>,
    pub timing: Timing,
    #[serde(default = "TriggerOptions::shared", skip_serializing_if = "is_default_options")]
    pub options: Arc<TriggerOptions>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub declared: bool,
}

fn is_default_options(options: &Arc<TriggerOptions>) -> bool {
    *options == *DEFAULT_OPTIONS
}

static DEFAULT_OPTIONS: LazyLock<Arc<TriggerOptions>> = LazyLock::new(Arc::default);

/// How a trigger fires. [`Trigger`](crate::Trigger) has a method that sets each field.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TriggerOptions {
    /// What it is for, for people.
    #[serde(skip_serializing_if = "is_default")]
    pub description: Option<String>,
    /// What becomes of fires that are later than the threshold.
    #[serde(skip_serializing_if = "is_default")]
    pub misfire: Misfire,
    /// How late a fire may be and still just run, if not 60 s.
    #[serde(with = "duration_text::option", skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub misfire_threshold: Option<Duration>,
    /// How far back `fire-all` goes.
    #[serde(with = "duration_text::option", skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub horizon: Option<Duration>,
    /// Higher goes first among fires of one instant.
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i16,
    /// Whether each live node gets an occurrence of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub every_node: bool,
    /// Arguments laid over the job's.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Option<Json>,
}

impl TriggerOptions {
    /// The defaults, which most triggers have and so share.
    pub(crate) fn shared() -> Arc<Self> {
        DEFAULT_OPTIONS.clone()
    }
}

extensible! {
    #[derive(Clone, Debug)]
    pub(crate) struct StoredTriggerState {
        pub cursor: StoredCursor,
        /// When it got its present schedule.
        pub since: Moment,
        /// The first and last occurrences that ran since it last passed over a long stretch.
        pub streak: Option<(Moment, Moment)>,
        /// Occurrences that were handled while the store's clock was ahead, and must not come again.
        pub spent: Option<Box<(Moment, Moment)>>,
        pub pause: Option<Box<StoredPause>>,
        /// It is retired: someone has taken it out of the declarations.
        pub orphaned: bool,
        /// Its handler asked that it never fire again.
        pub ended: bool,
    }
    added {}
}

impl StoredTriggerState {
    pub fn new(cursor: Cursor, now: Moment) -> Self {
        let (streak, spent, pause, orphaned, ended) = Default::default();
        Self::of(cursor.convert(), now, streak, spent, pause, orphaned, ended)
    }

    pub fn cursor(&self) -> Cursor {
        self.cursor.convert()
    }

    /// The oldest unhandled occurrence.
    pub fn next(&self) -> Option<Moment> {
        self.cursor.next_micros().filter(|_| !self.ended).map(Moment::from_micros)
    }

    /// The latest occurrence that was started.
    pub fn last(&self) -> Option<Moment> {
        self.streak.map(|(_, last)| last)
    }

    pub fn is_finished(&self) -> bool {
        self.ended || self.cursor.next_micros().is_none() && !self.cursor.awaits_run()
    }
}
