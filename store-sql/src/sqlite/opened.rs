//! Noticing that a file has been deleted or replaced.
//!
//! Whoever has it open can go on writing without any error, while everybody else sees another file.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::fault::{Fault, Outcome};

/// A path, and the file that it led to when it was opened.
pub(super) struct Opened {
    path: PathBuf,
    identity: (u64, u64),
}

impl Opened {
    /// The file must be open, or a new one could be given its identity.
    pub(super) fn at(path: impl Into<PathBuf>) -> io::Result<Self> {
        let path = path.into();
        Ok(Self { identity: identity(&path)?, path })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Fails if the path no longer leads to that file.
    pub(super) fn check(&self) -> Outcome<()> {
        let fate = match identity(&self.path).map_err(|error| error.kind()) {
            Ok(identity) if identity != self.identity => "replaced",
            Err(ErrorKind::NotFound | ErrorKind::NotADirectory) => "deleted or moved",
            _ => return Ok(()),
        };
        let name = self.path.file_name().unwrap_or_default().display();
        Err(Fault::Gone(format!("the file {name} was {fate} while it was in use")))
    }
}

#[cfg(unix)]
fn identity(path: &Path) -> io::Result<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().map(|file| (file.dev(), file.ino()))
}

/// Windows lets nobody delete or replace a file that SQLite has open.
#[cfg(not(unix))]
fn identity(path: &Path) -> io::Result<(u64, u64)> {
    path.metadata().map(|_| (0, 0))
}
