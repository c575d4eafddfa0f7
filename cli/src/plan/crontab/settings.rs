//! The variables of a crontab, as they stand at one line.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::Duration;

use campanile::schedule::Zone;

use super::line::Piece;
use crate::plan::check_path;
use crate::plan::source::Remark;
use crate::task::{DEFAULT_SHELL, Setting, User, Variable};

/// Variables that speak to cron itself. They do not make one command into two jobs.
const FOR_CRON: [&str; 4] = ["CRON_TZ", "RANDOM_DELAY", "MAILTO", "MAILFROM"];

#[derive(Default)]
pub(super) struct Settings {
    /// Every assignment so far, in order.
    pub(super) variables: Vec<Variable>,
    pub(super) zone: Option<Zone>,
    pub(super) jitter: Duration,
    /// Equal at two lines whose commands see the same values.
    pub(super) fingerprint: u64,
    values: HashMap<String, String>,
    hasher: RandomState,
    set_for_cron: HashSet<String>,
    /// What `look_up` has said under the present `PATH`.
    words: HashMap<String, Word>,
}

/// What a word names on this machine.
#[derive(Clone, Copy)]
pub(super) enum Word {
    /// A program on the `PATH`, and perhaps a user too.
    Program,
    User,
    Unknown,
}

impl Settings {
    pub(super) fn set(
        &mut self,
        name: &str,
        value: Piece,
        warnings: &mut Vec<Remark>,
    ) -> Result<(), Remark> {
        let text = value.text;
        let mut warn = |message: &str| warnings.push(value.remark(format!("{name} {message}")));
        match name {
            "CRON_TZ" | "TZ" if value.words().count() > 2 => {
                let help = "set CRON_TZ on a line of its own, above the schedule";
                return Err(value.remark("a schedule cannot follow a zone on its line").help(help));
            }
            "CRON_TZ" if text.is_empty() => self.zone = None,
            "CRON_TZ" => self.zone = Some(text.parse().map_err(|error| value.remark(error))?),
            "RANDOM_DELAY" => {
                let minutes = text.parse::<u64>().ok().filter(|minutes| *minutes <= 24 * 60);
                let minutes = minutes.ok_or_else(|| value.remark("expected 0 to 1440 minutes"))?;
                self.jitter = Duration::from_secs(minutes * 60);
            }
            "SHELL" | "HOME" if text.is_empty() => {
                return Err(value.remark(format!("{name} cannot be empty")));
            }
            "SHELL" | "HOME" => _ = check_path(text).map_err(|why| value.remark(why))?,
            "MLS_LEVEL" => return Err(value.remark("commands cannot be given an SELinux context")),
            "LOGNAME" | "USER" => {
                warn("is ignored: a variable does not change who runs a command");
                return Ok(());
            }
            "MAILTO" | "MAILFROM" | "CONTENT_TYPE" | "CONTENT_TRANSFER_ENCODING"
                if !text.is_empty() =>
            {
                warn("has no effect: no mail is sent, and output goes to the log and to history");
            }
            "TZ" if self.zone.is_none() => warn("reaches commands only; schedules follow CRON_TZ"),
            "PATH" if text.contains('$') => warn("is taken as it is: cron does not expand `$`"),
            _ => {}
        }
        if name == "PATH" {
            self.words = HashMap::new();
        }
        self.variables.push((name.to_owned(), Setting::Plain(text.to_owned())));
        if FOR_CRON.contains(&name) {
            self.set_for_cron.insert(name.to_owned());
        } else {
            let old = self.values.insert(name.to_owned(), text.to_owned());
            for value in old.as_deref().into_iter().chain([text]) {
                self.fingerprint ^= self.hasher.hash_one((name, value));
            }
        }
        Ok(())
    }

    pub(super) fn shell(&self) -> &str {
        self.values.get("SHELL").map_or(DEFAULT_SHELL, String::as_str)
    }

    /// Where a command starts. Service accounts often have a home that does not exist.
    pub(super) fn home(&self, user: Option<&User>) -> PathBuf {
        let account = || user.map(|user| user.home.clone()).or_else(std::env::home_dir);
        let set = self.values.get("HOME").map(PathBuf::from);
        set.or_else(|| account().filter(|home| home.is_dir())).unwrap_or_else(|| "/".into())
    }

    /// Whether the file has set a variable so far.
    pub(super) fn is_set(&self, name: &str) -> bool {
        self.values.contains_key(name) || self.set_for_cron.contains(name)
    }

    pub(super) fn look_up(&mut self, name: &str) -> Word {
        if !self.words.contains_key(name) {
            let word = match () {
                _ if self.has_program(name) => Word::Program,
                _ if User::exists(name) => Word::User,
                _ => Word::Unknown,
            };
            self.words.insert(name.to_owned(), word);
        }
        self.words[name]
    }

    fn has_program(&self, name: &str) -> bool {
        let path = self.values.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
        std::env::split_paths(&path.unwrap_or_default()).any(|folder| folder.join(name).is_file())
    }
}
