//! Starts a program as `posix_spawn` does on Linux, but with a step of the caller's before it runs.
//!
//! The new process borrows the daemon's memory until then, on a stack of its own, while the thread
//! that made it is suspended. So it makes system calls only, on what was laid out for it.

#![allow(unsafe_code)]

use std::convert::Infallible;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null;

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SigSet, SigmaskHow};
use rustix::process::{Pid, WaitOptions, waitpid};

use super::environment::Environment;

const STACK_BYTES: usize = 128 << 10;

/// A program and what it is given, as the system takes them.
pub(super) struct Image {
    /// Where the program may be, in the order of `PATH`.
    paths: Vec<CString>,
    arguments: Vec<CString>,
    variables: Vec<CString>,
    dir: CString,
}

impl Image {
    /// `None` if any of it holds a NUL, or the program is to be looked for and there is no `PATH`.
    pub(super) fn new(
        program: &str,
        arguments: &[String],
        dir: &Path,
        environment: &Environment,
    ) -> Option<Self> {
        let text = |text: &OsStr| CString::new(text.as_bytes()).ok();
        let paths = match program.contains('/') {
            true => vec![text(program.as_ref())?],
            false => std::env::split_paths(environment.get(OsStr::new("PATH"))?)
                .map(|dir| text(dir.join(program).as_ref()))
                .collect::<Option<_>>()?,
        };
        let words = [program].into_iter().chain(arguments.iter().map(String::as_str));
        let variables = environment.iter().map(|(name, value)| {
            CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()).ok()
        });
        Some(Self {
            paths,
            arguments: words.map(|word| text(word.as_ref())).collect::<Option<_>>()?,
            variables: variables.collect::<Option<_>>()?,
            dir: text(dir.as_ref())?,
        })
    }

    /// `None` if the program has not been run, for whatever reason.
    ///
    /// # Safety
    ///
    /// `prepare` must make system calls only: it must allocate nothing and take no lock.
    pub(super) unsafe fn start(
        &self,
        input: &OwnedFd,
        output: &OwnedFd,
        prepare: &dyn Fn() -> io::Result<()>,
    ) -> Option<Pid> {
        let (arguments, variables) = (pointers(&self.arguments), pointers(&self.variables));
        let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / size_of::<u128>());
        // A handler of the daemon's must not run in the child, where it would be on borrowed memory.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK).ok()?;
        let run = || -> io::Result<Infallible> {
            for (from, to) in [(input, 0), (output, 1), (output, 2)] {
                // SAFETY: the child has descriptors of its own, and uses these three for nothing.
                Errno::result(unsafe { libc::dup2(from.as_raw_fd(), to) })?;
            }
            rustix::process::chdir(&*self.dir)?;
            prepare()?;
            reset_signals();
            mask.thread_set_mask()?;
            let mut errors = self.paths.iter().map(|path| execute(path, &arguments, &variables));
            let error = errors.find(|error| !matches!(error, Errno::ENOENT | Errno::ENOTDIR));
            Err(error.unwrap_or(Errno::ENOENT).into())
        };
        let mut has_failed = false;
        let mut child: &mut dyn FnMut() = &mut || has_failed = run().is_err();
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: this thread stands still until the child has done with `stack` and `child`.
        let pid = unsafe {
            libc::clone(enter, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut child).cast())
        };
        let _ = mask.thread_set_mask();
        let pid = Pid::from_raw(pid.max(0))?;
        if has_failed {
            let _ = waitpid(Some(pid), WaitOptions::empty());
        }
        (!has_failed).then_some(pid)
    }
}

/// Where the child begins. It returns only if the program could not be run.
extern "C" fn enter(child: *mut c_void) -> c_int {
    // SAFETY: `start` passes a pointer to just this.
    unsafe { (*child.cast::<&mut dyn FnMut()>())() };
    127
}

fn pointers(texts: &[CString]) -> Vec<*const c_char> {
    texts.iter().map(|text| text.as_ptr()).chain([null()]).collect()
}

fn execute(path: &CStr, arguments: &[*const c_char], variables: &[*const c_char]) -> Errno {
    // SAFETY: both lists are from `pointers`, and their texts are still there.
    unsafe { libc::execve(path.as_ptr(), arguments.as_ptr(), variables.as_ptr()) };
    Errno::last()
}

/// Gives their default action to the signals that the daemon handles, and to SIGPIPE, which Rust
/// ignores. Ignoring each first discards one that was sent to the daemon's group meanwhile.
fn reset_signals() {
    for signal in 1..=libc::SIGRTMAX() {
        // SAFETY: zeroes are a valid `sigaction`, and no handler is installed.
        unsafe {
            let mut action = std::mem::zeroed::<libc::sigaction>();
            libc::sigaction(signal, null(), &raw mut action);
            let is_handled = ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction);
            if is_handled || signal == libc::SIGPIPE {
                libc::signal(signal, libc::SIG_IGN);
                libc::signal(signal, libc::SIG_DFL);
            }
        }
    }
}
