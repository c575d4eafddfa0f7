//! Text that a file gives outright, or says where to find.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::obstacle::Obstacle;

/// Enough for any key or request body, and a quick refusal of `/dev/zero`.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Not `Debug`, because people write secrets outright too.
pub(crate) enum Setting {
    Plain(String),
    /// Read anew for each run, so that it can be rotated.
    Secret {
        prefix: String,
        source: Secret,
    },
}

/// Where a secret is, and never its value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Secret {
    Env(String),
    File(PathBuf),
}

impl Setting {
    /// The text. What was secret in it is added to `secrets`.
    pub(super) fn resolve(&self, secrets: &mut Secrets) -> Result<String, Obstacle> {
        match self {
            Self::Plain(text) => Ok(text.clone()),
            Self::Secret { prefix, source } => {
                let secret = source.read()?;
                secrets.add(&secret);
                Ok(format!("{prefix}{secret}"))
            }
        }
    }
}

impl Secret {
    /// The error names the source, never the value.
    pub(crate) fn read(&self) -> Result<String, Obstacle> {
        match self {
            Self::Env(name) => match std::env::var(name) {
                Ok(value) => Ok(value),
                Err(std::env::VarError::NotPresent) => Err(format!("${name} is not set").into()),
                Err(std::env::VarError::NotUnicode(_)) => {
                    Err(format!("${name} is not UTF-8").into())
                }
            },
            Self::File(path) => read_file(path).map_err(|error| {
                Obstacle::new(format!("cannot read {}: {error}", path.display()), &error)
            }),
        }
    }
}

fn read_file(path: &Path) -> std::io::Result<String> {
    let mut text = String::new();
    if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)? as u64 > MAX_FILE_BYTES
    {
        return Err(std::io::Error::other("it is larger than 1 MiB"));
    }
    text.truncate(text.trim_end_matches(['\r', '\n']).len());
    Ok(text)
}

/// The secrets of one request, to be kept out of whatever is recorded about it.
#[derive(Default)]
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    pub(super) fn add(&mut self, secret: &str) {
        if !secret.is_empty() {
            self.0.push(secret.to_owned());
            self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        }
    }

    pub(super) fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"))
    }
}
