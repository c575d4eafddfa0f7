//! Limits on how many jobs run at once and how often they start.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::is_default;
use crate::schedule::{ScheduleError, format_duration, parse_duration};

/// How many jobs may run at once, and how often they may start.
///
/// ```
/// # use campanile::{Limit, Rate};
/// let limit = Limit::cluster(3).with_rate(Rate::per_second(50));
/// assert_eq!(limit.to_string(), "3 in the cluster at once, and 50/s");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limit {
    /// How many run at once on each node.
    pub per_node: Option<u32>,
    /// How many run at once on all nodes together.
    pub cluster: Option<u32>,
    /// How often they start on all nodes together.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, example = "50/s"))]
    pub rate: Option<Rate>,
    /// Whether the values of a key take turns at the free slots.
    #[serde(skip_serializing_if = "is_default")]
    pub fair: bool,
}

impl Limit {
    /// At most `runs` on each node.
    pub fn per_node(runs: u32) -> Self {
        Self::default().with_per_node(runs)
    }

    /// At most `runs` on all nodes together.
    pub fn cluster(runs: u32) -> Self {
        Self::default().with_cluster(runs)
    }

    /// No more starts than this on all nodes together.
    pub fn rate(rate: Rate) -> Self {
        Self::default().with_rate(rate)
    }

    /// The values of a key take turns at the free slots, so that none waits for another's backlog.
    pub fn fair() -> Self {
        Self::default().with_fair(true)
    }

    /// The same, but with at most `runs` on each node.
    #[must_use]
    pub fn with_per_node(self, runs: impl Into<Option<u32>>) -> Self {
        Self { per_node: runs.into(), ..self }
    }

    /// The same, but with at most `runs` on all nodes together.
    #[must_use]
    pub fn with_cluster(self, runs: impl Into<Option<u32>>) -> Self {
        Self { cluster: runs.into(), ..self }
    }

    /// The same, but with this rate.
    #[must_use]
    pub fn with_rate(self, rate: impl Into<Option<Rate>>) -> Self {
        Self { rate: rate.into(), ..self }
    }

    /// The same, but [fair](Self::fair()) or not.
    #[must_use]
    pub fn with_fair(self, fair: bool) -> Self {
        Self { fair, ..self }
    }

    /// Whether it has to know which runs are in progress.
    pub(crate) fn counts_runs(self) -> bool {
        self.per_node.or(self.cluster).is_some()
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cluster = self.cluster.map(|runs| format!("{runs} in the cluster"));
        let per_node = self.per_node.map(|runs| format!("{runs} on each node"));
        let runs = Vec::from_iter(cluster.into_iter().chain(per_node)).join(" and ");
        let terms = [
            self.counts_runs().then(|| format!("{runs} at once")),
            self.rate.map(|rate| rate.to_string()),
            self.fair.then(|| "fair turns".into()),
        ];
        let text = Vec::from_iter(terms.into_iter().flatten()).join(", and ");
        f.pad(if text.is_empty() { "no limit" } else { &text })
    }
}

/// So many starts in any stretch of this length, wherever it begins.
///
/// ```
/// # use std::time::Duration;
/// # use campanile::Rate;
/// assert_eq!("50/s".parse(), Ok(Rate::per_second(50)));
/// assert_eq!("1000/15m".parse(), Ok(Rate::new(1000, Duration::from_mins(15))));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rate {
    /// How many.
    pub starts: u32,
    /// The length of the stretch.
    pub period: Duration,
}

impl Rate {
    /// `starts` in any `period`.
    pub fn new(starts: u32, period: Duration) -> Self {
        Self { starts, period }
    }

    /// `starts` in any second.
    pub fn per_second(starts: u32) -> Self {
        Self::new(starts, Duration::from_secs(1))
    }

    /// `starts` in any minute.
    pub fn per_minute(starts: u32) -> Self {
        Self::new(starts, Duration::from_mins(1))
    }

    /// `starts` in any hour.
    pub fn per_hour(starts: u32) -> Self {
        Self::new(starts, Duration::from_hours(1))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let period = format_duration(self.period);
        let unit = period.strip_prefix('1').filter(|unit| unit.chars().all(char::is_alphabetic));
        f.pad(&format!("{}/{}", self.starts, unit.unwrap_or(&period)))
    }
}

impl FromStr for Rate {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        let refuse = || {
            let text = super::key::clip(text, 60);
            ScheduleError::new(format!(
                "bad rate {text:?}: write a whole number of starts and a period, like 50/s, \
                 10/1m or 1000/24h"
            ))
        };
        let (starts, period) = text.split_once('/').ok_or_else(refuse)?;
        let period = period.trim();
        let period =
            parse_duration(period).or_else(|_| match period.starts_with(char::is_alphabetic) {
                true => parse_duration(&format!("1{period}")).map_err(|_| refuse()),
                false => Err(refuse()),
            })?;
        Ok(Self::new(starts.trim().parse().map_err(|_| refuse())?, period))
    }
}

impl Serialize for Rate {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}

/// What a limit covers. As text it is a group's name, `kind/NAME` or `key/NAME`.
///
/// ```
/// # use campanile::LimitScope;
/// assert_eq!(LimitScope::from("payments"), LimitScope::group("payments"));
/// assert_eq!(LimitScope::from("key/tenant"), LimitScope::key("tenant"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum LimitScope {
    /// The jobs of a group together.
    Group(Arc<str>),
    /// The jobs of a kind together.
    Kind(Arc<str>),
    /// The jobs that have one value of the [key](crate::JobOptions::with_key) with this name, for each
    /// value by itself.
    Key(Arc<str>),
}

impl LimitScope {
    /// The group of this name.
    pub fn group(name: &str) -> Self {
        Self::Group(name.into())
    }

    /// The kind of this name.
    pub fn kind(name: &str) -> Self {
        Self::Kind(name.into())
    }

    /// Each value of the key of this name.
    pub fn key(name: &str) -> Self {
        Self::Key(name.into())
    }

    /// The name of the group, the kind or the key.
    pub fn name(&self) -> &str {
        let (Self::Group(name) | Self::Kind(name) | Self::Key(name)) = self;
        name
    }
}

impl<S: AsRef<str> + ?Sized> From<&S> for LimitScope {
    fn from(text: &S) -> Self {
        match text.as_ref().split_once('/') {
            Some(("kind", name)) => Self::kind(name),
            Some(("key", name)) => Self::key(name),
            _ => Self::group(text.as_ref()),
        }
    }
}

impl fmt::Display for LimitScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Group(name) => f.write_str(name),
            Self::Kind(name) => write!(f, "kind/{name}"),
            Self::Key(name) => write!(f, "key/{name}"),
        }
    }
}

impl Serialize for LimitScope {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for LimitScope {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self::from(&String::deserialize(from)?))
    }
}

/// Limits by scope. Every claim asks it, so it is searched by name, without making a scope.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "BTreeMap<LimitScope, Limit>", into = "BTreeMap<LimitScope, Limit>")]
pub(crate) struct Limits {
    pub groups: BTreeMap<Arc<str>, Limit>,
    pub kinds: BTreeMap<Arc<str>, Limit>,
    pub keys: BTreeMap<Arc<str>, Limit>,
}

impl Limits {
    pub fn get(&self, scope: &LimitScope) -> Option<Limit> {
        match scope {
            LimitScope::Group(name) => self.groups.get(name).copied(),
            LimitScope::Kind(name) => self.kinds.get(name).copied(),
            LimitScope::Key(name) => self.keys.get(name).copied(),
        }
    }

    pub fn set(&mut self, scope: LimitScope, limit: Option<Limit>) {
        let (all, name) = match scope {
            LimitScope::Group(name) => (&mut self.groups, name),
            LimitScope::Kind(name) => (&mut self.kinds, name),
            LimitScope::Key(name) => (&mut self.keys, name),
        };
        match limit {
            Some(limit) => all.insert(name, limit),
            None => all.remove(&name),
        };
    }

    pub fn iter(&self) -> impl Iterator<Item = (LimitScope, Limit)> {
        let groups = self.groups.iter().map(|(name, it)| (LimitScope::Group(name.clone()), *it));
        let kinds = self.kinds.iter().map(|(name, it)| (LimitScope::Kind(name.clone()), *it));
        let keys = self.keys.iter().map(|(name, it)| (LimitScope::Key(name.clone()), *it));
        groups.chain(kinds).chain(keys)
    }
}

impl From<BTreeMap<LimitScope, Limit>> for Limits {
    fn from(all: BTreeMap<LimitScope, Limit>) -> Self {
        let mut limits = Self::default();
        all.into_iter().for_each(|(scope, limit)| limits.set(scope, Some(limit)));
        limits
    }
}

impl From<Limits> for BTreeMap<LimitScope, Limit> {
    fn from(limits: Limits) -> Self {
        limits.iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_read_as_people_write_it_and_reads_back_what_it_prints() {
        for (text, starts, millis) in [
            ("50/s", 50, 1000),
            (" 50 / second ", 50, 1000),
            ("5/min", 5, 60_000),
            ("7/day", 7, 86_400_000),
            ("3/1h30m", 3, 5_400_000),
            ("1/10s", 1, 10_000),
            ("2/100ms", 2, 100),
        ] {
            let rate = Rate::new(starts, Duration::from_millis(millis));
            assert_eq!(text.parse(), Ok(rate), "{text}");
            assert_eq!(rate.to_string().parse(), Ok(rate));
        }
        for text in ["50", "/s", "1.5/s", "-1/s", "5/", "5/60", "5/month", "5/-1s"] {
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }
}
