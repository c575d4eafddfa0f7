//! Reads expressions as other tools read them.

mod aws;
mod reading;
mod systemd;
mod tool;
mod unix_like;

pub(super) use self::reading::Reading;
pub use self::tool::CronTool;
