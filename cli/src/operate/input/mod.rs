//! Values and sets of options that several commands take.

mod job;
mod timing;
mod when;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use campanile::Json;

pub(super) use self::job::JobArgs;
pub(super) use self::timing::{TimingArgs, time_range};
pub(super) use self::when::When;
use crate::error::{Error, Result};

pub(super) fn json(text: &str) -> Result<Json, String> {
    serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))
}

/// What errors call a file.
pub(super) fn name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

/// All of a file, or of standard input for `-`, if it is no longer than `limit` MiB.
pub(super) fn read(path: &Path, limit: u64) -> Result<String> {
    let name = name(path);
    let unreadable = |error| Error::invalid(format!("cannot read {name}: {error}"));
    let source: Box<dyn Read> = match path == "-" {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path).map_err(unreadable)?),
    };
    let mut bytes = Vec::new();
    if source.take((limit << 20) + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64
        > limit << 20
    {
        return Err(Error::invalid(format!("{name} is larger than the limit of {limit} MiB")));
    }
    String::from_utf8(bytes).map_err(|_| Error::invalid(format!("{name} is not UTF-8 text")))
}
