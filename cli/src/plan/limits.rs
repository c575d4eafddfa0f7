//! The limits that both kinds of file share.

use campanile::Declarations;

/// In bytes, for a shell or a folder. Every job has its own copy of these.
const LONGEST_PATH: usize = 1024;

pub(super) fn check_path(path: &str) -> Result<&str, String> {
    match path.len() {
        ..=LONGEST_PATH => Ok(path),
        length => Err(format!("this path is {length} bytes long, and the limit is {LONGEST_PATH}")),
    }
}

/// Lets a reader stop at the engine's limit, rather than build all that the engine would refuse.
pub(super) fn check_count(jobs_and_triggers: usize) -> Result<(), String> {
    match jobs_and_triggers {
        ..=Declarations::MOST => Ok(()),
        _ => Err(format!(
            "here the file passes the limit of {} jobs and triggers",
            Declarations::MOST
        )),
    }
}
