//! For an expression that was refused: the spelling that does what its author meant.
//!
//! Whatever is offered here has been parsed, and comes with its meaning. Where the text can be
//! read in two ways both are offered, because a wrong guess would be taken on trust.

use super::describe::describe;
use super::field::{Fault, number};
use super::fields::Fields;
use super::foreign::CronTool;
use super::parse;
use super::spell::spell;
use crate::schedule::Zone;
use crate::schedule::text::quoted;

const QUOTES: [char; 7] = ['"', '\'', '`', '“', '”', '‘', '’'];

/// The fault, with a better explanation if the expression has a shape that is known.
#[cold]
pub(super) fn improve<'a>(source: &'a str, fault: Fault<'a>) -> Fault<'a> {
    let Ok(text) = parse::check_length(source).map(str::trim) else { return fault };
    let words: Vec<_> = text.split_ascii_whitespace().collect();
    if text.starts_with(QUOTES) || text.ends_with(QUOTES) {
        let why = wrapped("quotes are no part of an expression", text.trim_matches(is_wrapping));
        Fault { piece: text, why }
    } else if let Some((zone, rest)) = parse::split_zone(text) {
        Fault { piece: words[0], why: with_zone(zone, rest) }
    } else if is_from_aws(text, &words) {
        from_aws(text)
    } else {
        let why = missing_field(&words).or_else(|| whole_step(&words));
        Fault { why: why.unwrap_or(fault.why), ..fault }
    }
}

fn is_wrapping(c: char) -> bool {
    c.is_whitespace() || QUOTES.contains(&c)
}

/// Says what is wrong with a wrapper, and then what to write for the text within.
fn wrapped(problem: &str, within: &str) -> String {
    match parse::expression(within, 0) {
        Ok(_) => format!("{problem}; {}", offer([within.into()]).unwrap_or_default()),
        Err(fault) => format!("{problem}; {}", improve(within, fault).why),
    }
}

fn with_zone(name: &str, rest: &str) -> String {
    let problem = match name.parse::<Zone>() {
        Ok(zone) => format!("an expression holds no zone, so give the trigger the zone {zone}"),
        Err(error) => {
            format!("an expression holds no zone, which is an option of the trigger ({error})")
        }
    };
    let rest = rest.trim_matches(is_wrapping);
    if parse::split_zone(rest).is_some() {
        return problem;
    }
    // The prefix is that of Kubernetes and robfig/cron, which read some expressions otherwise.
    let ours = parse::expression(rest, 0).ok().and_then(|fields| spell(&fields, false));
    let theirs = CronTool::Kubernetes.read(rest).ok().and_then(|it| spell(&it.fields, false));
    let numbered = rest.split_ascii_whitespace().nth(5).is_some_and(parse::has_weekday_number);
    let theirs = theirs
        .or_else(|| spell(&CronTool::Hangfire.read(rest).ok().filter(|_| numbered)?.fields, true));
    match theirs.filter(|theirs| ours.as_ref() != Some(theirs)).and_then(offer) {
        Some(offer) => format!("{problem}; {offer}"),
        None => wrapped(&problem, rest),
    }
}

/// With the second first, AWS's `?` would stand in the hour or the month.
fn is_from_aws(text: &str, words: &[&str]) -> bool {
    let is_year = |word: &str| word == "*" || word.get(..4).and_then(number).is_some();
    matches!(*words, [_, _, day, _, weekday, year] if (day == "?" || weekday == "?") && is_year(year))
        || ["cron(", "rate(", "at("].iter().any(|name| text.starts_with(name))
}

fn from_aws(text: &str) -> Fault<'_> {
    let shape = "this is AWS's form, with the minute first and a year last";
    match CronTool::Aws.read(text) {
        Ok(reading) => {
            let [six, five] = [true, false].map(|with_seconds| {
                spell(&reading.fields, with_seconds).unwrap_or_default().concat()
            });
            let offer = offer([six.clone()]).unwrap_or_default();
            let crontab = (five != six).then(|| format!(", or in five fields {}", quoted(&five)));
            Fault { piece: text, why: format!("{shape}; {offer}{}", crontab.unwrap_or_default()) }
        }
        Err(fault) if fault.piece == text => fault,
        Err(fault) => Fault { why: format!("{shape}; {}", fault.why), ..fault },
    }
}

fn missing_field(words: &[&str]) -> Option<String> {
    let with = |at: usize, word| [&words[..at], &[word], &words[at..]].concat().join(" ");
    let starred = || words.join(" ").replace('?', "*");
    let (problem, candidates) = match *words {
        [_, _, _, _] => ("a field is missing", vec![with(4, "*"), with(3, "*"), with(0, "0")]),
        // A time of day, as Kubernetes takes it. The parser's own advice is right.
        [minute, hour, "*", _, "?"] if number(minute).and(number(hour)).is_some() => return None,
        [_, _, _, _, "?"] => (NEEDS_SIX, vec![starred(), with(4, "*")]),
        [_, _, _, "?", _] => (NEEDS_SIX, vec![with(5, "*"), with(4, "*")]),
        [_, _, "?", _, _] => (NEEDS_SIX, vec![starred(), with(0, "0")]),
        _ => return None,
    };
    Some(format!("{problem}; {}", offer(candidates)?))
}

const NEEDS_SIX: &str = "? needs six or seven fields, and this has five";

/// `*/60` as the minute, which other tools take for `0`.
fn whole_step(words: &[&str]) -> Option<String> {
    let mut mended = words.to_vec();
    for (word, cycle) in mended.iter_mut().zip(["60", "60", "24"]) {
        if matches!(word.split_once('/'), Some(("*" | "0", step)) if step == cycle) {
            *word = "0";
        }
    }
    let offer = offer((words.len() > 5 && mended != words).then(|| mended.join(" ")))?;
    Some(format!("a step as long as its field gives only 0; {offer}"))
}

/// Those of the candidates that work and differ in meaning, each with that meaning.
fn offer(candidates: impl IntoIterator<Item = String>) -> Option<String> {
    let mut seen: Vec<Fields> = Vec::new();
    let mut offers = Vec::new();
    for text in candidates {
        if let Some(fields) = parse::expression(&text, 0).ok().filter(|it| !seen.contains(it)) {
            // The times of an `H` depend on the key.
            let meaning = (!fields.hashed).then(|| format!(" ({})", describe(&fields)));
            offers.push(format!("{}{}", quoted(&text), meaning.unwrap_or_default()));
            seen.push(fields);
        }
    }
    (!offers.is_empty()).then(|| format!("write {}", offers.join(" or ")))
}
