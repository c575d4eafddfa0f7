//! The pages of the manual, taken apart.

use std::fs;
use std::path::{Path, PathBuf};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Every file under a folder of the repository whose name ends in this way.
pub fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(path, extension));
        } else if path.extension().is_some_and(|it| it == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}

pub struct Page {
    pub path: PathBuf,
    text: String,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let others = ["README.md", "CHANGELOG.md", "bench/README.md", "bench/peers/README.md"];
        let others = others.map(|name| root().join(name));
        others.into_iter().chain(files("docs", "md")).map(Self::read).collect()
    }

    pub fn read(path: PathBuf) -> Self {
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    /// The contents of its fenced blocks in this language.
    pub fn blocks(&self, language: &str) -> impl Iterator<Item = &str> {
        self.text.split("```").skip(1).step_by(2).filter_map(move |block| {
            let (info, body) = block.split_once('\n')?;
            (info.split(',').next() == Some(language)).then_some(body)
        })
    }

    /// All that is outside its fenced blocks.
    pub fn prose(&self) -> String {
        self.text.split("```").step_by(2).collect()
    }
}

impl std::fmt::Display for Page {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.strip_prefix(root()).unwrap().display().fmt(f)
    }
}
