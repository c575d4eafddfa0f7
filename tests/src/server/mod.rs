//! Throwaway servers on loopback.

mod folder;
mod process;
mod programs;
mod recipe;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use tokio::sync::OnceCell;

use crate::{Backend, Port};
pub(crate) use folder::Folder;
use process::Process;
use recipe::Recipe;

/// A running server. It and its folder go away when it is dropped, or when this process ends.
pub struct Server {
    pub(crate) backend: Backend,
    process: Arc<Process>,
    port: Port,
    pub(crate) databases: AtomicU32,
}

impl Server {
    /// The PostgreSQL or MySQL server that the tests of this process share. Never stop it.
    pub(crate) async fn shared(backend: Backend) -> &'static Self {
        static POSTGRES: OnceCell<Server> = OnceCell::const_new();
        static MYSQL: OnceCell<Server> = OnceCell::const_new();
        let server = if backend == Backend::Postgres { &POSTGRES } else { &MYSQL };
        server.get_or_init(|| Self::private(backend)).await
    }

    /// A PostgreSQL or MySQL server of the test's own.
    pub async fn private(backend: Backend) -> Self {
        Self::private_with(backend, &[]).await
    }

    /// The same, with more command-line options, such as `--max_connections=5`.
    pub async fn private_with(backend: Backend, options: &[&str]) -> Self {
        Self::private_with_files(backend, &[], options).await
    }

    /// The same, with files in its [`folder`](Self::folder), which options may name as `{folder}`.
    pub async fn private_with_files(
        backend: Backend,
        files: &[(&str, &str)],
        options: &[&str],
    ) -> Self {
        Self::launch(backend, |folder, port| {
            for (name, content) in files {
                fs::write(folder.join(name), content).expect("write a file");
                // PostgreSQL takes no key that others can read.
                let private = Permissions::from_mode(0o600);
                fs::set_permissions(folder.join(name), private).expect("set a file's mode");
            }
            let placed = |option: &&str| option.replace("{folder}", &folder.to_string_lossy());
            let options = Vec::from_iter(options.iter().map(placed));
            let options = Vec::from_iter(options.iter().map(String::as_str));
            match backend {
                Backend::Postgres => recipe::postgres(port, &options),
                Backend::Mysql => recipe::mysql(folder, port, &options),
                Backend::Memory | Backend::Sqlite => panic!("{backend:?} has no server"),
            }
        })
        .await
    }

    pub(crate) async fn pgbouncer(upstream: u16, settings: &[&str]) -> Self {
        let recipe = |folder: &Path, port| recipe::pgbouncer(folder, port, upstream, settings);
        Self::launch(Backend::Postgres, recipe).await
    }

    async fn launch(backend: Backend, recipe: impl FnOnce(&Path, u16) -> Recipe) -> Self {
        let (folder, port) = (Folder::new(), Port::reserve());
        let recipe = recipe(folder.path(), port.number());
        let process = Arc::new(blocking(|| Process::set_up(folder, recipe)).await);
        let server = Self { backend, process, port, databases: AtomicU32::new(0) };
        server.start().await;
        server
    }

    /// Where it listens on 127.0.0.1, also after a restart.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// Where its files are.
    pub fn folder(&self) -> &Path {
        self.process.folder()
    }

    /// Throws its data away, and starts it as a streaming replica of the PostgreSQL at that port.
    pub(crate) async fn follow(&self, upstream: u16) {
        self.crash().await;
        fs::remove_dir_all(self.folder().join("data")).expect("remove the server's data");
        let process = self.process.clone();
        blocking(move || process.run(&recipe::base_backup(upstream))).await;
        self.start().await;
    }

    /// What it has logged since it last started.
    pub fn log(&self) -> String {
        self.process.log()
    }

    /// Shuts it down cleanly, ending its connections.
    pub async fn stop(&self) {
        self.control(Process::stop).await;
    }

    /// Ends it at once, so that its next start has to recover.
    pub async fn crash(&self) {
        self.control(Process::crash).await;
    }

    /// Starts it after a stop or a crash, and waits until it accepts connections.
    pub async fn start(&self) {
        self.control(Process::start).await;
    }

    /// Stops it and starts it.
    pub async fn restart(&self) {
        self.stop().await;
        self.start().await;
    }

    async fn control(&self, action: fn(&Process)) {
        let process = self.process.clone();
        blocking(move || action(&process)).await;
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|failure| resume_unwind(failure.into_panic()))
}
