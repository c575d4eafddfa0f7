//! What holds for all jobs of a file. Most of it is set at its top.

use std::path::PathBuf;
use std::sync::Arc;

use campanile::schedule::Zone;

use crate::plan::numbering::Numbering;
use crate::task::Variable;

pub(super) struct Defaults<'a> {
    /// The file's own, from which relative paths count.
    pub(super) folder: PathBuf,
    pub(super) dir: PathBuf,
    pub(super) shell: String,
    pub(super) env: Arc<[Variable]>,
    pub(super) zone: Zone,
    pub(super) hook: Option<&'static str>,
    pub(super) recovery: Recovery,
    pub(super) numbering: &'a Numbering,
}

/// What an `on_recovery` says.
#[derive(Clone, Default)]
pub(super) enum Recovery {
    #[default]
    Untold,
    /// The job's `on_failure` hook is told of that too.
    SameHook,
    Hook(String),
}
