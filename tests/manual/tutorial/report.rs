use campanile::{Context, Job, JobResult};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub team: String,
}

impl Job for Report {
    const KIND: &str = "report";
}

pub async fn send_report(report: Report, cx: Context) -> JobResult {
    println!("report for {}, due at {}", report.team, cx.scheduled_at());
    Ok(())
}
