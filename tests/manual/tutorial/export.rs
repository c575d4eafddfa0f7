use std::time::Duration;

use campanile::{Context, Job, JobError, JobResult};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Export {
    pub pages: u32,
}

impl Job for Export {
    const KIND: &str = "export";
}

pub async fn export(export: Export, cx: Context) -> JobResult {
    let done: u32 = cx.carried()?.unwrap_or(0);
    if done > 0 {
        println!("attempt {} resumes after page {done}", cx.attempt());
    }
    for page in done + 1..=export.pages {
        tokio::select! {
            () = tokio::time::sleep(Duration::from_secs(1)) => {} // stands for the real work
            () = cx.stopping() => return Err(JobError::snooze(Duration::ZERO)),
        }
        cx.checkpoint(&page).await?;
        println!("exported page {page}");
    }
    Ok(())
}
