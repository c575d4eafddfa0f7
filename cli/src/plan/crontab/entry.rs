//! A line that runs a command.

use super::Dialect;
use super::line::{Piece, split_input};
use super::schedule::{self, Start};
use super::settings::Settings;
use crate::plan::source::Remark;

pub(super) struct Entry<'a> {
    pub(super) start: Start,
    pub(super) schedule: Piece<'a>,
    pub(super) user: Option<Piece<'a>>,
    /// The command and its input, as they stand in the file.
    pub(super) written: Piece<'a>,
    pub(super) command: String,
    pub(super) stdin: Option<String>,
}

impl<'a> Entry<'a> {
    pub(super) fn read(
        mut line: Piece<'a>,
        dialect: Option<Dialect>,
        settings: &mut Settings,
        warnings: &mut Vec<Remark>,
    ) -> Result<Self, Remark> {
        if line.text.starts_with('-') {
            let dash;
            (dash, line) = line.split_at(1);
            warnings.push(dash.remark("cronie's `-` has no effect: every run is logged"));
        }
        let (start, schedule, mut written) = schedule::split(line, dialect)?;
        let mut user = None;
        if dialect == Some(Dialect::System) {
            let (name, rest) = written.split_words(1);
            (user, written) = (Some(name), rest);
        }
        if let (option @ Piece { text: "-n", .. }, rest) = written.split_words(1) {
            warnings.push(option.remark("cronie's `-n` has no effect: no mail is sent"));
            written = rest;
        }
        if dialect.is_none() {
            refuse_user_column(written, settings)?;
        }

        let (command, stdin) = match dialect {
            Some(Dialect::Supercronic) => (written.text.to_owned(), None),
            _ => split_input(written.text),
        };
        if command.trim().is_empty() {
            return Err(line.remark("this line has no command"));
        }
        if dialect != Some(Dialect::Supercronic) && command.contains(r"\\") {
            let message =
                r"`\\` reaches the shell as it is, as in cronie; Debian's cron makes it `\`";
            warnings.push(written.remark(message));
        }
        if stdin.is_some() && command.ends_with('+') {
            let message = "the command ends at the first `%`, and the rest is its input";
            warnings.push(written.remark(message).help(r"for a date's format, write `\%`"));
        }
        Ok(Self { start, schedule, user, written, command, stdin })
    }
}

/// Refuses what looks like a line of a system crontab, unless its first word is a program too.
fn refuse_user_column(command: Piece, settings: &mut Settings) -> Result<(), Remark> {
    let (first, rest) = command.split_words(1);
    let could_be_a_name = first.text.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    let could_be_a_command = rest.text.starts_with(|c| !"-<>|&;%#".contains(c));
    if !(could_be_a_name && could_be_a_command && settings.is_only_a_user(first.text)) {
        return Ok(());
    }
    let name = first.text;
    Err((first.remark("this line can be read in more than one way"))
        .help(format!("with --dialect system: the rest of the line runs as the user `{name}`"))
        .help(format!("with --dialect cron: it runs a program `{name}`, which is not on the PATH")))
}
