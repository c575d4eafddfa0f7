use jiff::civil::{date, time};

use super::{MINUTE, Quick, Rig, hour, hourly, hours};
use crate::schedule::Calendar;
use crate::{Error, Misfire, Trigger};

/// Excludes the hours from `first` to `last` of every day.
fn closed(first: i8, last: i8) -> Calendar {
    Calendar::daily(time(first, 0, 0, 0), time(last, 59, 59, 0))
}

pub(crate) async fn a_chain_of_calendars_drops_what_any_of_them_excludes(rig: Rig) {
    let in_tokyo = closed(12, 12).in_zone("Asia/Tokyo".parse().unwrap()).with_base("base");
    let node = rig.node().declare_calendar("base", closed(1, 1)).declare_calendar("top", in_tokyo);
    let trigger = hourly("job", Quick).calendar("top").misfire(Misfire::FireAll);
    let _node = rig.start(node.declare(trigger)).await;
    rig.reach(hour(4)).await;
    assert_eq!(rig.ran("job"), hours([2, 4]));
}

pub(crate) async fn changing_a_calendar_or_its_base_moves_next_fires_at_once(rig: Rig) {
    let client = rig.client();
    client.set_calendar("base", Calendar::holiday([])).await.unwrap();
    client.set_calendar("top", closed(1, 5).with_base("base")).await.unwrap();
    rig.add([hourly("job", Quick).calendar("top"), hourly("plain", Quick)]).await;
    assert_eq!(rig.next_fire("job").await, Some(hour(6)));
    client.set_calendar("base", Calendar::holiday([date(2030, 1, 7)])).await.unwrap();
    assert_eq!(rig.next_fire("job").await, Some(hour(24)));
    assert_eq!(rig.next_fire("plain").await, Some(hour(1)));

    let _node = rig.worker().await;
    rig.reach(hour(6) + 30 * MINUTE).await;
    rig.client().set_calendar("base", Calendar::holiday([])).await.unwrap();
    rig.settle().await;
    rig.reach(hour(7)).await;
    assert_eq!(rig.ran("job"), hours([7]), "what was excluded at the time is not made up");
}

pub(crate) async fn a_one_shot_obeys_a_change_of_its_calendar(rig: Rig) {
    let client = rig.client();
    client.set_calendar("closed", closed(20, 20)).await.unwrap();
    let once = |key, n| Trigger::at(key, hour(n), Quick).calendar("closed");
    rig.add([once("excluded", 2), once("restored", 3), once("done", 1)]).await;
    let _node = rig.worker().await;
    rig.reach(hour(1)).await;
    client.set_calendar("closed", closed(2, 3)).await.unwrap();
    client.set_calendar("closed", closed(2, 2)).await.unwrap();
    rig.reach(hour(2)).await;
    rig.reach(hour(3)).await;
    assert_eq!(["done", "excluded", "restored"].map(|job| rig.ran(job).len()), [1, 0, 1]);
}

pub(crate) async fn a_redeclared_calendar_moves_its_triggers(rig: Rig) {
    let trigger = || hourly("job", Quick).calendar("closed");
    let node = |last| rig.node().declare_calendar("closed", closed(1, last)).declare(trigger());
    rig.start(node(2)).await.stop().await.unwrap();
    let _node = rig.start(node(4)).await;
    rig.settle().await;
    assert_eq!(rig.next_fire("job").await, Some(hour(5)));
    let refused = rig.client().set_calendar("closed", closed(1, 1)).await;
    assert!(matches!(refused, Err(Error::Declared { .. })), "{refused:?}");
}

pub(crate) async fn a_calendar_in_use_cannot_be_deleted(rig: Rig) {
    let client = rig.client();
    client.set_calendar("base", closed(1, 1)).await.unwrap();
    client.set_calendar("top", closed(2, 2).with_base("base")).await.unwrap();
    rig.add([hourly("job", Quick).calendar("top")]).await;
    let circular = client.set_calendar("base", closed(1, 1).with_base("top")).await;
    assert!(matches!(circular, Err(Error::Invalid(_))), "{circular:?}");
    for (name, user) in [("base", "calendar \"top\""), ("top", "trigger \"job\"")] {
        let refused = client.delete_calendar(name).await.unwrap_err().to_string();
        assert!(refused.contains(user), "{refused}");
    }
    client.delete_trigger("job").await.unwrap();
    client.delete_calendar("top").await.unwrap();
    client.delete_calendar("base").await.unwrap();
    let refused = client.add(hourly("job", Quick).calendar("top")).await;
    assert!(matches!(refused, Err(Error::Invalid(_))), "{refused:?}");
}
