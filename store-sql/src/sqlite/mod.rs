//! SQLite.

mod attendance;
mod dialect;
mod driver;
mod file;
mod opened;

pub(crate) use dialect::DIALECT;
pub(crate) use file::from_url;
