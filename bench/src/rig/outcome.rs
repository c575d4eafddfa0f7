//! How a step of a workload ends, and by when.

use std::time::Duration;

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// No wait lasts longer, so that every workload ends by itself.
pub const PATIENCE: Duration = Duration::from_secs(600);
