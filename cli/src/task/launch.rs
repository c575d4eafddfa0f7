//! Turns a command into a process, with a step of the daemon's own before the program runs.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use rustix::process::Pid;

use super::environment::Environment;
use super::user::User;

pub(super) struct Launch {
    pub(super) program: String,
    pub(super) arguments: Vec<String>,
    pub(super) dir: PathBuf,
    pub(super) environment: Environment,
    pub(super) input: OwnedFd,
    /// For both streams, which keeps their lines in order.
    pub(super) output: OwnedFd,
    /// The account that it changes to, if that is not the daemon's.
    pub(super) user: Option<Arc<User>>,
    /// What the new process does first.
    pub(super) prepare: Box<dyn Fn() -> io::Result<()> + Send + Sync>,
}

impl Launch {
    /// Returns once the program runs.
    ///
    /// # Safety
    ///
    /// `prepare` must make system calls only: it must allocate nothing and take no lock.
    #[allow(unsafe_code)]
    pub(super) unsafe fn start(self) -> io::Result<Pid> {
        // A fork copies the daemon's page tables, which takes longer than a short command does.
        // It remains for all that is unusual: a change of user, which the C library would try to
        // make in the daemon's threads too, a script without `#!`, and saying what went wrong.
        #[cfg(target_os = "linux")]
        if self.user.is_none() {
            let Self { program, arguments, dir, environment, input, output, prepare, .. } = &self;
            let image = super::vfork::Image::new(program, arguments, dir, environment);
            // SAFETY: the caller vouches for `prepare`.
            if let Some(pid) = image.and_then(|it| unsafe { it.start(input, output, prepare) }) {
                return Ok(pid);
            }
        }
        let Self { program, arguments, dir, environment, input, output, user, prepare } = self;
        let mut command = Command::new(&program);
        command.args(arguments).current_dir(&dir).env_clear().envs(environment);
        command.stdin(input).stdout(output.try_clone()?).stderr(output);
        // SAFETY: the caller vouches for `prepare`, and `assume` makes system calls only.
        unsafe {
            command.pre_exec(move || {
                prepare()?;
                user.as_ref().map_or(Ok(()), |user| user.assume())
            });
        }
        match command.spawn() {
            Ok(child) => Ok(Pid::from_child(&child)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(io::Error::new(error.kind(), what_is_missing(&program, &dir)))
            }
            Err(error) => Err(error),
        }
    }
}

/// The system gives one error for all of these.
fn what_is_missing(program: &str, dir: &Path) -> &'static str {
    if !dir.is_dir() {
        "the folder does not exist"
    } else if !program.contains('/') {
        "no folder of PATH has the program, or the interpreter that it names is missing"
    } else if dir.join(program).exists() {
        "the interpreter that it names is missing; check its `#!` line, also for a Windows line end"
    } else {
        "the program does not exist"
    }
}
