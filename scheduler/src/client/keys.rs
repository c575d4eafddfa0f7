//! Checking the names that callers give, before the store is asked.

use crate::error::{Error, Noun, Result};
use crate::model::Key;
use crate::model::key::{clip, namespace_fault};

/// Refuses a name that no namespace can have: one is 1 to 64 ASCII letters, digits, `-`, `_` and `.`.
pub fn check_namespace(name: &str) -> Result<()> {
    namespace_fault(name).map_or(Ok(()), |fault| Err(Error::invalid(Noun::Namespace, name, fault)))
}

/// Text that no key can hold is not worth a query, and some would not survive one.
pub(crate) fn could_be_key(text: &str) -> bool {
    text.len() <= 400 && !text.contains(char::is_control)
}

/// A key to look for.
pub(crate) fn lookup(what: Noun, key: &str) -> Result<Key> {
    match could_be_key(key) {
        true => Ok(key.into()),
        false => Err(Error::not_found(what, clip(key, 200))),
    }
}
