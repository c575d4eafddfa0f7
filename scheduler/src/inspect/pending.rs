//! Signatures whose bodies are on their way.

use super::*;
use crate::error::Error;

fn pending<T>() -> Result<T> {
    Err(Error::Refused("this report is not written yet".into()))
}

impl Client {
    /// The fires of a coming window, earliest first.
    pub async fn agenda(&self, _filter: &AgendaFilter) -> Result<Agenda> {
        pending()
    }

    /// The work that stands in line, by kind.
    pub async fn queues(&self) -> Result<Vec<QueueInfo>> {
        pending()
    }

    /// The namespace at a glance, and whether all is well.
    pub async fn status(&self) -> Result<Status> {
        pending()
    }

    /// What is amiss with the set-up, gravest first, each with its remedy. It reads every trigger.
    pub async fn findings(&self) -> Result<Vec<Finding>> {
        pending()
    }

    /// Explains a trigger or a job and, given an instant, what became of that occurrence.
    pub async fn explain(&self, _key: &str, _at: Option<jiff::Timestamp>) -> Result<Explanation> {
        pending()
    }

    /// Gives a `NotFound` the stored key that is most like its own. Other errors stay as they are.
    pub async fn suggest(&self, error: Error) -> Error {
        error
    }

    /// The schedules, with their pauses, calendars and limits.
    pub async fn export(&self) -> Result<Export> {
        pending()
    }

    /// Stores what was exported: all of it, or nothing.
    pub async fn import(&self, _export: &Export, _options: &ImportOptions) -> Result<Imported> {
        pending()
    }

    /// Totals of runs, failures and lateness over time, for charts.
    pub async fn series(&self, _filter: &SeriesFilter) -> Result<TimeSeries> {
        pending()
    }
}
