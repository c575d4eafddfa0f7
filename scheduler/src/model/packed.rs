//! The stored format of a page of history.
//!
//! Its *summary* is JSON, which the SQL views read too: what its first run has in common with
//! others, and a short array for each run. Its *details* are binary.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Cause, Detail, HistoryRecord, Key, Moment, Outcome, RecordId, Space, binary, format1,
    is_default,
};

#[derive(Serialize, Deserialize)]
struct PageSummary<'a> {
    space: Space,
    /// These three are empty if there is none.
    kind: Cow<'a, str>,
    trigger: Cow<'a, str>,
    node: Cow<'a, str>,
    cause: Cause,
    outcome: Outcome,
    attempt: u32,
    #[serde(borrow)]
    runs: Vec<PackedRun<'a>>,
}

/// A run's job, number and position, when it was scheduled, started and ended, and what else sets
/// it apart. The number and the instants count back from the page's instant, which keeps them short.
#[derive(Serialize, Deserialize)]
struct PackedRun<'a>(
    #[serde(borrow)] Cow<'a, str>,
    i64,
    u64,
    i64,
    Option<i64>,
    i64,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<Box<Differences<'a>>>,
);

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Differences<'a> {
    #[serde(skip_serializing_if = "is_default")]
    space: Option<Space>,
    #[serde(skip_serializing_if = "is_default")]
    kind: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "is_default")]
    trigger: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "is_default")]
    node: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "is_default")]
    cause: Option<Cause>,
    #[serde(skip_serializing_if = "is_default")]
    outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "is_default")]
    attempt: Option<u32>,
    /// A copy of the detail's message, for the views.
    #[serde(skip_serializing_if = "is_default", skip_deserializing)]
    error: Option<&'a str>,
}

/// The summary and the details of a page written at `at`. `records` must not be empty.
pub(crate) fn write(at: Moment, records: &[&HistoryRecord]) -> (Vec<u8>, Vec<u8>) {
    let first = records[0];
    let summary = PageSummary {
        space: first.job.space,
        kind: text(&first.kind),
        trigger: text(&first.trigger),
        node: text(&first.node),
        cause: first.cause,
        outcome: first.outcome,
        attempt: first.attempt,
        runs: records.iter().map(|record| row(at, record, first)).collect(),
    };
    let mut json = Vec::with_capacity(128 + 64 * records.len());
    serde_json::to_writer(&mut json, &summary).expect("history is plain data");

    let details = records.iter().enumerate();
    let details = Vec::from_iter(details.filter_map(|(nth, it)| Some((nth, it.detail.as_ref()?))));
    let mut bytes = Vec::new();
    if !details.is_empty() {
        binary::write(&details, &mut bytes);
    }
    (json, bytes)
}

fn text(name: &Option<Arc<str>>) -> Cow<'_, str> {
    name.as_deref().unwrap_or_default().into()
}

fn row<'a>(at: Moment, record: &'a HistoryRecord, first: &HistoryRecord) -> PackedRun<'a> {
    fn unless<T: PartialEq>(own: T, first: T) -> Option<T> {
        (own != first).then_some(own)
    }
    let differences = Differences {
        space: unless(record.job.space, first.job.space),
        kind: unless(&record.kind, &first.kind).map(|_| text(&record.kind)),
        trigger: unless(&record.trigger, &first.trigger).map(|_| text(&record.trigger)),
        node: unless(&record.node, &first.node).map(|_| text(&record.node)),
        cause: unless(record.cause, first.cause),
        outcome: unless(record.outcome, first.outcome),
        attempt: unless(record.attempt, first.attempt),
        error: record.detail.as_ref().and_then(|detail| detail.message.as_deref()),
    };
    let back = |micros: i64| at.micros().wrapping_sub(micros);
    PackedRun(
        Cow::Borrowed(&record.job.key),
        back(record.number),
        record.position,
        back(record.scheduled.micros()),
        record.started.map(|started| back(started.micros())),
        back(record.ended.micros()),
        (!is_default(&differences)).then(|| Box::new(differences)),
    )
}

/// The records of a page written at `at`. One without a summary is of format 1.
pub(crate) fn read(
    at: Moment,
    summary: &[u8],
    details: &[u8],
) -> Result<Vec<HistoryRecord>, String> {
    if summary.is_empty() {
        return binary::read_format_1::<format1::PageV1>(details).map(Into::into);
    }
    let page: PageSummary = serde_json::from_slice(summary)
        .map_err(|error| format!("it is damaged, or needs a later release: {error}"))?;
    let name = |text: Cow<str>| (!text.is_empty()).then(|| Key::from(text));
    let (kind, trigger, node) = (name(page.kind), name(page.trigger), name(page.node));
    let forth = |back: i64| at.micros().wrapping_sub(back);
    let moment = |back| Moment::from_micros(forth(back));
    let record = |PackedRun(job, number, position, scheduled, started, ended, own)| {
        let own: Differences = own.map(|own| *own).unwrap_or_default();
        HistoryRecord {
            job: RecordId::new(own.space.unwrap_or(page.space), job),
            kind: own.kind.map_or_else(|| kind.clone(), name),
            number: forth(number),
            position,
            gap: Duration::ZERO,
            cause: own.cause.unwrap_or(page.cause),
            trigger: own.trigger.map_or_else(|| trigger.clone(), name),
            scheduled: moment(scheduled),
            started: started.map(moment),
            ended: moment(ended),
            node: own.node.map_or_else(|| node.clone(), name),
            attempt: own.attempt.unwrap_or(page.attempt),
            outcome: own.outcome.unwrap_or(page.outcome),
            detail: None,
        }
    };
    let mut records = Vec::from_iter(page.runs.into_iter().map(record));
    if !details.is_empty() {
        for (nth, detail) in binary::read_current::<Vec<(usize, Box<Detail>)>>(details)? {
            records.get_mut(nth).ok_or("its details are of other runs")?.detail = Some(detail);
        }
    }
    Ok(records)
}
