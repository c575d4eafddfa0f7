//! The way of a fire.
//!
//! The `dispatcher` decides, without I/O, when to claim and how much. The loop in `dispatch` feeds
//! it events and carries out its orders: `claim` locks due records and starts their runs, `launch`
//! calls the handlers, and `record` writes the results.

mod agenda;
mod chores;
pub(crate) mod claim;
pub(crate) mod dispatch;
mod dispatcher;
pub(crate) mod inbox;
pub(crate) mod launch;
mod ranking;
pub(crate) mod record;
