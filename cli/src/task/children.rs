//! Starts child processes and reaps them, and also the orphans that they leave.

use std::collections::HashMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{Pid, WaitOptions, WaitStatus, wait, waitpid};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use super::environment::DAEMON_ONLY;

/// The only way the daemon may start a process: any other child would be reaped as an orphan.
#[derive(Clone)]
pub(super) struct Children(Arc<Mutex<Family>>);

pub(super) struct Child {
    pub(super) pid: Pid,
    pub(super) exit: oneshot::Receiver<WaitStatus>,
}

#[derive(Default)]
struct Family {
    starting: usize,
    running: HashMap<Pid, oneshot::Sender<WaitStatus>>,
}

impl Children {
    pub(super) fn adopt() -> io::Result<Self> {
        // A zombie counts as a member of its group. Left to an init that does not reap, it would
        // keep a cancelled run from ever ending.
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;

        let children = Self(Arc::default());
        let family = children.0.clone();
        let mut exits = signal(SignalKind::child())?;
        tokio::spawn(async move {
            while exits.recv().await.is_some() {
                family.lock().reap();
            }
        });
        Ok(children)
    }

    pub(super) async fn spawn(&self, mut command: Command) -> io::Result<Child> {
        self.spawn_with(move || Ok(Pid::from_child(&command.spawn()?))).await
    }

    /// Calls `start` off the async threads, as a folder or a program may be on a slow disk.
    pub(super) async fn spawn_with(
        &self,
        start: impl FnOnce() -> io::Result<Pid> + Send + 'static,
    ) -> io::Result<Child> {
        let family = self.0.clone();
        let spawn = move || {
            family.lock().starting += 1;
            let spawned = start();
            let mut family = family.lock();
            family.starting -= 1;
            let child = spawned.map(|pid| {
                let (sender, exit) = oneshot::channel();
                family.running.insert(pid, sender);
                Child { pid, exit }
            });
            family.reap();
            child
        };
        tokio::task::spawn_blocking(spawn).await?
    }
}

/// This very program, to run one of its hidden subcommands on `input`.
pub(super) fn helper(subcommand: &str, input: impl Into<Stdio>) -> io::Result<Command> {
    // The link still leads to this program after an upgrade has replaced its file.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.arg0("campanile").arg(subcommand).process_group(0).current_dir("/");
    command.stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
    DAEMON_ONLY.iter().for_each(|name| _ = command.env_remove(name));
    Ok(command)
}

impl Family {
    fn reap(&mut self) {
        // While a child is starting, it cannot be told from an orphan.
        let ended: Vec<_> = if self.starting == 0 {
            std::iter::from_fn(|| wait(WaitOptions::NOHANG).ok()?).collect()
        } else {
            let ended = |pid: &Pid| waitpid(Some(*pid), WaitOptions::NOHANG).ok()?;
            self.running.keys().filter_map(ended).collect()
        };
        for (pid, status) in ended {
            if let Some(waiter) = self.running.remove(&pid) {
                let _ = waiter.send(status);
            }
        }
    }
}
