//! Cron ends a command at the first `%`. Few authors know, so most cuts are accidents.

use super::shell;

/// Programs that are given their input in this way on purpose.
const READERS: [&str; 22] = [
    "at", "bash", "batch", "cat", "ed", "ftp", "logger", "mail", "mailx", "mariadb", "mutt",
    "mysql", "nc", "psql", "sendmail", "sftp", "sh", "sqlite3", "ssh", "tee", "wall", "write",
];
/// Programs that read no input.
const DEAF: [&str; 14] = [
    "cd", "cp", "date", "echo", "expr", "find", "ls", "mkdir", "mv", "printf", "rm", "stat",
    "touch", "wget",
];
/// What belongs in a command, and seldom in its input.
const SHELL_SYNTAX: [&str; 6] = [" >", "2>&1", " | ", "&&", "$(", "`"];

/// Whether it is unlikely that `command` was meant to end where it does, with the rest as `input`.
pub(super) fn is_accident(command: &str, input: &str) -> bool {
    let line = shell::scan(command, None);
    if line.has_comment {
        return false;
    }
    // The word that the `%` was written into.
    let word = command.rsplit([' ', '\t']).next().unwrap_or("");
    let is_mid_word = word.starts_with('+')
        || word.contains("://")
        || word.len() > 1 && word.ends_with(['=', '-', '_', '/', '.', ':', '+']);
    if line.is_unfinished || is_mid_word || input.is_empty() {
        return true;
    }
    let programs = || line.programs().map(|word| word.rsplit('/').next().unwrap_or(word));
    let is_percentage =
        word.ends_with(|c: char| c.is_ascii_digit()) && input.starts_with([' ', '\t']);
    !programs().any(|program| READERS.contains(&program))
        && (is_percentage
            || programs().all(|program| DEAF.contains(&program))
            || input.lines().any(is_format)
            || SHELL_SYNTAX.iter().any(|syntax| input.contains(syntax)))
}

/// Such as what follows the sign in `%d` or `%Y-`. A lone `y` or `n` answers a question.
fn is_format(line: &str) -> bool {
    let letters = line.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(line.len());
    letters == 1 && !["y", "Y", "n", "N", "q"].contains(&line) && !line.starts_with("I ")
}
