//! A loopback TCP relay that makes network faults.

mod connection;
mod shared;
mod trap;

use std::future::poll_fn;
use std::net::{Shutdown, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::{Arc, LazyLock};
use std::task::Poll;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::Port;
use shared::Shared;
use trap::{Loss, Trap};

/// Relays keep running while a test blocks its own runtime.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("start a runtime")
});

/// Stands between clients and a server on 127.0.0.1, until it is dropped.
///
/// A *message* is what one read from a client returns, which on loopback is one small write.
pub struct Relay {
    /// Each port of its own, and the port that it leads to.
    routes: Vec<(Port, u16)>,
    shared: Arc<Shared>,
    accepting: Mutex<Option<JoinHandle<()>>>,
}

impl Relay {
    /// Starts a relay to a port of 127.0.0.1.
    pub fn to(upstream: u16) -> Self {
        Self::to_all(&[upstream])
    }

    /// Starts one with a port for each of several, which all suffer its faults together.
    pub(crate) fn to_all(upstreams: &[u16]) -> Self {
        let routes = upstreams.iter().map(|&upstream| (Port::reserve(), upstream)).collect();
        let shared = Arc::new(Shared {
            listeners: Mutex::default(),
            network: watch::Sender::default(),
            traps: Mutex::default(),
        });
        let relay = Self { routes, shared, accepting: Mutex::default() };
        relay.listen();
        relay
    }

    /// Where it listens on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.ports()[0]
    }

    pub(crate) fn ports(&self) -> Vec<u16> {
        self.routes.iter().map(|(port, _)| port.number()).collect()
    }

    /// Closes the existing connections. New ones work.
    pub fn cut(&self) {
        self.shared.network.send_modify(|network| network.cut_below = network.accepted);
    }

    /// Closes the existing connections, and refuses new ones until [`heal`](Self::heal).
    pub fn refuse(&self) {
        if let Some(accepting) = self.accepting.lock().take() {
            accepting.abort();
        }
        for (listener, _) in self.shared.listeners.lock().drain(..) {
            // Closing is not enough: a process that is being spawned has a copy for a moment.
            let socket = OwnedFd::from(listener.into_std().expect("deregister a socket"));
            TcpStream::from(socket).shutdown(Shutdown::Both).expect("stop listening");
        }
        self.cut();
    }

    /// Holds back all traffic, on new connections too, until [`heal`](Self::heal) delivers it.
    pub fn stall(&self) {
        self.shared.network.send_modify(|network| network.stalled = true);
    }

    /// Leaves the existing connections open but silent for good: neither end hears anything more,
    /// not even that the other has closed. New ones work.
    pub fn swallow(&self) {
        self.shared.network.send_modify(|network| network.swallowed_below = network.accepted);
    }

    /// Delays traffic by this much in each direction, until [`heal`](Self::heal).
    pub fn delay(&self, delay: Duration) {
        self.shared.network.send_modify(|network| network.delay = delay);
    }

    /// Closes the connection that carries the `nth` message from now (the next is 1) instead of
    /// delivering it.
    pub fn drop_message(&self, nth: u64) {
        self.shared.traps.lock().arm(Trap::Nth(nth), Loss::Message);
    }

    /// Delivers the `nth` message from now, and closes its connection instead of replying.
    pub fn drop_reply(&self, nth: u64) {
        self.shared.traps.lock().arm(Trap::Nth(nth), Loss::Reply);
    }

    /// Delivers the next message that holds the word `COMMIT`, and closes its connection instead of
    /// replying. A statement that commits by itself needs [`drop_reply`](Self::drop_reply).
    pub fn drop_commit_reply(&self) {
        self.shared.traps.lock().arm(Trap::Commit, Loss::Reply);
    }

    /// Whether the last `drop_*` call is still waiting for its message.
    pub fn is_armed(&self) -> bool {
        self.shared.traps.lock().is_armed()
    }

    /// How many messages clients have sent.
    pub fn messages(&self) -> u64 {
        self.shared.traps.lock().messages()
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> u64 {
        self.shared.network.borrow().accepted
    }

    /// Ends refusing, stalling, delaying and waiting for a message to drop.
    pub fn heal(&self) {
        self.shared.traps.lock().disarm();
        self.shared.network.send_modify(|network| {
            network.stalled = false;
            network.delay = Duration::ZERO;
        });
        self.listen();
    }

    fn listen(&self) {
        let _runtime = RUNTIME.enter();
        self.accepting.lock().get_or_insert_with(|| {
            let listeners = self.routes.iter().map(|(port, upstream)| (port.listen(), *upstream));
            *self.shared.listeners.lock() = listeners.collect();
            tokio::spawn(accept(self.shared.clone()))
        });
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.refuse();
    }
}

/// Accepts under the listeners' lock, so that no connection slips past [`Relay::refuse`].
async fn accept(shared: Arc<Shared>) {
    poll_fn(|context| {
        for (listener, upstream) in &*shared.listeners.lock() {
            while let Poll::Ready(accepted) = listener.poll_accept(context) {
                let (client, _) = accepted.expect("accept a connection");
                let number = shared.network.borrow().accepted;
                shared.network.send_modify(|network| network.accepted += 1);
                tokio::spawn(connection::relay(client, *upstream, number, shared.clone()));
            }
        }
        Poll::Pending
    })
    .await
}
