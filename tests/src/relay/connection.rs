use std::future::pending;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use super::shared::Shared;
use super::trap::Loss;

struct Connection {
    number: u64,
    shared: Arc<Shared>,
    /// Set once the client is to get no more replies.
    muted: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    ToServer,
    ToClient,
}

/// Carries one connection until the server's side ends or it is cut.
pub(super) async fn relay(client: TcpStream, upstream: u16, number: u64, shared: Arc<Shared>) {
    let mut network = shared.network.subscribe();
    let connection = Connection { number, shared, muted: AtomicBool::new(false) };
    tokio::select! {
        biased;
        _ = network.wait_for(|network| number < network.cut_below) => {}
        _ = connection.carry(client, upstream) => {}
    }
}

/// Sleeps on a thread, since tokio's timer would add a millisecond or two.
async fn sleep_until(due: Instant) {
    if due > Instant::now() {
        let sleep = move || std::thread::sleep(due.saturating_duration_since(Instant::now()));
        drop(spawn_blocking(sleep).await);
    }
}

impl Connection {
    async fn carry(&self, mut client: TcpStream, upstream: u16) -> io::Result<()> {
        let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream)).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (from_client, to_client) = client.split();
        let (from_server, to_server) = server.split();
        // A server answers what it has been sent before it closes, so a client that loses a reply
        // learns of it only after the work is done.
        let requests = async {
            self.pump(from_client, to_server, Direction::ToServer).await?;
            pending().await
        };
        tokio::select! {
            ended = requests => ended,
            ended = self.pump(from_server, to_client, Direction::ToClient) => ended,
        }
    }

    /// Copies one direction to its end. Reading runs ahead, so that delays do not add up.
    async fn pump(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        direction: Direction,
    ) -> io::Result<()> {
        let (send, mut in_flight) = mpsc::channel(256);
        let read = async move {
            let mut buffer = vec![0; 64 * 1024];
            while let Ok(length @ 1..) = from.read(&mut buffer).await {
                let bytes = buffer[..length].to_vec();
                let loss = match direction {
                    _ if self.is_swallowed() => continue,
                    Direction::ToClient if self.muted.load(Ordering::Relaxed) => continue,
                    Direction::ToClient => None,
                    Direction::ToServer => self.shared.traps.lock().inspect(&bytes),
                };
                if loss.is_some() {
                    self.muted.store(true, Ordering::Relaxed);
                }
                if loss != Some(Loss::Message) {
                    let due = Instant::now() + self.shared.network.borrow().delay;
                    let _ = send.send((due, bytes)).await;
                }
                if loss.is_some() {
                    break;
                }
            }
            Ok(())
        };
        let write = async {
            while let Some((due, bytes)) = in_flight.recv().await {
                sleep_until(due).await;
                self.passable().await;
                to.write_all(&bytes).await?;
            }
            self.passable().await;
            to.shutdown().await
        };
        tokio::try_join!(read, write).map(drop)
    }

    fn is_swallowed(&self) -> bool {
        self.number < self.shared.network.borrow().swallowed_below
    }

    /// Waits out a stall. On a swallowed connection it never returns.
    async fn passable(&self) {
        let mut network = self.shared.network.subscribe();
        let open = network.wait_for(|now| !now.stalled && self.number >= now.swallowed_below);
        drop(open.await);
    }
}
