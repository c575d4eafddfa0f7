//! The arguments that a [local](super::JobDef::local) job may be started with.
//!
//! A daemon's job stores the defaults of its parameters as its arguments. Other values for those
//! are all that anyone can give it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::job::RESERVED_KINDS;
use crate::model::key::clip;
use crate::model::{JobSpec, Json};

/// A value becomes a variable, and Linux starts no program with one of over 128 KiB.
const LONGEST_VALUE: usize = 64 << 10;

/// Why a job cannot be started with these arguments, if it cannot.
pub(crate) fn fault(spec: &JobSpec, given: Option<&Json>) -> Option<String> {
    let given = given.filter(|_| spec.options.local)?;
    let fields = |json| Json::decode::<BTreeMap<String, Value>>(json).ok();
    let declared = fields(spec.args.as_ref()).filter(|_| spec.kind.starts_with(RESERVED_KINDS));
    let Some(declared) = declared else {
        return Some("it is defined on its nodes, and arguments cannot change it".into());
    };
    let Some(given) = fields(Some(given)) else {
        return Some("its parameters must be given as an object".into());
    };
    given.into_iter().find_map(|(name, value)| match value {
        _ if !declared.contains_key(&name) => {
            let known = Vec::from_iter(declared.keys().map(String::as_str)).join(", ");
            Some(format!("it has no parameter {:?}, only: {known}", clip(&name, 64)))
        }
        Value::String(text) if text.len() > LONGEST_VALUE || text.contains('\0') => Some(format!(
            "the parameter {name} must hold no NUL, and at most {LONGEST_VALUE} bytes"
        )),
        Value::String(_) | Value::Number(_) | Value::Bool(_) => None,
        _ => Some(format!("the parameter {name} must be text, a number, true or false")),
    })
}
