//! The servers that one URL names, and the search for the one that takes writes.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use tokio::time::timeout;

use crate::fault::{Fault, Outcome, within};

/// How long a host is waited for before the next is tried as well. A machine that has gone away
/// does not answer at all, and a check-in cannot wait for its whole deadline.
const HEAD_START: Duration = Duration::from_millis(500);

/// One server.
pub(super) struct Host {
    /// The options that it had at first, by which it is named.
    first: PgConnectOptions,
    options: Box<dyn Fn() -> Outcome<PgConnectOptions> + Send + Sync>,
}

impl Host {
    pub(super) fn new(
        first: PgConnectOptions,
        options: impl Fn() -> Outcome<PgConnectOptions> + Send + Sync + 'static,
    ) -> Self {
        Self { first, options: Box::new(options) }
    }

    /// The options for one new connection.
    pub(super) fn options(&self) -> Outcome<PgConnectOptions> {
        let options = (self.options)()?;
        let name = options.get_application_name().unwrap_or("campanile").to_owned();
        // Setting the mode makes sqlx forget the certificate files that it has read.
        let mode = options.get_ssl_mode();
        let options = options.ssl_mode(mode).application_name(&name);
        // PgBouncer refuses `extra_float_digits`.
        Ok(options.extra_float_digits(None).disable_statement_logging())
    }

    fn address(&self) -> String {
        let socket = self.first.get_socket().map(|socket| socket.display().to_string());
        format!("{}:{}", socket.as_deref().unwrap_or(self.first.get_host()), self.first.get_port())
    }
}

pub(super) struct Hosts {
    /// At least one.
    all: Vec<Host>,
    /// The one that was last connected to, which is tried first.
    current: AtomicUsize,
    /// Whether a read-only server is passed over.
    pub(super) must_write: bool,
    /// How long each may take to let us in.
    deadline: Duration,
}

impl Hosts {
    pub(super) fn new(all: Vec<Host>, must_write: bool, deadline: Duration) -> Self {
        let must_write = must_write || all.len() > 1;
        Self { all, current: AtomicUsize::new(0), must_write, deadline }
    }

    pub(super) fn current(&self) -> &Host {
        &self.all[self.current.load(Ordering::Relaxed)]
    }

    pub(super) fn location(&self) -> String {
        let (user, database) = (self.all[0].first.get_username(), self.all[0].first.get_database());
        let addresses = Vec::from_iter(self.all.iter().map(Host::address)).join(",");
        format!("postgres://{user}@{addresses}/{}", database.unwrap_or(user))
    }

    /// The first connection that `dial` makes to any of them.
    pub(super) async fn search<T, F: Future<Output = Outcome<T>>>(
        &self,
        dial: impl Fn(PgConnectOptions) -> F,
    ) -> Outcome<T> {
        let attempt = |index: usize| {
            let dialling = self.all[index].options().map(&dial);
            async move { (index, async { within(self.deadline, dialling?).await }.await) }
        };
        let first = self.current.load(Ordering::Relaxed);
        let mut untried = (first..self.all.len()).chain(0..first);
        let (mut attempts, mut faults) = (FuturesUnordered::new(), Vec::new());
        loop {
            attempts.extend(untried.next().map(attempt));
            match timeout(HEAD_START, attempts.next()).await {
                Ok(Some((index, Ok(connection)))) => {
                    if self.current.swap(index, Ordering::Relaxed) != index {
                        let host = self.all[index].address();
                        tracing::info!(host, "found the server that takes writes");
                    }
                    return Ok(connection);
                }
                Ok(Some((index, Err(fault)))) => faults.push((index, fault)),
                Ok(None) => return Err(self.sum_up(faults)),
                Err(_) => {}
            }
        }
    }

    fn sum_up(&self, mut faults: Vec<(usize, Fault)>) -> Fault {
        if faults.len() == 1 {
            return faults.remove(0).1;
        }
        faults.sort_by_key(|(index, _)| *index);
        let is_hopeless = faults.iter().all(|(_, fault)| matches!(fault, Fault::Refused(_)));
        let cause =
            |(index, fault): (usize, Fault)| fault.at(&self.all[index].address()).to_string();
        let causes = Vec::from_iter(faults.into_iter().map(cause)).join(" | ");
        let cause = format!("no host takes writes: {causes}");
        if is_hopeless { Fault::Refused(cause) } else { Fault::Declined(cause) }
    }
}
