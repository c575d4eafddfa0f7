//! Names, and their limits.

use std::sync::Arc;

/// The key of a job or a trigger: `group/name`, or `name` in the default group.
pub(crate) type Key = Arc<str>;

/// Joins names into one. No name can hold it.
pub(crate) const SEPARATOR: char = '\x1f';

pub(crate) const DEFAULT_GROUP: &str = "default";
const MAX_KEY: usize = 200;
const MAX_WORD: usize = 64;

pub(crate) fn group_of(key: &str) -> &str {
    key.split_once('/').map_or(DEFAULT_GROUP, |(group, _)| group)
}

/// What is wrong with a key, if anything.
pub(crate) fn key_fault(key: &str) -> Option<String> {
    text_fault(key, MAX_KEY).or_else(|| {
        (key.starts_with('/') || key.ends_with('/'))
            .then(|| "must be `name` or `group/name`, with neither part empty".into())
    })
}

/// What is wrong with a kind or a tag, if anything.
pub(crate) fn word_fault(word: &str) -> Option<String> {
    text_fault(word, MAX_WORD).or_else(|| word.contains('/').then(|| "must not hold a `/`".into()))
}

pub(crate) fn group_fault(name: &str) -> Option<String> {
    name_fault(name).or_else(|| name.contains('/').then(|| "must not hold a `/`".into()))
}

pub(crate) fn namespace_fault(name: &str) -> Option<String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    text_fault(name, MAX_WORD).or_else(|| {
        (!name.chars().all(allowed))
            .then(|| "must hold only ASCII letters, digits, `-`, `_` and `.`".into())
    })
}

/// What is wrong with a name that has no structure, if anything.
pub(crate) fn name_fault(name: &str) -> Option<String> {
    text_fault(name, MAX_KEY)
}

fn text_fault(text: &str, limit: usize) -> Option<String> {
    if text.is_empty() {
        Some("must not be empty".into())
    } else if text.len() > limit {
        Some(format!("is {} bytes long, and the limit is {limit}", text.len()))
    } else {
        text.contains(char::is_control).then(|| "must not hold control characters".into())
    }
}

/// The start of `text`, at most `limit` bytes of it.
pub(crate) fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit)])
}
