//! The tests that every [`JobStore`](crate::store::JobStore) must pass.
//!
//! The first part holds a store to what its traits document. The second runs the engine on it, and
//! checks what users are promised: misfires, overlap, pauses, retries and the rest.
//!
//! Turn on the feature `conformance` and call [`conformance_tests!`](crate::conformance_tests).

#[doc(hidden)]
pub mod behaviour;
mod cases;
mod commits;
mod fixture;
mod locks;
mod namespaces;
mod pages;
mod presence;
mod queues;
mod records;
mod samples;
mod scans;
mod sizes;

use std::time::Duration;

use behaviour::{
    backfills, batches, calendars, checkpoints, control, debounce, declarations, edits, enqueued,
    failures, followers, history, limits, many, misfires, order, overlap, pauses, pipelines,
    placement, shutdown, triggers,
};
#[doc(hidden)]
pub use fixture::Fixture;

/// A case that takes this long has hung.
const DEADLINE: Duration = Duration::from_secs(120);

/// Makes one `#[test]` for each case of the [conformance suite](crate::conformance), in a module
/// for each topic.
///
/// The argument is evaluated for each test, on a tokio runtime, and may `.await`. It gives two
/// handles on the same storage, as two processes would have. Each test works in namespaces of its
/// own, so the storage need not be empty. Its clock must run.
///
/// ```ignore
/// campanile::conformance_tests!({
///     let url = start_a_server().await;
///     (MyStore::connect(&url).await.unwrap(), MyStore::connect(&url).await.unwrap())
/// });
/// ```
#[macro_export]
macro_rules! conformance_tests {
    (@tests $($topic:ident { $($case:ident)* })*) => {$(
        mod $topic {$(
            #[test]
            fn $case() {
                let name = concat!(stringify!($topic), "::", stringify!($case));
                $crate::conformance::run(name, super::conformance_fixture());
            }
        )*}
    )*};
    ($stores:expr) => {
        async fn conformance_fixture() -> $crate::conformance::Fixture {
            $crate::conformance::Fixture::new($stores)
        }

        $crate::with_conformance_cases!($crate::conformance_tests! { @tests });
    };
}

macro_rules! dispatch {
    ($name:ident $fixture:ident $($topic:ident { $($case:ident)* })*) => {
        match $name {
            $($(concat!(stringify!($topic), "::", stringify!($case)) => {
                boxed($topic::$case, $fixture)
            })*)*
            unknown => panic!("there is no conformance case {unknown}"),
        }
    };
}

/// Calls a case with the fixture, or with what it makes of that.
fn boxed<T: From<Fixture>, F: Future<Output = ()> + 'static>(
    case: fn(T) -> F,
    fixture: Fixture,
) -> std::pin::Pin<Box<dyn Future<Output = ()>>> {
    Box::pin(case(fixture.into()))
}

/// Runs one case on a runtime of its own, and panics if it fails.
#[doc(hidden)]
pub fn run(name: &str, fixture: impl Future<Output = Fixture>) {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.expect("start a runtime").block_on(async {
        let fixture = fixture.await;
        let case = crate::with_conformance_cases!(dispatch! { name fixture });
        tokio::time::timeout(DEADLINE, case).await.expect("the case should end");
    });
}
