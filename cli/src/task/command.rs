//! Runs a command in a process group of its own.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use campanile::{Context, Exit, JobError, JobResult};
use rustix::fs::Mode;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, WaitStatus, kill_process_group, test_kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::children::{Child, Children};
use super::descriptors::Descriptors;
use super::environment::{Environment, Inheritance, Variables};
use super::input::{Input, parameter_variable};
use super::launch::Launch;
use super::leftovers::{Leftovers, has_writers};
use super::obstacle::Obstacle;
use super::output::{OutputLog, copy, drain};
use super::reply::{Ended, Reply};
use super::setting::Secrets;
use super::user::User;
use super::watchdog::{Deadline, Watch, Watchdog};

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
    inheritance: Arc<Inheritance>,
    descriptors: Descriptors,
    /// A permit for each command that may be starting.
    starts: Semaphore,
    leftovers: Leftovers,
    children: Children,
    watchdog: Arc<Watchdog>,
}

impl Commands {
    pub(super) async fn start(
        inheritance: Arc<Inheritance>,
        descriptors: Descriptors,
    ) -> io::Result<Self> {
        let children = Children::adopt()?;
        Ok(Self {
            inheritance,
            descriptors,
            starts: Semaphore::new(descriptors.starts),
            leftovers: Leftovers::new(descriptors.leftovers, children.clone()),
            watchdog: Watchdog::start(&children).await?,
            children,
        })
    }
}

impl CommandTask {
    /// Runs the command to its end.
    pub(super) async fn run(&self, commands: &Commands, cx: &Context, input: Input<'_>) -> Ended {
        let watch = commands.watchdog.watch();
        let (child, mut output, mut replies) = match self.start(commands, cx, &watch, input).await {
            Ok(started) => started,
            Err(obstacle) => {
                watch.release();
                let (program, dir) = (&self.program, self.dir.display());
                let reword = |why: &str| format!("cannot start `{program}` in {dir}: {why}");
                return Err(obstacle.reword(reword).into_job_error());
            }
        };

        let mut log = OutputLog::new(cx);
        let mut record = |bytes: &[u8]| {
            cx.write_output(bytes);
            log.write(bytes);
        };
        let (group, mut reply) = (child.pid, Reply::new(cx));
        let ended = tokio::select! {
            ended = see_out(child, cx) => ended,
            never = keep_watched(&watch, group, cx) => never,
            never = async {
                copy(&mut output, Some(cx), &mut record).await;
                std::future::pending().await
            } => never,
            never = async {
                if let Some(replies) = &mut replies {
                    copy(replies, None, |bytes| reply.write(bytes)).await;
                }
                std::future::pending().await
            } => never,
        };
        watch.release();
        let outlived = has_writers(&output);
        drain(&output, &mut record);
        if outlived {
            commands.leftovers.adopt(output, log).await;
        }
        replies.iter().for_each(|replies| drain(replies, |bytes| reply.write(bytes)));
        // A result does not outweigh the exit status, but a reason is worth more than that.
        let result = reply.finish().transpose()?.flatten();
        ended.map(|()| result)
    }

    /// Returns the pipes of its output and, for a kind, of its reply.
    async fn start(
        &self,
        commands: &Commands,
        cx: &Context,
        watch: &Watch,
        input: Input<'_>,
    ) -> Result<(Child, pipe::Receiver, Option<pipe::Receiver>), Obstacle> {
        let _turn = commands.starts.acquire().await;
        let mut environment = self.environment(&commands.inheritance, cx)?;
        let mut set = |name: &str, value: &str| _ = environment.insert(name.into(), value.into());
        let (mut json, mut reply_writer, mut replies) = (None, None, None);
        match input {
            Input::Parameters(values) => {
                values.iter().for_each(|(name, value)| set(&parameter_variable(name), value));
            }
            Input::Alert(alert) => {
                set("CAMPANILE_ALERT", alert);
                json = Some(alert);
            }
            Input::Arguments(arguments) => {
                // Apart from the output, where an argument that is echoed could pass for a reply.
                let (writer, reader) = pipe::pipe()?;
                let writer = self.share(writer.into_blocking_fd()?)?;
                set("CAMPANILE_REPLY", &format!("/dev/fd/{}", writer.as_raw_fd()));
                cx.traceparent().into_iter().for_each(|trace| set("TRACEPARENT", trace));
                (json, reply_writer, replies) = (Some(arguments), Some(writer), Some(reader));
            }
        }

        let (writer, output) = pipe::pipe()?;
        let text = self.stdin.clone().or_else(|| json.map(|json| format!("{json}\n")));
        let (enlist, descriptors) = (watch.enlist(fence(cx)), commands.descriptors);
        let launch = Launch {
            program: self.program.clone(),
            arguments: self.arguments.clone(),
            dir: self.dir.clone(),
            environment,
            input: match text {
                Some(text) => self.share(feed(text)?)?,
                None => File::open("/dev/null")?.into(),
            },
            output: self.share(writer.into_blocking_fd()?)?,
            user: self.user.clone().filter(|_| self.runs_as_another_user()),
            prepare: Box::new(move || {
                rustix::process::setsid()?;
                enlist()?;
                descriptors.restore()?;
                Ok(reply_writer.iter().try_for_each(|it| fcntl_setfd(it, FdFlags::empty()))?)
            }),
        };
        #[allow(unsafe_code)]
        // SAFETY: `prepare` makes system calls only. It allocates nothing and takes no lock.
        let start = move || unsafe { launch.start() };
        Ok((commands.children.spawn_with(start).await?, output, replies))
    }

    fn runs_as_another_user(&self) -> bool {
        self.user.as_ref().is_some_and(|user| !user.is_ours())
    }

    /// Lets another user's command open its pipe again, as `/dev/stdout` or `/dev/stdin`. A pipe
    /// has no path but those of the processes that hold it, so nobody else gains a way in.
    fn share(&self, pipe: OwnedFd) -> io::Result<OwnedFd> {
        if self.runs_as_another_user() {
            rustix::fs::fchmod(&pipe, Mode::from_raw_mode(0o666))?;
        }
        Ok(pipe)
    }

    fn environment(
        &self,
        inheritance: &Inheritance,
        cx: &Context,
    ) -> Result<Environment, Obstacle> {
        let mut environment = match self.runs_as_another_user() {
            true => inheritance.start_afresh(),
            false => inheritance.hand_down(),
        };
        let mut set = |name: &str, value: OsString| _ = environment.insert(name.into(), value);
        set("PWD", self.dir.clone().into());
        if let Some(user) = &self.user {
            set("HOME", user.home.clone().into());
            set("USER", user.name.clone().into());
            set("LOGNAME", user.name.clone().into());
        }
        for (name, value) in self.env.in_force() {
            set(name, value.resolve(&mut Secrets::default())?.into());
        }
        let of_run = [
            ("CAMPANILE_JOB", cx.job().to_string()),
            ("CAMPANILE_NODE", cx.node_name().to_string()),
            ("CAMPANILE_RUN_ID", cx.run_id().to_string()),
            ("CAMPANILE_ATTEMPT", cx.attempt().to_string()),
            ("CAMPANILE_IDEMPOTENCY_KEY", cx.idempotency_key().to_string()),
            ("CAMPANILE_FENCING_TOKEN", cx.fencing_token().to_string()),
            ("CAMPANILE_SCHEDULED_AT", cx.scheduled_at().to_string()),
            ("CAMPANILE_NOMINAL_AT", cx.nominal_at().to_string()),
        ];
        of_run.into_iter().for_each(|(name, value)| set(name, value.into()));
        Ok(environment)
    }
}

/// A pipe that yields `text`. A command is free not to read it.
fn feed(text: String) -> io::Result<OwnedFd> {
    let (mut writer, reader) = pipe::pipe()?;
    tokio::spawn(async move { writer.write_all(text.as_bytes()).await });
    reader.into_blocking_fd()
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
