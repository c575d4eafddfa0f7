//! Limits, and the far ends of time.

use campanile::schedule::{Calendar, Calendars, Cron};
use campanile::{Client, Declarations};
use campanile_store_ram::RamStore;

use crate::{cron_timing, fires};

/// Calendars `0` to `length - 1`, each based on the next.
fn chain(length: usize) -> Declarations {
    let mut all = Declarations::new();
    for link in 0..length {
        let base = (link + 1 < length).then(|| (link + 1).to_string());
        let calendar = base.into_iter().fold(Calendar::monthly([1]), Calendar::with_base);
        all.calendar(&link.to_string(), calendar);
    }
    all
}

#[test]
fn an_expression_has_at_most_4096_bytes() {
    let of_length = |length: usize| format!("{:0>length$}", "1 * * * *").parse::<Cron>();
    assert_eq!(of_length(4096).unwrap().describe(), "every hour at minute 1");
    let message = of_length(4097).unwrap_err().to_string();
    assert!(message.ends_with("it is 4097 bytes long, and the limit is 4096"), "{message}");
}

#[test]
fn a_chain_has_at_most_16_calendars() {
    assert_eq!(chain(16).problems(), []);
    let [problem] = &chain(17).problems()[..] else { panic!("only the first is too long") };
    let expected = r#"the bases of calendar "0" make a chain longer than the limit of 16"#;
    assert_eq!(problem.message, expected);
    assert_eq!(chain(10_000).problems().len(), 100);
}

#[tokio::test]
async fn a_new_base_cannot_break_the_stored_calendars_that_lead_to_it() {
    let client = Client::new(RamStore::new());
    client.store(chain(16)).await.unwrap();
    client.set_calendar("16", Calendar::monthly([2])).await.unwrap();
    let refused = client.set_calendar("15", Calendar::monthly([1]).with_base("16")).await;
    assert!(refused.unwrap_err().to_string().contains(r#"calendar "0" make a chain longer"#));
}

#[test]
fn a_calendar_may_exclude_many_years_by_name() {
    let until_2100 = Calendar::cron("* * * * * ? 1970-2099".parse().unwrap());
    let calendars = Calendars::from_iter([("not yet", until_2100)]);
    let mut timing = cron_timing("@daily", "UTC");
    timing.calendar = Some("not yet".into());
    assert!(timing.can_ever_fire("key", &calendars));
    assert_eq!(fires(&timing, &calendars, "2027-01-01T00:00:00Z", 1), ["2100-01-01T00:00:00Z"]);
}
