//! The tools whose expressions can be converted.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::reading::Reading;
use super::unix_like::{self, Grammar};
use super::{aws, systemd};
use crate::schedule::ScheduleError;
use crate::schedule::cron::field::Fault;
use crate::schedule::cron::parse::check_length;
use crate::schedule::text::{list, quoted};

/// Another tool, whose expressions [`convert`](Self::convert) spells in our way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CronTool {
    /// Spring's `@Scheduled`, from 5.3 on.
    Spring,
    /// Hangfire, and its parser Cronos.
    Hangfire,
    /// The `schedule` of a Kubernetes CronJob.
    Kubernetes,
    /// Amazon EventBridge, with or without the `cron(…)`.
    Aws,
    /// The `OnCalendar` of a systemd timer.
    Systemd,
}

impl CronTool {
    const ALL: [Self; 5] =
        [Self::Spring, Self::Hangfire, Self::Kubernetes, Self::Aws, Self::Systemd];

    pub(in crate::schedule::cron) fn read(self, source: &str) -> Result<Reading, Fault<'_>> {
        let source = check_length(source)?.trim();
        match self {
            Self::Spring => unix_like::read(source, Grammar::Spring),
            Self::Hangfire => unix_like::read(source, Grammar::Hangfire),
            Self::Kubernetes => unix_like::read(source, Grammar::Kubernetes),
            Self::Aws => aws::read(source),
            Self::Systemd => systemd::read(source),
        }
    }
}

impl fmt::Display for CronTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for CronTool {
    type Err = ScheduleError;

    fn from_str(name: &str) -> Result<Self, ScheduleError> {
        let found = Self::ALL.into_iter().find(|it| it.to_string().eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            let all = list(Self::ALL);
            ScheduleError::new(format!("unknown tool {}; there are {all}", quoted(name)))
        })
    }
}
