//! The dashboard in Chromium, against a real node.

use campanile::inspect::TriggerState;
use campanile::{JobEnd, Trigger};
use campanile_store_ram::RamStore;
use campanile_tests::{Backend, eventually};
use serde_json::json;

use crate::chromium::Browser;
use crate::pages::PAGES;
use crate::site::{Endless, Site, TOKEN, YEARLY};

const ENTER: &str = "\u{e007}";
const ESCAPE: &str = "\u{e00c}";

async fn signed_in(site: &Site, path: &str) -> Browser {
    let browser = Browser::open("Asia/Tokyo").await;
    browser.go(&format!("{}{path}", site.http.url)).await;
    browser.fill("[name=name]", "on-call").await;
    browser.fill("[name=token]", &format!("{TOKEN}{ENTER}")).await;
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
        format!("/run?id={}", letter.id),
    ];
    for path in PAGES.iter().copied().chain(details.iter().map(String::as_str)) {
        browser.go(&format!("{}{path}", site.http.url)).await;
        let page = "(({dataset, scrollWidth}) => [dataset.theme, scrollWidth <= 360])(document.documentElement)";
        assert_eq!(browser.read(page).await, json!(["dark", true]), "{path}");
    }
    assert_eq!(browser.complaints().await, json!([]));
}
