//! An HTTP server that slow clients cannot wear down.

use std::pin::pin;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::limits;

/// Serves a router over HTTP/1.1, like `axum::serve` but with limits: 256 connections, ten seconds
/// to send headers, and two minutes for a whole connection.
///
/// Once `stop` has come it accepts no more, gives requests under way five seconds, and returns.
/// Dropping the future also stops accepting; open connections then go on to their end.
pub async fn serve(mut listener: TcpListener, router: Router, stop: impl Future<Output = ()>) {
    let (connections, stopping) = (TaskTracker::new(), CancellationToken::new());
    let accept = async {
        loop {
            let (stream, _) = Listener::accept(&mut listener).await;
            // Without room it is closed, which tells a balancer at once to go elsewhere.
            if connections.len() < limits::CONNECTIONS {
                connections.spawn(converse(stream, router.clone(), stopping.clone()));
            }
        }
    };
    tokio::select! {
        () = accept => {}
        () = stop => {}
    }
    drop(listener);
    stopping.cancel();
    connections.close();
    _ = timeout(limits::LAST_ANSWERS, connections.wait()).await;
}

/// However a connection ends, that is its client's affair.
async fn converse(stream: TcpStream, router: Router, stopping: CancellationToken) {
    _ = stream.set_nodelay(true);
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(limits::SENDING)
            .max_buf_size(limits::HEAD)
            .max_header_size(limits::HEAD)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
    );
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = timeout(limits::CONNECTION_LIFE, stopping.cancelled()) => {}
    }
    connection.as_mut().graceful_shutdown();
    _ = timeout(limits::CONNECTION_LIFE, connection).await;
}
