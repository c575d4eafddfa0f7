//! The document that moves schedules between stores.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::define::Declarations;
use crate::model::{
    Inherits, JobOptions, Json, Limit, Moment, Scope, StoredTriggerState, TriggerOptions, binary,
};
use crate::schedule::{Calendar, Cursor, Timing};
use crate::setters::setters;

/// The schedules of a namespace, as a document that any store can import.
///
/// It holds no history, no enqueued jobs and no dead letters.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Export {
    /// The version of this format, which is 1.
    pub format: u32,
    /// When it was made.
    #[serde(default)]
    pub exported_at: Option<Timestamp>,
    /// The calendars, by name.
    #[serde(default)]
    pub calendars: BTreeMap<String, Calendar>,
    /// The limits that operators set, by group.
    #[serde(default)]
    pub limits: BTreeMap<String, Limit>,
    /// The stored jobs.
    #[serde(default, deserialize_with = "importable")]
    pub jobs: Vec<ExportedJob>,
    /// The triggers.
    #[serde(default, deserialize_with = "importable")]
    pub triggers: Vec<ExportedTrigger>,
    /// The pauses that held, and the ended ones that a trigger had yet to move past.
    #[serde(default)]
    pub pauses: Vec<ExportedPause>,
    /// The keys of the records that were left out because they cannot be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<String>,
}

impl Export {
    /// The version of the format that this release writes and reads.
    pub const FORMAT: u32 = 1;
}

/// Stops at more than can be imported, since an item takes many times the memory of its text.
fn importable<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    struct List<T>(Vec<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Vec<T>, A::Error> {
            let most = Declarations::MOST;
            while let Some(item) = items.next_element()? {
                if self.0.len() == most {
                    return Err(Error::custom(format!("the limit is {most} jobs and triggers")));
                }
                self.0.push(item);
            }
            Ok(self.0)
        }
    }

    from.deserialize_seq(List(Vec::new()))
}

/// A job in an [`Export`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ExportedJob {
    /// Its key.
    pub key: String,
    /// Its kind.
    pub kind: String,
    /// Its arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub args: Option<Json>,
    /// How it runs.
    #[serde(default)]
    pub options: JobOptions,
    /// Present while it has yet to get the options of its kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub(crate) inherits: Option<Inherits>,
    /// Whether a program or a file declared it.
    #[serde(default)]
    pub declared: bool,
    /// Whether it has since been taken out of the declarations.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retired: bool,
    /// Whether it stays when it has no triggers.
    #[serde(default)]
    pub durable: bool,
    /// The state that it carries from one run to the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carried: Option<Json>,
    /// When it last succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_success_at: Option<Timestamp>,
}

/// A trigger in an [`Export`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ExportedTrigger {
    /// Its key.
    pub key: String,
    /// Its job's key.
    pub job: String,
    /// Its schedule.
    pub timing: Timing,
    /// How it fires.
    #[serde(default)]
    pub options: TriggerOptions,
    /// Whether a program or a file declared it.
    #[serde(default)]
    pub declared: bool,
    /// Whether it has since been taken out of the declarations.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retired: bool,
    /// How far it had come, in a form that only campanile reads. Without it, or if `timing` has
    /// been changed, it starts afresh.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<String>,
}

/// A pause in an [`Export`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ExportedPause {
    /// What it covers.
    pub scope: Scope,
    /// When it began.
    pub since: Timestamp,
    /// When it expires.
    pub until: Option<Timestamp>,
    /// Why it was made.
    pub reason: Option<String>,
    /// Who made it.
    pub by: Option<String>,
}

/// How to import.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema, utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[serde(default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Replaces what is stored differently under the same key, instead of refusing the import.
    pub replace: bool,
    /// Says what would be done, and stores nothing.
    pub preview: bool,
}

setters!(ImportOptions {
    replace: value<bool>,
    preview: value<bool>,
});

/// What an import did, or would do. Jobs, triggers, calendars and limits each count as one.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Imported {
    /// How many were new.
    pub added: u64,
    /// How many took the place of another definition.
    pub replaced: u64,
    /// How many were there already.
    pub unchanged: u64,
    /// The keys that were left as they are because a live node declares them.
    pub left_to_nodes: Vec<String>,
    /// How many pauses were stored.
    pub pauses: u64,
}

/// How far a trigger has come. It is sealed with its key and timing, under which alone it holds.
#[derive(Serialize, Deserialize)]
pub(crate) struct SealedPosition {
    pub cursor: Cursor,
    pub since: Moment,
    pub streak: Option<(Moment, Moment)>,
    pub ended: bool,
}

impl SealedPosition {
    pub fn seal(&self, key: &str, timing: &Timing) -> String {
        let definition = serde_json::to_vec(&(key, timing)).expect("timings are plain data");
        let seal = xxh3_64_with_seed(&binary::token_bytes(self), xxh3_64(&definition));
        binary::to_token(&(self, seal))
    }
}

impl ExportedTrigger {
    /// The state that it goes on from, unless it starts afresh.
    pub(super) fn state(&self) -> Option<StoredTriggerState> {
        let sealed = self.position.as_deref()?;
        let (position, _): (SealedPosition, u64) = binary::from_token(sealed)?;
        let SealedPosition { cursor, since, streak, ended } = position;
        (position.seal(&self.key, &self.timing) == sealed).then(|| StoredTriggerState {
            streak,
            ended,
            ..StoredTriggerState::new(cursor, since)
        })
    }
}
