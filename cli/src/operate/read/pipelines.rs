//! Listing the unfinished runs of pipelines.

use campanile::inspect::{PipelineRun, StepState, WallClock};

use super::listing::{Extent, Row};
use crate::error::Result;
use crate::operate::session::Session;
use crate::operate::view::{BAD, Cell, Column};

#[derive(clap::Args)]
pub(crate) struct List {
    /// Only the pipeline that this job is in
    key: Option<String>,

    #[command(flatten)]
    extent: Extent,
}

impl List {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let key = self.key.as_deref();
        self.extent.list(cx, async |client, page| client.pipeline_runs(key, page).await).await
    }
}

impl Row for PipelineRun {
    const PLURAL: &str = "unfinished runs of pipelines";

    fn columns(_: &WallClock) -> Vec<Column> {
        ["ROOT", "INSTANT", "FAILED", "ACTIVE", "WAITING"].map(Column::new).into()
    }

    fn cells(&self, _: &WallClock) -> Vec<Cell> {
        let steps = |state| {
            let steps = self.steps.iter().filter(|step| step.state == state);
            Cell::new(steps.map(|step| &*step.job).collect::<Vec<_>>().join(", "))
        };
        vec![
            Cell::new(&self.root),
            // As `jobs run --at` takes it.
            Cell::new(format!("{:.0}", self.scheduled_at)),
            steps(StepState::Failed).styled(BAD),
            steps(StepState::Active),
            steps(StepState::Waiting),
        ]
    }
}
