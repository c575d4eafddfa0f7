//! What a process needs beside its work: a runtime, a log, signals and a line to systemd.

pub(crate) mod log;
pub(crate) mod log_format;
pub(crate) mod runtime;
pub(crate) mod signals;
pub(crate) mod systemd;
