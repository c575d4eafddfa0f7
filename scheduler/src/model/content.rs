//! The stored format of records.
//!
//! A record's *spec* is JSON, and its *state* is postcard behind one byte that gives its version.
//! Whatever a release cannot read, such as an option that a later one added, it leaves untouched.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::entry::Routing;
use super::job::JobState;
use super::{
    Action, Chore, Claim, Dead, Entry, Gate, Job, JobSpec, Manifest, Node, Request, Settings,
    Space, Tally, Trigger, TriggerSpec, TriggerState, Underway, Unique,
};
use crate::schedule::Calendar;

const STATE_VERSION: u8 = 1;

/// The content of a record: cheap to clone, so a store may keep it as it is, or as two byte strings.
#[derive(Clone, Debug)]
pub struct Body(pub(crate) Arc<Content>);

impl Body {
    /// Reads stored bytes. Those that make no sense are kept as they are, for the engine to report.
    pub fn decode(space: Space, spec: &[u8], state: &[u8]) -> Self {
        Self(Arc::new(Content::decode(space, spec, state).unwrap_or_else(|error| {
            Content::Unreadable(Box::new(Unreadable {
                spec: spec.into(),
                state: state.into(),
                error,
            }))
        })))
    }

    /// The part that seldom changes: JSON, or nothing. At most 8 MiB.
    pub fn spec(&self) -> Vec<u8> {
        self.0.spec()
    }

    /// The part that every fire changes: a few dozen bytes as a rule, and at most 8 MiB.
    pub fn state(&self) -> Vec<u8> {
        self.0.state()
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

    pub(crate) fn has_same_spec(&self, other: &Self) -> bool {
        fn same<T>(a: Option<&Arc<T>>, b: Option<&Arc<T>>) -> bool {
            a.map(Arc::as_ptr) == b.map(Arc::as_ptr)
        }
        match (&*self.0, &*other.0) {
            (Content::Entry(a), Content::Entry(b)) => {
                let (a, b) = (Specs::of(a), Specs::of(b));
                same(a.job, b.job) && same(a.trigger, b.trigger)
            }
            _ => Arc::ptr_eq(&self.0, &other.0),
        }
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
    (json: $($json:ident in $json_space:ident),*; binary: $($bin:ident in $bin_space:ident),*;) => {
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
            fn decode(space: Space, spec: &[u8], state: &[u8]) -> Result<Self, String> {
                match space {
                    Space::JOB | Space::ENQUEUED | Space::REQUEST => {
                        decode_entry(spec, state).map(Self::Entry)
                    }
                    Space::LINK if spec.is_empty() && state.is_empty() => Ok(Self::Link),
                    $(Space::$json_space if state.is_empty() => from_json(spec).map(Self::$json),)*
                    $(Space::$bin_space if spec.is_empty() => from_binary(state).map(Self::$bin),)*
                    _ => Err("it is of a sort that this release does not know".into()),
                }
            }

            fn spec(&self) -> Vec<u8> {
                match self {
                    Self::Entry(entry) => to_json(&Specs::of(entry)),
                    Self::Unreadable(unreadable) => unreadable.spec.clone(),
                    $(Self::$json(value) => to_json(value),)*
                    Self::Link $(| Self::$bin(_))* => Vec::new(),
                }
            }

            fn state(&self) -> Vec<u8> {
                match self {
                    Self::Entry(entry) => encode_state(entry),
                    Self::Unreadable(unreadable) => unreadable.state.clone(),
                    $(Self::$bin(value) => to_binary(value),)*
                    Self::Link $(| Self::$json(_))* => Vec::new(),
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
    json: Action in ACTION, Calendar in CALENDAR, Chore in CHORE, Dead in DEAD, Gate in GATE,
        Node in NODE, Settings in SETTINGS, Unique in UNIQUE;
    binary: Claim in CLAIM, Manifest in MANIFEST, Tally in TALLY, Underway in PROGRESS;
}

#[derive(Serialize, Deserialize)]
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
}

fn encode_state(entry: &Entry) -> Vec<u8> {
    let job = entry.job.as_ref().map(|job| &job.state);
    let trigger = entry.trigger.as_ref().map(|trigger| &trigger.state);
    to_binary(&(job, trigger, &entry.request, &entry.routing))
}

fn decode_entry(spec: &[u8], state: &[u8]) -> Result<Entry, String> {
    type States = (Option<JobState>, Option<TriggerState>, Option<Box<Request>>, Routing);
    let specs: Specs<JobSpec, TriggerSpec> = from_json(spec)?;
    let (job, trigger, request, routing): States = from_binary(state)?;
    if specs.job.is_some() != job.is_some() || specs.trigger.is_some() != trigger.is_some() {
        return Err("its definition and its state do not match".into());
    }
    let job = specs.job.zip(job).map(|(spec, state)| Job { spec: spec.into(), state });
    let trigger = specs.trigger.zip(trigger);
    let trigger = trigger.map(|(spec, state)| Trigger { spec: spec.into(), state });
    Ok(Entry { job, trigger, request, routing })
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("records are plain data")
}

fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let text = str::from_utf8(bytes).map_err(|error| error.to_string())?;
    serde_json::from_str(text).map_err(|error| error.to_string())
}

pub(crate) fn to_binary(value: &impl Serialize) -> Vec<u8> {
    let (versioned, mut room) = ((STATE_VERSION, value), [0; 256]);
    // Nearly all fit, and are then written without growing a vector.
    let short = postcard::to_slice(&versioned, &mut room).map(|bytes| bytes.to_vec());
    short.or_else(|_| postcard::to_allocvec(&versioned)).expect("records are plain data")
}

pub(crate) fn from_binary<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    match bytes {
        [STATE_VERSION, rest @ ..] => match postcard::take_from_bytes(rest) {
            Ok((value, [])) => Ok(value),
            _ => Err("its state is damaged".into()),
        },
        [version, ..] => Err(format!("its state has format {version}, which this release lacks")),
        [] => Err("its state is missing".into()),
    }
}
