//! The manual's Rust, with what it takes to run it. Pages quote these paragraphs word for word.

use std::time::Duration;

use axum::{Extension, Router};
use campanile::store::Access;
use campanile::{
    Client, Context, Enqueue, Job, JobEnd, JobResult, Misfire, Scheduler, Service, ServiceContext,
    Timestamp, Trigger,
};
use campanile_store_ram::RamStore;
use campanile_store_sql::SqlStore;
use campanile_tests::{Backend, eventually, on_backends};
use campanile_web::{Authorization, Operator, Tokens, Web};
use metrics_exporter_prometheus::PrometheusBuilder;
use serde::{Deserialize, Serialize};
use sqlx::SqlitePool;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

type Checked = Result<(), Box<dyn std::error::Error>>;

#[derive(Serialize, Deserialize)]
struct Report {
    team: String,
}

impl Job for Report {
    const KIND: &str = "report";
}

async fn report(job: Report, cx: Context<App>) -> JobResult {
    cx.state().send_report(&job.team, cx.scheduled_at()).await?;
    Ok(())
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    order: u32,
}

impl Job for Receipt {
    const KIND: &str = "receipt";
}

#[derive(Serialize, Deserialize)]
struct Reminder {
    order: u32,
}

impl Job for Reminder {
    const KIND: &str = "reminder";
}

/// Passes on the team of each report that it is asked to send.
struct App(UnboundedSender<String>);

impl App {
    async fn send_report(&self, team: &str, _: Timestamp) -> JobResult {
        Ok(self.0.send(team.into())?)
    }
}

#[tokio::test]
async fn a_node_runs_a_report() -> Checked {
    let (sender, mut teams) = unbounded_channel();
    let (url, app) = (Backend::Sqlite.database().await.url(), App(sender));

    let ops = Report { team: "ops".into() };
    let scheduler = Scheduler::builder(SqlStore::connect(url).await?, app)
        .handle(report)
        .declare(Trigger::cron("ops", "0 9 * * MON-FRI", ops).zone("Europe/Rome"))
        .start()
        .await?;

    scheduler.client().run_now("ops").await?;
    assert_eq!(eventually("a report", async || teams.try_recv()).await, "ops");
    Ok(scheduler.stop().await?)
}

#[tokio::test]
async fn a_quartz_trigger_is_declared() -> Checked {
    let (store, app) = (RamStore::new(), App(unbounded_channel().0));

    let scheduler = Scheduler::builder(store, app)
        .handle(report)
        .declare(
            Trigger::cron("ops/report", "0 0 9 ? * MON-FRI", Report { team: "ops".into() })
                .zone("Europe/Rome")
                .misfire(Misfire::Skip),
        )
        .start()
        .await?;

    assert_eq!(scheduler.client().trigger("ops/report", 1).await?.coming.len(), 1);
    Ok(scheduler.stop().await?)
}

#[tokio::test]
async fn a_month_passes_on_the_test_kit() -> Checked {
    let (sender, _teams) = unbounded_channel();
    let app = App(sender);

    let nightly = Trigger::cron("nightly", "0 2 * * *", Report { team: "ops".into() });
    let start = "2027-03-01T00:00:00Z";
    let kit = RamStore::test_kit(start, app, |node| node.handle(report).declare(nightly)).await?;
    kit.advance(Duration::from_hours(31 * 24)).await;
    assert_eq!(kit.runs().len(), 31);
    Ok(())
}

#[tokio::test]
async fn stores_connect_and_jobs_are_enqueued() -> Checked {
    let url = &Backend::Sqlite.database().await.url();
    let store = SqlStore::connect(url).await?; // creates or migrates the schema
    let reader = SqlStore::open(url).await?; // changes nothing; fails if there is no store
    let pool = SqlitePool::connect(url).await?;
    let shared = SqlStore::connect(&pool).await?; // takes the options of your sqlx pool
    sqlx::query("CREATE TABLE orders (id INTEGER)").execute(&pool).await?;
    let (client, order, day) = (Client::new(shared), 7, Duration::from_hours(24));

    client.enqueue(Receipt { order }).await?;
    client.enqueue(Enqueue::new(Reminder { order }).delay(day).unique_key("reminder-7")).await?;

    let mut tx = pool.begin().await?;
    sqlx::query("INSERT INTO orders (id) VALUES (7)").execute(&mut *tx).await?;
    store.enqueue_in(&mut tx, &client, Receipt { order }).await?; // commits or rolls back with `tx`
    tx.commit().await?;

    let jobs = Client::new(reader).jobs(&Default::default(), &Default::default()).await?;
    assert_eq!(jobs.items.len(), 3);
    Ok(())
}

#[tokio::test]
async fn a_run_finishes_in_its_own_transaction() -> Checked {
    async fn receipt(_: Receipt, cx: Context<(SqlStore, SqlitePool)>) -> JobResult {
        let (store, pool) = cx.state();
        let mut tx = pool.begin_with("BEGIN IMMEDIATE").await?;
        store.finish_in(&mut tx, &cx).await?; // in a handler: its success commits with its writes
        Ok(tx.commit().await?)
    }

    let url = Backend::Sqlite.database().await.url();
    let store = SqlStore::connect(&url).await?;
    let state = (store.clone(), SqlitePool::connect(&url).await?);
    let scheduler = Scheduler::builder(store, state).handle(receipt).start().await?;
    let job = scheduler.client().enqueue(Receipt { order: 7 }).await?;
    let end = eventually("its end", async || scheduler.client().wait(&job).await).await;
    assert_eq!(end, JobEnd::Succeeded(()));
    Ok(scheduler.stop().await?)
}

#[tokio::test]
async fn services_start() -> Checked {
    type Started = ServiceContext<UnboundedSender<()>>;
    let fill_cache = async |cx: Started| -> JobResult { Ok(cx.state().send(())?) };
    let consume = async |cx: Started| -> JobResult {
        cx.state().send(())?;
        cx.cancelled().await;
        Ok(())
    };
    let (relay, store, (app, starts)) = (consume, RamStore::new(), unbounded_channel());

    let scheduler = Scheduler::builder(store, app)
        .start_up("fill the cache", fill_cache)
        .service("consumer", Service::every_node(), consume)
        .service("relay", Service::singleton().fatal(), relay)
        .start()
        .await?;

    eventually("all three to start", async || starts.len() >= 3).await;
    Ok(scheduler.stop().await?)
}

#[tokio::test]
async fn the_api_is_mounted_in_a_service() -> Checked {
    #[derive(Clone)]
    struct User {
        name: String,
        admin: bool,
    }
    let scheduler = Scheduler::builder(RamStore::new(), ()).start().await?;
    let (token, read_token) = ("w".repeat(48), "r".repeat(48));
    let (app, prometheus) = (Router::new(), PrometheusBuilder::new().build_recorder().handle());

    let by_token = Authorization::tokens(Tokens::new(&token)?.read_only(&read_token)?);
    // Or by your own sign-in, from the headers or the extensions that your middleware set:
    let by_host = Authorization::by_host(|request| {
        let user = request.extensions.get::<User>()?;
        Some(if user.admin { Operator::new(&user.name) } else { Operator::read_only(&user.name) })
    });

    let web = Web::for_node(&scheduler, by_host).metrics(move || prometheus.render());
    let app = app.nest_service("/ops/cron", web.router());

    let app = app.nest_service("/other", Web::for_node(&scheduler, by_token).router());
    let app = app.layer(Extension(User { name: "operator".into(), admin: false }));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, app).into_future());
    #[allow(deprecated, reason = "reqwest needs some provider, even for plain HTTP")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let http = reqwest::Client::builder().no_proxy().build()?;
    for (path, status) in [("ops/cron", 200), ("other", 401)] {
        let answer = http.get(format!("http://{address}/{path}/api/status")).send().await?;
        assert_eq!(answer.status(), status);
    }
    Ok(scheduler.stop().await?)
}

on_backends! {
    #[on(postgres)]
    async fn a_store_reconnects(backend: Backend) {
        let (relay, database) = backend.database().await.relayed();
        let store = database.store().await;
        relay.cut();
        eventually("a read", async || store.begin("default", Access::Read).await?.heads().await)
            .await;
    }
}
