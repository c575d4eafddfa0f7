//! Instants as people type them.

use std::str::FromStr;
use std::time::Duration;

use campanile::inspect::WallClock;
use campanile::schedule::parse_duration;
use jiff::Timestamp;
use jiff::civil::{DateTime, Time};

use crate::error::{Error, Result};

/// An instant that may need the store's clock and a zone to be known.
#[derive(Clone, Copy, Debug)]
pub(crate) enum When {
    Exact(Timestamp),
    Local(DateTime),
    Today(Time),
    Ago(Duration),
    In(Duration),
}

impl FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let length = |text| parse_duration(text).map_err(|error| error.to_string());
        if text == "now" {
            return Ok(Self::In(Duration::ZERO));
        } else if let Some(text) = text.strip_suffix(" ago").or(text.strip_prefix('-')) {
            return length(text).map(Self::Ago);
        } else if let Some(text) = text.strip_prefix("in ").or(text.strip_prefix('+')) {
            return length(text).map(Self::In);
        }
        // The parsers of wall-clock times would accept an offset or a zone, and then ignore it.
        let bare =
            !text.contains(['[', '+']) && !text.trim_start_matches(|c| c != ':').contains('-');
        let local = || text.parse().ok().map(Self::Local);
        let today = || text.parse().ok().filter(|_| text.contains(':')).map(Self::Today);
        let exact = text.parse().ok().map(Self::Exact);
        exact.or_else(|| local().or_else(today).filter(|_| bare)).ok_or_else(|| {
            "write it like 2027-03-01T09:00:00Z, '2027-03-01 09:00', 09:00, '2h ago' or 'in 30m'".into()
        })
    }
}

impl When {
    pub(crate) fn on(self, WallClock { now, zone }: &WallClock) -> Result<Timestamp> {
        let rules = zone.time_zone();
        let local = |time: DateTime| {
            rules.to_ambiguous_timestamp(time).unambiguous().map_err(|_| {
                Error::invalid(format!(
                    "{time} does not occur exactly once in {zone}: add an offset"
                ))
            })
        };
        let too_far = |_| Error::invalid("the instant is outside the years -9999 to 9999");
        match self {
            Self::Exact(at) => Ok(at),
            Self::Local(time) => local(time),
            Self::Today(time) => local(rules.to_datetime(*now).date().to_datetime(time)),
            Self::Ago(length) => now.checked_sub(length).map_err(too_far),
            Self::In(length) => now.checked_add(length).map_err(too_far),
        }
    }

    /// For an option that may not have been given.
    pub(crate) fn maybe(when: Option<Self>, clock: &WallClock) -> Result<Option<Timestamp>> {
        when.map(|when| when.on(clock)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_rome(text: &str) -> Option<String> {
        let now = "2027-01-02T08:00:00Z".parse().unwrap();
        let clock = WallClock { now, zone: "Europe/Rome".parse().unwrap() };
        Some(text.parse::<When>().ok()?.on(&clock).ok()?.to_string())
    }

    #[test]
    fn each_form_names_the_instant_that_a_person_means() {
        for (text, instant) in [
            ("2027-03-01T09:00:00-05:00", "2027-03-01T14:00:00Z"),
            ("2027-03-01 09:00", "2027-03-01T08:00:00Z"),
            ("2027-03-01", "2027-02-28T23:00:00Z"),
            ("03:00", "2027-01-02T02:00:00Z"),
            ("2h ago", "2027-01-02T06:00:00Z"),
            ("+30m", "2027-01-02T08:30:00Z"),
            ("now", "2027-01-02T08:00:00Z"),
        ] {
            assert_eq!(in_rome(text).as_deref(), Some(instant), "{text}");
        }
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for text in ["2h", "12", "03:00-05:00", "2027-10-31 02:30", "2027-03-01T09:00[Asia/Tokyo]"]
        {
            assert_eq!(in_rome(text), None, "{text}");
        }
    }
}
