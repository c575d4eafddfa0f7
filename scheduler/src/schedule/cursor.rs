//! Places on a timetable.

use std::borrow::Borrow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::handled::Handled;
use super::units::{Micros, instant};

/// How far a trigger has got. Only its [`Timetable`](super::Timetable) moves it.
///
/// It is stored by position, so fields and variants keep their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cursor<P = Progress> {
    pub(super) position: Position<P>,
    /// Beat 0 of an interval, which gives the phase. Other schedules leave it at zero.
    pub(super) anchor: Micros,
    /// How much of a repeat count was used up before the anchor, when a misfire moved it.
    pub(super) spent: u32,
    /// Fires so far. Only schedules with a repeat count keep it.
    pub(super) fired: u32,
}

/// A cursor as a record keeps it. Few have any [`Progress`], which would make every record a
/// quarter larger.
pub(crate) type StoredCursor = Cursor<Box<Progress>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Position<P = Progress> {
    RunOut,
    Next(Micros),
    AwaitingRun,
    /// Of a timing whose days a calendar decides.
    Moving(P),
}

/// How far a timing whose days a calendar decides has got, by its nominal instants too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(super) next: Option<Landing>,
    /// No nominal instant before this is made up for. `None` if there is none to come.
    pub(super) owed_from: Option<Micros>,
    /// What has run or been dropped, and what landed before the trigger began.
    pub(super) handled: Handled,
    /// Whether anything has run or been dropped. Until then, all that lands in the future runs.
    pub(super) has_begun: bool,
}

impl Progress {
    pub const FRESH: Self =
        Self { next: None, owed_from: None, handled: Handled::NOTHING, has_begun: false };
}

/// A fire, and the first and last of the nominal instants that it stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Landing {
    pub at: Micros,
    pub earliest: Micros,
    pub latest: Micros,
}

impl Landing {
    /// `None` if there is no nominal instant.
    pub fn of(at: Micros, nominals: impl IntoIterator<Item = Micros>) -> Option<Self> {
        let each = nominals.into_iter().map(|it| Self { at, earliest: it, latest: it });
        each.reduce(|a, b| Self {
            at,
            earliest: a.earliest.min(b.earliest),
            latest: a.latest.max(b.latest),
        })
    }
}

impl Cursor {
    pub(super) fn anchored(anchor: Micros) -> Self {
        Self { position: Position::RunOut, anchor, spent: 0, fired: 0 }
    }

    pub(super) fn progress(self) -> Progress {
        match self.position {
            Position::Moving(progress) => progress,
            _ => Progress::FRESH,
        }
    }

    pub(super) fn with_progress(self, progress: Progress) -> Self {
        Self { position: Position::Moving(progress), ..self }
    }
}

impl<P: Borrow<Progress>> Cursor<P> {
    /// The oldest unhandled occurrence. There is none once the schedule has run out, nor while a
    /// fixed delay awaits its run.
    pub(crate) fn next(&self) -> Option<Timestamp> {
        self.next_micros().map(instant)
    }

    /// Whether this is a fixed delay that counts from the end of a run still to end.
    pub(crate) fn awaits_run(&self) -> bool {
        matches!(self.position, Position::AwaitingRun)
    }

    pub(crate) fn next_micros(&self) -> Option<Micros> {
        match &self.position {
            Position::Next(next) => Some(*next),
            Position::Moving(progress) => progress.borrow().next.map(|next| next.at),
            Position::RunOut | Position::AwaitingRun => None,
        }
    }

    /// The same cursor, in its stored form or out of it.
    pub(crate) fn convert<Q: From<Progress>>(&self) -> Cursor<Q> {
        let position = match &self.position {
            Position::RunOut => Position::RunOut,
            Position::Next(next) => Position::Next(*next),
            Position::AwaitingRun => Position::AwaitingRun,
            Position::Moving(progress) => Position::Moving((*progress.borrow()).into()),
        };
        Cursor { position, anchor: self.anchor, spent: self.spent, fired: self.fired }
    }
}

/// Consecutive occurrences of one trigger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Stretch {
    /// The earliest.
    pub first: Timestamp,
    /// The latest, which may be the same.
    pub last: Timestamp,
    /// How many there are, or `None` if there are too many to count quickly.
    pub count: Option<u64>,
}
