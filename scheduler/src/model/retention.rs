use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::schedule::{duration_text, format_duration};
use crate::setters::setters;

/// How much history a namespace keeps. Each recurring job's last runs are kept whatever it says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Retention {
    /// The age at which a record goes; 30 days by default.
    #[serde(with = "duration_text")]
    #[cfg_attr(feature = "openapi", schema(value_type = String, default = "30d"))]
    pub age: Duration,
    /// The most records; a million by default. Past that, the jobs with the most lose their oldest.
    pub records: u64,
    /// How many of each recurring job's records are always kept; 20 by default.
    pub per_job: u64,
    /// How many bytes of one run's output are kept, beside its end; 10 MiB by default.
    pub output_per_run: u64,
    /// How many bytes all output takes, compressed; 1 GiB by default. Past that, the oldest goes.
    pub output_total: u64,
}

setters!(Retention {
    age: value<Duration>,
    records: value<u64>,
    per_job: value<u64>,
    output_per_run: value<u64>,
    output_total: value<u64>,
});

impl Retention {
    /// With an age that reads back from its text: whole milliseconds, and at most 100 years.
    pub(crate) fn storable(self) -> Self {
        let age = self.age.min(Duration::from_secs(36_500 * 86_400));
        self.age(Duration::from_millis(age.as_millis() as u64))
    }
}

/// What completes "History is kept …".
impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (age, Self { records, per_job, .. }) = (format_duration(self.age), self);
        write!(
            f,
            "for {age}, up to {records} records, and always each recurring job's last {per_job}"
        )
    }
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            age: Duration::from_secs(30 * 86_400),
            records: 1_000_000,
            per_job: 20,
            output_per_run: 10 << 20,
            output_total: 1 << 30,
        }
    }
}
