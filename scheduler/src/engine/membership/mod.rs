//! Being one of a cluster: joining it, staying in touch, leaving, and standing in for dead peers.

pub(crate) mod check_in;
pub(crate) mod declare;
pub(crate) mod fence;
pub(crate) mod leave;
pub(crate) mod reconcile;
pub(crate) mod recover;
