//! The dashboard in Chromium, against a real node.

use campanile::inspect::TriggerState;
use campanile::{Batch, Enqueue, JobDef, JobEnd, Trigger};
use campanile_store_ram::RamStore;
use campanile_tests::{Backend, eventually};
use serde_json::json;

use crate::chromium::Browser;
use crate::cluster::behind_tls;
use crate::pages::PAGES;
use crate::site::{Endless, Flaky, Payout, READ_TOKEN, Site, TOKEN, YEARLY};

pub const ENTER: &str = "\u{e007}";
const ESCAPE: &str = "\u{e00c}";

async fn signed_in(site: &Site, path: &str) -> Browser {
    sign_in(&format!("{}{path}", site.http.url), TOKEN).await
}

/// The same through a proxy that ends TLS.
async fn signed_in_by_proxy(site: &Site, path: &str) -> Browser {
    sign_in(&format!("{}{path}", behind_tls(&site.http.url).await), TOKEN).await
}

pub async fn sign_in(url: &str, token: &str) -> Browser {
    let browser = Browser::open("Asia/Tokyo").await;
    browser.go(url).await;
    browser.fill("[name=name]", "on-call").await;
    browser.fill("[name=token]", &format!("{token}{ENTER}")).await;
    browser.sees("#zone", "Asia/Tokyo").await;
    browser
}

async fn mend_the_night(prefix: &str) {
    let (key, error) = ("billing/<b>rates</b> & co", "<i>503</i> from the bank");
    let site = Site::on(RamStore::new(), prefix).await;
    site.failing_trigger(key, error).await;
    let (letter, other) = (site.dead_letter("mailbox full").await, site.dead_letter("other").await);
    let browser = signed_in(&site, "").await;

    browser.sees("h1", "needs attention").await;
    browser.follow(key).await;
    browser.sees("#failure", error).await;
    browser.follow("See the run and its output").await;
    browser.sees("#output", &format!("output of {error}")).await;

    browser.follow("Triggers").await;
    browser.follow(key).await;
    browser.follow("Pause").await;
    browser.fill("dialog [name=reason]", &format!("the bank is down{ENTER}")).await;
    browser.sees("#paused", "the bank is down").await;
    assert_eq!(site.client().trigger(key, 0).await.unwrap().trigger.state, TriggerState::Paused);

    site.mend();
    browser.follow("Dead letters").await;
    browser.click(&format!("input[value='{}']", letter.id)).await;
    browser.click("#list footer button").await;
    browser.sees("dialog", "Retry 1 dead letter?").await;
    browser.click("dialog .primary").await;
    browser.sees("#toasts", "Retrying 1 dead letter").await;
    assert_eq!(site.client().wait(&letter.job).await.unwrap(), JobEnd::Succeeded(()));
    assert_eq!(site.client().wait::<()>(&other.job).await.unwrap(), JobEnd::Dead("other".into()));
    // A click would miss while the list closes the gap.
    let boxes = "document.querySelectorAll('#list tbody input').length";
    eventually("its row to go", async || browser.read(boxes).await == 1).await;
    browser.follow("Retry all").await;
    browser.click("dialog .primary").await;
    browser.sees("#list", "No dead letters").await;

    browser.follow("Actions").await;
    browser.sees("#list", "on-call").await;
    browser.sees("#list", "the bank is down").await;
    browser.click("[aria-label='Sign out']").await;
    browser.sees("h1", "Sign in").await;
    browser.go(&site.http.url).await;
    browser.sees("h1", "Sign in").await;
    assert_eq!(browser.complaints().await, json!([]));
}

#[tokio::test]
async fn an_operator_finds_a_failure_pauses_it_and_retries_a_dead_letter() {
    mend_the_night("").await;
}

#[tokio::test]
async fn an_operator_does_the_same_under_a_prefix() {
    mend_the_night("/ops/cron").await;
}

#[tokio::test]
async fn a_page_stays_live_without_losing_its_place_and_says_when_the_store_is_away() {
    let (relay, database) = Backend::Postgres.database().await.relayed();
    let site = Site::on(database.store().await, "").await;
    let yearly = |key: String| Trigger::cron(key, YEARLY, Endless);
    site.client().add_all((10..40).map(|n| yearly(format!("report {n}")))).await.unwrap();
    let browser = signed_in(&site, "/nodes").await;

    browser.press("gt").await;
    browser.sees("h1", "Triggers").await;
    browser.press("/report").await;
    let rows = async || browser.read("document.querySelectorAll('tbody tr').length").await;
    let typed = async || browser.read("location.search").await == "?search=report";
    eventually("the search", async || typed().await && rows().await == 30).await;
    browser.read("scrollTo(0, 40)").await;
    site.client().add(yearly("report 99".into())).await.unwrap();
    browser.sees("#list", "report 99").await;
    let place = browser.read("[scrollY, document.activeElement.value, location.search]").await;
    assert_eq!(place, json!([40, "report", "?search=report"]));

    relay.refuse();
    relay.cut();
    browser.sees("#banner", "store cannot be reached").await;
    assert_eq!(rows().await, 31);
    relay.heal();
    eventually("the banner to go", async || browser.read("banner.innerText").await == "").await;
    assert_eq!(browser.complaints().await, json!([]));
}

#[tokio::test]
async fn the_editor_previews_as_one_types_and_every_page_fits_a_phone() {
    let site = Site::start().await;
    let key = "a-long-key-without-any-place-to-break-".repeat(4).replace('-', "_");
    site.failing_trigger(&key, &key).await;
    let letter = site.dead_letter(&key).await;
    let browser = signed_in(&site, &format!("/trigger?key={key}")).await;

    browser.follow("Edit schedule").await;
    browser.fill("dialog [name=schedule]", "61 9 * * *").await;
    browser.sees("#preview", "61").await;
    browser.press(ENTER).await;
    browser.sees("#refusal", "61").await;
    browser.fill("dialog [name=schedule]", "30 9 * * MON").await;
    browser.sees("#preview", "18:30:00").await;
    browser.press(ENTER).await;
    browser.sees(".head", "at 09:30 on Monday").await;
    browser.follow("Backfill").await;
    browser.sees("#preview", "This makes").await;
    browser.press(ESCAPE).await;

    browser.click("#theme").await;
    browser.resize(360, 700).await;
    let details = [
        format!("/trigger?key={key}"),
        format!("/job?key={key}"),
        format!("/trend?job={key}"),
        format!("/run?id={}", letter.id),
    ];
    for path in PAGES.iter().copied().chain(details.iter().map(String::as_str)) {
        browser.go(&format!("{}{path}", site.http.url)).await;
        let page = "(({dataset, scrollWidth}) => [dataset.theme, scrollWidth <= 360])(document.documentElement)";
        assert_eq!(browser.read(page).await, json!(["dark", true]), "{path}");
    }
    browser.click("[aria-label='Sign out']").await;
    browser.fill("[name=token]", &format!("{READ_TOKEN}{ENTER}")).await;
    browser.sees(".tools", "read-only").await;
    browser.sees(".tools", "Asia/Tokyo").await;
    assert_eq!(browser.complaints().await, json!([]));
}

#[tokio::test]
async fn an_operator_adds_a_trigger_backfills_it_and_discards_what_was_just_typed() {
    let database = Backend::Postgres.database().await;
    let site = Site::on(database.store().await, "/ops/cron").await;
    site.dead_letter("mailbox full").await;
    site.dead_letter("no such host").await;
    let browser = signed_in_by_proxy(&site, "/triggers").await;

    browser.follow("Add a trigger").await;
    browser.fill("dialog [name=key]", "billing/sync").await;
    browser.fill("dialog [name=schedule]", "0 9 * * *").await;
    browser.sees("#preview", "09:00:00").await;
    browser.press(ENTER).await;
    browser.sees("h1", "billing/sync").await;
    assert_eq!(site.client().job("billing/sync").await.unwrap().job.kind.unwrap(), "endless");

    let days = ("2026-03-01T00:00:00Z", "2026-03-03T00:00:00Z");
    site.client().backfill("billing/sync", days.0, days.1).await.unwrap();
    browser.sees("#backfill", "is running").await;
    browser.sees("#backfill", "Still to run: 2 Mar 2026 09:00:00").await;
    browser.follow("Cancel the backfill").await;
    browser.click("dialog .primary").await;
    browser.sees("#toasts", "Cancelling 3 starts").await;

    browser.follow("Triggers").await;
    browser.fill("[name=group]", "Billing").await;
    browser.follow("Pause this group").await;
    browser.sees("#preview", "Did you mean \"billing\"?").await;
    browser.press(ESCAPE).await;

    browser.follow("Dead letters").await;
    // Both happen before the search's own delay is over.
    let hasty = "(box => { box.value = ' Output of MAILBOX'; box.dispatchEvent(new Event('input', {bubbles: true}));
        document.querySelector('a[href*=discard]').click() })(document.querySelector('[name=search]'))";
    browser.sees("h1", "Dead letters").await;
    browser.read(hasty).await;
    browser.sees("dialog", "Discard 1 dead letter?").await;
    browser.sees("dialog", "Output of MAILBOX").await;
    browser.click("dialog .primary").await;
    browser.sees("#toasts", "Discarded 1").await;
    assert_eq!(site.dead_letters().await, 1);

    browser.read("getSelection().selectAllChildren(document.querySelector('h1'))").await;
    browser.sees("#held", "while text is selected").await;
    browser.click("#live").await;
    browser.sees("#held", "until Live is switched on").await;
    assert_eq!(browser.complaints().await, json!([]));
}

#[tokio::test]
async fn a_pipeline_shows_the_step_that_failed_and_is_retried_and_cancelled() {
    let nightly = [
        JobDef::new("extract", Payout),
        JobDef::new("orders", Flaky("no orders".into())).after("extract").retries(0),
        JobDef::new("report", Endless).after("orders"),
    ];
    let database = Backend::Postgres.database().await;
    let site = Site::declaring(database.store().await, "/ops/cron", nightly).await;
    site.client().run_now("extract").await.unwrap();
    let load = Batch::new("load").job(Enqueue::new(Flaky("no such file".into())).retries(0));
    site.client().enqueue_batch(load).await.unwrap();
    let publish = Batch::new("publish").job(Endless).after_batch("load");
    site.client().enqueue_batch(publish).await.unwrap();
    let browser = signed_in_by_proxy(&site, "/batches").await;

    browser.follow("load").await;
    browser.sees("#failure", "no such file").await;
    let steps = "[...document.querySelectorAll('.graph a')]
        .sort((a, b) => a.getBBox().x - b.getBBox().x).map(a => a.classList[0])";
    eventually("the failure", async || {
        browser.read(steps).await == json!(["bad", "bad", "calm", "calm"])
    })
    .await;
    eventually("the step's failure", async || {
        site.client().job("orders").await.unwrap().job.failing
    })
    .await;
    site.mend();
    browser.follow("Retry what failed").await;
    browser.click("dialog .primary").await;
    browser.sees("#toasts", "Retrying 1").await;
    eventually("the next step", async || {
        site.client().batch("publish").await.unwrap().running == 1
    })
    .await;
    browser.click(".graph a[href$=publish]").await;
    browser.sees("h1", "publish").await;
    browser.follow("Cancel").await;
    browser.sees("#preview", "1 running").await;
    browser.click("dialog .primary").await;
    browser.sees(".head", "cancelled").await;

    browser.follow("Pipelines").await;
    browser.follow("orders has failed").await;
    browser.sees("#list", "no orders").await;
    browser.follow("Pipelines").await;
    browser.follow("Run it again").await;
    browser.click("dialog .primary").await;
    browser.sees("main", "2 of 3 steps succeeded").await;
    browser.follow("Cancel it").await;
    browser.sees("dialog", "\"report\"").await;
    browser.click("dialog .primary").await;
    browser.sees("main", "No pipeline is under way").await;
    assert_eq!(browser.complaints().await, json!([]));
}
