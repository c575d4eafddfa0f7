//! The colour that each state is shown in.

use campanile::Outcome;
use campanile::inspect::{BatchState, JobState, NodeState, Severity, StepState, TriggerState};

/// Displays as its class in the style sheet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tone {
    Good,
    Bad,
    Warn,
    Busy,
    Calm,
    Coming,
}

impl std::fmt::Display for Tone {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Warn => "warn",
            Self::Busy => "busy",
            Self::Calm => "calm",
            Self::Coming => "coming",
        })
    }
}

pub(super) trait Toned {
    fn tone(&self) -> Tone;
}

impl Toned for Outcome {
    fn tone(&self) -> Tone {
        match self {
            _ if self.is_failure() => Tone::Bad,
            Self::Succeeded => Tone::Good,
            Self::Running => Tone::Busy,
            Self::Missed => Tone::Warn,
            _ => Tone::Calm,
        }
    }
}

impl Toned for TriggerState {
    fn tone(&self) -> Tone {
        match self {
            Self::Active => Tone::Good,
            Self::Running => Tone::Busy,
            Self::Blocked | Self::Paused | Self::Unattended | Self::Orphaned => Tone::Warn,
            Self::Overdue | Self::Unreadable => Tone::Bad,
            _ => Tone::Calm,
        }
    }
}

impl Toned for JobState {
    fn tone(&self) -> Tone {
        match self {
            Self::Succeeded => Tone::Good,
            Self::Running => Tone::Busy,
            Self::Retrying | Self::Paused | Self::Unattended | Self::Orphaned => Tone::Warn,
            Self::Dead | Self::Unreadable => Tone::Bad,
            _ => Tone::Calm,
        }
    }
}

impl Toned for BatchState {
    fn tone(&self) -> Tone {
        match self {
            Self::Succeeded => Tone::Good,
            Self::Open | Self::Running => Tone::Busy,
            Self::Cancelling => Tone::Warn,
            Self::Failed | Self::Unreadable => Tone::Bad,
            _ => Tone::Calm,
        }
    }
}

impl Toned for StepState {
    fn tone(&self) -> Tone {
        match self {
            Self::Succeeded => Tone::Good,
            Self::Active => Tone::Busy,
            Self::Failed => Tone::Bad,
            _ => Tone::Calm,
        }
    }
}

impl Toned for NodeState {
    fn tone(&self) -> Tone {
        match self {
            Self::Live => Tone::Good,
            Self::Standby | Self::Draining => Tone::Warn,
            Self::Silent | Self::Dead | Self::Unreadable => Tone::Bad,
            _ => Tone::Calm,
        }
    }
}

impl Toned for Severity {
    fn tone(&self) -> Tone {
        match self {
            Self::Error => Tone::Bad,
            Self::Warning => Tone::Warn,
            _ => Tone::Calm,
        }
    }
}
