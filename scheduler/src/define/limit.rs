//! Checking limits.

use std::time::Duration;

use super::options::too_long;
use crate::error::{Noun, Problem};
use crate::model::key::{group_fault, word_fault};
use crate::model::{Limit, LimitScope};

impl LimitScope {
    /// What sort of thing it names.
    pub fn noun(&self) -> Noun {
        match self {
            Self::Group(_) => Noun::Group,
            Self::Kind(_) => Noun::Kind,
            Self::Key(_) => Noun::Key,
        }
    }
}

pub(super) fn check(scope: &LimitScope, limit: Limit, problems: &mut Vec<Problem>) {
    let (noun, name, is_key) = (scope.noun(), scope.name(), matches!(scope, LimitScope::Key(_)));
    let name_fault = if noun == Noun::Group { group_fault(name) } else { word_fault(name) };
    let counts = [limit.per_node, limit.cluster, limit.rate.map(|rate| rate.starts)];
    let period = limit.rate.map(|rate| rate.period);
    let faults = [
        name_fault.map(|fault| format!("the name {fault}")),
        counts.contains(&Some(0)).then(|| match is_key {
            true => "a limit of 0 would stop every job that has the key".into(),
            false => format!("a limit of 0 would stop the {noun}: pause it instead"),
        }),
        period
            .filter(|&period| period < Duration::from_millis(1))
            .map(|_| "the period of a rate must be at least a millisecond".into()),
        too_long(period.into_iter()),
        (is_key && limit.per_node.is_some())
            .then(|| "a key is limited in the whole cluster, not on each node".into()),
        (!is_key && limit.fair)
            .then(|| "only the values of a key can take fair turns: set that on a key".into()),
    ];
    problems.extend(faults.into_iter().flatten().map(|fault| Problem::new(noun, name, fault)));
}
