//! What is asked and what is answered: plain data, whose JSON is the command line's and the API's.

mod basics;
mod batches;
mod cluster;
mod explanation;
mod filter;
mod health;
mod pipelines;
mod runs;
mod schedules;

use basics::named;
pub use basics::*;
pub use batches::*;
pub use cluster::*;
pub use explanation::*;
pub use filter::*;
pub use health::*;
pub use pipelines::*;
pub use runs::*;
pub use schedules::*;

pub use crate::client::{
    DeadFilter, Export, ExportedJob, ExportedPause, ExportedTrigger, ImportOptions, Imported,
    PauseInfo,
};
