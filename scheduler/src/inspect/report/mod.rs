//! What is asked and what is answered: plain data, whose JSON is the command line's and the API's.

mod cluster;
mod explanation;
mod filter;
mod health;
mod runs;
mod schedules;

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

pub use cluster::*;
pub use explanation::*;
pub use filter::*;
pub use health::*;
pub use runs::*;
pub use schedules::*;

pub use crate::client::{
    DeadFilter, Export, ExportedJob, ExportedPause, ExportedTrigger, ImportOptions, Imported,
};

/// Gives an enum its kebab-case names as `ALL`, `Display` and `FromStr`.
macro_rules! named {
    ($name:ident: $($variant:ident),+) => {
        impl $name {
            /// Every one of them.
            pub const ALL: &[Self] = &[$(Self::$variant),+];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = serde::de::value::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Self::deserialize(serde::de::value::StrDeserializer::new(text))
            }
        }
    };
}
use named;

/// One page of a listing.
///
/// A call reads only so much, so a narrow filter can give a short page, or an empty one, that is
/// not the last. Only `next` says whether more may follow.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Listing<T> {
    /// What was found.
    pub items: Vec<T>,
    /// The [cursor](Paging::cursor) of the next page, if there may be one.
    pub next: Option<String>,
    /// A sentence for each unreadable record that could not be shown as an item.
    pub unreadable: Vec<String>,
}

impl<T> Listing<T> {
    pub(super) fn new(items: Vec<T>, next: Option<String>) -> Self {
        Self { items, next, unreadable: Vec::new() }
    }
}

/// A length of time. As JSON it is a number of seconds; as text it is rounded, like `1h30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = f64))]
pub struct Seconds(pub Duration);

impl Serialize for Seconds {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_f64(self.0.as_micros() as f64 / 1e6)
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rounded = match self.0.as_secs() {
            0..10 => Duration::from_millis(self.0.as_millis() as u64),
            seconds @ 10..3600 => Duration::from_secs(seconds),
            seconds @ 3600..86_400 => Duration::from_secs(seconds / 60 * 60),
            seconds => Duration::from_secs(seconds / 3600 * 3600),
        };
        f.pad(&crate::schedule::format_duration(rounded))
    }
}

/// A count that may have been cut short. As text it is `12`, or `10000+`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Count {
    /// How many were counted.
    pub count: u64,
    /// Whether there may be more.
    pub capped: bool,
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{}", self.count, if self.capped { "+" } else { "" }))
    }
}

/// How many there are of something, and the first few.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Sample<T> {
    /// How many there are.
    pub total: Count,
    /// At most ten of them.
    pub first: Vec<T>,
}
