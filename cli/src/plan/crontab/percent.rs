//! Cron ends a command at the first `%`. Few authors know, so most cuts are accidents.

use super::shell;

/// Programs that are given their input in this way on purpose.
const READERS: [&str; 17] = [
    "cat", "ed", "ftp", "logger", "mail", "mailx", "mariadb", "mutt", "mysql", "nc", "psql",
    "sendmail", "sftp", "sqlite3", "tee", "wall", "write",
];
/// Programs whose input is commands, unless they are given a script or a command to run.
const SHELLS: [&str; 3] = ["bash", "sh", "ssh"];
/// Programs whose input is always commands.
const QUEUES: [&str; 2] = ["at", "batch"];
/// Programs that read no input.
const DEAF: [&str; 14] = [
    "cd", "cp", "date", "echo", "expr", "find", "ls", "mkdir", "mv", "printf", "rm", "stat",
    "touch", "wget",
];
/// What belongs in a command, and seldom in its input.
const SHELL_SYNTAX: [&str; 6] = [" >", "2>&1", " | ", "&&", "$(", "`"];
/// How a command line tends to end, and a message or a query does not.
const REDIRECTIONS: [&str; 4] = ["> /", ">/dev/", "< /", "2>&1"];

/// Whether it is unlikely that `command` was meant to end where it does, with the rest as `input`.
pub(super) fn is_accident(command: &str, input: &str) -> bool {
    let line = shell::scan(command, None);
    if line.has_comment {
        return false;
    }
    let word = command.rsplit([' ', '\t']).next().unwrap_or("");
    if line.is_unfinished || input.is_empty() || is_mid_word(word, input) {
        return true;
    }
    if line.calls().any(takes_commands) {
        return false;
    }
    let programs = || line.programs().map(file_name);
    if programs().any(|program| READERS.contains(&program)) {
        return input.lines().count() == 1 && REDIRECTIONS.iter().any(|it| input.contains(it));
    }
    let is_percentage =
        word.ends_with(|c: char| c.is_ascii_digit()) && input.starts_with([' ', '\t']);
    let mut later_words = input.lines().next().unwrap_or("").split([' ', '\t']).skip(1);
    is_percentage
        || programs().all(|program| DEAF.contains(&program))
        || input.lines().any(is_format)
        || SHELL_SYNTAX.iter().any(|syntax| input.contains(syntax))
        || later_words.any(|word| word.len() > 1 && word.starts_with(['-', '/']))
}

/// Whether the `%` between `word` and `input` is part of a format, a password or a URL.
fn is_mid_word(word: &str, input: &str) -> bool {
    let is_percent_encoded = matches!(
        input.as_bytes(),
        [b'2'..=b'7', b'0'..=b'9' | b'A'..=b'F', next, ..] if next.is_ascii_alphabetic()
    );
    word.starts_with('+')
        || word.strip_prefix("-p").is_some_and(|password| password.contains(char::is_alphabetic))
        || word.contains("://")
        || word.contains("password=")
        || word.len() > 1 && word.ends_with(['=', '-', '_', '/', '.', ':', '+'])
        || !word.is_empty() && is_percent_encoded
}

/// Whether a program, with these arguments, reads commands from its input.
fn takes_commands(call: &[&str]) -> bool {
    let [program, arguments @ ..] = call else { return false };
    let program = file_name(program);
    // A script, or ssh's host and command. What follows an option of ssh may be its value.
    let operands = call.iter().zip(arguments).filter(|(before, word)| {
        let is_value = before.ends_with('>') || program == "ssh" && before.starts_with('-');
        !(is_value || word.starts_with('-') || word.contains('>'))
    });
    QUEUES.contains(&program)
        || SHELLS.contains(&program) && operands.count() <= usize::from(program == "ssh")
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// Such as what follows the sign in `%d` or `%Y-`. A lone `y` or `n` answers a question.
fn is_format(line: &str) -> bool {
    let letters = line.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(line.len());
    letters == 1 && !["y", "Y", "n", "N", "q"].contains(&line) && !line.starts_with("I ")
}
