//! What the top of the file sets for all of its jobs.

use std::path::PathBuf;
use std::sync::Arc;

use campanile::schedule::Zone;

use crate::task::Variable;

pub(super) struct Defaults {
    /// The file's own, from which relative paths count.
    pub(super) folder: PathBuf,
    pub(super) dir: PathBuf,
    pub(super) shell: String,
    pub(super) env: Arc<[Variable]>,
    pub(super) zone: Zone,
    pub(super) hook: Option<&'static str>,
}
