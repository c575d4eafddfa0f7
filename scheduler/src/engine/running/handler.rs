//! Handlers, with their types erased.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::context::Context;
use super::result::{JobError, JobResult};
use super::run::Active;
use crate::model::Json;

/// How a handler ends when it is told to and does not return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// Its future is dropped, 10 s after a cancel.
    Dropped,
    /// It is never dropped, because that would not end its work: it watches
    /// [`Context::killed`] itself, and holds its job until it returns.
    Itself,
}

pub(crate) type Handlers = foldhash::HashMap<Arc<str>, Handler>;
pub(crate) type HandlerCall = BoxFuture<'static, JobResult<Option<Json>>>;
/// The name under which the handler of all declared kinds is kept. No kind can have it.
pub(crate) const DECLARED_KINDS: &str = "";

#[derive(Clone)]
pub(crate) struct Handler {
    pub call: Arc<dyn Fn(Arc<Active>) -> HandlerCall + Send + Sync>,
    pub ending: Ending,
}

impl Handler {
    pub fn of<'a>(handlers: &'a Handlers, kind: &str) -> Option<&'a Self> {
        handlers.get(kind).or_else(|| handlers.get(DECLARED_KINDS))
    }

    pub fn new<S, A, T, F>(
        state: Arc<S>,
        ending: Ending,
        handler: impl Fn(A, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        S: Send + Sync + 'static,
        A: DeserializeOwned,
        T: Serialize,
        F: Future<Output = JobResult<T>> + Send + 'static,
    {
        let call = move |active: Arc<Active>| -> HandlerCall {
            let args = Json::decode::<A>(active.args().as_ref());
            let run = args.map(|args| handler(args, Context::new(active, state.clone())));
            Box::pin(async move {
                // A node of another release may be able to read them, so this is no reason to give up.
                let run = run
                    .map_err(|why| JobError::msg(format!("the arguments do not decode: {why}")))?;
                let result = Json::encode(&run.await?);
                result.map_err(|fault| JobError::give_up(format!("the handler's results {fault}")))
            })
        };
        Self { call: Arc::new(call), ending }
    }
}
