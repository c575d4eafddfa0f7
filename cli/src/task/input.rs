//! What a run hands to its command or request. It is data, and never names what is run.

use std::collections::BTreeMap;

use serde_json::Value;

/// By name: the defaults that a file declares, or the values of one run.
pub(crate) type Parameters = BTreeMap<String, String>;

#[derive(Clone, Copy)]
pub(super) enum Input<'a> {
    Parameters(&'a Parameters),
    /// As JSON, for a hook.
    Alert(&'a str),
    /// As JSON, for a kind, whose command or service may [reply](super::reply).
    Arguments(&'a str),
}

pub(crate) fn parameter_variable(name: &str) -> String {
    format!("CAMPANILE_PARAM_{}", name.to_ascii_uppercase())
}

/// The names come from the file alone, whatever else the store holds.
pub(super) fn values(declared: &Parameters, arguments: &str) -> Parameters {
    let given: Value = serde_json::from_str(arguments).unwrap_or_default();
    let value = |name: &String, default: &String| match &given[name] {
        Value::Null => default.clone(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    declared.iter().map(|(name, default)| (name.clone(), value(name, default))).collect()
}
