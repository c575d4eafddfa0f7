//! What a command's environment has more, and less, than the daemon's.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::sync::Arc;

use parking_lot::RwLock;

use super::setting::Setting;

pub(crate) const DEFAULT_SHELL: &str = "/bin/sh";
/// The `PATH` with which cron starts a command.
const CRON_PATH: &str = "/usr/bin:/bin";

/// The daemon's store, its token, and its line to systemd.
pub(super) const DAEMON_ONLY: [&str; 5] =
    ["CAMPANILE_STORE", "CAMPANILE_TOKEN", "NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC"];
/// Where the store's driver finds credentials that its URL leaves out.
const STORE_CREDENTIALS: [&str; 3] = ["PGPASSWORD", "PGPASSFILE", "PGSSLKEY"];
/// A job of another user may ask for these by name. That must not take them from all other jobs.
const NEVER_SECRET: [&str; 8] =
    ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER"];

/// All of one command's variables.
pub(super) type Environment = BTreeMap<OsString, OsString>;

pub(crate) type Variable = (String, Setting);

/// The variables that a file sets for one command. A later one replaces an earlier one.
pub(crate) struct Variables {
    /// Those of the whole file, which its jobs share.
    pub(crate) file: Arc<[Variable]>,
    /// How many of those apply. In a crontab, they are the ones above the command.
    pub(crate) visible: usize,
    pub(crate) own: Vec<Variable>,
}

impl Variables {
    pub(crate) fn in_force(&self) -> BTreeMap<&str, &Setting> {
        let all = self.file[..self.visible].iter().chain(&self.own);
        all.map(|(name, value)| (name.as_str(), value)).collect()
    }
}

/// Which of the daemon's variables reach a command that does not name them.
pub(crate) struct Inheritance {
    /// Those that the operator passes to every command.
    passed: Vec<(String, OsString)>,
    /// It only grows: a variable stays in the daemon's environment when its job is removed.
    withheld: RwLock<BTreeSet<OsString>>,
    store_url: String,
}

impl Inheritance {
    pub(crate) fn new(store_url: &str, passed: &[String]) -> Self {
        let look_up = |name: &String| {
            let value = std::env::var_os(name);
            if value.is_none() {
                tracing::warn!("--pass-env names ${name}, which is not set");
            }
            Some((name.clone(), value?))
        };
        let passed = passed.iter().filter_map(look_up).collect();
        Self { passed, withheld: RwLock::default(), store_url: store_url.to_owned() }
    }

    /// Withholds the daemon's own secrets, and the variables from which a file takes its `secrets`.
    /// The log names those that were not withheld before.
    pub(crate) fn withhold<'a>(&self, secrets: impl IntoIterator<Item = &'a str>) {
        let is_ordinary = |name: &str| NEVER_SECRET.contains(&name) || name.starts_with("LC_");
        let secrets = secrets.into_iter().filter(|name| !is_ordinary(name));
        let secrets: BTreeSet<_> = secrets.chain(DAEMON_ONLY).chain(STORE_CREDENTIALS).collect();
        let mut added = BTreeSet::new();
        for (name, value) in std::env::vars_os() {
            let text = name.to_string_lossy().into_owned();
            let is_token = text.starts_with("CAMPANILE_") && text.ends_with("_TOKEN");
            let is_secret = is_token || secrets.contains(&*text) || value == *self.store_url;
            let is_passed = self.passed.iter().any(|(passed, _)| *passed == text);
            if is_secret && !is_passed && self.withheld.write().insert(name) {
                added.insert(text);
            }
        }
        if !added.is_empty() {
            let names = Vec::from_iter(added).join(",");
            tracing::info!(names, "withheld from commands that do not name them; see --pass-env");
        }
    }

    /// For a command of the daemon's own user: all that is not withheld.
    pub(super) fn hand_down(&self) -> Environment {
        let withheld = self.withheld.read();
        std::env::vars_os().filter(|(name, _)| !withheld.contains(name)).collect()
    }

    /// For a command of another user: what cron would give it, and what is passed to all.
    pub(super) fn start_afresh(&self) -> Environment {
        let cron = [("SHELL".into(), DEFAULT_SHELL.into()), ("PATH".into(), CRON_PATH.into())];
        let passed = self.passed.iter().map(|(name, value)| (name.into(), value.clone()));
        cron.into_iter().chain(passed).collect()
    }
}
