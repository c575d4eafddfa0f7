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

/// A fenced block.
pub struct Block<'a> {
    /// What follows the opening fence, such as `toml file=jobs.toml`.
    info: &'a str,
    pub body: &'a str,
}

impl Block<'_> {
    pub fn language(&self) -> &str {
        self.info.split([',', ' ']).next().unwrap()
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.info.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }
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

    /// The page of `docs` that has this name.
    pub fn named(name: &str) -> Self {
        Self::read(root().join(format!("docs/{name}.md")))
    }

    pub fn read(path: PathBuf) -> Self {
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    pub fn all_blocks(&self) -> impl Iterator<Item = Block<'_>> {
        let blocks = self.text.split("```").skip(1).step_by(2);
        blocks.filter_map(|block| block.split_once('\n')).map(|(info, body)| Block { info, body })
    }

    /// The contents of its fenced blocks in this language.
    pub fn blocks(&self, language: &str) -> impl Iterator<Item = &str> {
        self.all_blocks().filter(move |block| block.language() == language).map(|block| block.body)
    }

    /// Whether it has its reader save files, and so is followed as a whole in a `Terminal`.
    pub fn is_walkthrough(&self) -> bool {
        self.all_blocks().any(|block| block.attribute("file").is_some())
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
