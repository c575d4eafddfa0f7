use std::fmt;

use crate::store::StoreError;

/// The result of a call to the scheduler or its client.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call to the scheduler or its client failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// What was given is wrong, in all of these ways. Nothing was stored.
    #[error("{}", list(.0))]
    Invalid(Vec<Problem>),
    /// No such thing is stored.
    #[error("there is no {what} {key:?}{}", suggest(.nearest))]
    #[non_exhaustive]
    NotFound {
        /// What was looked for.
        what: Noun,
        /// Its key.
        key: String,
        /// The stored key that is most like it.
        nearest: Option<String>,
    },
    /// The key is taken, and replacing was not asked for.
    #[error("{what} {key:?} already exists")]
    #[non_exhaustive]
    Exists {
        /// What was to be stored.
        what: Noun,
        /// Its key.
        key: String,
    },
    /// A live node declares it, and would undo the change.
    #[error("{what} {key:?} is declared by node {node:?}: change it there{}", or_pause(.what))]
    #[non_exhaustive]
    Declared {
        /// What was to be changed.
        what: Noun,
        /// Its key.
        key: String,
        /// The node's name.
        node: String,
    },
    /// A live node took another [zone from its machine](crate::Declarations::implied_zone).
    #[error("this machine's zone is {zone}, but node {node:?} reads its schedules in {other}")]
    #[non_exhaustive]
    ZonesDiffer {
        /// This machine's zone.
        zone: String,
        /// That node's name.
        node: String,
        /// That node's zone.
        other: String,
    },
    /// The state of things does not allow it.
    #[error("{0}")]
    Refused(String),
    /// A stored record makes no sense to this release. It has been left as it is.
    #[error("{key:?} cannot be read: {why}")]
    #[non_exhaustive]
    Unreadable {
        /// Its key.
        key: String,
        /// What is wrong with it.
        why: String,
    },
    /// The same for the namespace's settings, with what is wrong with them.
    #[error(
        "the settings cannot be read: {0}. Nothing in a namespace fires without them: go back to \
         the release that wrote them, or run `campanile reset-settings`"
    )]
    UnreadableSettings(String),
    /// The scheduler has stopped, or could not stop cleanly.
    #[error("{0}")]
    Stopped(String),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A pause is no way out for a calendar or a key.
fn or_pause(what: &Noun) -> &'static str {
    if matches!(what, Noun::Calendar | Noun::Key) { "" } else { ", or pause it instead" }
}

impl Error {
    pub(crate) fn invalid(what: Noun, key: &str, message: impl Into<String>) -> Self {
        Self::Invalid(vec![Problem::new(what, key, message)])
    }

    pub(crate) fn not_found(what: Noun, key: impl fmt::Display) -> Self {
        Self::NotFound { what, key: key.to_string(), nearest: None }
    }

    /// `Ok` if there are no problems.
    pub(crate) fn unless(problems: Vec<Problem>) -> Result<()> {
        if problems.is_empty() { Ok(()) } else { Err(Self::Invalid(problems)) }
    }
}

fn list(problems: &[Problem]) -> String {
    problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n")
}

fn suggest(nearest: &Option<String>) -> String {
    nearest.as_ref().map(|key| format!("; did you mean {key:?}?")).unwrap_or_default()
}

/// One thing that is wrong with a definition or a setting.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// What it is wrong with.
    pub what: Noun,
    /// That thing's key or name.
    pub key: String,
    /// What is wrong, naming the option at fault.
    pub message: String,
}

impl Problem {
    pub(crate) fn new(what: Noun, key: &str, message: impl Into<String>) -> Self {
        Self { what, key: crate::model::key::clip(key, 200), message: message.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}: {}", self.what, self.key, self.message)
    }
}

/// The things that have keys or names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Noun {
    Batch,
    Calendar,
    DeadLetter,
    Group,
    Job,
    Key,
    Kind,
    Listing,
    Namespace,
    Node,
    Run,
    Service,
    Trigger,
}

impl fmt::Display for Noun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Batch => "batch",
            Self::Calendar => "calendar",
            Self::DeadLetter => "dead letter",
            Self::Group => "group",
            Self::Job => "job",
            Self::Key => "key",
            Self::Kind => "kind",
            Self::Listing => "listing",
            Self::Namespace => "namespace",
            Self::Node => "node",
            Self::Run => "run",
            Self::Service => "service",
            Self::Trigger => "trigger",
        })
    }
}
