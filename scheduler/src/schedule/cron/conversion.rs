//! Another tool's expression, as ours.

use serde::Serialize;

use super::expression::Cron;
use super::foreign::{CronTool, Reading};
use super::parse::located;
use super::spell::spell;
use crate::schedule::text::quoted;
use crate::schedule::{ScheduleError, Zone};

/// What [`CronTool::convert`] made of an expression.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct CronConversion {
    /// Together they give the source's times, and no two give the same. Mostly there is one.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub expressions: Vec<Cron>,
    /// The zone that the source names. An expression cannot hold one, so its trigger must.
    pub zone: Option<Zone>,
    /// What may surprise the source's author.
    pub notes: Vec<String>,
}

impl CronTool {
    /// Spells one of this tool's expressions in our way, with weekdays by name, or says what cannot
    /// be carried over. Clock changes then follow our rule, and not the tool's.
    ///
    /// ```
    /// use campanile::schedule::CronTool;
    ///
    /// let converted = CronTool::Spring.convert("0 0 9 ? * 1-5")?;
    /// assert_eq!(converted.expressions[0].as_str(), "0 0 9 ? * MON-FRI");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn convert(self, source: &str) -> Result<CronConversion, ScheduleError> {
        let refuse = |why: &str, piece| {
            located(format!("cannot convert {} from {self}: {why}", quoted(source)), source, piece)
        };
        let Reading { fields, with_seconds, zone, mut notes } =
            self.read(source).map_err(|fault| refuse(&fault.why, fault.piece))?;
        let twice = "a weekday's fourth and last turn would fire twice when they are one day";
        let lines = spell(&fields, with_seconds).ok_or_else(|| refuse(twice, source))?;
        if fields.next_wall(0).is_none() {
            notes.push("it names no day that exists, so it never fires".into());
        }
        let expressions = lines.iter().map(|line| line.parse()).collect::<Result<_, _>>()?;
        Ok(CronConversion { expressions, zone, notes })
    }
}
