//! A question says what will happen, and the answer what has.

use std::time::Duration;

use campanile::schedule::{Schedule, Timing};
use campanile::{Enqueue, Pause, Scope, Trigger};
use campanile_tests::eventually;
use serde_json::json;

use crate::site::{Endless, Flaky, Reply, Site, TOKEN, YEARLY, assert_has, encode};

impl Site {
    /// A page that must be there, with its quotation marks as they are shown.
    pub async fn page(&self, path: &str) -> String {
        self.http.call(&format!("GET {path}")).await.expect(200).text.replace("&#34;", "\"")
    }

    /// Posts a form as the script does.
    async fn confirm(&self, verb: &str, form: &str) -> Reply {
        let request = self.http.request(&format!("POST /do/{verb}")).header("x-in-place", "1");
        Reply::to(request.bearer_auth(TOKEN).body(form.to_owned())).await
    }
}

#[tokio::test]
async fn a_pause_says_what_it_covers_and_a_resume_what_still_holds() {
    let site = Site::start().await;
    let keys = ["billing/a", "billing/b", "billings/c"];
    site.client().add_all(keys.map(|key| Trigger::cron(key, YEARLY, Endless))).await.unwrap();
    assert_has(&site.page("/do/pause?group=billing").await, "covers 2 triggers");
    assert_has(&site.page("/do/pause?group=default").await, "covers 1 trigger.");
    assert_eq!(site.http.json("/api/coverage").await["triggers"]["count"], 4);
    let mistyped = site.confirm("pause", "group=Billing").await;
    assert_eq!(mistyped.header("x-tone"), "warn");
    assert_has(&mistyped.text, "Did you mean \"billing\"?");

    site.confirm("pause", "group=billing&lasting=+3h20m&reason=audit").await.expect(200);
    site.confirm("pause", "trigger=billing/a&until=2100-01-01T09:00:30").await.expect(200);
    assert_has(
        &site.page("/do/pause?trigger=billing/b").await,
        "Paused already: group \"billing\"",
    );
    assert_has(&site.page("/do/resume?trigger=billing/a").await, "It stays paused");
    let resumed = site.confirm("resume", "trigger=billing/a").await.text;
    assert!(resumed.contains("still paused with group") && resumed.contains("audit"), "{resumed}");

    assert_has(&site.page("/triggers?group=billing").await, "Resume this group");
    site.client().pause(Scope::All, Pause::new()).await.unwrap();
    assert_has(&site.confirm("resume", "group=billing").await.text, "still paused with everything");
}

#[tokio::test]
async fn the_editor_names_the_pause_that_holds_a_schedule_and_a_search_finds_what_is_paused() {
    let site = Site::start().await;
    site.client().add(Trigger::cron("billing/a", YEARLY, Endless)).await.unwrap();
    site.client().pause(Scope::group("billing"), Pause::new().reason("audit")).await.unwrap();
    for (verb, subject) in
        [("reschedule", "trigger=billing/a"), ("add", "key=billing/b&job_kind=endless")]
    {
        let form = format!("{subject}&kind=every&schedule=1h");
        let held = "not while group \"billing\" is paused";
        assert_has(&site.page(&format!("/do/{verb}?{form}")).await, held);
        let saved = site.confirm(verb, &form).await;
        assert_eq!(saved.header("x-tone"), "warn");
        assert_has(&saved.text, held);
    }
    let taken = site.page("/do/add?key=billing/a&kind=every&schedule=1h").await;
    assert_has(&taken, "is a trigger \"billing/a\" already");

    for listing in ["triggers", "jobs"] {
        let found = site.http.json(&format!("/api/{listing}?search=+Paused")).await;
        assert_eq!(found.as_array().unwrap().len(), 2, "{listing}");
    }
}

#[tokio::test]
async fn a_resume_names_the_pauses_that_go_on_holding_a_part() {
    let (site, pause) = (Site::start().await, Pause::new);
    let client = site.client();
    client.add(Trigger::cron("billing/a", YEARLY, Endless)).await.unwrap();
    client.add(Trigger::cron("billing/b", YEARLY, Flaky("".into()))).await.unwrap();
    for scope in [Scope::trigger("billing/a"), Scope::job("billing/a"), Scope::group("billing")] {
        client.pause(scope, pause()).await.unwrap();
    }
    // Neither of these holds anything in the group.
    client.pause(Scope::trigger("declared"), pause()).await.unwrap();
    client.pause(Scope::kind("payout"), pause()).await.unwrap();

    let resumed = site.confirm("resume", "group=billing").await;
    assert_eq!(resumed.header("x-tone"), "warn");
    assert_has(&resumed.text, "Some of it is still paused with trigger \"billing/a\"");
    let resumed = site.http.call("POST /api/jobs/billing%2Fa/resume").await.json(200);
    assert_eq!(resumed["still_paused"][0]["scope"], json!({"trigger": "billing/a"}));

    client.resume(Scope::trigger("billing/a")).await.unwrap();
    let resume = async || site.http.call("POST /api/groups/billing/resume").await.json(200);
    assert_eq!(resume().await, json!({"resumed": false}));
    client.pause(Scope::kind("flaky"), pause()).await.unwrap();
    assert_eq!(resume().await["still_paused"][0]["scope"], json!({"kind": "flaky"}));
}

#[tokio::test]
async fn a_pause_of_a_kind_says_what_it_covers_also_among_many_triggers() {
    let site = Site::start().await;
    let (client, later) = (site.client(), Duration::from_hours(1));
    client.add(Trigger::cron("z", YEARLY, Endless)).await.unwrap();
    client.enqueue_all((0..3).map(|_| Enqueue::new(Endless).delay(later))).await.unwrap();
    client.enqueue(Enqueue::new(Flaky("".into())).delay(later)).await.unwrap();
    assert_has(&site.page("/jobs?kind=endless").await, "/do/pause?kind=endless");
    assert_has(&site.page("/do/pause?kind=endless").await, "covers 1 trigger and 3 waiting jobs.");
    assert_has(&site.page("/do/pause?kind=Endless").await, "Did you mean \"endless\"?");

    let many = (0..1100).map(|n| Trigger::cron(format!("a{n}"), YEARLY, Flaky("".into())));
    client.add_all(many).await.unwrap();
    assert_has(
        &site.confirm("pause", "kind=endless").await.text,
        "covers 1+ triggers and 3 waiting",
    );
    assert_has(&site.page("/jobs?kind=endless").await, "Resume this kind");
}

#[tokio::test]
async fn a_one_shot_in_the_past_is_refused_to_an_operator_and_runs_for_a_program() {
    let site = Site::start().await;
    let (client, past) = (site.client(), "2020-01-01T00:00:00Z");
    client.add(Trigger::cron("job", YEARLY, Flaky("".into()))).await.unwrap();
    let put = async || {
        site.http.send("PUT /api/triggers/job/timing", json!({"schedule": {"at": past}})).await
    };
    assert_has(&put().await.problem(422), "has passed");
    let add = format!("job=job&key=new&kind=at&schedule={past}");
    assert_has(&site.confirm("add", &add).await.expect(422).text, "has passed");

    let just_now = client.now().await.unwrap() - Duration::from_secs(1);
    let form = format!("/do/reschedule?trigger=job&kind=at&schedule={just_now}");
    assert_has(&site.page(&form).await, "so it is due at once");

    site.mend();
    client.reschedule("job", Timing::new(Schedule::at(past).unwrap())).await.unwrap();
    eventually("its run", async || client.job("job").await.unwrap().job.last_success_at).await;
}

#[tokio::test]
async fn the_editor_previews_an_unchanged_interval_in_its_phase() {
    let site = Site::start().await;
    site.client().add(Trigger::every("job", Duration::from_hours(24), Endless)).await.unwrap();
    let stored = site.client().trigger("job", 3).await.unwrap();
    let timing = stored.trigger.timing.unwrap();
    assert_eq!(site.client().preview_timing("job", &timing, 3).await.unwrap(), stored.coming);
}

#[tokio::test]
async fn the_editor_saves_only_what_it_previews() {
    let site = Site::start().await;
    let timing = async || site.http.json("/api/triggers/extra").await["timing"].take();
    let add = "job=declared&key=extra&kind=cron&schedule=@daily&end=2100-01-01T00:00";
    assert_eq!(site.confirm("add", add).await.expect(200).header("location"), "/trigger?key=extra");
    assert_eq!(timing().await["end"], "2100-01-01T00:00:00Z");
    assert_has(&site.page("/do/reschedule?trigger=extra").await, "2100-01-01T00:00:00");

    let once = "trigger=extra&kind=at&schedule=2020-01-01T00:00:00Z&end=";
    assert_has(&site.confirm("reschedule", once).await.expect(422).text, "choose a later instant");
    site.confirm("reschedule", "trigger=extra&kind=cron&schedule=@weekly&end=").await.expect(200);
    assert!(timing().await["end"].is_null());
    assert!(!site.page("/do/reschedule?trigger=declared").await.contains("class=\"primary"));
}

#[tokio::test]
async fn a_backfill_starts_from_what_was_explained_and_says_what_ran_before() {
    let site = Site::start().await;
    site.mend();
    site.client().add(Trigger::cron("job", "30 0 2 * * ?", Flaky("".into()))).await.unwrap();
    let none = site.confirm("backfill", "trigger=job&from=2026-03-02T03:00&until=2026-03-02T04:00");
    assert_eq!(none.await.header("x-tone"), "warn");
    let at = "2026-03-02T02:00:30";
    site.confirm("backfill", &format!("trigger=job&from={at}&until={at}")).await.expect(200);
    let ran = async || site.client().job("job").await.unwrap().job.last_success_at;
    eventually("its run", ran).await;
    assert_has(&site.page(&format!("/trigger?key=job&at={at}")).await, &format!("from={at}"));
    let form =
        site.page("/do/backfill?trigger=job&from=2026-03-01T00:00&until=2026-03-04T00:00").await;
    assert_has(&form, "This makes 3 runs, and 1 of them succeeded before.");
}

#[tokio::test]
async fn cancelling_a_backfill_leaves_the_jobs_other_work() {
    let site = Site::start().await;
    site.client().add(Trigger::cron("job", YEARLY, Endless)).await.unwrap();
    site.client().run_now("job").await.unwrap();
    let job = async || site.client().job("job").await.unwrap();
    let run = eventually("its run", async || job().await.runs.pop()).await;
    site.client().backfill("job", "2020-01-01T00:00:00Z", "2022-01-01T00:00:00Z").await.unwrap();
    assert_eq!(site.http.call("DELETE /api/triggers/job/backfill").await.json(200)["count"], 3);
    assert!(job().await.waiting.is_empty() && !job().await.runs[0].stopping);
    assert_has(
        &site.confirm("cancel", &format!("run={}", encode(run.id))).await.text,
        "Told the run",
    );
}

#[tokio::test]
async fn a_stale_tick_is_left_out_and_named() {
    let site = Site::start().await;
    let ids = [site.dead_letter("a").await.id, site.dead_letter("b").await.id];
    site.client().discard_dead(&ids[..1]).await.unwrap();
    let ticks = format!("id={}&id={}", encode(&ids[0]), encode(&ids[1]));
    assert_has(&site.page(&format!("/do/discard?{ticks}")).await, "Discard 1 dead letter?");
    assert_has(&site.confirm("discard", &ticks).await.text, "leaves out 1 dead letter");
    assert_eq!(site.dead_letters().await, 0);
}
