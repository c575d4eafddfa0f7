//! Crontabs. `docs/crontabs.md` describes what is read, and how.

mod contents;
mod convert;
mod dialect;
mod entry;
mod key;
mod line;
mod percent;
mod reader;
mod schedule;
mod settings;
mod shell;
mod surprises;

pub(super) use self::contents::Crontab;
pub(crate) use self::convert::ConvertArgs;
pub(crate) use self::dialect::Dialect;
