//! What holds for all jobs of a file. Most of it is set at its top.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use campanile::schedule::Zone;

use super::table::Value;
use crate::plan::numbering::Numbering;
use crate::plan::source::Source;
use crate::task::Variable;

pub(super) struct Defaults<'a> {
    pub(super) source: &'a Source,
    /// If not the folder of each job's own file.
    pub(super) dir: Option<PathBuf>,
    pub(super) shell: String,
    pub(super) env: Arc<[Variable]>,
    pub(super) zone: Zone,
    pub(super) hook: Option<&'static str>,
    pub(super) recovery: Recovery,
    pub(super) numbering: &'a Numbering,
}

impl Defaults<'_> {
    /// That of the file which has this value. Relative paths count from it.
    pub(super) fn folder(&self, value: Value) -> &Path {
        self.source.folder_at(&value.span())
    }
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
