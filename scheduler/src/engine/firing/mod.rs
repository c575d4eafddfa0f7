//! The way of a fire.
//!
//! The `dispatcher` decides, without I/O, when to claim and how much. The loop in `dispatch` feeds
//! it events and carries out its orders: `claim` locks due records and starts their runs, `launch`
//! calls the handlers, and `record` writes the results, with a claim of the jobs that waited for them.

mod agenda;
mod candidates;
mod chores;
pub(crate) mod claim;
pub(crate) mod dispatch;
mod dispatcher;
pub(crate) mod inbox;
pub(crate) mod launch;
mod ranking;
mod read_ahead;
mod record;
