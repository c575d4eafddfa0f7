//! The dashboard as a browser without scripts gets it.

use campanile::schedule::{Calendar, Weekdays};
use campanile::{Client, Pause, Scope, Trigger};
use campanile_store_ram::RamStore;
use campanile_tests::eventually;
use campanile_web::Web;

use crate::site::{Endless, Http, Reply, Site, TOKEN, assert_has, encode, tokens};

pub const PAGES: &[&str] = &[
    "/",
    "/triggers",
    "/jobs",
    "/batches",
    "/pipelines",
    "/timeline",
    "/runs",
    "/dead-letters",
    "/nodes",
    "/calendars",
    "/actions",
];
pub const FORMS: &[&str] = &[
    "/do/pause",
    "/do/resume",
    "/do/standby",
    "/do/activate",
    "/do/drain",
    "/do/run",
    "/do/backfill",
    "/do/cancel",
    "/do/add",
    "/do/run-again",
    "/do/close-batch",
    "/do/cancel-batch",
    "/do/reschedule",
    "/do/delete",
    "/do/retry",
    "/do/discard",
];

#[tokio::test]
async fn every_page_of_an_empty_store_says_so() {
    let http = Http::serve(Web::new(Client::new(RamStore::new()), tokens()).router(), "").await;
    for path in PAGES {
        assert_has(&http.call(&format!("GET {path}")).await.expect(200).text, "class=\"empty\"");
    }
}

/// Follows every link, from the overview on.
#[tokio::test]
async fn every_link_works_under_a_prefix_and_users_text_stays_text() {
    const MARKUP: &str = r#"<x-y a="'>&#"#;
    let site = Site::on(RamStore::new(), "/ops/cron").await;
    let client = site.client().as_operator(MARKUP);
    site.failing_trigger(&format!("{MARKUP}/../a b"), MARKUP).await;
    site.failing_trigger("..", MARKUP).await;
    site.dead_letter(MARKUP).await;
    client.enqueue_batch(campanile::Batch::new(MARKUP).job(Endless).open()).await.unwrap();
    let weekends = Calendar::weekly(Weekdays::WEEKEND).with_description(MARKUP);
    client.set_calendar(MARKUP, weekends).await.unwrap();
    let hourly = Trigger::cron(MARKUP, "@hourly", Endless).description(MARKUP).calendar(MARKUP);
    client.add(hourly).await.unwrap();
    client.pause(Scope::trigger(MARKUP), Pause::new().reason(MARKUP)).await.unwrap();
    client.run_now(MARKUP).await.unwrap();
    eventually("a run", async || client.job(MARKUP).await.unwrap().job.running == 1).await;

    let (mut seen, mut visited) = (vec![String::new()], 0);
    while let Some(path) = seen.get(visited).cloned() {
        visited += 1;
        let reply = site.http.call(&format!("GET {path}")).await;
        assert_eq!(reply.status, 200, "{path}: {}", reply.text);
        if reply.header("content-type").starts_with("text/plain") {
            continue;
        }
        assert!(
            !reply.text.contains("<x-y") && !reply.text.contains("a=\"'"),
            "{path}: {}",
            reply.text
        );
        for link in reply.text.split(" href=\"").skip(1).filter(|link| !link.starts_with('#')) {
            let link = link.split('"').next().unwrap().replace("&#38;", "&");
            let link = link.strip_prefix("/ops/cron").unwrap_or_else(|| panic!("{link} on {path}"));
            // The timeline goes on for ever.
            if !seen.iter().any(|known| known == link) && !path.contains("at=") {
                seen.push(link.into());
            }
        }
    }
    for page in [
        "/batch?",
        "/trend?",
        "/output?",
        "/do/add?",
        "/trigger?",
        "/job?",
        "/run?",
        "/do/resume?",
        "/do/cancel?",
        "/do/reschedule?",
    ] {
        assert!(seen.iter().any(|path| path.starts_with(page)), "{page} is not in {seen:#?}");
    }
}

#[tokio::test]
async fn forms_act_and_lead_back_or_keep_what_was_typed() {
    let site = Site::start().await;
    site.failing_trigger("job", "boom").await;
    let post = async |verb, form: &str| site.http.send(&format!("POST /do/{verb}"), form).await;

    let refused = post("reschedule", "trigger=job&kind=cron&schedule=61+*+*+*+*").await.expect(422);
    assert_has(&refused.text, "value=\"61 * * * *\"");
    assert_has(&post("run", "key=job&args=nope").await.expect(422).text, "not JSON");
    assert_has(&post("delete", "trigger=declared").await.expect(409).text, "alpha");

    let saved = post("reschedule", "trigger=job&kind=cron&schedule=@daily&back=/jobs").await;
    assert_eq!(saved.expect(303).header("location"), "/jobs");
    let range = "trigger=job&from=2026-03-01T00:00&until=2026-03-03T00:00";
    let stale = post("backfill", &format!("{range}&token=0:0")).await.expect(409).text;
    let (_, token) = stale.split_once(r#"name="token" value=""#).expect("a fresh preview");
    let confirmed = format!("{range}&token={}", token.split_once('"').unwrap().0);
    post("backfill", &confirmed).await.expect(303);
    for (terms, expires) in
        [("", false), ("&lasting=1h", false), ("&lasting=1h&replace=true", true)]
    {
        post("pause", &format!("group=idle{terms}")).await.expect(303);
        assert_eq!(site.http.json("/api/pauses").await[0]["until"].is_string(), expires);
    }
    eventually("three more runs", async || {
        let runs = site.http.json("/api/runs?failed=true").await;
        runs.as_array().unwrap().iter().filter(|run| run["cause"] == "backfill").count() == 3
    })
    .await;
    for (verb, state) in [("standby", "standby"), ("activate", "live")] {
        post(verb, "node=alpha").await.expect(303);
        assert_eq!(site.http.json("/api/nodes/alpha").await["state"], state);
    }
    assert_eq!(post("delete", "trigger=job").await.header("location"), "/triggers");
    site.http.call("GET /trigger?key=job").await.expect(404);
}

#[tokio::test]
async fn discarding_all_spares_letters_that_came_after_the_page() {
    let site = Site::start().await;
    let seen = site.dead_letter("seen").await.died_at.unwrap();
    site.dead_letter("unseen").await;
    site.http.send("POST /do/discard", "").await.expect(422);
    site.http.send("POST /do/discard", format!("until={}", encode(seen))).await.expect(303);
    let left = site.http.json("/api/dead-letters").await;
    assert_eq!((site.dead_letters().await, &left[0]["args"]), (1, &"unseen".into()));
}

#[tokio::test]
async fn times_are_shown_in_the_viewers_zone_and_the_triggers() {
    let site = Site::start().await;
    let noon = Trigger::cron("noon", "0 12 * * *", Endless).zone("Asia/Tokyo");
    site.client().add(noon).await.unwrap();
    let request = site.http.request("GET /trigger?key=noon").bearer_auth(TOKEN);
    let page = Reply::to(request.header("cookie", "campanile_zone=Asia/Kolkata")).await.text;
    assert_has(&page, "08:30:00</time>");
    assert_has(&page, "12:00:00 JST");
}

#[tokio::test]
async fn extreme_addresses_are_answered_or_refused() {
    let site = Site::start().await;
    for (path, status) in [
        ("/?hours=0", 200),
        ("/?hours=4294967295", 200),
        ("/?hours=x", 422),
        ("/timeline?minutes=-5", 200),
        ("/timeline?minutes=9223372036854775807&at=0001-01-01T00:00:00Z", 200),
        ("/timeline?at=9999-12-30T22:00:00Z", 422),
        ("/trigger?key=declared&at=9999-12-01T00:00", 200),
        ("/trigger?key=%00", 404),
        ("/run?id=x", 404),
        ("/do/backfill?trigger=declared&from=0001-01-01T00:00&until=9999-12-31T23:59", 200),
        ("/assets/nothing", 404),
    ] {
        let reply = site.http.call(&format!("GET {path}")).await;
        assert_eq!(reply.status, status, "{path}: {}", reply.text);
    }
}

#[tokio::test]
async fn the_schedule_editor_knows_rules_business_days_and_moves() {
    let site = Site::start().await;
    site.client().set_calendar("closed", Calendar::weekly(Weekdays::WEEKEND)).await.unwrap();
    site.client().add(Trigger::cron("job", "@yearly", Endless)).await.unwrap();
    let cases = [
        // That day is a Saturday.
        ("rrule", "DTSTART:21000102T090000 RRULE:FREQ=WEEKLY", "next", "moved from 2100-01-02"),
        ("business", "-1 quarter 17:00:00", "skip", "the last business day of each quarter"),
    ];
    for (kind, text, way, shown) in cases {
        let schedule = encode(text);
        let form = format!("trigger=job&kind={kind}&schedule={schedule}&calendar=closed");
        site.http
            .send("POST /do/reschedule", format!("{form}&if_excluded={way}"))
            .await
            .expect(303);
        let editor = site.http.call("GET /do/reschedule?trigger=job").await.expect(200).text;
        for part in [shown, &format!("value=\"{text}\""), &format!("value=\"{way}\" selected")] {
            assert_has(&editor, part);
        }
    }
}
