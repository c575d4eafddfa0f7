//! Hearing of other processes' commits through `LISTEN`.

use std::convert::Infallible;
use std::time::Duration;

use campanile::store::Wake;
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{Acquire, PgConnection};
use tokio::time::{Instant, sleep, timeout_at};

use super::driver::fault;
use super::hosts::Hosts;
use crate::driver::{Driver, Statement, only};
use crate::fault::{Fault, Outcome, within};
use crate::mailbox::{EAGER_FOR, Mailbox, POLL};
use crate::notice::{Notice, Notifier};

/// How often the connection is pinged, which costs the server no transaction.
const PING_EVERY: Duration = Duration::from_secs(2);
const DEADLINE: Duration = Duration::from_secs(3);
const RECONNECT_AFTER: Duration = Duration::from_secs(1);

pub(super) async fn keep_listening(hosts: &Hosts, notifier: &dyn Notifier, mailbox: &Mailbox) {
    loop {
        let Err(fault) = listen(hosts, notifier, mailbox).await;
        tracing::debug!(?fault, "not listening for notifications; polling");
        mailbox.set_complete(false);
        sleep(RECONNECT_AFTER).await;
    }
}

/// Applications' transactions notify nobody, so the node polls until those that it may have to
/// hear of have ended.
#[derive(Clone, Copy)]
enum Unannounced {
    /// Any that has written by then.
    WrittenBy(Instant),
    /// Any with a lower id.
    Below(i64),
    None,
}

async fn listen(hosts: &Hosts, notifier: &dyn Notifier, mailbox: &Mailbox) -> Outcome<Infallible> {
    let host = hosts.current();
    let mut listener = within(DEADLINE, subscribe(host.options()?, mailbox)).await?;
    let probe = fastrand::u64(..);
    notifier.send(&mailbox.namespace, Notice::Probe(probe)).await?;

    let mut hears = false;
    let mut unannounced = Unannounced::WrittenBy(Instant::now());
    let mut next_check = Instant::now() + POLL;
    loop {
        if let Ok(received) = timeout_at(next_check, listener.try_recv()).await {
            let received = received.map_err(fault)?;
            let received = received.ok_or_else(|| Fault::Lost("the connection ended".into()))?;
            match serde_json::from_str(received.payload()).unwrap_or(Notice::Look) {
                Notice::At { from, .. } if from == notifier.origin() => {}
                Notice::At { places, .. } => mailbox.deliver(Notice::wake(places)),
                Notice::Look => mailbox.deliver(Wake::Look),
                Notice::Probe(heard) => hears |= heard == probe,
                Notice::Soon => {
                    mailbox.expect_soon();
                    unannounced = Unannounced::WrittenBy(Instant::now() + EAGER_FOR);
                    next_check = next_check.min(Instant::now() + POLL);
                }
            }
        } else {
            let connection = listener.acquire().await.map_err(fault)?;
            unannounced = within(DEADLINE, check(connection, unannounced)).await?;
            let is_settled = matches!(unannounced, Unannounced::None);
            next_check = Instant::now() + if is_settled { PING_EVERY } else { POLL };
        }
        if !std::ptr::eq(host, hosts.current()) {
            return Err(Fault::Lost("another host takes the writes now".into()));
        }
        mailbox.set_complete(hears && matches!(unannounced, Unannounced::None));
    }
}

async fn subscribe(options: PgConnectOptions, mailbox: &Mailbox) -> Outcome<PgListener> {
    let pool = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
    let pool = pool.connect_lazy_with(options);
    let mut listener = PgListener::connect_with(&pool).await.map_err(fault)?;
    listener.eager_reconnect(false);
    // Over TCP, this ends the session of a frozen node before it holds up the server's queue.
    listener.acquire().await.map_err(fault)?.script("SET tcp_user_timeout = '5s'").await?;
    listener.listen(&Notice::channel(&mailbox.namespace)).await.map_err(fault)?;
    Ok(listener)
}

/// Makes one round trip, which also shows that the connection lives.
async fn check(connection: &mut PgConnection, unannounced: Unannounced) -> Outcome<Unannounced> {
    match unannounced {
        Unannounced::WrittenBy(then) if then <= Instant::now() => {
            Ok(Unannounced::Below(number(connection, "SELECT txid_current()").await?))
        }
        Unannounced::Below(bound) => {
            let oldest = "SELECT txid_snapshot_xmin(txid_current_snapshot())";
            let have_ended = number(connection, oldest).await? >= bound;
            Ok(if have_ended { Unannounced::None } else { unannounced })
        }
        _ => connection.ping().await.map(|()| unannounced),
    }
}

async fn number(connection: &mut PgConnection, sql: &str) -> Outcome<i64> {
    // The comment marks the session for `Dialect::end_stalled_listeners`.
    let statement = Statement::new(format!("/* campanile listener */ {sql}"));
    only(&connection.fetch(&statement).await?)?.int(0)
}
