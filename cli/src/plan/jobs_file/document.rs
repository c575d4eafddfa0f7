//! Parses the files of a source into one document, whose places point into the source's text.

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::table::{Read, Remarks};
use crate::plan::source::{Remark, Source, Span};

/// Several files may each add entries to these. Any other key has its whole value from one file.
const SHARED_TABLES: [&str; 7] =
    ["calendars", "env", "groups", "jobs", "keys", "kinds", "retention"];

/// `None` if a file is not TOML.
pub(super) fn parse<'a>(source: &'a Source, remarks: &Remarks) -> Option<Spanned<DeValue<'a>>> {
    let (mut whole, mut is_sound) = (DeTable::new(), true);
    for part in source.parts().take_while(|_| remarks.has_room()) {
        match remarks.keep(parse_file(source, part)) {
            Some(file) => merge(&mut whole, file, None, (source, remarks)),
            None => is_sound = false,
        }
    }
    is_sound.then(|| Spanned::new(0..0, DeValue::Table(whole)))
}

fn parse_file(source: &Source, part: Span) -> Read<DeTable<'_>> {
    source.check_encoding(part.clone())?;
    let text = &source.text[part.clone()];
    let table = DeTable::parse(text).map_err(|error| {
        let remark =
            Remark::new(moved(error.span().unwrap_or_default(), part.start), error.message());
        let starts_like_cron =
            |line: &str| line.starts_with(|c| matches!(c, '*' | '@' | '0'..='9'));
        if !text.contains("[jobs") && text.lines().any(starts_like_cron) {
            remark.help("a jobs file is TOML; for a crontab, use --crontab")
        } else {
            remark
        }
    })?;
    let table = table.into_inner();
    Ok(if part.start == 0 { table } else { move_table(table, part.start) })
}

fn moved(span: Span, by: usize) -> Span {
    span.start + by..span.end + by
}

fn move_table(table: DeTable<'_>, by: usize) -> DeTable<'_> {
    let move_key =
        |key: Spanned<_>| Spanned::<DeString>::new(moved(key.span(), by), key.into_inner());
    table.into_iter().map(|(key, value)| (move_key(key), move_value(value, by))).collect()
}

fn move_value(value: Spanned<DeValue<'_>>, by: usize) -> Spanned<DeValue<'_>> {
    let span = moved(value.span(), by);
    let value = match value.into_inner() {
        DeValue::Table(table) => DeValue::Table(move_table(table, by)),
        DeValue::Array(items) => {
            DeValue::Array(items.into_iter().map(|it| move_value(it, by)).collect())
        }
        plain => plain,
    };
    Spanned::new(span, value)
}

/// `within` names the shared table that this is, unless it is the top.
fn merge<'a>(
    whole: &mut DeTable<'a>,
    more: DeTable<'a>,
    within: Option<&str>,
    (source, remarks): (&Source, &Remarks),
) {
    for (key, value) in more {
        let name: &str = key.get_ref();
        let Some(first) = whole.get_key_value(name).map(|(first, _)| first.span()) else {
            whole.insert(key, value);
            continue;
        };
        match (whole.get_mut(name).map(Spanned::get_mut), value.into_inner()) {
            (Some(DeValue::Table(shared)), DeValue::Table(more))
                if within.is_none() && SHARED_TABLES.contains(&name) =>
            {
                merge(shared, more, Some(name), (source, remarks));
            }
            _ if remarks.has_room() => {
                let path = within.map_or(name.into(), |table| format!("{table}.{name}"));
                let [first, again] = [first, key.span()].map(|span| source.place(&span));
                let message = format!("`{path}` is defined twice: at {first} and at {again}");
                remarks.errors.borrow_mut().push(Remark::new(key.span(), message));
            }
            _ => {}
        }
    }
}
