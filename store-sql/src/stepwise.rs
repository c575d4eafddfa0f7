//! Writes for dialects without arrays: check the versions, then write many rows a statement.

use std::collections::HashMap;

use campanile::store::{Lock, Page, PageId, Record, RecordId, Version};

use crate::dialect::Dialect;
use crate::driver::Value::{Bytes, Int, Null, Text};
use crate::driver::{Driver, Rows, Statement, Value, Write};
use crate::encoding::{self, PAGE_COLUMNS, RECORD_COLUMNS};
use crate::fault::{Fault, Outcome, STATEMENT_DEADLINE, within};
use crate::select::{LISTED_ROWS, Select, is_common_length};

/// A statement is sent once it holds this much. With one more column of 8 MiB it still fits
/// MariaDB's default `max_allowed_packet`.
const STATEMENT_BYTES: usize = 2 << 20;

/// The SQL that only this way of writing needs.
pub(crate) struct Steps {
    pub(crate) dialect: &'static Dialect,
    /// Turns an insert into an update of all columns but `spec`.
    pub(crate) or_update: &'static str,
    /// Follows `or_update`, to update `spec` too.
    pub(crate) and_spec: &'static str,
    /// A name as a literal, given its bytes in hexadecimal.
    pub(crate) literal: fn(&str) -> String,
}

pub(crate) async fn write(
    driver: &mut dyn Driver,
    steps: &'static Steps,
    write: &Write<'_>,
) -> Outcome<()> {
    let select = Select { dialect: steps.dialect, namespace: write.namespace };
    let mut writer = Stepwise { driver, steps, select };
    let changes = write.changes;

    let expected: Vec<_> = changes.expect.iter().map(|(id, version)| (id, *version)).collect();
    writer.check(&expected, Lock::None).await?;
    let updated = changes.update.iter().map(|update| (&update.record.id, Some(update.from)));
    let deleted = changes.delete.iter().map(|(id, version)| (id, Some(*version)));
    let mut replaced: Vec<_> = updated.chain(deleted).collect();
    replaced.sort_by_key(|(id, _)| *id);
    writer.check(&replaced, Lock::Wait).await?;

    for respecified in [false, true] {
        let updates = changes.update.iter().filter(|update| update.respecified == respecified);
        let records: Vec<_> = updates.map(|update| &update.record).collect();
        let ending = [steps.or_update, if respecified { steps.and_spec } else { "" }].concat();
        writer.put(&records, respecified, &ending).await?;
    }
    writer.delete(&changes.delete).await?;
    writer.put(&changes.insert.iter().collect::<Vec<_>>(), true, "").await?;
    let rows = Vec::from_iter(changes.remove_from_inbox.iter().map(|id| format!("id = {id}")));
    writer.delete_each("campanile_inbox", &rows).await?;
    writer.remove_pages(&changes.remove_pages).await?;
    writer.add_pages(&changes.add_pages).await
}

async fn fetch(driver: &mut dyn Driver, statement: &Statement) -> Outcome<Rows> {
    within(STATEMENT_DEADLINE, driver.fetch(statement)).await
}

struct Stepwise<'a> {
    driver: &'a mut dyn Driver,
    steps: &'static Steps,
    select: Select<'a>,
}

impl Stepwise<'_> {
    async fn check(&mut self, wanted: &[(&RecordId, Option<Version>)], lock: Lock) -> Outcome<()> {
        for wanted in wanted.chunks(LISTED_ROWS) {
            let statement = self.select.by_id("id, revision", wanted.iter().map(|w| w.0), lock);
            let rows = fetch(self.driver, &statement).await?;
            let stored = rows.iter().map(|row| Ok((row.bytes(0)?, Version(row.int(1)?))));
            let stored = stored.collect::<Outcome<HashMap<_, _>>>()?;
            for (id, version) in wanted {
                let id = encoding::id(self.select.namespace, id);
                if stored.get(id.as_bytes()) != version.as_ref() {
                    return Err(Fault::Conflict);
                }
            }
        }
        Ok(())
    }

    async fn put(&mut self, records: &[&Record], with_spec: bool, ending: &str) -> Outcome<()> {
        let namespace = self.select.namespace;
        let mut insert =
            Insert::new(format!("campanile_records ({RECORD_COLUMNS}, summary)"), ending);
        for record in records {
            let (id, state) = (encoding::id(namespace, &record.id), record.body.state());
            let mut spec = if with_spec { record.body.spec() } else { Vec::new() };
            // Two large columns would not fit one packet.
            let is_large = spec.len().min(state.len()) > STATEMENT_BYTES;
            let late = is_large.then(|| [Bytes(std::mem::take(&mut spec)), Text(id.clone())]);
            let (place, mut summary) = (record.place.as_ref(), Vec::new());
            record.write_summary(&mut summary);
            insert.add([
                Text(id),
                Int(record.version.0),
                place.map_or(Null, |place| Text(encoding::queue(namespace, &place.queue.0))),
                place.map_or(Null, |place| Int(place.at.as_microsecond())),
                Int(record.flags.bits().into()),
                Bytes(state),
                Bytes(spec),
                Bytes(summary),
            ]);
            if is_large || insert.is_full() {
                insert.send(self.driver).await?;
            }
            if let Some(values) = late {
                let update = Statement::new("UPDATE campanile_records SET spec = ? WHERE id = ?");
                fetch(self.driver, &Statement { values: values.into(), ..update }).await?;
            }
        }
        insert.send(self.driver).await
    }

    async fn delete(&mut self, records: &[(RecordId, Version)]) -> Outcome<()> {
        let ids = records.iter().map(|(id, _)| encoding::id(self.select.namespace, id));
        let keys: Vec<_> = ids.map(|id| format!("id = {}", self.literal(&id))).collect();
        self.delete_each("campanile_records", &keys).await
    }

    async fn remove_pages(&mut self, ids: &[PageId]) -> Outcome<()> {
        let namespace = self.literal(self.select.namespace);
        let key = |PageId { at, serial }: &PageId| {
            format!(
                "namespace = {namespace} AND at = {} AND serial = {serial}",
                at.as_microsecond()
            )
        };
        self.delete_each("campanile_history", &Vec::from_iter(ids.iter().map(key))).await
    }

    /// Sends many statements at once. Given a list of keys, InnoDB may read the whole table
    /// whatever index is forced, and wait for every lock in it.
    async fn delete_each(&mut self, table: &str, keys: &[String]) -> Outcome<()> {
        for keys in keys.chunks(LISTED_ROWS) {
            let deletes = keys.iter().map(|key| format!("DELETE FROM {table} WHERE {key}"));
            let script = Vec::from_iter(deletes).join(";");
            if within(STATEMENT_DEADLINE, self.driver.script(&script)).await? != keys.len() as u64 {
                return Err(Fault::Conflict);
            }
        }
        Ok(())
    }

    fn literal(&self, name: &str) -> String {
        let digits = name.bytes().flat_map(|byte| [byte >> 4, byte & 15]);
        let hex: String = digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect();
        (self.steps.literal)(&hex)
    }

    async fn add_pages(&mut self, pages: &[Page]) -> Outcome<()> {
        let mut insert = Insert::new(format!("campanile_history (namespace, {PAGE_COLUMNS})"), "");
        for page in pages {
            insert.add([
                Text(self.select.namespace.into()),
                Int(page.id.at.as_microsecond()),
                Int(page.id.serial),
                Int(page.job_hash),
                Int(page.source),
                Int(page.troubled.into()),
                Int(page.covers_from.as_microsecond()),
                Int(page.covers_until.as_microsecond()),
                Int(page.held_until.as_microsecond()),
                Int(page.runs.into()),
                Bytes(page.fingerprints.to_vec()),
                Bytes(page.summary.to_vec()),
                Bytes(page.details.to_vec()),
            ]);
            if insert.is_full() {
                insert.send(self.driver).await?;
            }
        }
        insert.send(self.driver).await
    }
}

/// Rows gathered for one `INSERT`.
struct Insert<'a> {
    target: String,
    ending: &'a str,
    values: Vec<Value>,
    rows: usize,
    bytes: usize,
}

impl<'a> Insert<'a> {
    fn new(target: String, ending: &'a str) -> Self {
        Self { target, ending, values: Vec::new(), rows: 0, bytes: 0 }
    }

    fn add(&mut self, row: impl IntoIterator<Item = Value>) {
        for value in row {
            if let Bytes(bytes) = &value {
                self.bytes += bytes.len();
            }
            self.values.push(value);
        }
        self.rows += 1;
    }

    fn is_full(&self) -> bool {
        self.rows == LISTED_ROWS || self.bytes >= STATEMENT_BYTES
    }

    async fn send(&mut self, driver: &mut dyn Driver) -> Outcome<()> {
        let (rows, values) = (std::mem::take(&mut self.rows), std::mem::take(&mut self.values));
        self.bytes = 0;
        if rows == 0 {
            return Ok(());
        }
        let row = format!("({})", vec!["?"; values.len() / rows].join(","));
        let list = vec![row.as_str(); rows].join(",");
        let sql = format!("INSERT INTO {} VALUES {list}{}", self.target, self.ending);
        fetch(driver, &Statement { sql, values, reusable: is_common_length(rows) }).await.map(drop)
    }
}
