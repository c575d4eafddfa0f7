//! A node: the loops that wait, read and write, around the rules that decide.
//!
//! Each module uses only those above it:
//!
//! | Module | Job |
//! |---|---|
//! | `node` | What a node knows of itself: its identity, its lease, and whether it is stopping |
//! | `running` | The runs in progress, and the handlers that they call |
//! | `observing` | Listeners and metrics |
//! | `upkeep` | Trimming history, totals for charts, gauges, and looking for trouble |
//! | `publisher` | Tells all of these what the node has committed |
//! | `firing` | The way of a fire: dispatch, claim, launch, record |
//! | `membership` | Declaring, checking in, taking over from dead peers, and mending what a store forgot |
//! | `services` | Supervised tasks |
//! | `life` | Stopping in steps |
//! | `api` | What programs call: the builder, the scheduler and the test kit |

mod api;
mod firing;
mod life;
mod membership;
mod node;
mod observing;
mod publisher;
mod running;
mod services;
mod upkeep;

pub use api::builder::Builder;
pub use api::health::Health;
pub use api::scheduler::Scheduler;
pub use api::signals::SIGNAL_ECHO;
pub use api::testing;
pub use node::vitals::Overdue;
pub use observing::events::{EndedRun, Event};
pub use running::context::Context;
pub use running::handler::Ending;
pub use running::middleware::Next;
pub use running::result::{JobError, JobFuture, JobResult};
pub use services::context::ServiceContext;
pub use services::service::Service;
