//! What a row of the inbox asks for. `docs/inbox.md` describes each column and option.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::enqueue::Enqueue;
use crate::model::key::clip;
use crate::model::{Backoff, Json, REJECTED_KIND};
use crate::schedule::duration_text;
use crate::store::InboxRow;

/// How much of each value a dead letter shows. Even if all need escapes, they fit its arguments.
const SHOWN_BYTES: usize = 4096;

#[derive(Deserialize)]
struct Length(#[serde(with = "duration_text")] Duration);

/// Sets one entry of the column `options`.
fn set(job: Enqueue, name: &str, value: Value) -> Result<Enqueue, String> {
    let (text, length) = (|| read::<String>(&value), || read::<Length>(&value).map(|it| it.0));
    Ok(match name {
        "after" => names(&value)?.iter().fold(job, Enqueue::after),
        "after_batch" => names(&value)?.iter().fold(job, Enqueue::after_batch),
        "after_batch_end" => names(&value)?.iter().fold(job, Enqueue::after_batch_end),
        "backoff" => read(&value).map(|it: Backoff| job.backoff(it.first, it.longest))?,
        "batch" => job.in_batch(text()?),
        "delay" if job.at.is_some() => return Err("cannot be given beside run_at".into()),
        "delay" => job.delay(length()?),
        "group" => job.group(&text()?),
        "heartbeat_timeout" => job.heartbeat_timeout(length()?),
        "if_waiting" => job.if_waiting(read(&value)?),
        "keys" => pairs(&value)?.iter().fold(job, |job, (name, it)| job.with_key(name, it)),
        "longest_wait" => job.longest_wait(length()?),
        "on_failure" => job.on_failure(&text()?),
        "on_recovery" => job.on_recovery(&text()?),
        "requires_tag" => job.requires_tag(&text()?),
        "rerun" => job.rerun(read(&value)?),
        "strict_order" => job.strict_order(read(&value)?),
        "takeover_after" => job.takeover_after(length()?),
        "timeout" => job.timeout(length()?),
        "traceparent" => job.traceparent(&text()?),
        "unique_for" => job.unique_for(length()?),
        _ => return Err("there is no such option".into()),
    })
}

fn read<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    T::deserialize(value).map_err(|error| error.to_string())
}

/// Keys and their values. A value is often an id, which SQL puts into JSON as a number.
fn pairs(value: &Value) -> Result<Vec<(String, String)>, String> {
    let text = |value: Value| match value.as_number().filter(|number| !number.is_f64()) {
        Some(integer) => Ok(integer.to_string()),
        None => read(&value),
    };
    let pairs: BTreeMap<String, Value> = read(value)?;
    pairs.into_iter().map(|(name, value)| Ok((name, text(value)?))).collect()
}

/// A name, or an array of them.
fn names(value: &Value) -> Result<Vec<String>, String> {
    if value.is_array() { read(value) } else { Ok(vec![read(value)?]) }
}

/// The job that a row asks for, or why it makes no sense.
pub(crate) fn job(row: &InboxRow) -> Result<Enqueue, String> {
    let kind = column(row, "kind", Ok)?.unwrap_or_default();
    let mut job = Enqueue::of_kind(kind, column(row, "args", json::<Json>)?);
    job = column(row, "run_at", instant)?.into_iter().fold(job, Enqueue::at);
    job = column(row, "priority", json)?.into_iter().fold(job, Enqueue::priority);
    job = column(row, "retries", json)?.into_iter().fold(job, Enqueue::retries);
    job = column(row, "unique_key", Ok)?.into_iter().fold(job, Enqueue::unique_key);
    job = column(row, "exclusive_key", Ok)?.into_iter().fold(job, Enqueue::exclusive_key);
    let options = column(row, "options", json::<Option<BTreeMap<String, Value>>>)?.flatten();
    let mut options = options.into_iter().flatten().filter(|(_, value)| !value.is_null());
    options.try_fold(job, |job, (name, value)| {
        set(job, &name, value).map_err(|why| format!("the option {:?}: {why}", clip(&name, 64)))
    })
}

/// When it was inserted, unless that has been overwritten with nonsense.
pub(crate) fn created_at(row: &InboxRow) -> Option<Timestamp> {
    column(row, "created_at", instant).ok()?.filter(|at| *at > Timestamp::UNIX_EPOCH)
}

/// The job that stands for a row which cannot become one. Its arguments show the row.
pub(crate) fn stand_in(row: &InboxRow) -> Enqueue {
    let shown = |text| clip(&String::from_utf8_lossy(text), SHOWN_BYTES);
    let columns = BTreeMap::from_iter(row.columns.iter().map(|(name, text)| (name, shown(text))));
    Enqueue::of_kind(REJECTED_KIND, columns)
}

fn column<'a, T>(
    row: &'a InboxRow,
    name: &str,
    parse: impl FnOnce(&'a str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    let parse = |bytes: &'a [u8]| match bytes.len() {
        ..=InboxRow::LONGEST_VALUE => parse(str::from_utf8(bytes).map_err(|_| "it is not UTF-8")?),
        _ => Err(format!("it is longer than the limit of {} bytes", InboxRow::LONGEST_VALUE)),
    };
    row.column(name).map(parse).transpose().map_err(|why| format!("the column {name}: {why}"))
}

fn json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| format!("it cannot be read: {error}"))
}

/// MySQL and SQLite write an instant without an offset, which then means UTC.
fn instant(text: &str) -> Result<Timestamp, String> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    let at = text.parse().ok().or_else(in_utc);
    at.ok_or_else(|| format!("{:?} is not an instant such as 2027-03-01T09:00:00Z", clip(text, 64)))
}
