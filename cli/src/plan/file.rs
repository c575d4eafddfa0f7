//! Which files a command reads, and reading them.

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
    /// A jobs file (TOML), or a folder of them; several are read as one
    #[arg(group = "jobs")]
    file: Vec<PathBuf>,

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
    /// The first that was named.
    pub(crate) fn path(&self) -> &Path {
        self.file.first().or(self.crontab.as_ref()).map_or(Path::new(""), |path| path)
    }

    fn paths(&self) -> Result<Vec<PathBuf>, String> {
        let mut paths = Vec::from_iter(self.crontab.clone());
        for path in &self.file {
            paths.extend(if path.is_dir() { jobs_files_in(path)? } else { vec![path.clone()] });
        }
        Ok(paths)
    }

    /// Reads the file as it is now. It is taken whole or not at all.
    pub(crate) fn load(&self) -> Result<(Plan, Source), Refusal> {
        self.load_over(&Numbering::default())
    }

    /// As [`load`](Self::load), but triggers without a name keep the keys that they had.
    pub(crate) fn load_over(&self, numbering: &Numbering) -> Result<(Plan, Source), Refusal> {
        let source =
            self.paths().and_then(|paths| Source::read(&paths)).map_err(Refusal::Unreadable)?;
        let mut plan = if self.crontab.is_some() {
            let dialect = self.dialect.or_else(|| Dialect::of_path(self.path()));
            Crontab::read(&source, dialect).plan(numbering)
        } else {
            jobs_file::read(&source, numbering)
        };
        plan.try_secrets();
        plan.checked(source, self.check_in)
    }
}

/// By name. Hidden ones are left out: editors and Kubernetes keep copies under such names.
fn jobs_files_in(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let entries = folder.read_dir().and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let entries = entries.map_err(|error| format!("cannot read {}: {error}", folder.display()))?;
    let shown =
        entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths = Vec::from_iter(shown.map(|entry| entry.path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    // More likely a volume that is not mounted than a wish to remove every job.
    if paths.is_empty() {
        return Err(format!("{} holds no .toml file", folder.display()));
    }
    Ok(paths)
}
