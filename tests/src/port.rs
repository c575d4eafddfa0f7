use std::net::{Ipv4Addr, SocketAddr};

use tokio::net::{TcpListener, TcpSocket};

/// A loopback port that the system gives to nobody else while this value lives.
///
/// It is bound but does not listen. Linux lets a server that sets `SO_REUSEADDR` listen on it, and
/// refuses connections while none does.
#[derive(Debug)]
pub struct Port(TcpSocket);

impl Port {
    /// Reserves a free port.
    pub fn reserve() -> Self {
        Self(bind(0))
    }

    /// Its number.
    pub fn number(&self) -> u16 {
        self.0.local_addr().expect("a bound socket has an address").port()
    }

    pub(crate) fn listen(&self) -> TcpListener {
        bind(self.number()).listen(1024).expect("listen on loopback")
    }
}

fn bind(port: u16) -> TcpSocket {
    let socket = TcpSocket::new_v4().expect("create a socket");
    socket.set_reuseaddr(true).expect("set SO_REUSEADDR");
    socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port))).expect("bind on loopback");
    socket
}
