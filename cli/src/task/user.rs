//! The account that a command runs under.

use std::ffi::CString;
use std::io;
use std::path::PathBuf;

use nix::unistd::{self, Gid, Uid};

pub(crate) struct User {
    pub(crate) name: String,
    pub(crate) home: PathBuf,
    uid: Uid,
    gid: Gid,
    groups: Vec<Gid>,
}

impl User {
    /// The account of that name, if this process can become it.
    pub(crate) fn named(name: &str) -> Result<Self, String> {
        let failed = |error| format!("cannot look up the user `{name}`: {error}");
        let unknown = || format!("there is no user `{name}` on this machine");
        let account = unistd::User::from_name(name).map_err(failed)?.ok_or_else(unknown)?;
        let ours = Uid::effective();
        if account.uid != ours && !ours.is_root() {
            return Err(format!("only root can run a command as `{name}`"));
        }
        let groups = groups_of(&CString::new(name).map_err(|_| unknown())?, account.gid);
        let unistd::User { name, dir: home, uid, gid, .. } = account;
        Ok(Self { name, home, uid, gid, groups: groups.map_err(failed)? })
    }

    pub(crate) fn exists(name: &str) -> bool {
        matches!(unistd::User::from_name(name), Ok(Some(_)))
    }

    /// Whether it is the account that the daemon runs under.
    pub(super) fn is_ours(&self) -> bool {
        self.uid == Uid::effective()
    }

    /// Becomes this user for good. It makes system calls only, so a forked child may call it.
    pub(super) fn assume(&self) -> io::Result<()> {
        set_groups(&self.groups)?;
        unistd::setgid(self.gid)?;
        Ok(unistd::setuid(self.uid)?)
    }
}

#[cfg(not(target_vendor = "apple"))]
use unistd::{getgrouplist as groups_of, setgroups as set_groups};

#[cfg(target_vendor = "apple")]
fn groups_of(_: &std::ffi::CStr, primary: Gid) -> nix::Result<Vec<Gid>> {
    Ok(vec![primary])
}

/// macOS keeps group lists elsewhere, and a command must not keep root's.
#[cfg(target_vendor = "apple")]
fn set_groups(_: &[Gid]) -> nix::Result<()> {
    Err(nix::Error::ENOTSUP)
}
