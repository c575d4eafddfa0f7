//! Zone data on this machine that is newer than the data in use, and what it would change.

use std::path::PathBuf;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::data::{self, Release};

const COMPARED: SignedDuration = SignedDuration::from_hours(366 * 24);

/// A release that this machine has installed, and that is newer than the one in use.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct NewerZoneData {
    pub version: String,
    pub folder: PathBuf,
}

/// A stretch of time in which a newer release sets the clocks of a zone differently.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Shift {
    pub zone: &'static str,
    pub from: Timestamp,
    /// Exclusive.
    pub until: Timestamp,
    /// How far the newer data puts the clocks ahead.
    pub by: SignedDuration,
}

impl NewerZoneData {
    /// Reads one line of one file.
    pub fn on_this_host() -> Option<Self> {
        let folder = data::host_folder();
        let version = data::version_in(&folder).filter(|it| **it > *data::version())?;
        Some(Self { version, folder })
    }

    /// What it changes in the year from `now`. This reads the file of every zone.
    pub fn shifts(&self, now: Timestamp) -> Result<Vec<Shift>, String> {
        let zones = Release::read(&self.folder, self.version.clone())?.zones;
        let known = zones.values().filter_map(|(name, newer)| Some((data::get(name)?, newer)));
        // UTC has no rules to change. A container's file of that name may hold its host's zone.
        let changeable = known.filter(|((name, _), _)| !name.ends_with("UTC"));
        Ok(changeable.flat_map(|((name, ours), newer)| compare(name, &ours, newer, now)).collect())
    }
}

fn compare(zone: &'static str, ours: &TimeZone, newer: &TimeZone, now: Timestamp) -> Vec<Shift> {
    let end = now + COMPARED;
    let changes = [ours, newer].into_iter().flat_map(|rules| {
        rules.following(now).map(|change| change.timestamp()).take_while(|at| *at < end)
    });
    let mut edges: Vec<_> = changes.chain([now, end]).collect();
    edges.sort();
    edges.dedup();
    let shift = |pair: &[Timestamp]| {
        let by = newer.to_offset(pair[0]).duration_since(ours.to_offset(pair[0]));
        (!by.is_zero()).then(|| Shift { zone, from: pair[0], until: pair[1], by })
    };
    edges.windows(2).filter_map(shift).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_that_gives_up_summer_time_is_shifted_for_the_summer() {
        let at = |text: &str| format!("2027-{text}:00Z").parse::<Timestamp>().unwrap();
        let rules = |text| TimeZone::posix(text).unwrap();
        let (ours, newer) = (rules("CET-1CEST,M3.5.0,M10.5.0/3"), rules("CET-1"));
        let (from, until, by) =
            (at("03-28T01:00"), at("10-31T01:00"), -SignedDuration::from_hours(1));
        let summer = Shift { zone: "Europe/Rome", from, until, by };
        assert_eq!(compare("Europe/Rome", &ours, &newer, at("01-01T00:00")), [summer]);
        assert_eq!(compare("Europe/Rome", &ours, &ours, at("01-01T00:00")), []);
    }
}
