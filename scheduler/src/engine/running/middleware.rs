//! Middleware, which stands around handlers.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::Mutex;

use super::handler::{Ending, Handler, HandlerCall};
use super::result::{JobError, JobResult, caught};
use super::run::Active;
use crate::model::Json;

pub(crate) type Middleware =
    Arc<dyn Fn(Arc<Active>, Next) -> BoxFuture<'static, JobResult> + Send + Sync>;

/// The rest of a run: any further middleware, and then the handler.
pub struct Next {
    handler: Handler,
    active: Arc<Active>,
    inner: Arc<Mutex<Inner>>,
}

/// Kept outside the middleware's future, which may be dropped while the handler must go on.
#[derive(Default)]
struct Inner {
    call: Option<HandlerCall>,
    result: Option<Json>,
}

impl std::fmt::Debug for Next {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Next").finish_non_exhaustive()
    }
}

impl Next {
    /// Runs it. A panic comes back as an error. If this future is dropped, a blocking handler
    /// still holds its job until it returns.
    pub async fn run(self) -> JobResult {
        let Self { handler, active, inner } = self;
        let mut inner = inner.lock().await;
        let call = caught(async move { (handler.call)(active).await });
        let returned = inner.call.insert(Box::pin(call)).await;
        inner.call = None;
        returned.map(|result| inner.result = result)
    }
}

impl Handler {
    pub fn within(self, middleware: &Middleware) -> Self {
        let (ending, middleware) = (self.ending, middleware.clone());
        let call = move |active: Arc<Active>| -> HandlerCall {
            let (middleware, inner) = (middleware.clone(), Arc::<Mutex<Inner>>::default());
            let next = Next { handler: self.clone(), active: active.clone(), inner: inner.clone() };
            Box::pin(async move {
                let returned = tokio::select! {
                    biased;
                    returned = caught(async { middleware(active.clone(), next).await }) => {
                        Some(returned)
                    }
                    // Nothing else would drop a middleware that hangs around such a handler.
                    () = active.until(|state| state.killed.then_some(())),
                        if ending == Ending::Itself => None,
                };
                let mut inner = inner.lock().await;
                let unfinished = inner.call.take().filter(|_| ending == Ending::Itself);
                let rest = match unfinished {
                    Some(call) => call.await,
                    None => Err(JobError::msg("it was cut off")),
                };
                returned.map_or(rest, |returned| returned.map(|()| inner.result.take()))
            })
        };
        Self { call: Arc::new(call), ending }
    }
}
