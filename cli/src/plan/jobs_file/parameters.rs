//! A job's `params`: their names, and their defaults.

use std::collections::HashSet;

use toml::de::DeValue;

use super::table::{Read, Value};
use crate::plan::source::Remark;
use crate::task::{Parameters, Task, parameter_variable};

pub(super) fn read(table: Value, task: Option<&Task>) -> Read<Parameters> {
    if matches!(task, Some(Task::Http(request)) if request.body.is_some()) {
        return Err(table.remark("`params` are sent as the body, and this request has its own"));
    }
    let mut variables = HashSet::new();
    let parameter = |(name, place, default): (&str, _, Value)| {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(Remark::new(place, "a parameter's name has ASCII letters, digits and `_`"));
        } else if !variables.insert(parameter_variable(name)) {
            return Err(Remark::new(place, "another parameter differs from this only in case"));
        }
        let default = match default.raw() {
            DeValue::Integer(_) => default.number::<i64>()?.to_string(),
            DeValue::Boolean(flag) => flag.to_string(),
            _ => default.text()?.to_owned(),
        };
        Ok((name.to_owned(), default))
    };
    table.entries()?.map(parameter).collect()
}
