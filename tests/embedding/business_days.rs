//! Moved occurrences and recurrence rules, from the trigger to the handler and history.

use std::time::Duration;

use campanile::inspect::{Fate, Paging, RunFilter};
use campanile::schedule::{
    BusinessDay, BusinessPeriod, Calendar, IfExcluded, Schedule, Timing, Weekdays,
};
use campanile::testing::TestKit;
use campanile::{Context, Job, JobResult, Misfire, Timestamp, Trigger};
use campanile_store_ram::RamStore;
use jiff::civil::{date, time};

#[derive(serde::Serialize, serde::Deserialize)]
struct Report;

impl Job for Report {
    const KIND: &str = "report";
}

async fn report(_: Report, cx: Context) -> JobResult<(Timestamp, String)> {
    Ok((cx.nominal_at(), cx.idempotency_key().to_string()))
}

fn at(day: &str) -> Timestamp {
    format!("2027-{day}:00:00Z").parse().unwrap()
}

/// It is May 2027, whose last day is a Monday.
struct Office(TestKit);

impl Office {
    async fn with(holidays_in_may: &[i8], trigger: Trigger) -> Self {
        let kit = RamStore::test_kit(at("05-27T00"), (), |node| node.handle(report)).await;
        let office = Self(kit.unwrap());
        let weekends = Calendar::weekly(Weekdays::WEEKEND);
        office.0.client().set_calendar("weekends", weekends).await.unwrap();
        office.close(holidays_in_may).await;
        office.0.client().add(trigger.calendar("closed")).await.unwrap();
        office
    }

    async fn close(&self, days: &[i8]) {
        let holidays = Calendar::holiday(days.iter().map(|&day| date(2027, 5, day)));
        self.0.client().set_calendar("closed", holidays.with_base("weekends")).await.unwrap();
    }

    async fn until(&self, day: &str) {
        self.0.advance(Duration::try_from(at(day).duration_since(self.0.now())).unwrap()).await;
    }

    /// The real and the nominal instant of each run, on which history and the handler must agree,
    /// and its idempotency key.
    async fn runs_with_keys(&self) -> Vec<(String, String)> {
        let (client, mut all) = (self.0.client(), Vec::new());
        let mut runs = client.runs(&RunFilter::default(), &Paging::first(100)).await.unwrap().items;
        runs.sort_by_key(|run| run.id.number());
        for run in runs.iter().filter(|run| run.started_at.is_some()) {
            let result = serde_json::json!(client.run(&run.id).await.unwrap().result);
            let (told, key): (Timestamp, String) = serde_json::from_value(result).unwrap();
            assert_eq!(told, run.nominal_at.unwrap_or(run.scheduled_at));
            let [real, nominal] = [run.scheduled_at, told].map(|at| at.strftime("%m-%dT%H"));
            all.push((format!("{real} for {nominal}"), key));
        }
        all
    }

    async fn runs(&self) -> Vec<String> {
        self.runs_with_keys().await.into_iter().map(|(run, _)| run).collect()
    }
}

fn month_end(way: IfExcluded) -> Trigger {
    Trigger::cron("report", "0 0 9 L * ?", Report).if_excluded(way)
}

#[tokio::test]
async fn a_moved_run_knows_both_instants_and_is_explained_at_both() {
    let office = Office::with(&[31], month_end(IfExcluded::Previous)).await;
    office.until("07-01T00").await;
    assert_eq!(office.runs().await, ["05-28T09 for 05-31T09", "06-30T09 for 06-30T09"]);

    let explain = async |day| office.0.client().explain("report", Some(at(day))).await.unwrap();
    let (real, nominal) = (explain("05-28T09").await, explain("05-31T09").await);
    assert!(nominal.sentences.concat().contains("so that fire moves to 2027-05-28"));
    let (real, nominal) = (real.occurrence.unwrap(), nominal.occurrence.unwrap());
    assert_eq!((real.fate, real.nominal), (Fate::Ran, Some(at("05-31T09"))));
    assert_eq!((nominal.fate, nominal.moved_to), (Fate::Moved, Some(at("05-28T09"))));
}

#[tokio::test]
async fn a_holiday_that_is_taken_back_does_not_double_the_run() {
    let office = Office::with(&[31], month_end(IfExcluded::Previous)).await;
    office.until("05-29T00").await;
    office.close(&[]).await;
    office.until("06-02T00").await;
    assert_eq!(office.runs().await, ["05-28T09 for 05-31T09"]);

    office.0.client().backfill("report", at("05-01T00"), at("06-01T00")).await.unwrap();
    office.0.run_until_idle().await;
    let runs = office.runs_with_keys().await;
    assert_eq!(runs[1], ("05-31T09 for 05-31T09".into(), runs[0].1.clone()));
}

#[tokio::test]
async fn a_holiday_that_is_announced_late_does_not_lose_the_run() {
    let last = BusinessDay::new(-1, BusinessPeriod::Month, time(9, 0, 0, 0));
    let cases = [
        (month_end(IfExcluded::Previous), "06-01T09 for 05-31T09"),
        (Trigger::new("report", last.into(), Report), "06-01T09 for 05-28T09"),
    ];
    for (trigger, made_up) in cases {
        let office = Office::with(&[], trigger).await;
        office.until("05-29T00").await;
        office.close(&[31]).await;
        office.until("07-01T00").await;
        assert_eq!(office.runs().await, [made_up, "06-30T09 for 06-30T09"]);
    }
}

#[tokio::test]
async fn moving_the_other_way_does_not_double_the_run() {
    let office = Office::with(&[31], month_end(IfExcluded::Previous)).await;
    office.until("05-29T00").await;
    let timing = Timing::new(Schedule::cron("0 0 9 L * ?").unwrap()).calendar("closed");
    office.0.client().reschedule("report", timing.if_excluded(IfExcluded::Next)).await.unwrap();
    office.until("07-01T00").await;
    assert_eq!(office.runs().await, ["05-28T09 for 05-31T09", "06-30T09 for 06-30T09"]);
}

#[tokio::test]
async fn each_run_of_a_backfill_knows_its_nominal_instant() {
    let rule = Trigger::rrule("report", "FREQ=MONTHLY;BYMONTHDAY=-1;BYHOUR=9", Report);
    let office = Office::with(&[], rule.if_excluded(IfExcluded::Next)).await;
    office.0.client().backfill("report", at("01-05T00"), at("04-01T00")).await.unwrap();
    office.0.run_until_idle().await;
    let expected = ["02-01T09 for 01-31T09", "03-01T09 for 02-28T09", "03-31T09 for 03-31T09"];
    assert_eq!(office.runs().await, expected);
}

#[tokio::test]
async fn fires_that_are_caught_up_on_know_their_nominal_instants() {
    let all = ["05-31T09 for 05-29T09", "06-07T09 for 06-05T09"];
    for (misfire, expected) in [(Misfire::FireAll, &all[..]), (Misfire::FireOnce, &all[1..])] {
        let rule = Trigger::rrule("report", "FREQ=WEEKLY;BYDAY=SA;BYHOUR=9", Report);
        let office = Office::with(&[], rule.if_excluded(IfExcluded::Next).misfire(misfire)).await;
        office.0.skip(Duration::from_hours(12 * 24)).await;
        office.0.run_until_idle().await;
        assert_eq!(office.runs().await, expected);
    }
}
