//! The grammar of one line of a crontab, apart from its schedule.

use crate::plan::source::{Remark, Span};

pub(super) const BLANKS: [char; 2] = [' ', '\t'];

/// A stretch of the file.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub(super) text: &'a str,
    pub(super) start: usize,
}

impl<'a> Piece<'a> {
    pub(super) fn span(self) -> Span {
        self.start..self.start + self.text.len()
    }

    pub(super) fn remark(self, message: impl ToString) -> Remark {
        Remark::new(self.span(), message)
    }

    pub(super) fn trimmed(self) -> Self {
        let text = self.text.trim_start_matches(BLANKS);
        let start = self.start + self.text.len() - text.len();
        // A backslash keeps the blank after it.
        let bare = text.trim_end_matches(BLANKS);
        Self { text: if bare.ends_with('\\') { text } else { bare }, start }
    }

    pub(super) fn split_at(self, at: usize) -> (Self, Self) {
        let (head, tail) = self.text.split_at(at);
        (Self { text: head, ..self }, Self { text: tail, start: self.start + at }.trimmed())
    }

    /// The first `count` words with the blanks between them, and the rest.
    pub(super) fn split_words(self, count: usize) -> (Self, Self) {
        let end = (0..count).fold(0, |end, _| {
            let word = self.text[end..].trim_start_matches(BLANKS);
            self.text.len() - word.trim_start_matches(|c| !BLANKS.contains(&c)).len()
        });
        self.split_at(end)
    }

    pub(super) fn words(self) -> impl Iterator<Item = &'a str> {
        self.text.split(BLANKS).filter(|word| !word.is_empty())
    }
}

pub(super) enum Line<'a> {
    /// A blank line or a comment.
    Nothing,
    /// `# name: KEY`
    Name(Piece<'a>),
    Variable(&'a str, Piece<'a>),
    Entry(Piece<'a>),
}

pub(super) fn classify(line: Piece<'_>) -> Result<Line<'_>, Remark> {
    let line = line.trimmed();
    if let Some(at) = line.text.find('\r') {
        let help = "end lines with LF or CRLF";
        return Err(line.split_at(at).1.remark("a carriage return within a line").help(help));
    }
    if line.text.starts_with('#') {
        let comment = line.split_at(1).1;
        let named = comment.text.starts_with("name:");
        return Ok(if named {
            Line::Name(comment.split_at("name:".len()).1)
        } else {
            Line::Nothing
        });
    }
    let Some(equals) = line.text.find('=') else {
        return Ok(if line.text.is_empty() { Line::Nothing } else { Line::Entry(line) });
    };
    let name = line.split_at(equals).0.trimmed();
    let name = match unquote(name) {
        Ok(quoted) if quoted.start != name.start => quoted.text,
        _ if name.text.starts_with("export ") => {
            let export = name.split_words(1).0;
            return Err(export.remark("a crontab sets variables without `export`"));
        }
        _ if name.text.contains(BLANKS) => return Ok(Line::Entry(line)),
        _ => name.text,
    };
    if name.is_empty() {
        return Err(line.remark("this variable has no name"));
    }
    Ok(Line::Variable(name, unquote(line.split_at(equals + 1).1)?))
}

/// Takes off the quotes around a whole value. Nothing inside is special.
fn unquote(value: Piece<'_>) -> Result<Piece<'_>, Remark> {
    let Some(quote) = value.text.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        return Ok(value);
    };
    match value.text[1..].split_once(quote) {
        Some((text, "")) => Ok(Piece { text, start: value.start + 1 }),
        Some((text, _)) => Err((value.split_at(text.len() + 2).1)
            .remark("nothing may follow the closing quote, not even a comment")),
        None => Err(value.split_at(1).0.remark("this quote is never closed")),
    }
}

/// Whether there is a `%` that no backslash escapes.
pub(super) fn has_cut(text: &str) -> bool {
    text.contains('%') && text.replace(r"\\", "").replace(r"\%", "").contains('%')
}

/// Splits at the first `%` into a command and its input, in which each further `%` ends a line.
pub(super) fn split_input(text: &str) -> (String, Option<String>) {
    let (mut command, mut input) = (String::new(), None::<String>);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        if c == '%' && input.is_none() {
            input = Some(String::new());
            continue;
        }
        let part = input.as_mut().unwrap_or(&mut command);
        match c {
            '%' => part.push('\n'),
            '\\' => match chars.next() {
                Some('%') => part.push('%'),
                other => part.extend(['\\'].into_iter().chain(other)),
            },
            _ => part.push(c),
        }
    }
    let end_line = |text: String| if text.ends_with('\n') { text } else { text + "\n" };
    (command, input.filter(|text| !text.is_empty()).map(end_line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percent_signs_are_read_as_cron_reads_them() {
        for (line, command, input) in [
            (r"echo '\%d'", "echo '%d'", None),
            ("cat%a%b", "cat", Some("a\nb\n")),
            (r"cat%50\%%%", "cat", Some("50%\n\n")),
            (r"printf a\nb \\%x", r"printf a\nb \\", Some("x\n")),
            ("cat%", "cat", None),
        ] {
            assert_eq!(split_input(line), (command.into(), input.map(String::from)), "{line}");
        }
    }

    #[test]
    fn variables_are_read_as_cron_reads_them() {
        for (text, expected) in [
            ("A=b", Some(("A", "b"))),
            ("\tA  =  b c # d  ", Some(("A", "b c # d"))),
            (r#"A = " b 'c' ""#, Some(("A", " b 'c' "))),
            ("'A B'=$HOME=x", Some(("A B", "$HOME=x"))),
            ("A=", Some(("A", ""))),
            ("@daily A=b run", None),
            ("* * * * * A=b run", None),
        ] {
            let read = match classify(Piece { text, start: 0 }).unwrap() {
                Line::Variable(name, value) => Some((name, value.text)),
                _ => None,
            };
            assert_eq!(read, expected, "{text}");
        }
    }
}
