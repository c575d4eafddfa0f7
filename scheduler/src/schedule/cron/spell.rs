//! From [`Fields`] back to text that no tool's numbering of weekdays can change.

use super::fields::{ALL_DAYS, FIRST_YEAR, Fields, LAST_YEAR, MonthDays, WeekDays};
use crate::schedule::Weekdays;
use crate::schedule::text::{bits, ranges};

/// The fields as one expression, or as several if weekdays need it. `None` if no expressions can
/// say it without firing twice on some day.
///
/// It has five fields unless `with_seconds` or the fields themselves ask for more.
pub(super) fn spell(fields: &Fields, with_seconds: bool) -> Option<Vec<String>> {
    let parts = apart(fields.weekdays)?.into_iter();
    Some(parts.map(|weekdays| line(&Fields { weekdays, ..fields.clone() }, with_seconds)).collect())
}

/// A last weekday stands alone in its field, so each takes an expression of its own.
fn apart(days: WeekDays) -> Option<Vec<WeekDays>> {
    let last = days.last & !days.every;
    // A fourth Friday is sometimes the last, and a fifth always.
    let mut nth = days.nth.map(|set| set & !days.every);
    nth[4] &= !last;
    if nth[3] & last != 0 {
        return None;
    }
    let none = WeekDays::default();
    let rest = Some(WeekDays { nth, last: 0, ..days }).filter(|rest| *rest != none);
    Some(
        rest.into_iter().chain(bits(last).map(|day| WeekDays { last: 1 << day, ..none })).collect(),
    )
}

fn line(fields: &Fields, with_seconds: bool) -> String {
    let (any_number, any_weekday) = (fields.days.plain == ALL_DAYS, fields.any_weekday());
    let either = fields.either_day && !fields.any_day();
    let five = either || !with_seconds && fields.seconds == 1 && fields.years.is_none();
    let open = if five { "*" } else { "?" };
    let (day, weekday) = (month_days(fields.days), weekdays(fields.weekdays));
    let (day, weekday) = match () {
        _ if fields.any_day() => ("*".into(), open.into()),
        _ if any_weekday => (day, open.into()),
        _ if any_number => (open.into(), weekday),
        // A leading star would make both days count.
        _ if either => (day.replace('*', "1-31"), weekday),
        _ => (day, format!("+{weekday}")),
    };
    let years = fields.years.map(|_| {
        let years = (FIRST_YEAR..=LAST_YEAR).filter(|&year| fields.matches_year(year));
        numbers(years, FIRST_YEAR, LAST_YEAR)
    });
    let words = [
        (!five).then(|| numbers(bits(fields.seconds), 0, 59)),
        Some(numbers(bits(fields.minutes), 0, 59)),
        Some(numbers(bits(fields.hours), 0, 23)),
        Some(day),
        Some(numbers(bits(fields.months), 1, 12)),
        Some(weekday),
        years,
    ];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn numbers(values: impl Iterator<Item = u32>, min: u32, max: u32) -> String {
    let values: Vec<_> = values.collect();
    if let [first, second, ..] = values[..] {
        let (step, last) = (second - first, values[values.len() - 1]);
        let even = values.windows(2).all(|pair| pair[1] - pair[0] == step);
        let whole = first == min && last + step > max;
        match step {
            1 if even && whole => return "*".into(),
            2.. if even && whole && (values.len() > 2 || last + step == max + 1) => {
                return format!("*/{step}");
            }
            2.. if even && values.len() > 3 => return format!("{first}-{last}/{step}"),
            _ => {}
        }
    }
    ranges(values, "-", |value| value.to_string()).join(",")
}

fn month_days(days: MonthDays) -> String {
    let back = |offset| if offset == 0 { String::new() } else { format!("-{offset}") };
    let terms = ((days.plain != 0).then(|| numbers(bits(days.plain), 1, 31)).into_iter())
        .chain(bits(days.near).map(|day| format!("{day}W")))
        .chain(bits(days.before_last).rev().map(|offset| format!("L{}", back(offset))))
        .chain(bits(days.near_before_last).map(|offset| format!("L{}W", back(offset))))
        .chain(bits(days.before_last_weekday).map(|offset| format!("LW{}", back(offset))));
    terms.collect::<Vec<_>>().join(",")
}

pub(super) fn weekdays(days: WeekDays) -> String {
    let name = |day: u32| Weekdays::from_bits(1 << day);
    let nth = (days.nth.into_iter().zip(1..))
        .flat_map(|(set, n)| bits(set).map(move |day| format!("{}#{n}", name(day))));
    let terms =
        ((days.every != 0).then(|| Weekdays::from_bits(days.every).to_string()).into_iter())
            .chain(nth)
            .chain(bits(days.last).map(|day| format!("{}L", name(day))));
    terms.collect::<Vec<_>>().join(",")
}
