//! A second process that kills the daemon's commands when the daemon cannot.
//!
//! The daemon writes [`Order`]s into a pipe. The watchdog kills a process group when its deadline
//! passes (the daemon froze), and all of them when the pipe closes (the daemon died).

use std::collections::HashMap;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use nix::sys::signal::SigSet;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::Notify;

use super::children::{Child, Children, helper};

/// The hidden subcommand that runs [`serve`].
pub(crate) const SUBCOMMAND: &str = "watchdog";

/// The longest the watchdog sleeps on a deadline, as its sleep does not count time suspended.
const NAP: Duration = Duration::from_millis(100);

/// An instant on a clock that all processes share, and that runs while the machine is suspended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Deadline(u64);

impl Deadline {
    pub(super) const NEVER: Self = Self(u64::MAX);

    pub(super) fn now() -> Self {
        #[cfg(target_os = "linux")]
        let now = clock_gettime(ClockId::Boottime);
        #[cfg(not(target_os = "linux"))]
        let now = clock_gettime(ClockId::Monotonic);
        Self(now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64)
    }

    pub(super) fn after(self, wait: Duration) -> Self {
        Self(self.0.saturating_add(wait.as_nanos().try_into().unwrap_or(u64::MAX)))
    }

    pub(super) fn left(self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(Self::now().0))
    }
}

/// Sets, or without a group ends, one watch. Short enough for a pipe to carry it whole.
struct Order {
    watch: u64,
    group: Option<Pid>,
    deadline: Deadline,
}

type Wire = [[u8; 8]; 3];

impl Order {
    fn encode(&self) -> Wire {
        [self.watch, Pid::as_raw(self.group) as u64, self.deadline.0].map(u64::to_ne_bytes)
    }

    fn decode(wire: Wire) -> Self {
        let [watch, group, deadline] = wire.map(u64::from_ne_bytes);
        // To `kill`, group 1 means every process.
        let group = i32::try_from(group).ok().filter(|id| *id > 1).and_then(Pid::from_raw);
        Self { watch, group, deadline: Deadline(deadline) }
    }
}

/// The daemon's end.
pub(super) struct Watchdog {
    orders: PipeWriter,
    watches: AtomicU64,
    unheard: Notify,
}

impl Watchdog {
    /// Starts the process, and another whenever it dies or stops reading.
    pub(super) async fn start(children: &Children) -> io::Result<Arc<Self>> {
        let (inbox, orders) = io::pipe()?;
        ioctl_fionbio(&inbox, true)?;
        ioctl_fionbio(&orders, true)?;
        let process = spawn(children, &inbox).await?;
        let watchdog = Arc::new(Self { orders, watches: 0.into(), unheard: Notify::new() });
        tokio::spawn(watchdog.clone().supervise(process, children.clone(), inbox));
        Ok(watchdog)
    }

    pub(super) fn watch(self: &Arc<Self>) -> Watch {
        Watch { id: self.watches.fetch_add(1, Ordering::Relaxed), watchdog: self.clone() }
    }

    async fn supervise(self: Arc<Self>, mut process: Child, children: Children, inbox: PipeReader) {
        loop {
            tokio::select! {
                _ = &mut process.exit => {}
                () = self.unheard.notified() => {
                    let _ = kill_process(process.pid, Signal::KILL);
                    let _ = process.exit.await;
                }
            }
            tracing::warn!("the watchdog process was lost; starting another");
            process = loop {
                tokio::time::sleep(NAP).await;
                // Old orders may name groups that are gone. Live watches renew themselves.
                let _ = io::copy(&mut &inbox, &mut io::sink());
                match spawn(&children, &inbox).await {
                    Ok(process) => break process,
                    Err(error) => tracing::error!(%error, "cannot start the watchdog process"),
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            };
        }
    }

    fn write(&self, order: Order) -> io::Result<()> {
        rustix::io::write(&self.orders, order.encode().as_flattened())?;
        Ok(())
    }

    fn send(&self, order: Order) {
        if self.write(order).is_err() {
            self.unheard.notify_waiters();
        }
    }
}

async fn spawn(children: &Children, inbox: &PipeReader) -> io::Result<Child> {
    children.spawn(helper(SUBCOMMAND, inbox.try_clone()?)?).await
}

/// The watchdog's eye on one process group. It stays there if this is merely dropped.
pub(super) struct Watch {
    id: u64,
    watchdog: Arc<Watchdog>,
}

impl Watch {
    /// What a new group's leader calls between fork and exec, so that no command runs unwatched
    /// however soon the daemon dies. It makes system calls only.
    pub(super) fn enlist(&self, deadline: Deadline) -> impl Fn() -> io::Result<()> + use<> {
        let (watch, watchdog) = (self.id, self.watchdog.clone());
        move || {
            if deadline <= Deadline::now() {
                return Err(Errno::TIMEDOUT.into());
            }
            watchdog.write(Order { watch, group: Some(rustix::process::getpid()), deadline })
        }
    }

    /// To be called several times a second, which also tells a new watchdog of the group.
    pub(super) fn renew(&self, group: Pid, deadline: Deadline) {
        self.watchdog.send(Order { watch: self.id, group: Some(group), deadline });
    }

    /// Leaves the group alone from now on.
    pub(super) fn release(self) {
        self.watchdog.send(Order { watch: self.id, group: None, deadline: Deadline::NEVER });
    }
}

/// The watchdog process.
pub(crate) fn serve() -> io::Result<()> {
    // A signal meant for the daemon must not take away what cleans up after it.
    SigSet::all().thread_block()?;
    let mut groups = HashMap::new();
    let ended = obey(&mut groups);
    for (group, _) in groups.into_values() {
        let _ = kill_process_group(group, Signal::KILL);
    }
    ended
}

/// Follows orders until the pipe closes.
fn obey(groups: &mut HashMap<u64, (Pid, Deadline)>) -> io::Result<()> {
    let mut inbox = io::stdin().lock();
    loop {
        // Read the clock first: whatever was renewed before this instant is in the pipe.
        let now = Deadline::now();
        let mut wire = Wire::default();
        loop {
            match inbox.read_exact(wire.as_flattened_mut()).map(|()| Order::decode(wire)) {
                Ok(Order { watch, group: Some(group), deadline }) => {
                    groups.insert(watch, (group, deadline));
                }
                Ok(Order { watch, .. }) => _ = groups.remove(&watch),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
                Err(error) => return Err(error),
            }
        }
        for (_, (group, _)) in groups.extract_if(|_, (_, deadline)| *deadline <= now) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        let nap = groups.values().map(|(_, deadline)| deadline.left().min(NAP)).min();
        let nap = nap.and_then(|nap| Timespec::try_from(nap).ok());
        match poll(&mut [PollFd::new(&inbox, PollFlags::IN)], nap.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}
