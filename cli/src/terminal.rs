//! Writing for people, in a terminal or a pipe.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use clap::builder::styling::{AnsiColor, Style};

pub(crate) const ERROR: Style = AnsiColor::BrightRed.on_default().bold();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();

/// Standard output, buffered, with colour only on a terminal. Flush it to learn of an error.
pub(crate) fn stdout() -> impl Write {
    let choice = anstream::AutoStream::choice(&io::stdout());
    let buffered: Box<dyn Write> = Box::new(BufWriter::new(io::stdout()));
    anstream::AutoStream::new(buffered, choice)
}

/// Streams one JSON array, an item to a line.
pub(crate) fn write_json_array(
    out: &mut impl Write,
    items: impl IntoIterator<Item = impl serde::Serialize>,
) -> io::Result<()> {
    let mut separator = "[";
    for item in items {
        write!(out, "{separator}\n  {}", serde_json::to_string(&item)?)?;
        separator = ",";
    }
    writeln!(out, "{}", if separator == "[" { "[]" } else { "\n]" })
}

/// Users' text on one line, with whatever could steer a terminal spelled out as an escape.
pub(crate) fn safe(text: &str) -> Cow<'_, str> {
    escape(text, steers)
}

/// Like [`safe`], but keeps line ends and tabs.
pub(crate) fn safe_lines(text: &str) -> Cow<'_, str> {
    escape(text, |c| steers(c) && !matches!(c, '\n' | '\t'))
}

/// A message without its middle, if it repeats so much of the input that it would fill the screen.
pub(crate) fn abridged(mut message: String) -> String {
    const KEPT_AT_EACH_END: usize = 400;
    let start = message.floor_char_boundary(KEPT_AT_EACH_END);
    let end = message.ceil_char_boundary(message.len().saturating_sub(KEPT_AT_EACH_END));
    if end > start + KEPT_AT_EACH_END {
        message.replace_range(start..end, "…");
    }
    message
}

/// Control characters, and those that reorder the text around them.
pub(crate) fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, unsafe_char: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&unsafe_char) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if unsafe_char(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// The candidate that `typed` most likely meant, if any is close.
pub(crate) fn nearest<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let typed = typed[..typed.floor_char_boundary(200)].to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(safe("é\x1b[2J\n\u{9b}\u{202e}"), r"é\u{1b}[2J\n\u{9b}\u{202e}");
        assert_eq!(safe_lines("a\tb\r\n"), "a\tb\\r\n");
    }

    #[test]
    fn only_a_close_spelling_is_suggested() {
        assert_eq!(nearest("comand", ["cron", "command"]), Some("command"));
        assert_eq!(nearest("banana", ["cron", "command"]), None);
    }
}
