//! What a node knows of itself, and the small tools that all of its loops use.

pub(crate) mod control;
pub(crate) mod host;
pub(crate) mod identity;
pub(crate) mod inbox_watch;
pub(crate) mod lease;
pub(crate) mod spool;
pub(crate) mod trouble;
pub(crate) mod vitals;
pub(crate) mod wakeups;
