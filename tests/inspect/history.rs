//! Selecting runs, and how much of them is kept.

use campanile::inspect::*;
use campanile::store::{Access, Changes, Page, PageId, PageQuery};
use campanile::{Declarations, Enqueue, JobDef, Misfire, Outcome, Retention, Trigger};
use campanile_tests::{Backend, eventually, on_backends};

use super::*;

async fn jobs(client: &Client, filter: RunFilter) -> Vec<String> {
    let runs = all(7, async |paging| client.runs(&filter, paging).await).await;
    runs.into_iter().map(|run| run.job).collect()
}

async fn await_ended(client: &Client, count: usize) {
    let ended = RunFilter::default().outcome(Outcome::Succeeded);
    eventually("runs to end", async || jobs(client, ended.clone()).await.len() == count).await;
}

#[tokio::test(start_paused = true)]
async fn a_run_covers_when_it_was_due_and_when_it_ran() {
    let (store, go_to) = store_with_clock();
    let (client, time) = (Client::new(store.clone()), |time| format!("2030-01-07T{time}:00Z"));
    let missed = Trigger::cron("missed", "0 1-3 * * *", Work::Succeed).misfire(Misfire::Skip);
    let long = Trigger::at("long", at(&time("04:00")), Work::Hang);
    client.add_all([missed, long]).await.unwrap();
    go_to(&time("05:00"));
    let _node = node(&store, "n").start().await.unwrap();
    eventually("both", async || jobs(&client, RunFilter::default()).await.len() == 2).await;

    let covering = async |from, until| {
        let filter = RunFilter::default().covering_from(at(&time(from)));
        jobs(&client, filter.covering_until(at(&time(until)))).await
    };
    go_to(&time("07:00"));
    for has_ended in [false, true] {
        assert_eq!(covering("01:30", "01:40").await, ["missed"]);
        assert_eq!(covering("03:00", "04:00").await.len(), 2);
        assert_eq!(covering("06:00", "06:00").await, ["long"]);
        for (from, until) in [("00:10", "00:59"), ("04:10", "04:50"), ("07:10", "09:00")] {
            assert!(covering(from, until).await.is_empty(), "{from} {until} {has_ended}");
        }
        client.cancel("long").await.unwrap();
        eventually("its end", async || client.job("long").await.unwrap().runs.is_empty()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_to_state_a_retention_wins_and_others_change_nothing() {
    let (store, _) = store_with_clock();
    let (client, days) =
        (Client::new(store.clone()), |n: u32| Retention::default().age(n * 24 * HOUR));
    assert_eq!(client.retention().await, Ok(days(30)));
    let stating = node(&store, "a").retention(days(90)).start().await.unwrap();
    let silent = node(&store, "b").start().await.unwrap();
    assert_eq!(client.retention().await, Ok(days(90)));

    client.set_retention(days(7)).await.unwrap();
    silent.stop().await.unwrap();
    tokio::time::sleep(HOUR).await;
    assert_eq!(client.retention().await, Ok(days(7)));

    let mut reloaded = Declarations::new();
    reloaded.retention(days(60));
    stating.redeclare(reloaded).await.unwrap();
    stating.stop().await.unwrap();
    assert_eq!(client.retention().await, Ok(days(60)));
}

on_backends! {
    async fn any_age_can_be_stored(backend: Backend) {
        let database = backend.database().await;
        let [writer, reader] = [database.store().await, database.store().await].map(Client::new);
        for (age, stored) in [(Duration::MAX, 36_500 * 24 * HOUR), (Duration::from_nanos(1), Duration::ZERO)] {
            let retention = Retention::default().age(age).records(u64::MAX);
            writer.set_retention(retention).await.unwrap();
            assert_eq!(reader.retention().await, Ok(retention.age(stored)));
        }
    }

    async fn runs_are_selected_by_kind_and_group_and_added_up_by_job(backend: Backend) {
        let store = backend.database().await.store().await;
        let client = Client::new(store.clone());
        let job = |nth| match nth % 3 {
            0 => Enqueue::of_kind("other", Work::Succeed).group("mail"),
            1 => Enqueue::new(Work::Succeed).group("mail"),
            _ => Enqueue::new(Work::Succeed),
        };
        client.enqueue_all((0..60).map(job)).await.unwrap();
        client.add_job(JobDef::new("plain", Work::Succeed)).await.unwrap();
        let node = node(&store, "n").handle_kind("other", campanile::Ending::Dropped, work);
        let node = node.start().await.unwrap();
        for count in 61..=62 {
            client.run_now("plain").await.unwrap();
            await_ended(&client, count).await;
        }
        node.stop().await.unwrap();

        let (any, mail) = (RunFilter::default, RunFilter::default().group("mail"));
        let filters = [any().kind("other"), any().kind("work"), mail.clone(), mail.kind("work")];
        for (filter, count) in filters.into_iter().zip([20, 42, 40, 20]) {
            assert_eq!(jobs(&client, filter).await.len(), count);
        }
        assert_eq!(jobs(&client, any().group("default")).await, ["plain", "plain"]);
        assert!(jobs(&client, any().kind("wor")).await.is_empty());
        let series = client.series(&SeriesFilter::default().job("plain")).await.unwrap();
        assert_eq!(series.buckets.iter().map(|bucket| bucket.runs).sum::<u64>(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_jobs_listing_has_the_runs_that_shared_a_page_between_those_that_did_not() {
    let (store, go_to) = store_with_clock();
    let client = Client::new(store.clone());
    let hourly = |nth| Trigger::cron(format!("job-{nth}"), "0 * * * *", Work::Succeed);
    client.add_all((0..40).map(hourly)).await.unwrap();
    let _node = node(&store, "n").start().await.unwrap();
    for hour in 1..=3 {
        go_to(&format!("2030-01-07T0{hour}:00:00Z"));
        await_ended(&client, 42 * hour - 2).await;
        for (minute, count) in [(20, 42 * hour - 1), (40, 42 * hour)] {
            go_to(&format!("2030-01-07T0{hour}:{minute}:00Z"));
            client.run_now("job-7").await.unwrap();
            await_ended(&client, count).await;
        }
    }
    let mut reader = store.begin("default", Access::Read).await.unwrap();
    assert!(reader.pages(&PageQuery::newest(99)).await.unwrap().iter().any(|page| page.runs > 1));
    assert_eq!(jobs(&client, RunFilter::default().job("job-7")).await.len(), 9);
}

#[tokio::test(start_paused = true)]
async fn a_jobs_listing_has_its_runs_from_batches_that_were_dealt_into_buckets() {
    let (store, go_to) = store_with_clock();
    let client = Client::new(store.clone());
    let hourly = |nth| Trigger::cron(format!("job-{nth}"), "0 * * * *", Work::Succeed);
    client.add_all((0..500).map(hourly)).await.unwrap();
    let _node = node(&store, "n").slots(1000).start().await.unwrap();
    for hour in 1..=3 {
        go_to(&format!("2030-01-07T0{hour}:00:00Z"));
        await_ended(&client, 500 * hour).await;
    }
    let mut reader = store.begin("default", Access::Read).await.unwrap();
    let pages = reader.pages(&PageQuery::newest(99)).await.unwrap();
    assert!(pages.iter().any(|page| page.runs > 1 && page.job_hash != Page::SEVERAL_JOBS));
    for job in (0..20).map(|nth| format!("job-{nth}")) {
        assert_eq!(jobs(&client, RunFilter::default().job(&*job)).await.len(), 3, "{job}");
    }
}

#[tokio::test(start_paused = true)]
async fn trimming_leaves_a_page_that_it_cannot_read() {
    // A node trims only by a clock that keeps pace with its own.
    let began = tokio::time::Instant::now();
    let store = RamStore::new().with_clock(move || at("2030-01-07T00:00:30Z") + began.elapsed());
    let store: Arc<dyn JobStore> = Arc::new(store);
    let client = Client::new(store.clone());
    let first = node(&store, "n").start().await.unwrap();
    client.enqueue(Work::Succeed).await.unwrap();
    await_ended(&client, 1).await;
    first.stop().await.unwrap();
    let pages = async || {
        let mut reader = store.begin("default", Access::Read).await.unwrap();
        reader.pages(&PageQuery::oldest(9)).await.unwrap()
    };
    let sound = pages().await.remove(0);
    let id = PageId { at: sound.id.at - HOUR, serial: 0 };
    let later = vec![Page { id, summary: b"of a later release"[..].into(), ..sound }];
    let changes = Changes { add_pages: later.clone(), ..Changes::default() };
    store.begin("default", Access::Write).await.unwrap().commit(&changes).await.unwrap();

    let _node = node(&store, "n").retention(Retention::default().records(0)).start().await.unwrap();
    tokio::time::sleep(HOUR).await;
    assert_eq!(pages().await, later);
}
