//! The stored format of records.
//!
//! A record's *spec* is JSON, and its *state* is binary. Whatever a release cannot read, such as a
//! job's option that a later one added, it leaves untouched.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::entry::EntryState;
use super::{
    Action, Chore, Claim, Dead, Entry, Flags, Gate, JobSpec, Manifest, Node, OutputChunk,
    OutputSize, Place, RecordId, RunProgress, Settings, Space, StoredBatch, StoredJob,
    StoredPipelineRun, StoredTrigger, Tally, TiePage, TriggerSpec, Unique, Version, binary,
    format1,
};
use crate::schedule::Calendar;

/// The unit of storage and of locking.
#[derive(Clone, Debug)]
pub struct Record {
    /// What it is stored under.
    pub id: RecordId,
    /// Changes with every write.
    pub version: Version,
    /// Where it is queued, if anywhere.
    pub place: Option<Place>,
    /// What listings can select it by.
    pub flags: Flags,
    /// Its content.
    pub body: Body,
}

/// The content of a record: cheap to clone, so a store may keep it as it is, or as two byte strings.
#[derive(Clone, Debug)]
pub struct Body(pub(crate) Arc<Content>);

impl Body {
    /// Reads stored bytes. Those that make no sense are kept as they are, for the engine to report.
    pub fn decode(space: Space, spec: &[u8], state: &[u8]) -> Self {
        BodyDecoder::default().decode(space, spec, state)
    }

    /// The part that seldom changes: JSON, or nothing. At most 8 MiB.
    pub fn spec(&self) -> Vec<u8> {
        let mut spec = Vec::new();
        self.write_spec(&mut spec);
        spec
    }

    /// The part that every fire changes: a few dozen bytes as a rule, and at most 8 MiB.
    pub fn state(&self) -> Vec<u8> {
        let mut state = Vec::new();
        self.write_state(&mut state);
        state
    }

    /// Appends the [`spec`](Self::spec) to a buffer.
    pub fn write_spec(&self, to: &mut Vec<u8>) {
        self.0.write_spec(to);
    }

    /// Appends the [`state`](Self::state) to a buffer.
    pub fn write_state(&self, to: &mut Vec<u8>) {
        self.0.write_state(to);
    }

    /// Whether the two [`spec`](Self::spec)s are known to be equal, without encoding them.
    pub fn shares_spec_with(&self, other: &Self) -> bool {
        match (&*self.0, &*other.0) {
            (Content::Entry(a), Content::Entry(b)) => Specs::of(a).are(Specs::of(b)),
            _ => Arc::ptr_eq(&self.0, &other.0),
        }
    }

    pub(crate) fn of(value: impl Stored) -> Self {
        Self(Arc::new(value.into_content()))
    }

    pub(crate) fn get<T: Stored>(&self) -> Option<&T> {
        T::within(&self.0)
    }

    /// Why it cannot be read, if it cannot.
    pub(crate) fn fault(&self) -> Option<&str> {
        match &*self.0 {
            Content::Unreadable(unreadable) => Some(&unreadable.error),
            _ => None,
        }
    }

    /// Its spec as it is now, to be told from a later one without keeping the state from changing.
    pub(crate) fn keep_spec(&self) -> KeptSpec {
        KeptSpec(match &*self.0 {
            Content::Entry(entry) => {
                let Specs { job, trigger } = Specs::of(entry);
                Kept::Entry(Specs { job: job.cloned(), trigger: trigger.cloned() })
            }
            _ => Kept::Whole(self.clone()),
        })
    }

    pub(crate) fn has_spec(&self, KeptSpec(kept): &KeptSpec) -> bool {
        match (&*self.0, kept) {
            (Content::Entry(entry), Kept::Entry(Specs { job, trigger })) => {
                Specs::of(entry).are(Specs { job: job.as_ref(), trigger: trigger.as_ref() })
            }
            (_, Kept::Whole(body)) => Arc::ptr_eq(&self.0, &body.0),
            (_, Kept::Entry(_)) => false,
        }
    }
}

pub(crate) struct KeptSpec(Kept);

enum Kept {
    Entry(SharedSpecs),
    Whole(Body),
}

/// Does [`Body::decode`] for the rows of one answer. Neighbours are often defined alike, and then
/// their spec is parsed once.
#[derive(Debug, Default)]
pub struct BodyDecoder {
    text: Vec<u8>,
    specs: Option<SharedSpecs>,
}

impl BodyDecoder {
    /// Reads stored bytes. Those that make no sense are kept as they are, for the engine to report.
    pub fn decode(&mut self, space: Space, spec: &[u8], state: &[u8]) -> Body {
        let content = match space {
            Space::JOB | Space::ENQUEUED | Space::REQUEST => {
                self.specs(spec).and_then(|specs| decode_entry(specs, state)).map(Content::Entry)
            }
            _ => Content::decode_other(space, spec, state),
        };
        Body(Arc::new(content.unwrap_or_else(|error| {
            let (spec, state) = (spec.into(), state.into());
            Content::Unreadable(Box::new(Unreadable { spec, state, error }))
        })))
    }

    fn specs(&mut self, text: &[u8]) -> Result<SharedSpecs, String> {
        if let Some(specs) = self.specs.as_ref().filter(|_| self.text == text) {
            return Ok(specs.clone());
        }
        let Specs { job, trigger } = from_json::<Specs<JobSpec, TriggerSpec>>(text)?;
        let specs = Specs { job: job.map(Arc::new), trigger: trigger.map(Arc::new) };
        text.clone_into(&mut self.text);
        Ok(self.specs.insert(specs).clone())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Unreadable {
    spec: Vec<u8>,
    state: Vec<u8>,
    error: String,
}

/// A type that records hold.
pub(crate) trait Stored: Sized {
    fn into_content(self) -> Content;
    fn within(content: &Content) -> Option<&Self>;
    fn within_mut(content: &mut Content) -> Option<&mut Self>;
}

macro_rules! contents {
    (
        json: $($json:ident in $json_space:ident),*;
        binary: $($bin:ident in $bin_space:ident, once $old:ident),*;
    ) => {
        /// Entries are nearly all there is, so they alone are not boxed.
        #[derive(Clone, Debug)]
        #[allow(clippy::large_enum_variant)]
        pub(crate) enum Content {
            Entry(Entry),
            /// Its key says it all.
            Link,
            Unreadable(Box<Unreadable>),
            $($json(Box<$json>),)*
            $($bin(Box<$bin>),)*
        }

        impl Content {
            fn decode_other(space: Space, spec: &[u8], state: &[u8]) -> Result<Self, String> {
                match space {
                    Space::LINK if spec.is_empty() && state.is_empty() => Ok(Self::Link),
                    $(Space::$json_space if state.is_empty() => from_json(spec).map(Self::$json),)*
                    $(Space::$bin_space if spec.is_empty() => {
                        binary::read::<$bin, format1::$old>(state).map(|it| Self::$bin(it.into()))
                    })*
                    _ => Err("it is of a sort that this release does not know".into()),
                }
            }

            fn write_spec(&self, to: &mut Vec<u8>) {
                match self {
                    Self::Entry(entry) => write_json(&Specs::of(entry), to),
                    Self::Unreadable(unreadable) => to.extend(&unreadable.spec),
                    $(Self::$json(value) => write_json(value, to),)*
                    Self::Link $(| Self::$bin(_))* => {}
                }
            }

            fn write_state(&self, to: &mut Vec<u8>) {
                match self {
                    Self::Entry(entry) => write_entry_state(entry, to),
                    Self::Unreadable(unreadable) => to.extend(&unreadable.state),
                    $(Self::$bin(value) => binary::write(value, to),)*
                    Self::Link $(| Self::$json(_))* => {}
                }
            }
        }

        contents!(@stored Entry $(, $json)* $(, $bin)*);
    };
    (@stored $($name:ident),*) => {$(
        impl Stored for $name {
            fn into_content(self) -> Content {
                Content::$name(self.into())
            }

            fn within(content: &Content) -> Option<&Self> {
                if let Content::$name(value) = content { Some(value) } else { None }
            }

            fn within_mut(content: &mut Content) -> Option<&mut Self> {
                if let Content::$name(value) = content { Some(value) } else { None }
            }
        }
    )*};
}

contents! {
    json: OutputSize in OUTPUT_SIZE,
        Action in ACTION, Calendar in CALENDAR, Chore in CHORE, Dead in DEAD, Gate in GATE,
        Node in NODE, Settings in SETTINGS, StoredBatch in BATCH,
        StoredPipelineRun in PIPELINE, TiePage in TIES, Unique in UNIQUE;
    binary: Claim in CLAIM, once ClaimV1, Manifest in MANIFEST, once ManifestV1,
        Tally in TALLY, once TallyV1, RunProgress in PROGRESS, once ProgressV1,
        OutputChunk in OUTPUT, once Never;
}

type SharedSpecs = Specs<Arc<JobSpec>, Arc<TriggerSpec>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Specs<J, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<J>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trigger: Option<T>,
}

impl<'a> Specs<&'a Arc<JobSpec>, &'a Arc<TriggerSpec>> {
    fn of(entry: &'a Entry) -> Self {
        let job = entry.job.as_ref().map(|job| &job.spec);
        Self { job, trigger: entry.trigger.as_ref().map(|trigger| &trigger.spec) }
    }

    /// Whether they are the very same ones.
    fn are(self, other: Self) -> bool {
        self.job.map(Arc::as_ptr) == other.job.map(Arc::as_ptr)
            && self.trigger.map(Arc::as_ptr) == other.trigger.map(Arc::as_ptr)
    }
}

fn write_entry_state(entry: &Entry, to: &mut Vec<u8>) {
    let job = entry.job.as_ref().map(|job| &job.state);
    let trigger = entry.trigger.as_ref().map(|trigger| &trigger.state);
    binary::write(&(job, trigger, &entry.request, &entry.routing), to);
}

fn decode_entry(specs: SharedSpecs, state: &[u8]) -> Result<Entry, String> {
    let (job, trigger, request, routing) = binary::read::<EntryState, format1::EntryV1>(state)?;
    if specs.job.is_some() != job.is_some() || specs.trigger.is_some() != trigger.is_some() {
        return Err("its definition and its state do not match".into());
    }
    let job = specs.job.zip(job).map(|(spec, state)| StoredJob { spec, state });
    let trigger = specs.trigger.zip(trigger).map(|(spec, state)| StoredTrigger { spec, state });
    Ok(Entry { job, trigger, request, routing })
}

fn write_json(value: &impl Serialize, to: &mut Vec<u8>) {
    serde_json::to_writer(to, value).expect("records are plain data");
}

fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let text = str::from_utf8(bytes).map_err(|error| error.to_string())?;
    serde_json::from_str(text).map_err(|error| error.to_string())
}
