//! What the pages show is so, and can be found.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use campanile::schedule::{Schedule, Timing};
use campanile::{Enqueue, JobDef, Limit, Timestamp, Trigger};
use campanile_store_ram::RamStore;
use campanile_tests::eventually;

use crate::site::{Endless, Flaky, Site, YEARLY, assert_has, encode};

/// A site whose clock starts at noon, and a way to set it to so many minutes later.
async fn site_with_clock() -> (Site, impl Fn(u64)) {
    let noon: Timestamp = "2030-06-03T12:00:00Z".parse().unwrap();
    let (minutes, began) = (Arc::new(AtomicU64::new(0)), std::time::Instant::now());
    let later = minutes.clone();
    let clock = move || noon + began.elapsed() + Duration::from_mins(later.load(Relaxed));
    (Site::on(RamStore::new().with_clock(clock), "").await, move |to| minutes.store(to, Relaxed))
}

#[tokio::test]
async fn the_timeline_draws_a_run_in_the_windows_that_it_covers_and_no_others() {
    let (site, set_clock) = site_with_clock().await;
    let client = site.client();
    client.add(Trigger::cron("slow", YEARLY, Endless)).await.unwrap();
    client.run_now("slow").await.unwrap();
    let run = eventually("its run", async || client.job("slow").await.unwrap().runs.pop()).await;
    let draws = async |query: &str| {
        site.page(&format!("/timeline?minutes=15&{query}")).await.contains("slow@")
    };
    assert!(!draws("at=2030-06-03T13:00:00Z").await);

    set_clock(7);
    client.cancel_run(&run.id).await.unwrap();
    eventually("its end", async || client.run(&run.id).await.unwrap().run.ended_at).await;
    assert!(draws("at=2030-06-03T11:57:00Z").await && draws("at=2030-06-03T11:57&job=slow").await);
    assert!(!draws("job=declared").await && !draws("outcome=failures").await);
}

#[tokio::test]
async fn the_timeline_draws_the_coming_fires_of_any_day_and_of_every_trigger_of_a_job() {
    let (site, _) = site_with_clock().await;
    let client = site.client();
    client.add(Trigger::cron("often", "* * * * *", Endless)).await.unwrap();
    client.add_job(JobDef::new("billing/sync", Endless)).await.unwrap();
    let noon = Timing::new(Schedule::cron("0 12 * * *").unwrap());
    client.add(Trigger::for_job("noon", "billing/sync", noon)).await.unwrap();
    let coming = async |query: &str| {
        let page =
            site.page(&format!("/timeline?minutes=15&at=2031-01-01T12:00:30Z&{query}")).await;
        ["often: due", "noon: due"].map(|label| page.matches(label).count())
    };
    assert_eq!(coming("").await, [15, 1]);
    assert_eq!(coming("job=billing/sync").await, [0, 1]);
    assert_eq!(coming("group=billing").await, [0, 1]);
    for page in ["timeline", "runs"] {
        let found = site.page(&format!("/{page}?job=+SYNC")).await;
        assert_has(&found, &format!("/{page}?job=billing/sync"));
    }
}

#[tokio::test]
async fn failing_jobs_are_not_crowded_out() {
    let site = Site::start().await;
    let quiet = (0..70).map(|n| Trigger::every(format!("a{n}"), Duration::from_mins(15), Endless));
    site.client().add_all(quiet).await.unwrap();
    for n in 1..=6 {
        site.failing_trigger(&format!("z{n}"), &format!("error {n}")).await;
    }
    assert_has(&site.page("/timeline").await, "title=\"z6\"");
    let overview = site.page("/").await;
    (1..=6).for_each(|n| assert_has(&overview, &format!("error {n}")));
    assert_has(&site.page("/trend?job=z1").await, "1 of 1 run failed (100%)");
}

#[tokio::test]
async fn a_search_finds_what_a_row_shows_in_any_case() {
    let site = Site::start().await;
    let weekly = Trigger::cron("Reports/Weekly", "0 9 * * MON", Flaky("".into()));
    site.client().add_all([weekly, Trigger::cron("monday", YEARLY, Endless)]).await.unwrap();
    let found = async |list: &str, typed: &str| {
        let rows = site.http.json(&format!("/api/{list}?search={}", encode(typed))).await;
        Vec::from_iter(
            rows.as_array().unwrap().iter().map(|row| row["key"].as_str().unwrap().to_owned()),
        )
    };
    assert_eq!(found("triggers", " reports/WEEK ").await, ["Reports/Weekly"]);
    assert_eq!(found("triggers", "Monday").await, ["monday", "Reports/Weekly"]);
    assert_eq!(found("jobs", "ENDLESS").await, ["monday"]);
}

#[tokio::test]
async fn output_is_downloaded_as_it_was_written_and_a_node_is_logged_by_its_name() {
    let site = Site::start().await;
    let letter = site.dead_letter("\x1b[31m<b>").await;
    let file = site.http.call(&format!("GET /output?id={}", encode(&letter.id))).await.expect(200);
    assert_has(file.header("content-disposition"), "attachment");
    assert_eq!(file.text, "output of \x1b[31m<b>");

    site.client()
        .standby(&site.client().node("alpha").await.unwrap().id.to_string())
        .await
        .unwrap();
    assert_has(&site.page("/actions").await, "node \"alpha\"");
}

#[tokio::test]
async fn a_limit_names_what_it_holds_back_and_the_backlog_counts_that() {
    let site = Site::start().await;
    let client = site.client();
    client.set_limit("mail", Limit::cluster(1)).await.unwrap();
    client.set_limit("key/tenant", Limit::cluster(1)).await.unwrap();
    client.enqueue_all((0..3).map(|_| Enqueue::new(Endless).group("mail"))).await.unwrap();
    let tenants = ["acme", "acme", "acme", "acme", "globex"];
    client
        .enqueue_all(tenants.map(|it| Enqueue::new(Endless).with_key("tenant", it)))
        .await
        .unwrap();
    eventually("the waits", async || {
        let page = site.page("/nodes").await;
        let waits = Vec::from_iter(page.split("holds back ").skip(1).map(|rest| &rest[..1]));
        (waits == ["2", "3"] && page.contains(">acme<") && !page.contains("globex"))
            .then_some(())
            .ok_or(page.clone())
    })
    .await;
    assert_has(&site.page("/jobs").await, "key/tenant");
    assert_eq!(client.status().await.unwrap().backlog.count, 5);
}
