//! Runs a command in a process group of its own.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use campanile::{Context, Exit, JobError, JobResult};
use rustix::process::{Pid, Signal, WaitStatus, kill_process_group, test_kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::time::sleep;

use super::children::{Child, Children};
use super::environment::{self, Variables};
use super::output::OutputLog;
use super::setting::Secrets;
use super::user::User;
use super::watchdog::{Deadline, Watch, Watchdog};

pub(crate) const DEFAULT_SHELL: &str = "/bin/sh";

const READ_BYTES: usize = 16 << 10;
const RENEWAL: Duration = Duration::from_millis(250);
const GROUP_POLL: Duration = Duration::from_millis(20);

pub(crate) struct CommandTask {
    pub(crate) program: String,
    pub(crate) arguments: Vec<String>,
    pub(crate) dir: PathBuf,
    pub(crate) env: Variables,
    pub(crate) stdin: Option<String>,
    pub(crate) user: Option<Arc<User>>,
}

/// What the commands of a node share.
pub(super) struct Commands {
    withheld: Vec<OsString>,
    children: Children,
    watchdog: Arc<Watchdog>,
}

impl Commands {
    pub(super) async fn start(store_url: &str) -> io::Result<Self> {
        let children = Children::adopt()?;
        let watchdog = Watchdog::start(&children).await?;
        Ok(Self { withheld: environment::withheld(store_url), children, watchdog })
    }
}

impl CommandTask {
    /// Runs the command to its end. A hook is given its `alert` on standard input.
    pub(super) async fn run(
        &self,
        commands: &Commands,
        cx: &Context,
        alert: Option<&str>,
    ) -> JobResult {
        let watch = commands.watchdog.watch();
        let (child, mut output) = match self.start(commands, cx, &watch, alert).await {
            Ok(started) => started,
            Err(error) => {
                watch.release();
                let (program, dir) = (&self.program, self.dir.display());
                return Err(JobError::msg(format!("cannot start `{program}` in {dir}: {error}")));
            }
        };

        let mut log = OutputLog::new(cx);
        let mut record = |bytes: &[u8]| {
            cx.write_output(bytes);
            log.write(bytes);
        };
        let group = child.pid;
        let ended = tokio::select! {
            ended = see_out(child, cx) => ended,
            never = keep_watched(&watch, group, cx) => never,
            never = async {
                copy(&mut output, &mut record).await;
                std::future::pending().await
            } => never,
        };
        watch.release();
        drain(&output, &mut record);
        // What the command left in the background would die of a closed pipe.
        tokio::spawn(async move { copy(&mut output, |bytes| log.write(bytes)).await });
        ended
    }

    async fn start(
        &self,
        commands: &Commands,
        cx: &Context,
        watch: &Watch,
        alert: Option<&str>,
    ) -> io::Result<(Child, pipe::Receiver)> {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).current_dir(&self.dir);
        self.set_environment(&mut command, commands, cx).map_err(io::Error::other)?;
        command.envs(alert.map(|alert| ("CAMPANILE_ALERT", alert)));

        // One pipe for both streams keeps their lines in order.
        let (writer, output) = pipe::pipe()?;
        let writer = writer.into_blocking_fd()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let input = self.stdin.clone().or_else(|| alert.map(|alert| format!("{alert}\n")));
        command.stdin(input.map_or(Ok(Stdio::null()), feed)?);

        let (enlist, user) = (watch.enlist(fence(cx)), self.user.clone());
        let prepare = move || {
            rustix::process::setsid()?;
            enlist()?;
            user.as_ref().map_or(Ok(()), |user| user.assume())
        };
        #[allow(unsafe_code)]
        // SAFETY: `prepare` makes system calls only. It allocates nothing and takes no lock.
        unsafe {
            command.pre_exec(prepare);
        }
        Ok((commands.children.spawn(command).await?, output))
    }

    fn set_environment(
        &self,
        command: &mut Command,
        commands: &Commands,
        cx: &Context,
    ) -> Result<(), String> {
        commands.withheld.iter().for_each(|name| _ = command.env_remove(name));
        command.env("PWD", &self.dir);
        if let Some(user) = &self.user {
            command.env("HOME", &user.home).env("USER", &user.name).env("LOGNAME", &user.name);
        }
        for (name, value) in self.env.in_force() {
            command.env(name, value.resolve(&mut Secrets::default())?);
        }
        command.envs([
            ("CAMPANILE_JOB", cx.job().to_string()),
            ("CAMPANILE_NODE", cx.node_name().to_string()),
            ("CAMPANILE_RUN_ID", cx.run_id().to_string()),
            ("CAMPANILE_ATTEMPT", cx.attempt().to_string()),
            ("CAMPANILE_IDEMPOTENCY_KEY", cx.idempotency_key().to_string()),
            ("CAMPANILE_FENCING_TOKEN", cx.fencing_token().to_string()),
            ("CAMPANILE_SCHEDULED_AT", cx.scheduled_at().to_string()),
        ]);
        Ok(())
    }
}

/// Standard input that yields `text`. A command is free not to read it.
fn feed(text: String) -> io::Result<Stdio> {
    let (mut writer, reader) = pipe::pipe()?;
    tokio::spawn(async move { writer.write_all(text.as_bytes()).await });
    Ok(reader.into_blocking_fd()?.into())
}

/// Waits for the group's leader to exit or, once the run is cancelled, for the group to be empty.
async fn see_out(Child { pid: group, mut exit }: Child, cx: &Context) -> JobResult {
    tokio::select! {
        biased;
        status = &mut exit => return judge(status.ok(), cx),
        () = cx.cancelled() => {}
        () = cx.killed() => {}
    }
    // A stopped process acts on TERM only once it is continued.
    for signal in [Signal::TERM, Signal::CONT] {
        let _ = kill_process_group(group, signal);
    }
    let mut emptied = std::pin::pin!(async {
        let status = exit.await.ok();
        while test_kill_process_group(group) != Err(rustix::io::Errno::SRCH) {
            sleep(GROUP_POLL).await;
        }
        judge(status, cx).and(Err(JobError::msg("the command was told to end")))
    });
    tokio::select! {
        ended = &mut emptied => return ended,
        () = cx.killed() => {}
    }
    let _ = kill_process_group(group, Signal::KILL);
    emptied.await
}

async fn keep_watched<Never>(watch: &Watch, group: Pid, cx: &Context) -> Never {
    loop {
        let deadline = fence(cx);
        watch.renew(group, deadline);
        sleep((deadline.left() / 4).clamp(GROUP_POLL, RENEWAL)).await;
    }
}

/// When the run must be dead, unless its node checks in again.
fn fence(cx: &Context) -> Deadline {
    // In this order, a freeze between the two readings can only make the deadline earlier.
    let now = Deadline::now();
    cx.time_to_fence().map_or(Deadline::NEVER, |left| now.after(left))
}

async fn copy(output: &mut pipe::Receiver, mut record: impl FnMut(&[u8])) {
    let mut buffer = vec![0; READ_BYTES];
    while let Ok(read @ 1..) = output.read(&mut buffer).await {
        record(&buffer[..read]);
        tokio::task::yield_now().await;
    }
}

/// Records what is in the pipe now, and not what a background process may go on writing.
fn drain(output: &pipe::Receiver, mut record: impl FnMut(&[u8])) {
    let mut rest = vec![0; rustix::io::ioctl_fionread(output).unwrap_or(0) as usize];
    if let Ok(read @ 1..) = rustix::io::read(output, &mut rest[..]) {
        record(&rest[..read]);
    }
}

fn judge(status: Option<WaitStatus>, cx: &Context) -> JobResult {
    if let Some(code) = status.and_then(WaitStatus::exit_status) {
        cx.set_exit(Exit::Code(code));
        return if code == 0 { Ok(()) } else { Err(JobError::msg(format!("exit status {code}"))) };
    }
    let Some(number) = status.and_then(WaitStatus::terminating_signal) else {
        return Err(JobError::msg("the command's exit status was lost"));
    };
    cx.set_exit(Exit::Signal(number));
    let name = nix::sys::signal::Signal::try_from(number).map_or("a signal", |it| it.as_str());
    Err(JobError::msg(format!("killed by {name} ({number})")))
}
