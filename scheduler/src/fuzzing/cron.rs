use jiff::{SignedDuration, Timestamp};

use super::{any_instant, any_zone, assert_fit_to_show, between, dice};
use crate::schedule::{Calendar, Calendars, ClockChange, Cron, Timing};

/// The input is a cron expression.
pub fn cron(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let cron: Cron = match text.parse() {
        Ok(cron) => cron,
        Err(error) => {
            assert_fit_to_show(&error);
            assert!(error.span().is_some_and(|span| text.get(span).is_some()), "{error:?}");
            return false;
        }
    };
    assert_eq!(cron.to_string(), text);
    assert_eq!(cron, serde_json::from_str(&serde_json::to_string(&cron).unwrap()).unwrap());
    let words: Vec<_> = text.split_ascii_whitespace().map(str::to_ascii_lowercase).collect();
    assert_eq!(words.join("\t").parse::<Cron>().unwrap().describe(), cron.describe());

    let dice = &mut dice(input);
    let (zone, key) = (any_zone(dice), dice.u8(..).to_string());
    let keyed = cron.for_key(&key);
    assert!(!keyed.describe().is_empty() && (cron.is_hashed() || keyed == cron));

    // A calendar asks whether one second matches, which is other code than the search.
    let calendars =
        Calendars::from_iter([("", Calendar::cron(keyed.clone()).in_zone(zone.clone()))]);
    let matches = |at: Timestamp| calendars.excluded_by("", at).is_some();
    let timing = Timing { zone: zone.clone(), ..Timing::new(cron.into()) };
    let table = timing.table(&key, &calendars).unwrap();
    let mut after = any_instant(dice, &zone);
    let mut preview = table.preview(after);
    for _ in 0..6 {
        let (next, fire) = (keyed.next_after(after, &zone), preview.next());
        assert_eq!(next, fire.map(|fire| fire.at), "after {after} in {zone}");
        let Some(fire) = fire else { break };
        let context = format!("{fire:?} after {after} in {zone}");
        assert!(fire.at > after && fire.at.subsec_nanosecond() == 0, "{context}");
        assert!(timing.can_ever_fire(&key, &calendars), "{context}");
        let skipped = matches!(fire.note, Some(ClockChange::Skipped(_)));
        assert!(matches(fire.at) || skipped, "{context}");

        let earlier = between(dice, after, fire.at - SignedDuration::from_nanos(1));
        assert_eq!(keyed.next_after(earlier, &zone), next, "from {earlier}, {context}");
        let whole = Timestamp::from_second(earlier.as_second()).unwrap();
        assert!(!(zone.is_utc() && whole > after && matches(whole)), "not {whole}, {context}");
        after = fire.at;
    }
    true
}
