//! Finds where a line's schedule ends, and rewrites each dialect's as one of our expressions.

use campanile::schedule::{Cron, ScheduleError};

use super::dialect::Dialect;
use super::line::Piece;
use crate::plan::source::Remark;

const WEEKDAYS: [&str; 7] =
    ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];

/// The ends of an open `~` in each field. Every month has 28 days.
const SPREADS: [(&str, &str); 5] = [("0", "59"), ("0", "23"), ("1", "28"), ("1", "12"), ("0", "6")];

pub(super) enum Start {
    Reboot,
    Cron(Cron),
}

/// A line's schedule, where it stands, and the rest of the line.
pub(super) fn split(
    line: Piece<'_>,
    dialect: Option<Dialect>,
) -> Result<(Start, Piece<'_>, Piece<'_>), Remark> {
    if line.text.starts_with('@') {
        let (word, rest) = line.split_words(1);
        let reboot = word.text.eq_ignore_ascii_case("@reboot");
        let start = if reboot { Start::Reboot } else { Start::Cron(parse(word, word.text)?) };
        return Ok((start, word, rest));
    }
    let words: Vec<_> = line.words().take(8).collect();
    // The parser has the advice for AWS's form, and for four fields before a command.
    let misshapen = match words[..] {
        [first, ..] if first.starts_with("cron(") => {
            line.text.find(')').map(|at| line.split_at(at + 1).0)
        }
        _ if lacks_a_field(&words) => Some(line.split_words(4).0),
        _ => None,
    };
    if let Some(fields) = misshapen {
        parse(fields, fields.text)?;
    }
    if words.len() < 5 {
        let help = "a line has a minute, hour, day, month and weekday, and then a command";
        return Err(line.remark("this is neither a job nor a variable").help(help));
    }
    let extra = words[5..].iter().take(2).take_while(|word| is_field(word)).count();
    let count = if dialect == Some(Dialect::Supercronic) { 5 + extra } else { 5 };
    let (fields, rest) = line.split_words(count);
    let cron = match dialect {
        Some(Dialect::Supercronic) => supercronic(fields)?,
        // Cron itself refuses a command that starts with `*`.
        _ if extra > 0 && (dialect.is_none() || rest.text.starts_with('*')) => {
            return Err(two_readings(line, extra));
        }
        Some(Dialect::Busybox) => busybox(fields)?,
        _ if words[..5].iter().any(|word| word.contains('~')) => {
            parse(fields, &fields.words().zip(SPREADS).map(spread).collect::<Vec<_>>().join(" "))?
        }
        _ => parse(fields, fields.text)?,
    };
    Ok((Start::Cron(cron), fields, rest))
}

/// Whether a command stands where the weekday should.
fn lacks_a_field(words: &[&str]) -> bool {
    let [_, _, _, _, fifth, ..] = words else { return false };
    let is_path = fifth.starts_with(['/', '.', '$']) || fifth.starts_with("~/");
    let is_word = fifth.bytes().take(2).filter(u8::is_ascii_lowercase).count() == 2;
    let mut parts = fifth.split(|c: char| !c.is_ascii_alphabetic());
    words[..3].iter().all(|word| word.starts_with(|c: char| c == '*' || c.is_ascii_digit()))
        && (is_path && !is_field(&fifth.replacen('/', "*/", 1))
            || is_word && !parts.any(resembles_a_weekday))
}

/// Also a misspelt one such as `weds`, but not a program such as `sudo` or `monit`.
fn resembles_a_weekday(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let is_like = |name: &&str| {
        word.starts_with(&name[..2]) && word.chars().all(|c| name.contains(c) || "ls".contains(c))
    };
    word.ends_with("day") || WEEKDAYS.iter().any(is_like)
}

/// Cron lets a line follow the wall clock if its minute or its hour starts with `*`, and runs any
/// other once for each time. `None` where our own rule says the same, or the dialect is not cron's.
pub(super) fn wall_clock(schedule: Piece, cron: &Cron, dialect: Option<Dialect>) -> Option<bool> {
    let follows = schedule.words().take(2).any(|field| field.starts_with('*'));
    let applies = dialect != Some(Dialect::Supercronic) && !schedule.text.starts_with('@');
    Some(follows).filter(|_| applies && follows != cron.covers_all_hours())
}

/// Parses `expression`, which is `fields` as written or rewritten.
fn parse(fields: Piece, expression: &str) -> Result<Cron, Remark> {
    let cron: Cron = expression.parse().map_err(|error: ScheduleError| {
        match error.span().filter(|_| expression == fields.text) {
            Some(at) => Remark::new(fields.start + at.start..fields.start + at.end, error),
            None => fields.remark(error),
        }
    })?;
    // Lining up columns must not count as a change of schedule.
    let tidy = expression.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    Ok(if tidy == expression { cron } else { tidy.parse().unwrap_or(cron) })
}

/// Whether a word could be a weekday or a year.
fn is_field(word: &str) -> bool {
    word.to_ascii_lowercase().split([',', '-', '/', '#']).all(|part| {
        let day = part.strip_suffix('l').unwrap_or(part);
        matches!(part, "*" | "?" | "l")
            || day.parse::<u16>().is_ok()
            || WEEKDAYS.iter().any(|name| day == *name || day == &name[..3])
    })
}

fn two_readings(line: Piece, extra: usize) -> Remark {
    let (five, rest) = line.split_words(5);
    let (all, sixth) = (line.split_words(5 + extra).0, rest.split_words(1).0);
    let meaning =
        |cron: Result<Cron, _>| cron.map_or("no valid schedule".into(), |it| it.describe());
    let by_cron = meaning(parse(five, five.text));
    let remark = (sixth.remark("this line can be read in more than one way"))
        .help(format!("to cron: {by_cron}, with a command that starts with `{}`", sixth.text))
        .help(format!("with --dialect supercronic: {}", meaning(supercronic(all))));
    match parse(all, all.text) {
        Ok(cron) => remark.help(format!("in a jobs file, seconds first: {}", cron.describe())),
        // It has the advice for AWS's form, and for a step such as `*/60`.
        Err(refusal) => remark.help(format!("in a jobs file: {}", refusal.message)),
    }
}

/// Cronie's `a~b`, a random value, becomes `H(a-b)`, which is the same on every node.
fn spread((field, (min, max)): (&str, (&str, &str))) -> String {
    let term = |term: &str| {
        let (range, step) = term.split_at(term.find('/').unwrap_or(term.len()));
        let Some((first, last)) = range.split_once('~') else { return term.to_owned() };
        let first = if first.is_empty() { min } else { first };
        format!("H({first}-{}){step}", if last.is_empty() { max } else { last })
    };
    field.split(',').map(term).collect::<Vec<_>>().join(",")
}

/// BusyBox counts the days of a month from 0, ignores a step after a single value, and runs a line
/// on either day field unless one of them takes in every day.
fn busybox(fields: Piece) -> Result<Cron, Remark> {
    let as_written = parse(fields, fields.text)?;
    let term = |term: &str, is_day: bool| match term.split_once('/') {
        Some(("*", step)) if is_day => match step.parse::<u32>() {
            Ok(step @ 2..=31) => format!("{step}-31/{step}"),
            _ => term.to_owned(),
        },
        Some((value, _)) if value != "*" && !value.contains('-') => value.to_owned(),
        _ => term.to_owned(),
    };
    let field = |(at, word): (usize, &str)| {
        word.split(',').map(|it| term(it, at == 2)).collect::<Vec<_>>().join(",")
    };
    let mut words: Vec<_> = fields.words().enumerate().map(field).collect();
    let is_all = |days: String| {
        format!("0 0 {days}").parse::<Cron>().is_ok_and(|it| it.describe().ends_with("every day"))
    };
    if is_all(format!("{} * *", words[2])) {
        words[2] = "*".into();
    } else if is_all(format!("* * {}", words[4])) {
        words[4] = "*".into();
    } else {
        words[4] = words[4].replace('*', "0-6");
    }
    let expression = words.join(" ");
    if expression == as_written.as_str() { Ok(as_written) } else { parse(fields, &expression) }
}

/// Supercronic's sixth field is the year, and only a seventh puts seconds first. Sunday is 0, and
/// a line that restricts both days runs on either, also where one of them is a step from `*`.
fn supercronic(fields: Piece) -> Result<Cron, Remark> {
    let mut words: Vec<_> =
        fields.words().map(|word| if word == "?" { "*" } else { word }).collect();
    if words.len() < 7 {
        words.insert(0, "0");
        words.resize(7, "*");
    }
    let [second, minute, hour, day, month, weekday, year] = std::array::from_fn(|at| words[at]);
    let both_days = day != "*" && weekday != "*";
    let expression = if (second, year) == ("0", "*") {
        let explicit = |field: &str, all| match field.strip_prefix("*/").filter(|_| both_days) {
            Some(step) => format!("{all}/{step}"),
            None => field.to_owned(),
        };
        format!("{minute} {hour} {} {month} {}", explicit(day, "1-31"), explicit(weekday, "0-6"))
    } else if both_days {
        let message = "with seconds or a year, a line cannot name both a day and a weekday";
        return Err(fields.remark(message).help("write one line for each"));
    } else if weekday == "*" {
        format!("{second} {minute} {hour} {day} {month} ? {year}")
    } else {
        format!("{second} {minute} {hour} ? {month} {} {year}", named_weekdays(weekday))
    };
    parse(fields, &expression)
}

/// Names mean the same in every dialect, as numbers do not.
fn named_weekdays(field: &str) -> String {
    let name = |day: &str| match day.parse::<usize>() {
        Ok(number @ 0..=7) => WEEKDAYS[number % 7][..3].to_uppercase(),
        _ => day.to_owned(),
    };
    let term = |term: &str| {
        let (range, suffix) = term.split_at(term.find(['/', '#', 'L', 'l']).unwrap_or(term.len()));
        match range.split_once('-') {
            Some(("0", "7")) => format!("SUN-SAT{suffix}"),
            Some((first, last)) => format!("{}-{}{suffix}", name(first), name(last)),
            None => format!("{}{suffix}", name(range)),
        }
    };
    field.split(',').map(term).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, dialect: Dialect) -> (String, &str) {
        match split(Piece { text, start: 0 }, Some(dialect)).unwrap() {
            (Start::Cron(cron), _, rest) => (cron.to_string(), rest.text),
            (Start::Reboot, _, rest) => ("@reboot".into(), rest.text),
        }
    }

    #[test]
    fn supercronic_has_a_year_sixth_and_sunday_at_zero() {
        for (line, expression) in [
            ("*/5 * * * * * run", "*/5 * * * *"),
            ("*/5 * * * * * * run", "*/5 * * * * ? *"),
            ("0 9 * * 1-5 2030 run", "0 0 9 ? * MON-FRI 2030"),
            ("30 0 9 ? * 0,6/2 * run", "30 0 9 ? * SUN,SAT/2 *"),
            ("30 0 9 * * 5L * run", "30 0 9 ? * FRIL *"),
            ("0 0 */2 * 1 run", "0 0 1-31/2 * 1"),
        ] {
            assert_eq!(read(line, Dialect::Supercronic), (expression.into(), "run"));
        }
    }

    #[test]
    fn cronies_random_values_are_spread_by_key() {
        for (line, expression) in [
            ("~ 2~5 * * *\trun", "H(0-59) H(2-5) * * *"),
            ("~30,45 3~ ~ * mon~fri run", "H(0-30),45 H(3-23) H(1-28) * H(mon-fri)"),
        ] {
            assert_eq!(read(line, Dialect::Cron), (expression.into(), "run"));
        }
    }
}
