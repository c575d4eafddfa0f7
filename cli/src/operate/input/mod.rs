//! Values and sets of options that several commands take.

mod after;
mod file;
mod job;
mod timing;
mod when;

pub(super) use self::after::AfterArgs;
pub(super) use self::file::{name, open, unreadable};
pub(super) use self::job::{JobArgs, json};
pub(super) use self::timing::{TimingArgs, time_range};
pub(super) use self::when::When;
