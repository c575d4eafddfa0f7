//! The recipes of `docs/recipes.md`, which quotes their Rust word for word.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use campanile::testing::TestKit;
use campanile::{
    Batch, Builder, Client, Context, Enqueue, Error, Job, JobEnd, JobError, JobOptions, JobResult,
    Limit, LimitScope, Outcome, Rate, Scheduler, Trigger,
};
use campanile_store_ram::RamStore;
use campanile_store_sql::SqlStore;
use campanile_tests::{Backend, eventually, on_backends};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

use crate::page::Page;
use crate::terminal::Terminal;

type Checked = Result<(), Box<dyn std::error::Error>>;

macro_rules! jobs {
    ($($kind:literal $name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Serialize, Deserialize)]
        pub struct $name { $(pub $field: $type),* }

        impl Job for $name {
            const KIND: &str = $kind;
        }
    )*};
}

jobs! {
    "digest" Digest { tenant: String }
    "close-month" CloseMonth {}
    "invoice" Invoice { account: u32, month: String }
    "summary" Summary { month: String }
    "geocode" Geocode { address: u32 }
    "reindex" Reindex { document: u32 }
}

async fn kit(set_up: impl FnOnce(Builder<()>) -> Builder<()>) -> TestKit {
    RamStore::test_kit("2027-03-31T00:00:00Z", (), set_up).await.unwrap()
}

async fn end_of(client: &Client, job: impl AsRef<str>) -> JobEnd<String> {
    eventually("its end", async || client.wait(job.as_ref()).await).await
}

mod a_schedule_per_tenant {
    use super::*;

    async fn set_digest(
        client: &Client,
        tenant: &str,
        cron: &str,
        zone: &str,
    ) -> Result<(), Error> {
        let digest = Digest { tenant: tenant.into() };
        let trigger = Trigger::cron(format!("digests/{tenant}"), cron, digest)
            .zone(zone)
            .jitter(Duration::from_mins(5));
        client.add(trigger.replace()).await
    }

    async fn end_digest(client: &Client, tenant: &str) -> Result<(), Error> {
        client.delete_trigger(&format!("digests/{tenant}")).await
    }

    #[tokio::test]
    async fn each_fires_in_its_zone_until_it_is_changed_or_ended() -> Checked {
        let kit = kit(|node| node.handle(|_: Digest, _| async { Ok(()) })).await;
        let client = kit.client();
        set_digest(client, "acme", "0 8 * * *", "America/New_York").await?;
        set_digest(client, "zenith", "0 8 * * *", "Europe/Rome").await?;
        let refused = set_digest(client, "acme", "0 25 * * *", "Europe/Rome").await;
        assert!(matches!(refused, Err(Error::Invalid(_))));
        kit.advance(Duration::from_hours(24)).await;
        set_digest(client, "acme", "0 9,18 * * *", "Europe/Rome").await?;
        end_digest(client, "zenith").await?;
        kit.advance(Duration::from_hours(24)).await;
        let jobs = Vec::from_iter(kit.runs().iter().map(|ended| ended.run.job().to_owned()));
        assert_eq!(jobs, ["digests/zenith", "digests/acme", "digests/acme", "digests/acme"]);
        Ok(())
    }
}

mod fan_out_and_fan_in {
    use super::*;

    struct Account {
        id: u32,
        tenant: u32,
    }

    async fn accounts() -> JobResult<Vec<Account>> {
        Ok((0..200).map(|id| Account { id, tenant: id / 4 }).collect())
    }

    async fn close_month(_: CloseMonth, cx: Context) -> JobResult {
        let month = cx.scheduled_at().strftime("%Y-%m").to_string();
        let invoices = accounts().await?.into_iter().map(|account| {
            Enqueue::new(Invoice { account: account.id, month: month.clone() })
                .with_key("tenant", account.tenant)
        });
        let batch = Batch::new(&format!("close-{month}"))
            .jobs(invoices)
            .on_success(Summary { month: month.clone() });
        match cx.client().enqueue_batch(batch).await {
            Ok(_) | Err(Error::Exists { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    async fn invoice(invoice: Invoice, cx: Context) -> JobResult {
        let fails = (invoice.account, cx.attempt()) == (7, 1);
        if fails { Err(JobError::msg("the ledger is locked")) } else { Ok(()) }
    }

    async fn summary(_: Summary, _: Context) -> JobResult {
        Ok(())
    }

    fn set_up(node: Builder<()>) -> Builder<()> {
        node.handle(close_month)
            .handle(invoice)
            .handle(summary)
            .declare(Trigger::cron("close-month", "0 22 L * *", CloseMonth {}).retries(5))
            .limit(LimitScope::key("tenant"), Limit::cluster(3))
            .limit(LimitScope::kind("invoice"), Limit::rate(Rate::per_second(50)))
    }

    #[tokio::test]
    async fn one_summary_follows_all_invoices_even_if_the_month_is_closed_twice() -> Checked {
        let kit = kit(set_up).await;
        kit.advance(Duration::from_hours(22)).await;
        assert_eq!(kit.runs().len(), 1 + 50);
        kit.client().run_now("close-month").await?;
        kit.advance(Duration::from_mins(10)).await;

        let runs = kit.runs();
        let succeeded = |kind| {
            let of_kind = runs.iter().filter(|it| it.kind.as_deref() == Some(kind));
            of_kind.filter(|it| it.outcome == Outcome::Succeeded).count()
        };
        assert_eq!(["close-month", "invoice", "summary"].map(succeeded), [2, 200, 1]);
        assert_eq!((runs.len(), runs[203].kind.as_deref()), (204, Some("summary")));
        Ok(())
    }
}

mod a_rate_limited_api {
    use super::*;

    enum Answer {
        Found(String),
        NotFound,
        TooManyRequests { retry_after: Duration },
    }

    async fn look_up(address: u32) -> JobResult<Answer> {
        static REFUSED: AtomicBool = AtomicBool::new(false);
        Ok(match address {
            0 if !REFUSED.swap(true, Ordering::Relaxed) => {
                Answer::TooManyRequests { retry_after: Duration::from_mins(1) }
            }
            1 => Answer::NotFound,
            _ => Answer::Found("Rome".into()),
        })
    }

    async fn geocode(job: Geocode, cx: Context) -> JobResult<String> {
        match look_up(job.address).await? {
            Answer::Found(place) => Ok(place),
            Answer::NotFound => Err(JobError::give_up("there is no such address")),
            Answer::TooManyRequests { retry_after } => {
                cx.hold_rate(LimitScope::kind("geocode"), retry_after).await?;
                Err(JobError::snooze(retry_after))
            }
        }
    }

    fn set_up(node: Builder<()>) -> Builder<()> {
        let quota = Limit::rate(Rate::per_second(10)).with_cluster(4);
        node.handle(geocode).limit(LimitScope::kind("geocode"), quota)
    }

    #[tokio::test]
    async fn a_refusal_holds_all_calls_and_then_the_rate_paces_them() -> Checked {
        let kit = kit(set_up).await;
        let refused = kit.client().enqueue(Geocode { address: 0 }).await?;
        kit.run_until_idle().await;
        kit.client().enqueue_all((1..30).map(|address| Geocode { address })).await?;
        kit.advance(Duration::from_secs(59)).await;
        assert_eq!(kit.runs().len(), 1);
        kit.advance(Duration::from_millis(1500)).await;
        assert_eq!(kit.runs().len(), 1 + 10);
        kit.advance(Duration::from_hours(1)).await;
        assert_eq!(kit.runs().len(), 1 + 30);
        assert_eq!(end_of(kit.client(), refused).await, JobEnd::Succeeded("Rome".into()));
        Ok(())
    }
}

mod debouncing {
    use super::*;

    async fn on_edit(client: &Client, document: u32) -> Result<(), Error> {
        let (quiet, longest) = (Duration::from_secs(5), Duration::from_secs(60));
        let job = Enqueue::new(Reindex { document });
        client.enqueue(job.debounce(&document.to_string(), quiet, longest)).await?;
        Ok(())
    }

    #[tokio::test]
    async fn steady_edits_run_once_a_minute_and_once_when_they_stop() -> Checked {
        let kit = kit(|node| node.handle(|_: Reindex, _| async { Ok(()) })).await;
        for second in 1..=90 {
            on_edit(kit.client(), 7).await?;
            kit.advance(Duration::from_secs(1)).await;
            if second == 59 || second == 90 {
                assert_eq!(kit.runs().len(), second / 60);
            }
        }
        kit.advance(Duration::from_secs(5)).await;
        assert_eq!(kit.runs().len(), 2);
        Ok(())
    }
}

mod a_long_import {
    use super::*;

    struct App {
        pool: PgPool,
        store: SqlStore,
    }

    #[derive(Serialize, Deserialize)]
    struct Import {
        file: String,
    }

    impl Job for Import {
        const KIND: &str = "import";

        fn options() -> JobOptions {
            JobOptions::default().heartbeat_timeout(Duration::from_mins(5))
        }
    }

    async fn import(job: Import, cx: Context<App>) -> JobResult {
        let App { pool, store } = cx.state();
        let mut done: usize = cx.carried()?.unwrap_or(0);
        loop {
            let names = read_lines(&job.file, done..done + 1000).await?;
            if names.is_empty() {
                return Ok(());
            }
            done += names.len();
            let mut tx = pool.begin().await?;
            let insert = sqlx::query("INSERT INTO products (name) SELECT unnest($1::text[])");
            insert.bind(names).execute(&mut *tx).await?;
            store.checkpoint_in(&mut tx, &cx, &done).await?;
            tx.commit().await?;
        }
    }

    /// A file of 3,500 lines, which fails once in the middle.
    async fn read_lines(_: &str, lines: std::ops::Range<usize>) -> JobResult<Vec<String>> {
        static FAILED: AtomicBool = AtomicBool::new(false);
        if lines.start == 2000 && !FAILED.swap(true, Ordering::Relaxed) {
            return Err(JobError::msg("the file server went away"));
        }
        Ok(lines.take_while(|line| *line < 3500).map(|line| line.to_string()).collect())
    }

    #[tokio::test]
    async fn each_row_is_imported_once() -> Checked {
        let database = Backend::Postgres.database().await;
        database.execute("CREATE TABLE products (name text)").await;
        let pool = PgPool::connect(&database.url()).await?;
        let store = SqlStore::connect(&pool).await?;
        let node = Scheduler::builder(store.clone(), App { pool, store });
        let node = node.handle(import).start().await?;
        let (job, soon) = (Import { file: "products.txt".into() }, Duration::from_millis(10));
        let job = node.client().enqueue(Enqueue::new(job).backoff(soon, soon)).await?;
        let end = eventually("its end", async || node.client().wait(&job).await).await;
        assert_eq!(end, JobEnd::Succeeded(()));
        let counts = database.rows("SELECT count(*), count(DISTINCT name) FROM products").await;
        assert_eq!(counts, [[Some("3500".to_owned()), Some("3500".to_owned())]]);
        Ok(node.stop().await?)
    }
}

mod a_rolling_deploy {
    use super::*;

    mod old {
        use super::*;

        jobs! {
            "receipt" Receipt { order: u64 }
        }
    }

    #[derive(Serialize, Deserialize)]
    struct Receipt {
        order: u64,
        #[serde(default)]
        language: Option<String>,
    }

    impl Job for Receipt {
        const KIND: &str = "receipt";
    }

    jobs! {
        "charge" Charge { cents: u64 }
    }

    #[derive(Serialize, Deserialize)]
    struct ChargeV2 {
        cents: u64,
        currency: String,
    }

    impl Job for ChargeV2 {
        const KIND: &str = "charge-v2";
    }

    async fn charge(job: ChargeV2, _: Context) -> JobResult<String> {
        Ok(format!("{} {}", job.cents, job.currency))
    }

    fn new_release(node: Builder<()>) -> Builder<()> {
        node.handle(charge).handle(|old: Charge, cx| {
            charge(ChargeV2 { cents: old.cents, currency: "EUR".into() }, cx)
        })
    }

    #[tokio::test]
    async fn each_release_runs_only_what_it_understands() -> Checked {
        let store = RamStore::new();
        let client = Client::new(store.clone());
        let dollars = client.enqueue(ChargeV2 { cents: 500, currency: "USD".into() }).await?;
        let italian = client.enqueue(Receipt { order: 7, language: Some("it".into()) }).await?;

        let old = Scheduler::stateless(store.clone())
            .handle(|job: old::Receipt, _| async move { Ok(job.order.to_string()) })
            .handle(|_: Charge, _| async { Ok("by the old release") })
            .start()
            .await?;
        assert_eq!(end_of(&client, italian).await, JobEnd::Succeeded("7".into()));
        old.stop().await?;

        let euros = client.enqueue(Charge { cents: 300 }).await?;
        let plain = client.enqueue(old::Receipt { order: 8 }).await?;
        let new = new_release(Scheduler::stateless(store))
            .handle(|job: Receipt, _| async move { Ok(format!("{:?}", job.language)) })
            .start()
            .await?;
        for (job, result) in [(dollars, "500 USD"), (euros, "300 EUR"), (plain, "None")] {
            assert_eq!(end_of(&client, job).await, JobEnd::Succeeded(result.into()));
        }
        Ok(new.stop().await?)
    }
}

#[tokio::test]
async fn a_nightly_pipeline_goes_on_once_its_failed_step_has_run_again() {
    Terminal::open().await.follow(&Page::named("recipes"), str::to_owned).await;
}

on_backends! {
    #[on(sqlite, postgres, mysql)]
    async fn sql_gives_failure_rates(backend: Backend) {
        let database = backend.database().await;
        let node = Scheduler::stateless(database.store().await)
            .handle(|job: Geocode, _| async move {
                if job.address == 0 { Err(JobError::give_up("no")) } else { Ok("Rome") }
            })
            .handle(|_: Digest, _| async { Ok(()) })
            .declare(Trigger::cron("digests/acme", "0 0 0 1 1 ? 2199", Digest { tenant: "acme".into() }))
            .start()
            .await
            .unwrap();
        node.client().enqueue_all((0..4).map(|address| Geocode { address })).await.unwrap();
        node.client().run_now("digests/acme").await.unwrap();

        let page = Page::named("recipes");
        let yesterday = match backend {
            Backend::Mysql => "UTC_TIMESTAMP() - INTERVAL 1 DAY",
            Backend::Sqlite => "datetime('now', '-1 day')",
            _ => "now() - interval '1 day'",
        };
        assert!(backend == Backend::Postgres || page.prose().contains(yesterday));
        let query = page.blocks("sql").next().unwrap().replace("now() - interval '1 day'", yesterday);
        eventually("the rates", async || {
            let rows = database.rows(&query).await.into_iter();
            let rows = Vec::from_iter(rows.map(|row| Vec::from_iter(row.into_iter().flatten()).join(" ")));
            if rows == ["geocode 4 25.0", "digests/acme 1 0.0"] { Ok(()) } else { Err(rows) }
        })
        .await;
        node.stop().await.unwrap();
    }
}
