//! A file, or standard input.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::error::Error;

/// What errors call a file.
pub(crate) fn name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

/// A file, or standard input for `-`, without any byte-order mark. Past `limit` MiB, reading fails.
pub(crate) fn open(path: &Path, limit: u64) -> io::Result<impl BufRead + use<>> {
    let (source, size): (Box<dyn Read>, _) = if path == "-" {
        (Box::new(io::stdin()), 0)
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        (Box::new(file), size)
    };
    let limited = Limited { source, limit, read: 0 };
    limited.check(size)?;
    let mut reader = BufReader::new(limited);
    let mark = "\u{feff}".as_bytes();
    if reader.fill_buf()?.starts_with(mark) {
        reader.consume(mark.len());
    }
    Ok(reader)
}

pub(crate) fn unreadable(path: &Path, why: impl Display) -> Error {
    Error::invalid(format!("cannot read {}: {why}", name(path)))
}

struct Limited {
    source: Box<dyn Read>,
    /// In MiB.
    limit: u64,
    read: u64,
}

impl Limited {
    fn check(&self, size: u64) -> io::Result<()> {
        if size > self.limit << 20 {
            let message = format!("it is larger than the limit of {} MiB", self.limit);
            return Err(io::Error::other(message));
        }
        Ok(())
    }
}

impl Read for Limited {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.read += count as u64;
        self.check(self.read).map(|()| count)
    }
}
