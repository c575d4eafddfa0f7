//! The client that a node's requests share, and its errors.

use std::error::Error;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Url};
use tokio::sync::OnceCell;

use super::obstacle::Obstacle;

/// Less than any common server keeps an idle connection for.
const KEPT_IDLE_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct HttpClient {
    reuses_connections: bool,
    /// Trusts the machine's certificate authorities. It cannot be built where there are none.
    trusting: OnceCell<Client>,
    /// Trusts nobody, which is enough for plain HTTP on such a machine.
    plain: OnceCell<Client>,
}

impl HttpClient {
    /// For kinds, whose requests come in floods and are retried by default.
    pub(super) fn reusing_connections() -> Self {
        Self { reuses_connections: true, ..Self::default() }
    }

    pub(super) async fn for_url(&self, url: &Url) -> Result<&Client, Obstacle> {
        // Even for plain HTTP it comes first, as a redirect or a proxy may lead to HTTPS.
        let trusting =
            self.trusting.get_or_try_init(async || builder(self.reuses_connections).build()).await;
        match trusting {
            Ok(client) => Ok(client),
            Err(_) if url.scheme() == "http" => {
                let plain = async || builder(self.reuses_connections).tls_certs_only([]).build();
                Ok(self.plain.get_or_try_init(plain).await.map_err(causes)?)
            }
            Err(error) => {
                // Certificates that could not be opened for want of a descriptor read as none.
                std::fs::File::open("/dev/null")?;
                let help = "install ca-certificates, or name a file of them in SSL_CERT_FILE";
                Err(format!("{}; {help}", causes(error)).into())
            }
        }
    }
}

fn builder(reuses_connections: bool) -> ClientBuilder {
    // An error means that a provider is installed already.
    #[allow(deprecated, reason = "sqlx uses ring too, and the other provider is a heavy C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .user_agent(concat!("campanile/", env!("CARGO_PKG_VERSION")))
        // Like a browser, reqwest would drop a redirected request's body or credentials.
        .redirect(Policy::none())
        // It would copy each request, for retries that only HTTP/2 has.
        .retry(reqwest::retry::never().max_retries_per_request(0))
        // A server may close an idle connection just as it is used again. Nobody can tell then
        // whether the request arrived, so it could neither be repeated nor be called done.
        .pool_max_idle_per_host(if reuses_connections { usize::MAX } else { 0 })
        .pool_idle_timeout(KEPT_IDLE_FOR)
}

/// Why a request got no answer. Only one that never left can be put off and sent again.
pub(super) fn unanswered(error: reqwest::Error) -> Obstacle {
    let error = error.without_url();
    if error.is_connect() { Obstacle::new(chain(&error), &error) } else { chain(&error).into() }
}

/// The error and all that led to it, without the URL.
pub(super) fn causes(error: reqwest::Error) -> String {
    chain(&error.without_url())
}

fn chain(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
