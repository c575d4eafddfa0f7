//! Waiting for an enqueued job to end.

use serde::de::DeserializeOwned;

use super::handle::Client;
use super::keys::lookup;
use super::poll::Poll;
use crate::define::JobOutput;
use crate::error::{Error, Noun, Result};
use crate::model::{FinalState, Json, RecordId};
use crate::store::Lock;

/// How an enqueued job ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobEnd<T> {
    /// With what its handler returned.
    Succeeded(T),
    /// It became a dead letter, with this last error.
    Dead(String),
    /// It was cancelled, for this reason.
    Cancelled(String),
}

impl Client {
    /// Waits until an enqueued job has ended, and returns how. That is known for as long as its
    /// history is kept. Dropping the future only ends the waiting.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run_live(async |client| {
    /// let job = client.enqueue(Enqueue::of_kind("double", 21)).await?;
    /// assert_eq!(client.wait::<u32>(&job).await?, JobEnd::Succeeded(42));
    /// # Ok(()) });
    /// ```
    pub async fn wait<T: DeserializeOwned>(&self, job: impl AsRef<str>) -> Result<JobEnd<T>> {
        self.await_end(job.as_ref(), None).await
    }

    /// Like [`wait`](Self::wait), for the result that the job's type names. A job of another kind
    /// is an error.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run_live(async |client| {
    /// let job = client.enqueue(Enqueue::new(Double(21)).priority(5)).await?;
    /// assert_eq!(client.wait_for::<Double>(&job).await?, JobEnd::Succeeded(42));
    ///
    /// let other = client.enqueue(Receipt { order: 7 }).await?;
    /// assert!(client.wait_for::<Double>(&other).await.is_err());
    /// # Ok(()) });
    /// ```
    pub async fn wait_for<J: JobOutput>(&self, job: impl AsRef<str>) -> Result<JobEnd<J::Output>> {
        self.await_end(job.as_ref(), Some((J::KIND, J::FORMER_KINDS))).await
    }

    /// Enqueues a job and [waits for](Self::wait_for) its result. If the future is dropped, a job
    /// that has been stored still runs.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run_live(async |client| {
    /// match client.enqueue_and_wait(Double(21)).await? {
    ///     JobEnd::Succeeded(twice) => assert_eq!(twice, 42),
    ///     other => panic!("it did not succeed: {other:?}"),
    /// }
    /// # Ok(()) });
    /// ```
    pub async fn enqueue_and_wait<J: JobOutput>(&self, job: J) -> Result<JobEnd<J::Output>> {
        self.wait_for::<J>(self.enqueue(job).await?).await
    }

    /// `kinds` is the kind that the job must have, and that kind's former names.
    async fn await_end<T: DeserializeOwned>(
        &self,
        key: &str,
        kinds: Option<(&str, &[&str])>,
    ) -> Result<JobEnd<T>> {
        let id = RecordId::enqueued(lookup(Noun::Job, key)?);
        let mut poll = Poll::new();
        loop {
            let mut txn = self.repository.read().await?;
            txn.load(vec![id.clone()], Lock::None).await?;
            let job =
                txn.records.job(&id).ok_or_else(|| txn.records.missing(Noun::Job, &id.key, &id))?;
            if let Some((kind, former)) = kinds
                && *job.spec.kind != *kind
                && !former.contains(&&*job.spec.kind)
            {
                let why = format!("its kind is {:?}, not {kind:?}", job.spec.kind);
                return Err(Error::invalid(Noun::Job, key, why));
            }
            let error = || job.state.rare().error.clone().unwrap_or_default();
            match job.state.ended {
                Some(FinalState::Succeeded) => {
                    let unreadable = |why| Error::Unreadable { key: id.key.to_string(), why };
                    let result = Json::decode(job.state.rare().result.as_ref());
                    return result.map(JobEnd::Succeeded).map_err(unreadable);
                }
                Some(FinalState::Dead) => return Ok(JobEnd::Dead(error())),
                Some(FinalState::Cancelled) => return Ok(JobEnd::Cancelled(error())),
                None => drop(txn),
            }
            poll.wait().await;
        }
    }
}
