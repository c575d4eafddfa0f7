//! A key for a line that has no name: readable, lasting, and silent about arguments.

use uuid::Uuid;

use super::shell;

const MAX_NAME_CHARS: usize = 40;
/// Commands that only prepare for the real one.
const PRELUDES: [&str; 13] = [
    "cd", "test", "[", "[[", "command", ".", "source", "export", "set", "umask", "sleep", "for",
    "fi",
];

/// Such as `backup.sh-3f9a01c2d4`, in the user's group if the line names a user.
///
/// Stores hold pauses and history under these keys, so the result must never change.
pub(super) fn derive(user: Option<&str>, command: &str) -> String {
    let identity = format!("{}\n{command}", user.unwrap_or(""));
    let digest = Uuid::new_v5(&Uuid::NAMESPACE_OID, identity.as_bytes()).simple().to_string();
    let group = user.map(|user| format!("{user}/")).unwrap_or_default();
    format!("{group}{}-{}", program(command).unwrap_or("command"), &digest[..10])
}

/// The file name of the first program that does the line's real work.
fn program(line: &str) -> Option<&str> {
    // Cron's `%` ends it in every dialect, so that the dialect does not change a key.
    let line = shell::scan(line, Some('%'));
    let mut programs = line.programs();
    let word = programs.find(|word| !PRELUDES.contains(word))?.split(['<', '>']).next()?;
    let name = word.trim_matches(['"', '\'']).rsplit('/').next()?;
    let plain = name.chars().all(|c| c.is_alphanumeric() || "._-+".contains(c));
    let is_path = !word.contains(['(', '`', ' ']);
    let name = &name[..name.floor_char_boundary(MAX_NAME_CHARS)];
    (plain && is_path && !name.is_empty()).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_is_the_program_and_never_an_argument() {
        for (line, name) in [
            ("/opt/bin/backup.sh --password hunter2", Some("backup.sh")),
            ("PGPASSWORD='a b;c' pg_dump shop", Some("pg_dump")),
            ("KEY=$(vault read a; echo b) sync-files", Some("sync-files")),
            ("cd /srv/app 2>&1 && ./manage.py clear", Some("manage.py")),
            (
                "[ -x /usr/sbin/x ] && if [ $(date +\\%d) -le 7 ]; then /bin/scrub; fi",
                Some("scrub"),
            ),
            ("\"$HOME/bin/café\">log", Some("café")),
            ("mail joe%secret", Some("mail")),
            ("wall%secret", Some("wall")),
            ("cd /tmp # then; secret", None),
            ("$(cat /run/secret)", None),
        ] {
            assert_eq!(program(line), name, "{line}");
        }
    }

    #[test]
    fn keys_never_change() {
        assert_eq!(derive(None, "/opt/backup.sh --all"), "backup.sh-a48b0958fb");
        assert_eq!(derive(Some("root"), "/opt/backup.sh --all"), "root/backup.sh-adb79981e7");
    }
}
