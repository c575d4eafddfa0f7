//! Reads a jobs file or a crontab into a [`Plan`]: what a node declares, and what it runs.

mod contents;
pub(crate) mod crontab;
mod file;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod jobs_file;
mod limits;
mod numbering;
pub(crate) mod source;

pub(crate) use self::contents::{Entry, Plan, Refusal, When};
pub(crate) use self::file::FileArgs;
use self::limits::{check_count, check_path};
pub(crate) use self::numbering::Numbering;
use self::numbering::trigger_key;
