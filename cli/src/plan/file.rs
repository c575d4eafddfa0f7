//! Which file a command reads, and reading it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use campanile::schedule::parse_duration;

use super::contents::{Plan, Refusal};
use super::crontab::{Crontab, Dialect};
use super::jobs_file;
use super::numbering::Numbering;
use super::source::Source;

#[derive(clap::Args, Clone)]
#[command(group = clap::ArgGroup::new("jobs").required(true))]
pub(crate) struct FileArgs {
    /// A jobs file (TOML)
    #[arg(group = "jobs")]
    file: Option<PathBuf>,

    /// A crontab, instead of a jobs file
    #[arg(long, value_name = "FILE", group = "jobs")]
    crontab: Option<PathBuf>,

    /// The crontab's format [default: system in /etc; otherwise cron, refusing a line that fits another]
    #[arg(long, value_enum, conflicts_with = "file")]
    dialect: Option<Dialect>,

    /// How often the node tells the store that it lives; after two missed it counts as dead
    #[arg(long, value_name = "DURATION", default_value = "7.5s", value_parser = parse_duration)]
    pub(crate) check_in: Duration,
}

impl FileArgs {
    pub(crate) fn path(&self) -> &Path {
        self.file.as_deref().or(self.crontab.as_deref()).unwrap_or(Path::new(""))
    }

    /// Reads the file as it is now. It is taken whole or not at all.
    pub(crate) fn load(&self) -> Result<(Plan, Source), Refusal> {
        self.load_over(&Numbering::default())
    }

    /// As [`load`](Self::load), but triggers without a name keep the keys that they had.
    pub(crate) fn load_over(&self, numbering: &Numbering) -> Result<(Plan, Source), Refusal> {
        let source = Source::read(self.path()).map_err(Refusal::Unreadable)?;
        let mut plan = if self.crontab.is_some() {
            let dialect = self.dialect.or_else(|| Dialect::of_path(self.path()));
            Crontab::read(&source, dialect).plan(numbering)
        } else {
            let path = std::path::absolute(self.path())
                .map_err(|error| Refusal::Unreadable(error.to_string()))?;
            jobs_file::read(&source, path.parent().unwrap_or(&path), numbering)
        };
        plan.try_secrets();
        plan.checked(source, self.check_in)
    }
}
