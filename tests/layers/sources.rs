use std::path::{Path, PathBuf};

pub fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Each Rust file at or below a path, with its text.
pub fn sources(path: &Path) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        path.read_dir().unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect()
    } else if path.extension().is_some_and(|extension| extension != "rs") {
        Vec::new()
    } else {
        vec![(path.into(), std::fs::read_to_string(path).unwrap())]
    }
}
