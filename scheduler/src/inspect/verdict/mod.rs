//! The one verdict on a namespace, which `status`, `doctor`, the API, the dashboard and
//! [`Scheduler::health`](crate::Scheduler::health) all give.
//!
//! [`gather()`] reads [`Facts`] from the store, and [`judge()`] is the pure rule that makes findings
//! of them. All is well unless a finding is graver than a note.
//!
//! A new finding takes a [`FindingKind`](super::FindingKind), its severity and remedy in
//! `findings.rs`, and a check in `judge.rs`. The facts hold the time, the nodes and the calendars
//! already, so only a check that needs other records has to touch `gather.rs`.

mod audit;
pub(super) mod differences;
mod facts;
mod feeds;
mod findings;
mod gather;
mod judge;
mod names;
mod unattended;

pub(crate) use facts::Facts;
pub(crate) use findings::Verdict;
pub(crate) use gather::{Depth, gather, is_empty};
pub(crate) use judge::judge;
