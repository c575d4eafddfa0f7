//! Amazon EventBridge: Quartz's fields without the second, and always with a year.

use super::reading::{Reading, interval, one_shot};
use crate::schedule::cron::field::{Dialect, Fault, is_hashed};
use crate::schedule::cron::parse;

pub(super) fn read(source: &str) -> Result<Reading, Fault<'_>> {
    let within = |name: &str| source.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')');
    if let Some(length) = within("rate") {
        return Err(interval(source, length));
    } else if within("at").is_some() {
        return Err(one_shot(source));
    }
    let words: Vec<_> = within("cron").unwrap_or(source).split_ascii_whitespace().collect();
    let [minute, hour, day, month, weekday, year] = words[..] else {
        let found = words.len();
        let why =
            format!("expected 6 fields (minute hour day month weekday year), but found {found}");
        return Err(Fault { piece: source, why });
    };
    if let Some(piece) = words.iter().flat_map(|it| it.split(',')).find(|it| is_hashed(it)) {
        return Err(Fault { piece, why: "AWS has no H".into() });
    } else if day != "?" && weekday != "?" {
        return Err(Fault { piece: weekday, why: "AWS needs ? in one of the day fields".into() });
    }
    let words = ["0", minute, hour, day, month, weekday, year];
    Ok(Reading::new(parse::fields(words, Dialect::Quartz, 0)?, true))
}
