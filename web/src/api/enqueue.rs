//! Jobs that run once.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use campanile::schedule::duration_text;
use campanile::{Enqueue, Enqueued, IfWaiting};

use super::prelude::*;
use crate::App;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(enqueue)).routes(routes!(enqueue_batch))
}

/// A job to run once. Options that are left out are its kind's.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Once {
    kind: String,
    args: Option<campanile::Json>,
    /// Runs it no sooner than this instant.
    #[schema(value_type = Option<String>, format = DateTime)]
    at: Option<Timestamp>,
    /// Runs it no sooner than this long from now, such as `90s`.
    #[serde(default, with = "duration_text::option")]
    #[schema(value_type = Option<String>, example = "90s")]
    delay: Option<Duration>,
    /// Higher goes first.
    #[serde(default)]
    priority: i16,
    /// The group whose pauses and limits cover it, if not the one named like its kind.
    group: Option<String>,
    /// The keys of enqueued jobs that must succeed first.
    after: Option<OneOrMany>,
    /// The batches that must succeed first.
    after_batch: Option<OneOrMany>,
    /// The batches that must end first, however they go.
    after_batch_end: Option<OneOrMany>,
    /// The batch that it joins, which must not have ended.
    pub(super) batch: Option<String>,
    /// How often a failed run is tried again: 10 unless it or its kind says otherwise.
    retries: Option<u32>,
    /// How long a run may take.
    #[serde(default, with = "duration_text::option")]
    #[schema(value_type = Option<String>, example = "5m")]
    timeout: Option<Duration>,
    /// How long a run may go without a sign of life.
    #[serde(default, with = "duration_text::option")]
    #[schema(value_type = Option<String>, example = "30s")]
    heartbeat_timeout: Option<Duration>,
    /// Does what an `Idempotency-Key` does, which takes its place if both are given.
    unique_key: Option<String>,
    /// How long that key holds after the job has ended: `24h` unless given.
    #[serde(default, with = "duration_text::option")]
    #[schema(value_type = Option<String>, example = "10m")]
    unique_for: Option<Duration>,
    /// What happens to a job that waits with that key.
    #[serde(default)]
    if_waiting: IfWaiting,
    /// How long after the first call `reschedule` may put the start at most.
    #[serde(default, with = "duration_text::option")]
    #[schema(value_type = Option<String>, example = "30s")]
    longest_wait: Option<Duration>,
    /// Jobs that share this key run one at a time.
    exclusive_key: Option<String>,
    /// Its value for each key, such as `{"tenant": "acme"}`.
    #[serde(default)]
    keys: BTreeMap<String, String>,
    /// Whether it holds back those behind it at its keys while it waits to be tried again.
    #[serde(default)]
    strict_order: bool,
    /// The tag that a node needs to run it.
    requires_tag: Option<String>,
}

/// A name, or a list of them.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected a string, or an array of strings")]
pub(super) enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    pub(super) fn each(names: &Option<Self>) -> impl Iterator<Item = &String> {
        names.iter().flat_map(|names| match names {
            Self::One(name) => std::slice::from_ref(name),
            Self::Many(names) => names,
        })
    }
}

impl Once {
    pub(super) fn into_enqueue(self) -> Result<Enqueue> {
        let job = Enqueue::of_kind(&self.kind, self.args).priority(self.priority);
        let job = match (self.at, self.delay) {
            (Some(_), Some(_)) => return Err(Problem::invalid("give at or delay, not both")),
            (Some(instant), None) => job.at(instant),
            (None, delay) => job.delay(delay.unwrap_or_default()),
        };
        let job = self.group.iter().fold(job, |job, group| job.group(group));
        let job = self.retries.into_iter().fold(job, Enqueue::retries);
        let job = self.timeout.into_iter().fold(job, Enqueue::timeout);
        let job = self.heartbeat_timeout.into_iter().fold(job, Enqueue::heartbeat_timeout);
        let job = self.unique_key.iter().fold(job, |job, key| job.unique_key(key));
        let job = self.unique_for.into_iter().fold(job, Enqueue::unique_for);
        let job = self.longest_wait.into_iter().fold(job, Enqueue::longest_wait);
        let job =
            if self.if_waiting == IfWaiting::Keep { job } else { job.if_waiting(self.if_waiting) };
        let job = self.exclusive_key.iter().fold(job, |job, key| job.exclusive_key(key));
        let job = self.keys.iter().fold(job, |job, (name, value)| job.with_key(name, value));
        let job = if self.strict_order { job.strict_order(true) } else { job };
        let job = self.requires_tag.iter().fold(job, |job, tag| job.requires_tag(tag));
        let job = job.after_all(OneOrMany::each(&self.after));
        let job = OneOrMany::each(&self.after_batch).fold(job, Enqueue::after_batch);
        let job = OneOrMany::each(&self.after_batch_end).fold(job, Enqueue::after_batch_end);
        Ok(self.batch.iter().fold(job, Enqueue::in_batch))
    }
}

/// Stores a job to run once.
///
/// If a job of the same kind and `Idempotency-Key` waits, runs or ended less than 24 hours ago, and
/// was not cancelled, nothing is stored, and the answer is a 200 that names that job.
#[utoipa::path(
    post, path = "/api/enqueue",
    params(("Idempotency-Key" = Option<String>, Header, nullable = false)),
    request_body = Once,
    responses((status = CREATED, body = Enqueued), (status = OK, body = Enqueued, description = "A job with this key was there already.")),
)]
async fn enqueue(
    State(app): State<App>,
    Caller(client): Caller,
    headers: HeaderMap,
    Body(once): Body<Once>,
) -> Result<(StatusCode, Json<Enqueued>)> {
    let mut job = once.into_enqueue()?;
    if let Some(key) = headers.get("idempotency-key") {
        let not_text = |_| Problem::invalid("the Idempotency-Key is not UTF-8");
        job = job.unique_key(str::from_utf8(key.as_bytes()).map_err(not_text)?);
    }
    let turns = if job.can_share_commit() { &app.shared_turns } else { &app.turns };
    let _turn = turns.acquire().await;
    let enqueued = client.try_enqueue(job).await?;
    Ok((if enqueued.duplicate { StatusCode::OK } else { StatusCode::CREATED }, Json(enqueued)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Batch {
    jobs: Vec<Once>,
}

/// Stores many jobs to run once: all of them, or none.
#[utoipa::path(
    post, path = "/api/enqueue/batch",
    request_body = Batch,
    responses((status = OK, body = Vec<Enqueued>)),
)]
async fn enqueue_batch(
    Caller(client): Caller,
    headers: HeaderMap,
    Body(batch): Body<Batch>,
) -> Result<Json<Vec<Enqueued>>> {
    if headers.contains_key("idempotency-key") {
        return Err(Problem::invalid(
            "a batch takes no Idempotency-Key: give each job a unique_key",
        ));
    }
    let jobs = batch.jobs.into_iter().map(Once::into_enqueue).collect::<Result<Vec<_>>>()?;
    Ok(Json(client.enqueue_all(jobs).await?))
}
