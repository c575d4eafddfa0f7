//! The choices for a fire that is too late.

use std::fmt;
use std::str::FromStr;

use super::ScheduleError;
use super::text::{list, nearest, quoted, serde_as_text};

/// What a trigger does about occurrences that are later than its misfire threshold.
///
/// Quartz's own words for its instructions, such as `do-nothing` and `ignore`, are read too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Misfire {
    /// `fire-once`: the latest missed occurrence runs now, and the schedule keeps its phase.
    #[default]
    FireOnce,
    /// `skip`: nothing runs until the next occurrence.
    Skip,
    /// `fire-all`: every missed occurrence runs, in order.
    FireAll,
    /// `restart-with-existing-count`: a fixed interval fires now and counts from now. No fire of
    /// its repeat count is lost.
    RestartWithExistingCount,
    /// `restart-with-remaining-count`: a fixed interval fires now and counts from now. The
    /// intervals that were missed come off its repeat count.
    RestartWithRemainingCount,
    /// `fire-now`: Quartz's instruction 1. A repeating fixed interval restarts with its remaining
    /// count; anything else fires once.
    FireNow,
    /// `smart`: Quartz's default. An endless fixed interval skips, a counted one restarts with its
    /// existing count, and anything else fires once.
    Smart,
}

const QUARTZ_NAMES: [(&str, Misfire); 7] = [
    ("ignore", Misfire::FireAll),
    ("fire-once-now", Misfire::FireOnce),
    ("do-nothing", Misfire::Skip),
    ("now-with-existing-count", Misfire::RestartWithExistingCount),
    ("now-with-remaining-count", Misfire::RestartWithRemainingCount),
    ("next-with-existing-count", Misfire::Skip),
    ("next-with-remaining-count", Misfire::Skip),
];

impl Misfire {
    /// Every choice.
    pub const ALL: &[Self] = &[
        Self::FireOnce,
        Self::Skip,
        Self::FireAll,
        Self::RestartWithExistingCount,
        Self::RestartWithRemainingCount,
        Self::FireNow,
        Self::Smart,
    ];

    /// Its name in files, JSON and listings.
    pub fn name(self) -> &'static str {
        match self {
            Self::FireOnce => "fire-once",
            Self::Skip => "skip",
            Self::FireAll => "fire-all",
            Self::RestartWithExistingCount => "restart-with-existing-count",
            Self::RestartWithRemainingCount => "restart-with-remaining-count",
            Self::FireNow => "fire-now",
            Self::Smart => "smart",
        }
    }
}

impl FromStr for Misfire {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        let ours = Self::ALL.iter().map(|&misfire| (misfire.name(), misfire));
        let mut known = ours.clone().chain(QUARTZ_NAMES);
        known.find(|(name, _)| *name == text).map(|(_, misfire)| misfire).ok_or_else(|| {
            let names = ours.map(|(name, _)| name);
            let hint = match nearest(text, names.clone().chain(QUARTZ_NAMES.map(|(name, _)| name)))
            {
                Some(name) => format!("did you mean {name}?"),
                None => format!("there are {}", list(names)),
            };
            let message = format!("unknown misfire policy {}; {hint}", quoted(text));
            ScheduleError::new(message).at(0..text.len())
        })
    }
}

impl fmt::Display for Misfire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

serde_as_text!(Misfire, "a misfire policy like \"fire-once\"");
