//! Tells a dead-man's switch of each start and end of a job, as healthchecks.io expects.
//!
//! Pings go beside the run, so a switch that is slow or down never delays or fails a job.

use std::sync::Arc;
use std::time::Duration;

use campanile::Context;
use reqwest::Url;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;
use tracing::Instrument;
use uuid::Uuid;

use super::http::parse_url;
use super::http_client::{HttpClient, causes};
use super::obstacle::Obstacle;
use super::reply::Ended;
use super::setting::{Secrets, Setting};

const PATIENCE: Duration = Duration::from_secs(10);
/// A success that went untold would raise a false alarm.
const TRIES_AT_THE_END: u32 = 3;
/// How long a node that stops waits for its last pings.
const LAST_PINGS: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Pings {
    http: Arc<HttpClient>,
    under_way: TaskTracker,
}

impl Pings {
    pub(super) async fn around(
        &self,
        url: &Setting,
        cx: &Context,
        run: impl Future<Output = Ended>,
    ) -> Ended {
        let url = url.resolve(&mut Secrets::default()).and_then(|url| Ok(parse_url(&url)?));
        let Ok(mut url) = url.inspect_err(|error| tracing::warn!(%error, "cannot ping")) else {
            return run.await;
        };
        // By this the switch pairs an end with its start, when runs overlap.
        let id = Uuid::new_v5(&Uuid::NAMESPACE_OID, cx.run_id().to_string().as_bytes());
        url.query_pairs_mut().append_pair("rid", &id.to_string());

        let (http, (tell, told)) = (self.http.clone(), oneshot::channel::<Option<String>>());
        let pings = async move {
            send(&http, &url, Some("start"), String::new(), 1).await;
            if let Ok(error) = told.await {
                let signal = error.as_ref().map(|_| "fail");
                send(&http, &url, signal, error.unwrap_or_default(), TRIES_AT_THE_END).await;
            }
        };
        self.under_way.spawn(pings.in_current_span());
        let ended = run.await;
        if !ended.as_ref().is_err_and(|error| error.is_snooze()) {
            let _ = tell.send(ended.as_ref().err().map(ToString::to_string));
        }
        ended
    }

    pub(super) async fn finish(&self) {
        self.under_way.close();
        let _ = timeout(LAST_PINGS, self.under_way.wait()).await;
    }
}

async fn send(http: &HttpClient, url: &Url, signal: Option<&str>, body: String, tries: u32) {
    let mut url = url.clone();
    if let Some(signal) = signal {
        url.path_segments_mut().iter_mut().for_each(|path| _ = path.pop_if_empty().push(signal));
    }
    for tried in 1..=tries {
        match post(http, url.clone(), body.clone()).await {
            Ok(()) => return,
            Err(error) if tried == tries => tracing::warn!(signal, %error, "a ping failed"),
            Err(_) => sleep(Duration::from_secs(1)).await,
        }
    }
}

async fn post(http: &HttpClient, url: Url, body: String) -> Result<(), Obstacle> {
    let request = http.for_url(&url).await?.post(url).body(body).timeout(PATIENCE);
    match request.send().await.map_err(causes)?.status() {
        status if status.is_success() => Ok(()),
        status => Err(format!("HTTP {status}").into()),
    }
}
