//! What a command's environment has more, and less, than the daemon's.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::sync::Arc;

use super::Setting;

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

/// The daemon's own: its store, its token, and its line to systemd.
pub(super) const WITHHELD: [&str; 5] =
    ["CAMPANILE_STORE", "CAMPANILE_TOKEN", "NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC"];

/// The names of [`WITHHELD`], any other token of ours, and the store's URL under any name.
pub(super) fn withheld(store_url: &str) -> Vec<OsString> {
    let mut names = Vec::from(WITHHELD.map(OsString::from));
    for (name, value) in std::env::vars_os() {
        if names.contains(&name) {
            continue;
        }
        if is_token(&name) {
            names.push(name);
        } else if value == store_url {
            tracing::info!("commands will not inherit ${}: it is the store's URL", name.display());
            names.push(name);
        }
    }
    names
}

fn is_token(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| name.starts_with("CAMPANILE_") && name.ends_with("_TOKEN"))
}
