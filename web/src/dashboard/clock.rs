//! Instants, lengths of time and numbers, as people read them.

use askama::filters::Safe;
use campanile::inspect::{Seconds, WallClock, rough_duration};
use campanile::schedule::Zone;
use jiff::Timestamp;
use jiff::civil::DateTime;

use crate::problem::{Problem, Result};

/// The ways in which pages show and read the viewer's time.
pub(super) trait OnPage {
    /// `14:05:00` today, `Tue 5 Jan 14:05:00` on other days, and with the year in other years.
    fn text(&self, at: &Timestamp) -> String;

    /// With the date, whatever the day.
    fn dated(&self, at: Timestamp) -> String;

    /// A `<time>` element that shows [`text`](Self::text).
    fn exact_tag(&self, at: &Timestamp) -> Safe<String>;

    /// A `<time>` element that shows the distance from now.
    fn relative_tag(&self, at: &Timestamp) -> Safe<String>;

    /// The wall clock of another zone, unless it shows the same as the viewer's.
    fn elsewhere(&self, at: &Timestamp, zone: &Zone) -> Option<String>;

    /// A sentence of the client's, with its instants in the viewer's zone. What it quotes stays.
    fn localize(&self, sentence: &str) -> String;

    /// The instant at which the viewer's clock shows this.
    fn read(&self, wall: DateTime) -> Result<Timestamp>;

    /// The reverse, as the value of a field for a date and time.
    fn written(&self, at: Timestamp) -> String;
}

impl OnPage for WallClock {
    fn text(&self, at: &Timestamp) -> String {
        self.format(*at, self.by_day(*at, ["%T", "%a %-d %b %T", "%-d %b %Y %T"]))
    }

    fn dated(&self, at: Timestamp) -> String {
        self.format(at, "%a %-d %b %Y %T")
    }

    fn exact_tag(&self, at: &Timestamp) -> Safe<String> {
        tag(self, *at, &self.text(at))
    }

    fn relative_tag(&self, at: &Timestamp) -> Safe<String> {
        tag(self, *at, &self.relative(*at))
    }

    fn elsewhere(&self, at: &Timestamp, zone: &Zone) -> Option<String> {
        let other = Self::new(self.now, zone.clone());
        (other.format(*at, "%z") != self.format(*at, "%z")).then(|| other.format(*at, "%a %T %Z"))
    }

    fn localize(&self, sentence: &str) -> String {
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

    fn read(&self, wall: DateTime) -> Result<Timestamp> {
        self.zone.time_zone().to_timestamp(wall).map_err(Problem::invalid)
    }

    fn written(&self, at: Timestamp) -> String {
        self.format(at, "%FT%T")
    }
}

/// `text` holds nothing that a user wrote.
fn tag(clock: &WallClock, at: Timestamp, text: &str) -> Safe<String> {
    Safe(format!(r#"<time datetime="{at:.3}" title="{}">{text}</time>"#, clock.exact(at)))
}

/// A length of time that may not apply.
pub(super) fn span(seconds: &Option<Seconds>) -> String {
    seconds.map_or_else(|| "–".into(), |seconds| rough_duration(seconds.0))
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
    fn digits_are_grouped() {
        let expected = ["0", "999", "1,000", "123,456", "10,000+"];
        assert_eq!(["0", "999", "1000", "123456", "10000+"].map(number), expected);
    }

    #[test]
    fn the_date_is_shown_unless_it_is_today_for_the_viewer() {
        let at = |text: &str| text.parse::<Timestamp>().unwrap();
        let clock = WallClock::new(at("2027-03-01T23:30:00Z"), "Asia/Tokyo".parse().unwrap());
        assert_eq!(clock.text(&at("2027-03-02T01:00:00Z")), "10:00:00");
        assert_eq!(clock.text(&at("2027-03-01T01:00:00Z")), "Mon 1 Mar 10:00:00");
        assert_eq!(clock.text(&at("2028-03-01T01:00:00Z")), "1 Mar 2028 10:00:00");
        let sentence = r#"It said "\" 2027-03-02T01:00:00Z" at 2027-03-02T01:00:00Z."#;
        assert_eq!(clock.localize(sentence), r#"It said "\" 2027-03-02T01:00:00Z" at 10:00:00."#);
    }
}
