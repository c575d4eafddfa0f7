//! Calendars from `.ics` files, in the shapes that feeds really have.

use campanile::schedule::{Calendar, EventFilter, Exclusion};
use jiff::civil::date;

/// Each event is given with `|` between its lines.
fn file(events: &[&str]) -> String {
    let events: String = events.iter().map(|it| format!("BEGIN:VEVENT|{it}|END:VEVENT|")).collect();
    format!("BEGIN:VCALENDAR|VERSION:2.0|{events}END:VCALENDAR|").replace('|', "\r\n")
}

fn dates(file: impl AsRef<[u8]>, filter: &EventFilter) -> String {
    match Calendar::from_ics(file, filter).unwrap().excludes {
        Exclusion::Holiday(dates) => {
            dates.iter().map(|it| it.to_string()).collect::<Vec<_>>().join(" ")
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn all_day_events_are_read_however_their_end_is_written() {
    let cases = [
        ("DTEND;VALUE=DATE:20271226|DTSTART;VALUE=DATE:20271225", "2027-12-25"),
        ("DTSTART:20271225|DTEND:20271225|RRULE:", "2027-12-25"),
        ("dtstart;value=date:20271225", "2027-12-25"),
        ("DTSTART:20271231|DTEND:20280102", "2027-12-31 2028-01-01"),
        (
            "DTSTART:20271225|DURATION:P2D|BEGIN:VALARM|DURATION:P5D|END:VALARM",
            "2027-12-25 2027-12-26",
        ),
        (
            "DTSTART;TZID=\"W. Europe: Standard\":20271225T000000|DTEND;TZID=X:20271226T000000",
            "2027-12-25",
        ),
    ];
    let ignored =
        ["DTSTART:20270601T090000Z|DTEND:20270601T100000Z", "DTSTART:20270602|STATUS:CANCELLED"];
    for (event, expected) in cases {
        let file = file(&[ignored[0], event, ignored[1]]);
        assert_eq!(dates(file, &EventFilter::default()), expected, "{event}");
    }
}

#[test]
fn rules_repeat_an_event_and_a_recurrence_id_moves_one_of_its_days() {
    let file = file(&[
        "UID:friday|RECURRENCE-ID;VALUE=DATE:20270402|DTSTART;VALUE=DATE:20270326|RRULE:FREQ=YEARLY",
        "UID:friday|SUMMARY:Good Friday|DTSTART;VALUE=DATE:20260403|RRULE:FREQ=YEARLY;UNTIL=20280407;BYMONTH=4;BYDAY=1FR",
        "UID:friday|RECURRENCE-ID;VALUE=DATE:20260403|DTSTART;VALUE=DATE:20260403|STATUS:CANCELLED",
        "UID:may|SUMMARY:May Day|DTSTART:20270501|RRULE:FREQ=YEARLY;COUNT=3|EXDATE:20280501|RDATE:20280502",
    ]);
    assert_eq!(dates(&file, &EventFilter::new(["good"], [])), "2027-03-26 2028-04-07");
    assert_eq!(dates(&file, &EventFilter::new([], ["good"])), "2027-05-01 2028-05-02 2029-05-01");
}

#[test]
fn a_midnight_that_is_written_in_utc_means_the_local_date() {
    let berlin = "DTSTART;TZID=Europe/Berlin:20271225T000000|DURATION:P1D|RRULE:FREQ=YEARLY";
    let outlook = "X-MICROSOFT-CDO-ALLDAYEVENT:TRUE";
    let cases = [
        (format!("{berlin};UNTIL=20281224T230000Z"), "2027-12-25 2028-12-25"),
        (format!("{berlin};UNTIL=20281224T225959Z"), "2027-12-25"),
        (format!("{berlin};COUNT=2|EXDATE:20271224T230000Z"), "2028-12-25"),
        // In Berlin on a day of 23 hours, in Auckland, and in Honolulu.
        (format!("{outlook}|DTSTART:20270327T230000Z|DTEND:20270328T220000Z"), "2027-03-28"),
        (format!("{outlook}|DTSTART:20271224T110000Z|DTEND:20271225T110000Z"), "2027-12-25"),
        (format!("{outlook}|DTSTART:20271225T100000Z|DTEND:20271226T100000Z"), "2027-12-25"),
    ];
    for (event, expected) in cases {
        assert_eq!(dates(file(&[&event]), &EventFilter::default()), expected, "{event}");
    }
}

#[test]
fn a_later_revision_of_an_event_replaces_it_but_a_reused_uid_does_not() {
    let file = file(&[
        "UID:moved|SEQUENCE:2|DTSTART:20270502",
        "UID:moved|DTSTART:20270501",
        "UID:reused|SEQUENCE:0|DTSTART:20271225",
        "UID:reused|SEQUENCE:0|DTSTART:20281225",
    ]);
    assert_eq!(dates(file, &EventFilter::default()), "2027-05-02 2027-12-25 2028-12-25");
}

#[test]
fn a_feed_knows_its_last_date() {
    let last = |event| {
        Calendar::from_ics(file(&[event]), &EventFilter::default()).unwrap().last_known_date()
    };
    assert_eq!(last("DTSTART:20271225"), Some(date(2027, 12, 25)));
    assert_eq!(last("DTSTART:16011225|RRULE:FREQ=YEARLY"), Some(date(2199, 12, 25)));
    assert_eq!(Calendar::holiday([date(2027, 12, 25)]).last_known_date(), None);
}

#[test]
fn the_filter_sees_text_as_people_do_however_the_file_was_saved() {
    let text = file(&[
        "DTSTART:20270106|SUMMARY;LANGUAGE=de:Heilige Drei Könige (BW\\, BY)|DESCRIPTION:Public holi| day\\nRegional",
        "DTSTART:20270214|SUMMARY:Valentine's Day|DESCRIPTION:Observance",
    ]);
    let within_the_umlaut = text.find('ö').unwrap() + 1;
    let (before, after) = text.as_bytes().split_at(within_the_umlaut);
    let saved = [
        text.clone().into_bytes(),
        format!("\u{feff}\n{}\n\n", text.replace("\r\n", "\n")).into_bytes(),
        [before, b"\r\n\t", after].concat(),
    ];
    for file in saved {
        for text in ["public holiday", "KÖNIGE", "bw, by"] {
            assert_eq!(dates(&file, &EventFilter::new([text], [])), "2027-01-06");
        }
        assert_eq!(dates(&file, &EventFilter::new(["day"], ["regional"])), "2027-02-14");
    }
}

#[test]
fn a_file_that_would_lose_holidays_is_refused() {
    let whole = file(&["DTSTART:20271225", "DTSTART:20271226"]);
    let cases = [
        ("<!DOCTYPE html><html>Sign in</html>".to_owned(), "text outside BEGIN:VCALENDAR"),
        (whole[..whole.rfind("BEGIN").unwrap()].to_owned(), "it is cut short"),
        (whole.replacen("END:VEVENT\r\n", "", 1), "is out of place"),
        (String::new(), "no all-day event"),
        (file(&["SUMMARY:Odd|DTSTART:20270230"]), "event \"Odd\": bad date \"20270230\""),
        (file(&["DTSTART:20270102|DTEND:20270101"]), "ends before it starts"),
        (file(&["DTSTART:20270101|RRULE:FREQ=YEARLY;RSCALE=HEBREW"]), "unknown part \"RSCALE\""),
        (file(&["UID:a|DTSTART:20270101|RECURRENCE-ID;RANGE=THISANDFUTURE:20270101"]), "RANGE"),
        (file(&["DTSTART:19700101|DTEND:99990101"; 12]), "more than 1000000 days"),
    ];
    for (file, why) in cases {
        let error = Calendar::from_ics(&file, &EventFilter::default()).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
    let error = Calendar::from_ics(whole, &EventFilter::new(["easter"], [])).unwrap_err();
    assert_eq!(
        error.to_string(),
        "bad holiday file: none of its 2 all-day events passes the filter"
    );
}
