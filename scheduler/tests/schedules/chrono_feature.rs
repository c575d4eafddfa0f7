//! Values of `chrono`, `chrono-tz` and `cron` keep their meaning.

use campanile::schedule::{IntoCron, IntoInstant, IntoZone, ToChrono, Zone};
use chrono::{DateTime, Utc};

use crate::{at, cron_fires};

#[test]
fn a_cron_schedule_fires_when_its_own_crate_says() {
    let after = at("2027-01-01T00:00:00Z");
    for text in [
        "0 0 9 * * 1-5",
        "0 0 0 13 * Fri",
        "0 30 9,12,15 1,15 May-Aug Mon,Wed,Fri 2028/2",
        "*/7 5/20 * * * *",
        "0 0 0 1-31 * Sun",
        "@weekly",
    ] {
        let theirs: cron::Schedule = text.parse().unwrap();
        let expected =
            theirs.after(&after.to_chrono()).take(50).map(|it| it.into_instant().unwrap());
        let ours = (&theirs).into_cron().unwrap().to_string().parse().unwrap();
        assert_eq!(
            cron_fires(&ours, &Zone::utc(), after, 50),
            expected.collect::<Vec<_>>(),
            "{text}"
        );
    }
}

#[test]
fn instants_go_there_and_back() {
    for text in ["2027-03-01T09:00:00.25+05:45", "1969-12-31T23:59:59.5Z"] {
        let theirs = DateTime::parse_from_rfc3339(text).unwrap();
        assert_eq!(theirs.into_instant(), Ok(at(text)));
        assert_eq!(at(text).to_chrono(), theirs);
    }
    assert!(DateTime::<Utc>::MAX_UTC.into_instant().is_err());
}

#[test]
fn every_chrono_zone_is_known() {
    for zone in chrono_tz::TZ_VARIANTS {
        assert!(zone.into_zone().is_ok(), "{zone}");
    }
    assert_eq!(chrono_tz::America::Vancouver.into_zone().unwrap().name(), "America/Vancouver");
}
