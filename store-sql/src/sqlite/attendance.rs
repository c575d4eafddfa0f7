//! Exact liveness on one host: a node lives while it holds the lock of a file of its own.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use uuid::Uuid;

use super::opened::Opened;
use crate::endpoint::Attendance;
use crate::fault::{Fault, Outcome};

/// The file `DATABASE-node-NAMESPACE-UUID`, locked.
pub(super) struct NodeLock {
    /// The path without the node's id.
    stem: OsString,
    file: Opened,
    _locked: File,
}

impl NodeLock {
    pub(super) fn take(database: &Path, namespace: &str, node: Uuid) -> Outcome<Self> {
        Self::try_take(database, namespace, node)
            .map_err(|error| Fault::Refused(format!("cannot lock a file beside it: {error}")))
    }

    fn try_take(database: &Path, namespace: &str, node: Uuid) -> io::Result<Self> {
        // Nodes must agree on the name, by whichever link they came.
        let database = database.canonicalize()?;
        remove_those_of_the_dead(&database)?;
        let stem = stem(&database, namespace);
        let path = PathBuf::from(extended(&stem, &node.to_string()));

        // It gets its name only once it is locked, or a peer could take it for a dead node's.
        let draft = extended(database.as_os_str(), &format!("-joining-{node}"));
        let locked = private_file().create(true).open(&draft)?;
        // Whoever may use the database must be able to test the lock.
        locked.set_permissions(database.metadata()?.permissions())?;
        locked.lock()?;
        fs::rename(&draft, &path)?;
        Ok(Self { stem, file: Opened::at(path)?, _locked: locked })
    }
}

impl Attendance for NodeLock {
    fn attends(&self, node: Uuid) -> Outcome<bool> {
        // Without its own file this node is dead to its peers, who take over its runs.
        self.file.check()?;
        is_held(extended(&self.stem, &node.to_string()).as_ref()).map_err(untestable)
    }
}

/// Whether a node holds its lock, for those who hold none.
pub(super) fn attends(database: &Path, namespace: &str, node: Uuid) -> Outcome<bool> {
    let stem = stem(&database.canonicalize().map_err(untestable)?, namespace);
    is_held(extended(&stem, &node.to_string()).as_ref()).map_err(untestable)
}

fn stem(database: &Path, namespace: &str) -> OsString {
    extended(database.as_os_str(), &format!("-node-{namespace}-"))
}

fn untestable(error: io::Error) -> Fault {
    Fault::Declined(format!("cannot test a node's lock: {error}"))
}

impl Drop for NodeLock {
    fn drop(&mut self) {
        // Left behind unlocked, it would mean the same.
        let _ = fs::remove_file(self.file.path());
    }
}

/// Whether a node holds the file. One that nobody holds is removed.
fn is_held(path: &Path) -> io::Result<bool> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        file => file?,
    };
    match file.try_lock_shared() {
        Ok(()) => {
            let _ = fs::remove_file(path);
            Ok(false)
        }
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn remove_those_of_the_dead(database: &Path) -> io::Result<()> {
    let (Some(folder), Some(name)) = (database.parent(), database.file_name()) else {
        return Ok(());
    };
    let prefix = extended(name, "-node-");
    for entry in fs::read_dir(folder)?.flatten() {
        let name = entry.file_name();
        let rest = name.as_encoded_bytes().strip_prefix(prefix.as_encoded_bytes());
        let id = rest.and_then(|rest| rest.last_chunk::<36>());
        if id.is_some_and(|id| Uuid::try_parse_ascii(id).is_ok()) {
            let _ = is_held(&entry.path());
        }
    }
    Ok(())
}

/// Options to write a file that only its owner may read.
pub(super) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

pub(super) fn extended(name: &std::ffi::OsStr, suffix: &str) -> OsString {
    let mut name = name.to_owned();
    name.push(suffix);
    name
}
