//! A line that runs a command.

use super::dialect::Dialect;
use super::line::{self, Piece, split_input};
use super::schedule::{self, Start};
use super::settings::{Settings, Word};
use super::{percent, shell, surprises};
use crate::plan::source::Remark;

pub(super) struct JobLine<'a> {
    pub(super) start: Start,
    pub(super) schedule: Piece<'a>,
    pub(super) user: Option<Piece<'a>>,
    /// The command and its input, as they stand in the file.
    pub(super) written: Piece<'a>,
    pub(super) command: String,
    pub(super) stdin: Option<String>,
}

impl<'a> JobLine<'a> {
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
        if let Start::Cron(cron) = &start {
            warnings.extend(surprises::find(schedule, dialect, || cron.describe()));
        }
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
            check_user_column(written, settings, warnings)?;
        }

        let (command, stdin) = match Dialect::is_cronies(dialect) {
            true => split_input(written.text),
            false => (written.text.to_owned(), None),
        };
        if command.trim().is_empty() {
            return Err(line.remark("this line has no command"));
        }
        if Dialect::is_cronies(dialect) && command.contains(r"\\") {
            let message =
                r"`\\` reaches the shell as it is, as in cronie; Debian's cron makes it `\`";
            warnings.push(written.remark(message));
        }
        let is_cut = Dialect::is_cronies(dialect) && line::has_cut(written.text);
        if is_cut && percent::is_accident(&command, stdin.as_deref().unwrap_or("")) {
            let message = "the command ends at the first `%`, and the rest is its input";
            let remark = written.remark(message).help(r"for a percent sign, write `\%`");
            warnings.push(remark.help("BusyBox and supercronic do not cut there; see --dialect"));
        }
        Ok(Self { start, schedule, user, written, command, stdin })
    }
}

/// Without a dialect, the first word of a command could be a user, unless it is a program.
fn check_user_column(
    command: Piece,
    settings: &mut Settings,
    warnings: &mut Vec<Remark>,
) -> Result<(), Remark> {
    let (first, rest) = command.split_words(1);
    let name = first.text;
    // An account of a directory is written `name@domain` or `DOMAIN\name`.
    let could_be_a_name = !name.starts_with('\\')
        && name.chars().all(|c| c.is_alphanumeric() || r"._-@\".contains(c));
    let could_be_a_command = rest.text.starts_with(|c| !"-<>|&;%#".contains(c));
    if !(could_be_a_name && could_be_a_command) || shell::is_built_in(name) {
        return Ok(());
    }
    let as_user = format!("with --dialect system: the rest of the line runs as the user `{name}`");
    match settings.look_up(name) {
        Word::Program => Ok(()),
        Word::User => Err((first.remark("this line can be read in more than one way"))
            .help(as_user)
            .help(format!(
                "with --dialect cron: it runs a program `{name}`, which is not on the PATH"
            ))),
        // Files are often checked on another machine than the one that runs them.
        Word::Unknown => {
            let message = format!("`{name}` is neither a user nor a program on this machine");
            warnings.push(first.remark(message).help("it is taken for a program").help(as_user));
            Ok(())
        }
    }
}
