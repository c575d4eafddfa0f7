//! What a new job or batch waits for.

use campanile::{Batch, Enqueue};

#[derive(clap::Args)]
pub(crate) struct AfterArgs {
    /// Wait until the enqueued job with this key has succeeded. May be repeated
    #[arg(long, value_name = "KEY")]
    after: Vec<String>,

    /// Wait until this batch has succeeded. May be repeated
    #[arg(long, value_name = "NAME")]
    after_batch: Vec<String>,

    /// Wait until this batch has ended, however it went. May be repeated
    #[arg(long, value_name = "NAME")]
    after_batch_end: Vec<String>,
}

impl AfterArgs {
    pub(crate) fn hold_job(&self, job: Enqueue) -> Enqueue {
        let job = self.after_batch.iter().fold(job.after_all(&self.after), Enqueue::after_batch);
        self.after_batch_end.iter().fold(job, Enqueue::after_batch_end)
    }

    pub(crate) fn hold_batch(&self, batch: Batch) -> Batch {
        let batch = self.after.iter().fold(batch, Batch::after);
        let batch = self.after_batch.iter().fold(batch, Batch::after_batch);
        self.after_batch_end.iter().fold(batch, Batch::after_batch_end)
    }
}
