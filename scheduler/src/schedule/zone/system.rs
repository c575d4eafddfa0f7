//! The zone that this machine is set to.

use std::path::{Path, PathBuf};
use std::{env, fs, iter};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::data;
use super::named::Zone;
use crate::schedule::ScheduleError;
use crate::schedule::text::quoted;

const LOCAL_TIME: &str = "/etc/localtime";
/// Long enough to take in both seasons: in winter, London looks like UTC.
const COMPARED: SignedDuration = SignedDuration::from_hours(366 * 24);

impl Zone {
    /// The zone that this machine is set to, by `TZ` or the system's own setting.
    ///
    /// Only the name is taken from the machine. It is an error if the setting has no IANA name, or
    /// if the machine's clock, as `date` shows it, has differed from that zone's within a year.
    pub fn system() -> Result<Self, ScheduleError> {
        let tz = env::var_os("TZ").map(|it| it.to_string_lossy().into_owned());
        let setting = tz.as_deref().map(|it| it.strip_prefix(':').unwrap_or(it));
        let zone = named(setting).and_then(|zone| {
            let shown = shown_by_date(setting);
            shown.map_or(Ok(()), |shown| check_agreement(&zone, &shown)).map(|()| zone)
        });
        zone.map_err(|why| {
            let source = tz.map_or(LOCAL_TIME.into(), |it| format!("TZ={}", quoted(&it)));
            ScheduleError::new(format!(
                "cannot tell this machine's time zone from {source} ({why}); \
                 set TZ to a name like Europe/Rome"
            ))
        })
    }
}

fn named(setting: Option<&str>) -> Result<Zone, String> {
    match (TimeZone::try_system(), setting) {
        (Ok(zone), _) => Zone::named_like(&zone).map_err(|error| error.to_string()),
        // The C library, and so cron, reads a machine without any setting as UTC.
        (Err(_), None) if cfg!(unix) && !Path::new(LOCAL_TIME).exists() => Ok(Zone::utc()),
        (Err(_), Some(name)) => name.parse().map_err(|error: ScheduleError| error.to_string()),
        (Err(error), None) => Err(error.to_string()),
    }
}

/// The rules that the C library takes from the setting. It reads the file, whatever that is called.
///
/// `None` on a machine without zone files, where `TZ` can only be meant for this program.
fn shown_by_date(setting: Option<&str>) -> Option<TimeZone> {
    let folder = data::host_folder();
    let file = setting.map_or(PathBuf::from(LOCAL_TIME), |name| folder.join(name));
    match fs::read(file) {
        Ok(bytes) => TimeZone::tzif("local", &bytes).ok(),
        Err(_) if folder.join("Europe").is_dir() => {
            Some(TimeZone::posix(setting?).unwrap_or(TimeZone::UTC))
        }
        Err(_) => None,
    }
}

/// A container that mounts the host's `/etc/localtime` over its own link overwrites the link's
/// target, and so has a file named UTC with another zone in it.
fn check_agreement(zone: &Zone, shown: &TimeZone) -> Result<(), String> {
    let (ours, now) = (zone.time_zone(), Timestamp::now());
    let since = now - COMPARED;
    let changes = [ours, shown].into_iter().flat_map(|zone| {
        zone.following(since).map(|change| change.timestamp()).take_while(|at| *at < now)
    });
    let mut instants = iter::once(now).chain(changes).chain([since]);
    instants.find(|at| ours.to_offset(*at) != shown.to_offset(*at)).map_or(Ok(()), |at| {
        Err(format!(
            "it is named {zone}, which is at {} on {}, but `date` gives {}: \
             the zone's file is missing, out of date, or another zone's",
            ours.to_offset(at),
            at.strftime("%F"),
            shown.to_offset(at)
        ))
    })
}
