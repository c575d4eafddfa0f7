//! Instants, lengths of time and numbers, as people read them.

use std::time::Duration;

use askama::filters::Safe;
use campanile::inspect::Seconds;
use campanile::schedule::Zone;
use jiff::Timestamp;
use jiff::civil::DateTime;

use crate::problem::{Problem, Result};

/// The store's clock, in the viewer's zone.
#[derive(Clone)]
pub(super) struct Clock {
    pub(super) now: Timestamp,
    pub(super) zone: Zone,
}

impl Clock {
    pub(super) fn format(&self, at: Timestamp, pattern: &str) -> String {
        at.to_zoned_datetime(self.zone.time_zone().clone()).strftime(pattern).to_string()
    }

    /// `14:05:00` today, `Tue 5 Jan 14:05:00` on other days, and with the year in other years.
    pub(super) fn text(&self, at: &Timestamp) -> String {
        let [then, today] = [*at, self.now].map(|at| self.zone.time_zone().to_datetime(at).date());
        let pattern = match (then == today, then.year() == today.year()) {
            (true, _) => "%T",
            (_, true) => "%a %-d %b %T",
            _ => "%-d %b %Y %T",
        };
        self.format(*at, pattern)
    }

    /// With the date, whatever the day.
    pub(super) fn dated(&self, at: Timestamp) -> String {
        self.format(at, "%a %-d %b %Y %T")
    }

    /// `5m ago` or `in 2h 10m`.
    pub(super) fn distance(&self, at: &Timestamp) -> String {
        let apart = at.duration_since(self.now);
        match Duration::from_secs(apart.unsigned_abs().as_secs()) {
            Duration::ZERO => "now".into(),
            long if apart.is_negative() => format!("{} ago", length(long)),
            long => format!("in {}", length(long)),
        }
    }

    pub(super) fn exact(&self, at: &Timestamp) -> Safe<String> {
        self.element(*at, &self.text(at))
    }

    pub(super) fn relative(&self, at: &Timestamp) -> Safe<String> {
        self.element(*at, &self.distance(at))
    }

    /// The wall clock of another zone, unless it shows the same as the viewer's.
    pub(super) fn elsewhere(&self, at: &Timestamp, zone: &Zone) -> Option<String> {
        let other = Self { now: self.now, zone: zone.clone() };
        (other.format(*at, "%z") != self.format(*at, "%z")).then(|| other.format(*at, "%a %T %Z"))
    }

    /// A sentence of the client's, with its instants in the viewer's zone. What it quotes stays.
    pub(super) fn localize(&self, sentence: &str) -> String {
        let mut quoted = false;
        let word = |word: &str| {
            let quotes = word.replace(r"\\", "").replace(r#"\""#, "").matches('"').count();
            quoted ^= quotes % 2 == 1;
            let instant = word.trim_end_matches([' ', '.', ',', ';', ':', ')']);
            match instant.parse() {
                Ok(at) if !quoted => self.text(&at) + &word[instant.len()..],
                _ => word.into(),
            }
        };
        sentence.split_inclusive(' ').map(word).collect()
    }

    /// The instant at which the viewer's clock shows this.
    pub(super) fn read(&self, wall: DateTime) -> Result<Timestamp> {
        self.zone.time_zone().to_timestamp(wall).map_err(Problem::invalid)
    }

    /// Holds nothing that a user wrote.
    fn element(&self, at: Timestamp, text: &str) -> Safe<String> {
        let full = self.format(at, "%a %F %T %Z");
        Safe(format!(r#"<time datetime="{at:.3}" title="{full}">{text}</time>"#))
    }
}

/// At most two units, cut short and never rounded up.
pub(super) fn length(long: Duration) -> String {
    let two = |large: u64, large_unit, small: u64, small_unit| match small {
        _ if small == 0 || large >= 10 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit} {small}{small_unit}"),
    };
    match long.as_secs() {
        0 if long.as_millis() == 0 && !long.is_zero() => "<1ms".into(),
        0 => format!("{}ms", long.as_millis()),
        s @ 1..10 if long.subsec_millis() >= 100 => format!("{s}.{}s", long.subsec_millis() / 100),
        s @ 1..60 => format!("{s}s"),
        s @ 60..3600 => two(s / 60, 'm', s % 60, 's'),
        s @ 3600..86_400 => two(s / 3600, 'h', s / 60 % 60, 'm'),
        s => two(s / 86_400, 'd', s / 3600 % 24, 'h'),
    }
}

/// A length of time that may not apply.
pub(super) fn span(seconds: &Option<Seconds>) -> String {
    seconds.map_or_else(|| "–".into(), |seconds| length(seconds.0))
}

/// `1,234,567`, or `10,000+` for a count that was cut short.
pub(super) fn number(count: impl std::fmt::Display) -> String {
    let mut text = count.to_string();
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    (1..digits).rev().skip(2).step_by(3).for_each(|place| text.insert(place, ','));
    text
}

/// `1 run`, `2 runs`.
pub(super) fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = number(count);
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_have_at_most_two_units() {
        let millis = [0, 999, 1000, 1250, 59_999, 61_000, 601_000, 3_660_000, 90_000_000];
        let expected = ["0ms", "999ms", "1s", "1.2s", "59s", "1m 1s", "10m", "1h 1m", "1d 1h"];
        assert_eq!(millis.map(Duration::from_millis).map(length), expected);
    }

    #[test]
    fn digits_are_grouped() {
        let expected = ["0", "999", "1,000", "123,456", "10,000+"];
        assert_eq!(["0", "999", "1000", "123456", "10000+"].map(number), expected);
    }

    #[test]
    fn the_date_is_shown_unless_it_is_today_for_the_viewer() {
        let at = |text: &str| text.parse::<Timestamp>().unwrap();
        let clock = Clock { now: at("2027-03-01T23:30:00Z"), zone: "Asia/Tokyo".parse().unwrap() };
        assert_eq!(clock.text(&at("2027-03-02T01:00:00Z")), "10:00:00");
        assert_eq!(clock.text(&at("2027-03-01T01:00:00Z")), "Mon 1 Mar 10:00:00");
        assert_eq!(clock.text(&at("2028-03-01T01:00:00Z")), "1 Mar 2028 10:00:00");
        let sentence = r#"It said "\" 2027-03-02T01:00:00Z" at 2027-03-02T01:00:00Z."#;
        assert_eq!(clock.localize(sentence), r#"It said "\" 2027-03-02T01:00:00Z" at 10:00:00."#);
    }
}
