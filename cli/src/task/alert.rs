//! What a hook is told.

use campanile::{Alert, AlertKind};
use reqwest::Url;
use serde_json::json;

/// The alert as JSON, with a `text` that chat webhooks show. A hook started by hand has none.
pub(super) fn describe(arguments: &str, dashboard: Option<&Url>) -> String {
    let Ok(alert) = serde_json::from_str::<Alert>(arguments) else {
        return json!({ "event": "test", "text": "campanile: a test of a hook" }).to_string();
    };
    let (mut described, Alert { job, event, message, count, .. }) = (json!(alert), &alert);
    let mut text = format!("campanile: {job}: {event}: {message}");
    match event {
        _ if *count <= 1 => {}
        AlertKind::Recovery => text += &format!(" (after {count} alerts)"),
        _ => text += &format!(" (the latest of {count} alerts)"),
    }
    if let Some(url) = dashboard.and_then(|dashboard| link(dashboard.clone(), &alert)) {
        text += &format!(" {url}");
        described["url"] = url.as_str().into();
    }
    described["text"] = text.into();
    described.to_string()
}

/// The dashboard's page of the run, or else of the job.
fn link(mut url: Url, alert: &Alert) -> Option<Url> {
    let (page, name, value) = match &alert.run {
        Some(run) => ("run", "id", run.to_string()),
        None => ("job", "key", alert.job.clone()),
    };
    url.path_segments_mut().ok()?.pop_if_empty().push(page);
    url.query_pairs_mut().append_pair(name, &value);
    Some(url)
}
