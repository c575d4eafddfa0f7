//! Every limit, in one place. `docs/http-api.md` states them.

use std::time::Duration;

/// Bytes in the body of a request.
pub(crate) const BODY: usize = 4 << 20;
/// The same, from someone who has not been let in yet.
pub(crate) const SIGN_IN_BODY: usize = 16 << 10;
/// Bytes in a request's line and headers.
pub(crate) const HEAD: usize = 64 << 10;
/// Dead letters that one request settles.
pub(crate) const LETTERS: usize = 1000;
/// For a client to send its headers, and again for its body. It also ends idle connections.
pub(crate) const SENDING: Duration = Duration::from_secs(10);
/// For an answer to be made, once the request is there.
pub(crate) const ANSWERING: Duration = Duration::from_secs(30);
/// Requests that use the store at once. The rest wait, so that jobs keep most of the pool.
pub(crate) const AT_ONCE: usize = 2;
/// Enqueues that are let in beside those, because they share commits and so a few connections.
pub(crate) const SHARING_AT_ONCE: usize = 64;
/// Open connections. Far below the usual limit on open files, which running jobs share.
pub(crate) const CONNECTIONS: usize = 256;
/// How long a connection takes new requests. It is cut after as long again, which is what ends a
/// client that does not read its answer.
pub(crate) const CONNECTION_LIFE: Duration = Duration::from_secs(60);
/// For requests under way when the server stops.
pub(crate) const LAST_ANSWERS: Duration = Duration::from_secs(5);
