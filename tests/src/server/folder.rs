use std::io::{self, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// A temporary folder that goes away however this process ends.
///
/// A shell removes it when a pipe closes, which is when this value and every process that was given
/// a [`hold`](Self::hold) are gone.
pub(crate) struct Folder {
    path: PathBuf,
    hold: Option<PipeWriter>,
    janitor: Child,
}

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("campanile-test-").tempdir();
        let folder = folder.expect("create a temporary folder");
        let (released, hold) = io::pipe().expect("create a pipe");
        let janitor = Command::new("sh")
            .args(["-c", r#"cat; rm -rf -- "$1""#, "janitor"])
            .arg(folder.path())
            .stdin(released)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0) // Out of reach of the Ctrl-C that ends the tests.
            .spawn()
            .expect("start sh");
        Self { path: folder.keep(), hold: Some(hold), janitor }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// A standard output that keeps the folder for as long as it is open.
    pub(crate) fn hold(&self) -> Stdio {
        let hold = self.hold.as_ref().expect("held until dropped");
        hold.try_clone().expect("share a pipe").into()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.hold = None;
        let _ = self.janitor.wait();
    }
}
