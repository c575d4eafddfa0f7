//! The jobs that somebody may have meant.

use super::prelude::*;

/// What a search finds for the text in a page's field for a job, unless that is a job's key.
pub(crate) async fn near_jobs(cx: &View) -> Result<Vec<String>> {
    const MOST: usize = 8;
    let Some(typed) = cx.given("job") else { return Ok(Vec::new()) };
    match cx.app.client.job(typed).await {
        Err(campanile::Error::NotFound { .. }) => {}
        known => return Ok(known.map(|_| Vec::new())?),
    }
    let filter = JobFilter::default().origin(JobOrigin::Stored).search(typed);
    let found = cx.app.client.jobs(&filter, &Paging::first(MOST)).await?;
    Ok(found.items.into_iter().map(|job| job.key).collect())
}
