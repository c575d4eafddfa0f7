//! What the reports are made of.

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

/// How many of some things a report names.
pub(crate) const SHOWN: usize = 10;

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
pub(super) use named;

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
    /// The [cursor](super::Paging::cursor) of the next page, if there may be one.
    pub next: Option<String>,
    /// A sentence for each unreadable record that could not be shown as an item.
    pub unreadable: Vec<String>,
}

impl<T> Listing<T> {
    pub(crate) fn new(items: Vec<T>, next: Option<String>) -> Self {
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

impl From<usize> for Count {
    fn from(count: usize) -> Self {
        Self { count: count as u64, capped: false }
    }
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

impl<T> Default for Sample<T> {
    fn default() -> Self {
        Self { total: Count::default(), first: Vec::new() }
    }
}

impl<T> Sample<T> {
    /// Counts them all, and keeps the first so many.
    pub(crate) fn of(all: impl IntoIterator<Item = T>, most: usize) -> Self {
        let mut all = all.into_iter();
        let first: Vec<_> = all.by_ref().take(most).collect();
        Self { total: (first.len() + all.count()).into(), first }
    }

    /// Says whether there may be more than were counted.
    pub(crate) fn capped(mut self, capped: bool) -> Self {
        self.total.capped = capped && self.total.count > 0;
        self
    }

    pub(crate) fn shown(mut self) -> Self {
        self.first.truncate(SHOWN);
        self
    }
}
