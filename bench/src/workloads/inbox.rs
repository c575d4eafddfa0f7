//! Jobs that one `INSERT` puts into the inbox, timed from its commit until the store has their
//! results. `campanile run` POSTs them to a handler on loopback. Beside that are a bare HTTP client
//! against the same handler, and a Rust handler on the same rows.

use std::time::Duration;

use campanile::store::{Access, Flags, JobStore, Scan, Space};
use campanile::{Context, Ending, Json, Scheduler};
use futures_util::{StreamExt, TryStreamExt, stream};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection, SqliteConnection};
use tokio::time::{Instant, sleep};

use crate::rig::stores::{NAMESPACE, Place, is_postgres};
use crate::rig::{Bench, Outcome, PATIENCE};

const ARGS: &str = r#"{"order": 7}"#;
/// Counting costs the database, which shares the machine.
const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args, Clone, Copy, serde::Serialize)]
pub struct Case {
    #[arg(long, default_value_t = 50_000)]
    jobs: usize,

    /// And how many requests the bare client has under way
    #[arg(long, default_value_t = 500)]
    slots: usize,
}

pub async fn run(bench: &Bench, case: Case) -> Outcome {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?);
    let handler = axum::Router::new().route("/", axum::routing::post(async |_: String| ()));
    tokio::spawn(axum::serve(listener, handler).into_future());
    let (program, folder) = (bench.program()?, tempfile::tempdir()?);
    let file = folder.path().join("jobs.toml");
    std::fs::write(&file, format!("kinds.work.http.url = '{url}'"))?;

    let mut report = bench.report("inbox", case);
    for _ in 0..bench.runs {
        let place = bench.stores.empty().await?;
        let store = place.connect().await?;
        let mut daemon = program.run(&place, &file, &["--slots", &case.slots.to_string()])?;
        daemon.logs("ready").await?;
        let http = drain(&place, &*store, case.jobs).await?;
        daemon.stop().await?;
        bench.stores.clear().await?;

        let place = bench.stores.empty().await?;
        let store = place.connect().await?;
        let node = Scheduler::stateless(store.clone()).slots(case.slots).poll_inbox(true);
        let node = node.handle_kind("work", Ending::Dropped, async |_: Json, _: Context| Ok(()));
        let node = node.start().await?;
        let rust = drain(&place, &*store, case.jobs).await?;
        node.stop().await?;
        bench.stores.clear().await?;

        let bare = post_directly(&url, case).await?;
        report.add(&[
            ("http_per_s", http),
            ("rust_per_s", rust),
            ("bare_client_per_s", bare),
            ("ratio", http / rust.min(bare)),
        ]);
    }
    report.finish();
    Ok(())
}

/// Jobs per second.
async fn drain(place: &Place, store: &dyn JobStore, jobs: usize) -> Outcome<f64> {
    let rows = vec![format!("('work', '{ARGS}')"); jobs].join(",");
    let insert = format!("INSERT INTO campanile_inbox (kind, args) VALUES {rows}");
    let (insert, url) = (sqlx::raw_sql(AssertSqlSafe(insert)), place.url());
    match place {
        Place::Memory(_) => return Err("the memory store has no inbox".into()),
        Place::File(_) => _ = insert.execute(&mut SqliteConnection::connect(&url).await?).await?,
        Place::Served(server) if is_postgres(server) => {
            insert.execute(&mut PgConnection::connect(&url).await?).await?;
        }
        Place::Served(_) => _ = insert.execute(&mut MySqlConnection::connect(&url).await?).await?,
    }
    let (began, ended) =
        (Instant::now(), Scan { with: Flags::FINISHED, ..Scan::of(Space::ENQUEUED) });
    while began.elapsed() < PATIENCE {
        sleep(POLL).await;
        let counts = store.begin(NAMESPACE, Access::Read).await?.count(&ended).await?;
        if counts.iter().map(|(_, count)| count).sum::<u64>() >= jobs as u64 {
            return Ok(jobs as f64 / began.elapsed().as_secs_f64());
        }
    }
    Err("gave up waiting for the jobs".into())
}

/// Requests per second.
async fn post_directly(url: &str, case: Case) -> Outcome<f64> {
    #[expect(deprecated, reason = "reqwest needs a provider, though no TLS is spoken")]
    let _installed = rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().build()?;
    let post = |_| tokio::spawn(client.post(url).body(ARGS).send());
    let began = Instant::now();
    let mut answers = stream::iter(0..case.jobs).map(post).buffer_unordered(case.slots);
    while let Some(answer) = answers.try_next().await? {
        answer?.error_for_status()?;
    }
    Ok(case.jobs as f64 / began.elapsed().as_secs_f64())
}
