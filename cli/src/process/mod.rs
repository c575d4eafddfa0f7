//! What a long-lived process needs, be it a node or only a server.

pub(crate) mod log;
pub(crate) mod signals;
pub(crate) mod systemd;
