use super::{any_instant, any_zone, assert_fit_to_show, between, dice};
use crate::schedule::{Calendar, Calendars, EventFilter, Rrule, Timing};

/// The input is the text of a recurrence.
pub fn rrule(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let rrule: Rrule = match text.parse() {
        Ok(rrule) => rrule,
        Err(error) => {
            assert_fit_to_show(&error);
            assert!(error.span().is_some_and(|span| text.get(span).is_some()), "{error:?}");
            return false;
        }
    };
    assert_eq!(rrule.as_str(), text);
    assert_eq!(rrule, serde_json::from_str(&serde_json::to_string(&rrule).unwrap()).unwrap());
    assert!(!rrule.describe().contains(char::is_control));

    let dice = &mut dice(input);
    let zone = rrule.zone().cloned().unwrap_or_else(|| any_zone(dice));
    let (start, later) = (any_instant(dice, &zone), any_instant(dice, &zone));
    let timing = Timing::new(rrule.into()).zone(zone).start(start);
    assert!(!timing.describe("").contains(char::is_control));
    let calendars = Calendars::default();
    let Ok(table) = timing.table("", &calendars).inspect_err(assert_fit_to_show) else {
        return true;
    };
    // Asked from anywhere between two fires, the answer is the second.
    for mut previous in [start, later] {
        for fire in table.preview(previous).take(4) {
            let context = format!("{fire:?} after {previous} by {timing:?}");
            assert!(previous < fire.at && start <= fire.at, "{context}");
            let within = Some(between(dice, previous, fire.at)).filter(|&at| at < fire.at);
            let again = table.preview(within.unwrap_or(previous)).next();
            assert_eq!(again.map(|it| it.at), Some(fire.at), "{context}, and after {within:?}");
            previous = fire.at;
        }
    }
    true
}

/// The input is an iCalendar file.
pub fn holiday_file(input: &[u8]) -> bool {
    let read = |file: &[u8]| Calendar::from_ics(file, &EventFilter::default());
    let Ok(calendar) = read(input).inspect_err(assert_fit_to_show) else { return false };
    assert!(calendar.problems().is_empty() && calendar.last_known_date().is_some());
    if !input.contains(&b'\r') {
        let lines: Vec<_> = input.split(|&byte| byte == b'\n').collect();
        assert_eq!(read(&lines.join(&b"\r\n"[..])), Ok(calendar));
    }
    true
}
