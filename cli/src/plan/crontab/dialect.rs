//! The formats of crontabs.

use std::path::Path;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Dialect {
    /// A user's crontab, as cronie and Debian's cron read it
    Cron,
    /// /etc/crontab and /etc/cron.d: a user stands before the command
    System,
    /// An optional year, or seconds and a year; `%` is an ordinary character
    Supercronic,
    /// BusyBox's crond, as on Alpine: `%` is an ordinary character
    Busybox,
}

impl Dialect {
    /// The dialect that cron reads a file in because of where it is. The `etc` may be that of an
    /// image or a package that is being put together.
    pub(crate) fn of_path(path: &Path) -> Option<Self> {
        let is_system = |path: &Path| {
            path.ends_with("etc/crontab")
                || path.parent().is_some_and(|it| it.ends_with("etc/cron.d"))
        };
        // A link counts both where it stands and where it leads.
        let paths = [std::path::absolute(path), path.canonicalize()];
        paths.iter().flatten().any(|path| is_system(path)).then_some(Self::System)
    }

    /// Whether cronie's grammar holds, in which `%` ends a command. So it does if none is named.
    pub(super) fn is_cronies(dialect: Option<Self>) -> bool {
        matches!(dialect, None | Some(Self::Cron | Self::System))
    }
}
