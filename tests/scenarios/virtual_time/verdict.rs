//! Whoever is asked whether all is well gives the same answer, and names what is wrong.

use campanile::conformance::behaviour::{HOUR, Held, MINUTE, Quick, hourly};
use campanile::inspect::{Finding, FindingKind, TriggerFilter, TriggerState};
use campanile::schedule::{Calendar, EventFilter, Zone};
use campanile::{Limit, Overlap, Pause, Scope};
use jiff::ToSpan;

use super::*;

/// Each finding as `severity kind subjects`. Virtual time is far from the wall clock, so skew is
/// left out.
fn lines<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<String> {
    let line = |it: &Finding| format!("{} {} {}", it.severity, it.kind, it.subjects.join(" "));
    let findings = findings.into_iter().filter(|it| it.kind != FindingKind::ClockSkew);
    findings.map(|it| line(it).trim_end().to_owned()).collect()
}

impl Stage {
    pub(super) async fn named(
        &self,
        name: &str,
        set_up: impl FnOnce(Builder<()>) -> Builder<()>,
    ) -> Host {
        self.host(Duration::ZERO, |node| set_up(node.name(name))).await
    }

    /// The findings, on which `status`, `doctor` and these nodes must agree after two check-ins.
    pub(super) async fn verdict(&self, hosts: &[&Host]) -> Vec<String> {
        sleep(LEASE + SECOND).await;
        let status = self.client().status().await.unwrap();
        let found = lines(status.concerns.iter().chain(&status.notes));
        assert_eq!(status.ok, found.iter().all(|line| line.starts_with("note")));
        assert_eq!(lines(&self.client().findings().await.unwrap()), found);
        for host in hosts {
            let health = host.node.health();
            assert_eq!(lines(health.concerns.iter().chain(&health.notes)), found);
            assert_eq!((health.ready, health.is_well()), (true, status.ok));
        }
        found
    }

    pub(super) async fn explained(&self, key: &str) -> String {
        self.client().explain(key, None).await.unwrap().sentences.join(" ")
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_that_died_is_named_for_an_hour_and_fails_nothing() {
    let stage = Stage::new().await;
    let declaring = |node: Builder<()>| node.declare(hourly("job", Quick));
    let (spot, steady) = (stage.named("spot", declaring).await, stage.named("b", declaring).await);
    spot.kill();
    sleep(LEASE).await;
    assert_eq!(stage.verdict(&[&steady]).await, ["note dead-node spot"]);
    sleep(58 * MINUTE).await;
    assert_eq!(stage.verdict(&[&steady]).await, ["note dead-node spot"]);
    sleep(2 * MINUTE).await;
    assert_eq!(stage.verdict(&[&steady]).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_died_fails_the_verdict_while_no_other_can_run_its_work() {
    let stage = Stage::new().await;
    stage.add([hourly("train", Quick).requires_tag("gpu")]).await;
    let gpu = stage.named("gpu", |node| node.tags(["gpu"])).await;
    let plain = stage.named("plain", |node| node).await;
    gpu.kill();
    sleep(LEASE).await;
    assert_eq!(stage.verdict(&[&plain]).await, ["error dead-node gpu", "error no-handler quick"]);
    let _next = stage.named("next", |node| node.tags(["gpu"])).await;
    assert_eq!(stage.verdict(&[&plain]).await, ["note dead-node gpu"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_on_the_last_node_to_die_is_work_that_no_node_runs() {
    let stage = Stage::new().await;
    let only = stage.named("only", |node| node).await;
    stage.client().enqueue(Held).await.unwrap();
    let _call = stage.call().await;
    only.kill();
    assert_eq!(stage.verdict(&[]).await, ["error no-nodes", "error silent-node only"]);
}

#[tokio::test(start_paused = true)]
async fn different_declarations_are_named_at_once_and_fail_the_verdict_after_ten_minutes() {
    let stage = Stage::new().await;
    let at = |hour: u8| {
        let triggers =
            [Trigger::cron("job", format!("0 {hour} * * *"), Held), hourly("same", Quick)];
        move |node: Builder<()>| node.declare_all(triggers.into_iter().collect())
    };
    let a = stage.named("a", at(5)).await;
    sleep(HOUR / 2).await;
    let edited = stage.named("edited", at(6)).await;
    stage.client().run_now("job").await.unwrap();
    let call = stage.call().await;
    assert_eq!(stage.verdict(&[&a, &edited]).await, ["note differing-declarations job"]);
    let said = stage.explained("job").await;
    assert!(said.contains(r#"one version is on "a", and another on "edited"."#), "{said}");
    assert!(!stage.explained("same").await.contains("differently"));
    sleep(9 * MINUTE).await;
    assert_eq!(stage.verdict(&[&a, &edited]).await, ["note differing-declarations job"]);
    sleep(MINUTE).await;
    assert_eq!(stage.verdict(&[&a, &edited]).await, ["error differing-declarations job"]);

    // Its run keeps the node alive while it stops.
    let (stopping, staying) =
        if call.cx.node_name() == "a" { ("a", &edited) } else { ("edited", &a) };
    stage.client().drain(stopping).await.unwrap();
    assert_eq!(stage.verdict(&[staying]).await, [""; 0]);
    assert!(stage.client().node(stopping).await.unwrap().state.is_alive());
}

#[tokio::test(start_paused = true)]
async fn a_run_far_past_its_timeout_fails_the_verdict_until_it_ends() {
    let stage = Stage::new().await;
    let job = JobDef::new("deaf", Held).timeout(MINUTE);
    let host = stage.named("a", |node| node.declare_job(job)).await;
    stage.client().run_now("deaf").await.unwrap();
    let call = stage.call().await;
    sleep(MINUTE).await;
    assert_eq!(stage.verdict(&[&host]).await, [""; 0]);
    sleep(MINUTE).await;
    let run = format!("deaf@{}", call.cx.fencing_token());
    assert_eq!(stage.verdict(&[&host]).await, [format!("error stuck-runs {run}")]);
    call.succeed();
    assert!(!stage.verdict(&[&host]).await.concat().contains("stuck"));
}

#[tokio::test(start_paused = true)]
async fn slots_that_stay_full_while_fires_wait_are_named() {
    let stage = Stage::new().await;
    let impatient = Trigger::at("fire", start(), Quick).misfire_threshold(5 * SECOND);
    let jobs = |node: Builder<()>| {
        node.declare_job(JobDef::new("hog", Held)).declare_job(JobDef::new("by-hand", Quick))
    };
    let host = stage.named("a", |node| jobs(node).slots(1).declare(impatient)).await;
    stage.client().run_now("hog").await.unwrap();
    let hog = stage.call().await;
    stage.client().run_now("by-hand").await.unwrap();
    stage.sleep_until(start()).await;
    let (trigger, slots) = ("error overdue-triggers fire", "error slots-full a");
    assert_eq!(stage.verdict(&[&host]).await, [trigger, slots]);
    sleep(MINUTE).await;
    assert_eq!(stage.verdict(&[&host]).await, [trigger, "error overdue-starts by-hand", slots]);
    hog.succeed();
    assert_eq!(stage.verdict(&[&host]).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_trigger_is_overdue_though_an_earlier_run_goes_on_if_that_does_not_hold_it() {
    let stage = Stage::new().await;
    let trigger = Trigger::cron("job", "* * * * *", Held).overlap(Overlap::Allow);
    let host = stage.named("a", |node| node.declare(trigger)).await;
    sleep(MINUTE).await;
    let _call = stage.call().await;
    stage.client().standby("a").await.unwrap();
    sleep(2 * MINUTE).await;
    assert_eq!(stage.verdict(&[&host]).await, ["error no-nodes a", "error overdue-triggers job"]);
    let overdue = TriggerFilter::default().state(TriggerState::Overdue);
    assert_eq!(
        stage.client().triggers(&overdue, &Default::default()).await.unwrap().items.len(),
        1
    );
}

#[tokio::test(start_paused = true)]
async fn what_a_user_asked_for_makes_nothing_overdue() {
    let stage = Stage::new().await;
    let minutely = |key| Trigger::cron(key, "* * * * *", Held).requires_tag("t");
    stage.add(["own-run", "paused", "limited/a", "limited/b"].map(minutely)).await;
    stage.client().set_limit("limited", Limit::per_node(1)).await.unwrap();
    stage.client().pause(Scope::trigger("paused"), Pause::new()).await.unwrap();
    let tagged = stage.named("tagged", |node| node.tags(["t"])).await;
    let other = stage.named("other", |node| node).await;
    sleep(5 * MINUTE).await;
    let _calls = stage.calls(2).await;
    assert_eq!(stage.verdict(&[&tagged, &other]).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_short_failure_on_one_node_reaches_the_health_of_another() {
    let stage = Stage::new().await;
    let job = JobDef::new("job", Held).local();
    let a = stage.named("a", |node| node.declare_job(job)).await;
    let idle = stage.named("idle", |node| node).await;
    assert_eq!(stage.verdict(&[&a, &idle]).await, [""; 0]);
    stage.client().run_now("job").await.unwrap();
    stage.call().await.fail("no");
    assert_eq!(stage.verdict(&[&a, &idle]).await, ["error failing job"]);
    stage.client().run_now("job").await.unwrap();
    stage.call().await.succeed();
    assert_eq!(stage.verdict(&[&a, &idle]).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_a_clock_left_in_the_future_fails_the_verdict_until_reanchored() {
    let stage = Stage::new().await;
    let sooner = Trigger::at("sooner", hour(48) + 10 * MINUTE, Quick);
    let host = stage.named("a", |node| node.declare(hourly("job", Quick)).declare(sooner)).await;
    stage.go_to(hour(48) + SECOND).await;
    stage.recorded("job", 2).await;
    stage.go_to(hour(1)).await;
    assert_eq!(stage.verdict(&[&host]).await, ["error clock-set-back job"]);
    stage.client().reanchor(false).await.unwrap();
    assert_eq!(stage.verdict(&[&host]).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_nodes_keep_putting_off_for_its_damaged_calendar_is_named() {
    let stage = Stage::new().await;
    let calendar = campanile::schedule::Calendar::weekly(campanile::schedule::Weekdays::WEEKEND);
    stage.client().set_calendar("off", calendar.with_description("text")).await.unwrap();
    stage.add([hourly("job", Quick).calendar("off")]).await;
    stage.tamper(campanile::store::Space::CALENDAR, "off", r#""text""#, "{").await;
    let _host = stage.named("a", |node| node).await;
    stage.sleep_until(hour(1) + MINUTE).await;
    let status = stage.client().status().await.unwrap();
    assert_eq!(lines(&status.concerns), ["error unreadable job"]);
}

#[tokio::test(start_paused = true)]
async fn a_feed_in_use_fails_the_verdict_from_a_month_before_its_last_date() {
    let stage = Stage::new().await;
    let host = stage.plain_host().await;
    let client = stage.client();
    let tomorrow = Zone::utc().time_zone().to_datetime(hour(24)).date();
    let feed = |months: i32| {
        let last = (tomorrow + months.months()).strftime("%Y%m%d");
        let file =
            format!("BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:{last}\nEND:VEVENT\nEND:VCALENDAR");
        Calendar::from_ics(file, &EventFilter::default()).unwrap()
    };
    let calendars = [
        ("feed", feed(1)),
        ("closed", Calendar::monthly([31]).with_base("feed")),
        ("unused", feed(0)),
        ("outlasts", feed(0)),
        ("typed", Calendar::holiday([tomorrow])),
    ];
    for (name, calendar) in calendars {
        client.set_calendar(name, calendar).await.unwrap();
    }
    let following = |name| hourly(name, Quick).calendar(name);
    let triggers = [following("closed"), following("typed"), following("outlasts").end(hour(20))];
    client.add_all(triggers).await.unwrap();
    assert_eq!(stage.verdict(&[&host]).await, [""; 0]);

    let midnight = Zone::utc().time_zone().to_timestamp(tomorrow.into()).unwrap();
    stage.sleep_until(midnight - MINUTE).await;
    assert_eq!(stage.verdict(&[&host]).await, [""; 0]);
    stage.sleep_until(midnight).await;
    assert_eq!(stage.verdict(&[&host]).await, ["warning calendar-runs-out feed"]);
    client.set_calendar("feed", feed(12)).await.unwrap();
    assert_eq!(stage.verdict(&[&host]).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn the_ten_minutes_of_a_difference_count_from_the_reload_that_made_it() {
    let stage = Stage::new().await;
    let job = |digest| JobDef::new("job", Quick).digest(digest);
    let a = stage.named("a", |node| node.declare_job(job(1))).await;
    let b = stage.named("b", |node| node.declare_job(job(1))).await;
    sleep(HOUR).await;
    assert_eq!(stage.verdict(&[&a, &b]).await, [""; 0]);
    let edited = campanile::Declarations::new().job(job(2)).clone();
    b.node.redeclare(edited.clone()).await.unwrap();
    assert_eq!(stage.verdict(&[&a, &b]).await, ["note differing-declarations job"]);
    sleep(9 * MINUTE).await;
    b.node.redeclare(edited).await.unwrap();
    sleep(MINUTE).await;
    assert_eq!(stage.verdict(&[&a, &b]).await, ["error differing-declarations job"]);
}

#[tokio::test(start_paused = true)]
async fn an_every_node_job_fails_the_verdict_until_it_succeeds_on_the_node_where_it_failed() {
    let stage = Stage::new().await;
    let declaring = |node: Builder<()>| node.declare(hourly("sweep", Held).every_node());
    let (a, b) = (stage.named("a", declaring).await, stage.named("b", declaring).await);
    let calls_at = async |n| {
        stage.sleep_until(hour(n)).await;
        let mut calls = stage.calls(2).await;
        calls.sort_by_key(|call| call.cx.node_name().to_owned());
        (calls.remove(0), calls.remove(0))
    };
    let (on_a, on_b) = calls_at(1).await;
    on_a.fail("the disk is full");
    sleep(SECOND).await;
    on_b.succeed();
    assert_eq!(stage.verdict(&[&a, &b]).await, ["error failing sweep"]);
    let message = stage.client().status().await.unwrap().concerns.remove(0).message;
    assert!(message.ends_with(r#""sweep" failed on "a"."#), "{message}");
    assert!(stage.explained("sweep").await.contains(r#"Its last run on "a" failed."#));

    let (on_a, on_b) = calls_at(2).await;
    on_b.succeed();
    assert_eq!(stage.verdict(&[&a, &b]).await, ["error failing sweep"]);
    on_a.succeed();
    assert_eq!(stage.verdict(&[&a, &b]).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_never_gets_to_its_every_node_fires_is_overdue_however_often_they_come() {
    let stage = Stage::new().await;
    let declaring = |node: Builder<()>| {
        let sweep = napping("sweep", Schedule::every(10 * SECOND), 9900).every_node();
        node.slots(1).declare(sweep).declare_job(JobDef::new("hog", Held))
    };
    let (full, free) = (stage.named("full", declaring).await, stage.named("free", declaring).await);
    full.node.run_here("hog").await.unwrap();
    let hog = stage.call().await;
    sleep(2 * MINUTE).await;
    let found = stage.verdict(&[&full, &free]).await;
    assert_eq!(found, ["error overdue-starts sweep", "error slots-full full"]);
    hog.succeed();
    assert_eq!(stage.verdict(&[&full, &free]).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_checks_in_but_can_read_nothing_else_is_not_well() {
    let stage = Stage::new().await;
    let host = stage.named("a", |node| node.declare(secondly("tick", Quick))).await;
    assert_eq!(stage.verdict(&[&host]).await, [""; 0]);
    host.line.fail_work(true);
    sleep(2 * LEASE).await;
    let health = host.node.health();
    assert_eq!((health.ready, health.is_well()), (true, false));
    assert_eq!(lines(&health.concerns), ["error no-verdict a"]);
    host.line.fail_work(false);
    assert_eq!(stage.verdict(&[&host]).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_node_on_a_slow_store_names_a_difference_without_resting_first() {
    let stage = Stage::new().await;
    let job = |digest| JobDef::new("job", Quick).digest(digest);
    let slow = stage.named("slow", |node| node.declare_job(job(1))).await;
    slow.line.delay_reads(SECOND);
    let peer = stage.named("peer", |node| node.declare_job(job(1))).await;
    sleep(LEASE).await;
    peer.node.redeclare(campanile::Declarations::new().job(job(2)).clone()).await.unwrap();
    assert_eq!(stage.verdict(&[&slow]).await, ["note differing-declarations job"]);
}

#[tokio::test(start_paused = true)]
async fn a_trigger_whose_pause_ran_out_while_no_node_was_up_is_named_as_overdue() {
    let stage = Stage::new().await;
    stage.add([secondly("tick", Quick)]).await;
    let host = stage.plain_host().await;
    stage.client().pause(Scope::All, Pause::new().lasting(MINUTE)).await.unwrap();
    sleep(30 * SECOND).await;
    host.node.stop().await.unwrap();
    sleep(5 * MINUTE).await;
    let found = stage.verdict(&[]).await;
    assert!(found.contains(&"error overdue-triggers tick".into()), "{found:?}");
}

#[tokio::test(start_paused = true)]
async fn a_fire_that_waits_for_a_retry_which_finds_no_slot_is_overdue() {
    let stage = Stage::new().await;
    let job = secondly("job", Held).retries(1).backoff(SECOND / 2, SECOND / 2);
    let _host =
        stage.named("a", |node| node.slots(1).declare(job.misfire_threshold(3 * SECOND))).await;
    let call = stage.call().await;
    stage.client().enqueue(Held).await.unwrap();
    call.fail("no");
    let _in_the_slot = stage.call().await;
    assert!(stage.verdict(&[]).await.contains(&"error overdue-triggers job".into()));
}
