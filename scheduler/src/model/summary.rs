//! What SQL views need of a record, and cannot take from its spec or its place.
//!
//! It is a copy, which campanile writes and never reads. Most records have none.

use serde::ser::Error as _;
use serde::{Serialize, Serializer};

use super::{
    BatchState, Cause, Content, Dead, Entry, Json, Key, Moment, Record, Run, Settings, Space,
    StoredBatch, StoredPause, is_default,
};

impl Record {
    /// Appends JSON for a database's views, or nothing. A store that has no views need not keep it.
    pub fn write_summary(&self, to: &mut Vec<u8>) {
        match &*self.body.0 {
            Content::Entry(entry) if self.id.space != Space::REQUEST => {
                write(&of_entry(self, entry), to);
            }
            Content::Settings(settings) => write(&of_settings(settings), to),
            Content::StoredBatch(batch) => write(&of_batch(batch), to),
            Content::Dead(dead) => write(&of_dead_letter(dead), to),
            _ => {}
        }
    }
}

#[derive(Default, PartialEq, Serialize)]
struct Summary<'a> {
    #[serde(skip_serializing_if = "is_default")]
    runs: Vec<Running<'a>>,
    /// When it is to start, unless its place says so.
    #[serde(skip_serializing_if = "is_default")]
    due: Option<Moment>,
    /// The attempt that waits, unless it is the first.
    #[serde(skip_serializing_if = "is_default")]
    attempt: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
    trigger_paused_until: Option<Moment>,
    #[serde(skip_serializing_if = "is_default")]
    job_paused_until: Option<Moment>,
    /// Each paused group, each paused kind as `kind/NAME`, or `None` for the namespace, and until when.
    #[serde(skip_serializing_if = "is_default")]
    pauses: Vec<(Option<String>, Moment)>,
    /// Each paused batch, and until when.
    #[serde(skip_serializing_if = "is_default")]
    batch_pauses: Vec<(&'a str, Moment)>,
    /// The batches that a waiting job or a batch is in, its own first.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    batches: &'a [Key],
    #[serde(skip_serializing_if = "is_default")]
    waits_for: u64,
    #[serde(skip_serializing_if = "is_default")]
    state: Option<BatchState>,
    /// How many members of a batch are unfinished, have succeeded, are dead and were cancelled.
    #[serde(skip_serializing_if = "is_default")]
    members: Option<[u64; 4]>,
    /// A dead letter's arguments, unless they are its job's.
    #[serde(skip_serializing_if = "is_default")]
    args: Option<Json>,
}

/// A run's number, how long before that it was scheduled and started, its attempt and cause, the
/// start of its node's id, and its trigger. Every claim writes one for each run, so it is terse.
#[derive(PartialEq, Serialize)]
struct Running<'a>(
    i64,
    i64,
    i64,
    u32,
    Cause,
    #[serde(serialize_with = "in_hex")] u32,
    #[serde(skip_serializing_if = "is_default")] Option<&'a str>,
);

fn in_hex<S: Serializer>(number: &u32, to: S) -> Result<S::Ok, S::Error> {
    let mut digits = [0; 8];
    hex::encode_to_slice(number.to_be_bytes(), &mut digits).map_err(S::Error::custom)?;
    to.serialize_str(str::from_utf8(&digits).map_err(S::Error::custom)?)
}

fn write(summary: &Summary, to: &mut Vec<u8>) {
    if !is_default(summary) {
        serde_json::to_writer(to, summary).expect("summaries are plain data");
    }
}

fn of_entry<'a>(record: &Record, entry: &'a Entry) -> Summary<'a> {
    let (job, request) = (entry.job.as_ref().map(|job| &job.state), entry.request.as_deref());
    let trigger = entry.trigger.as_ref();
    let next_fire = || trigger.filter(|trigger| !trigger.state.orphaned)?.due(&record.id.key);
    let due = request.map(|request| request.due).or_else(next_fire);
    let place = record.place.as_ref().map(|place| Moment::from(place.at));
    Summary {
        runs: job.map(|job| job.running.iter().map(running).collect()).unwrap_or_default(),
        due: due.filter(|_| due != place),
        attempt: request.map(|request| request.fire.attempt).filter(|&attempt| attempt > 1),
        error: request.and_then(|request| request.fire.errors.last()).map(String::as_str),
        trigger_paused_until: trigger.and_then(|it| end(it.state.pause.as_deref()?)),
        job_paused_until: job.and_then(|job| end(job.rare().pause.as_ref()?)),
        batches: job.filter(|_| request.is_some()).map_or(&[], |job| job.batches()),
        waits_for: job
            .zip(request)
            .map_or(0, |(job, it)| job.unmet() + u64::from(it.after.is_some())),
        ..Summary::default()
    }
}

fn running(run: &Run) -> Running<'_> {
    let back = |moment: Moment| run.number.wrapping_sub(moment.micros());
    let (fire, node) = (&run.fire, run.node.as_fields().0);
    let (scheduled, started) = (back(fire.scheduled), back(run.started));
    Running(run.number, scheduled, started, fire.attempt, fire.cause, node, fire.trigger.as_deref())
}

fn of_settings(settings: &Settings) -> Summary<'_> {
    let groups =
        settings.group_pauses.iter().map(|(group, pause)| (Some(group.to_string()), pause));
    let kinds =
        settings.kind_pauses.iter().map(|(kind, pause)| (Some(format!("kind/{kind}")), pause));
    let pauses = settings.pause.iter().map(|pause| (None, pause)).chain(groups).chain(kinds);
    let pauses = pauses.filter_map(|(group, pause)| Some((group, end(pause)?))).collect();
    let batches = settings.batch_pauses.iter();
    let batch_pauses = batches.filter_map(|(name, pause)| Some((&**name, end(pause)?))).collect();
    Summary { pauses, batch_pauses, ..Summary::default() }
}

fn of_batch(batch: &StoredBatch) -> Summary<'_> {
    let (batches, state) = (&batch.ties.batches, Some(batch.state()));
    Summary { batches, state, members: Some(batch.members()), ..Summary::default() }
}

fn of_dead_letter(dead: &Dead) -> Summary<'_> {
    let own = dead.fire.args.as_ref();
    let args = own.and_then(|own| Json::overlay(dead.spec.args.as_ref(), Some(own)));
    Summary { args, ..Summary::default() }
}

fn end(pause: &StoredPause) -> Option<Moment> {
    (!pause.resumed).then(|| pause.until.unwrap_or(Moment::MAX))
}
