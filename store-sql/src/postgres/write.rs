//! A commit as one statement, with a part for each sort of change that it has.

use campanile::store::{Page, PageId, Record, RecordId, Update, Version};
use sqlx::Postgres;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;

use super::values::{Built, Column, Spec, Values};
use crate::driver::Write;
use crate::encoding::{self, PAGE_COLUMNS};
use crate::notice::Notice;
use crate::select::NOTABLE;

/// The error that a commit raises if a record or page is not as it expects. Plain SQL can raise one
/// only by doing something wrong, so it casts a message to a number.
const BAD_CAST: &str = "22P02";
const COMPLAINT: &str = "campanile: a record or page has changed";

/// The server reads this setting whenever it begins to wait, so it holds for the rest of the statement.
/// It also covers the wait for a table to be extended, so it cannot be much shorter.
const WAIT_BRIEFLY: &str = "set_config('lock_timeout', '20', true) IS NOT NULL";

pub(super) fn met_a_change(code: &str, message: &str) -> bool {
    code == BAD_CAST && message.contains(COMPLAINT)
}

pub(super) fn query(write: &Write<'_>) -> Built<Query<'static, Postgres, PgArguments>> {
    let Write { namespace, changes, notice, reusable, as_guest } = *write;
    // Pages are seldom removed and the inbox is mostly empty, so removing from either is planned
    // afresh for the table's present size.
    let reusable =
        reusable && changes.remove_pages.is_empty() && changes.remove_from_inbox.is_empty();
    let (values, parts, checks) = Default::default();
    let mut commit = Commit { namespace, as_guest, values, parts, checks };
    commit.checks.extend(changes.impatient.then(|| WAIT_BRIEFLY.into()));
    commit.expect(&changes.expect)?;
    commit.update(&changes.update)?;
    commit.delete(&changes.delete)?;
    commit.insert(&changes.insert)?;
    commit.remove_from_inbox(&changes.remove_from_inbox)?;
    commit.remove_pages(&changes.remove_pages)?;
    commit.add_pages(&changes.add_pages, !changes.remove_pages.is_empty())?;

    let Commit { mut values, parts, checks, .. } = commit;
    let mut results = Vec::new();
    if !checks.is_empty() {
        let holds = checks.join(" AND ");
        results.push(format!("(CASE WHEN {holds} THEN NULL ELSE '{COMPLAINT}' END)::integer"));
    }
    if let Some(notice) = notice {
        let (channel, notice) = (values.one(Notice::channel(namespace))?, values.one(notice)?);
        results.push(format!("pg_notify({channel}, {notice})"));
    }
    let with = if parts.is_empty() { "" } else { "WITH " };
    let sql = format!("{with}{} SELECT {}", parts.join(", "), results.join(", "));
    Ok(values.query(sql).persistent(reusable))
}

struct Commit<'a> {
    namespace: &'a str,
    as_guest: bool,
    values: Values,
    /// The statements that write, as `name AS (…)`.
    parts: Vec<String>,
    /// What must hold. They are tried in order, which is then also the order of the locks.
    checks: Vec<String>,
}

impl Commit<'_> {
    fn expect(&mut self, records: &[(RecordId, Option<Version>)]) -> Built {
        if records.is_empty() {
            return Ok(());
        }
        let id = self.ids(records.iter().map(|(id, _)| id))?;
        let versions = records.iter().map(|(_, version)| version.map(|version| version.0));
        let version = self.values.column(versions)?;
        self.checks.push(format!(
            "NOT EXISTS (SELECT {} WHERE {version} IS DISTINCT FROM \
             (SELECT revision FROM campanile_records WHERE id = {id}))",
            self.values.rows("FROM")
        ));
        Ok(())
    }

    fn update(&mut self, updates: &[Update]) -> Built {
        if updates.is_empty() {
            return Ok(());
        }
        let [id, version, queue, at, flags, notable, state, summary] =
            self.columns(updates.iter().map(|update| &update.record))?;
        let mut set = format!(
            "revision = {version}, queue = {queue}, at = {at}, flags = {flags}, \
             notable = {notable}, state = {state}, summary = {summary}"
        );
        if updates.iter().any(|update| update.respecified) {
            let specs = updates.iter().map(|it| it.respecified.then_some(Spec(&it.record.body)));
            set += &format!(", spec = coalesce({}, spec)", self.values.column(specs)?);
        }
        let from = self.values.column(updates.iter().map(|update| update.from.0))?;
        let (rows, found) = (self.values.rows("FROM"), self.found(&id, &from));
        let update = format!("UPDATE campanile_records SET {set} {rows} WHERE {found}");
        self.counted("updated", &update, updates.len())
    }

    fn delete(&mut self, records: &[(RecordId, Version)]) -> Built {
        if records.is_empty() {
            return Ok(());
        }
        let id = self.ids(records.iter().map(|(id, _)| id))?;
        let version = self.values.column(records.iter().map(|(_, version)| version.0))?;
        let (rows, found) = (self.values.rows("USING"), self.found(&id, &version));
        let delete = format!("DELETE FROM campanile_records {rows} WHERE {found}");
        self.counted("deleted", &delete, records.len())
    }

    fn insert(&mut self, records: &[Record]) -> Built {
        if records.is_empty() {
            return Ok(());
        }
        let columns = self.columns(records.iter())?.join(", ");
        let spec = self.values.column(records.iter().map(|record| Spec(&record.body)))?;
        self.parts.push(format!(
            "inserted AS (INSERT INTO campanile_records \
             (id, revision, queue, at, flags, notable, state, summary, spec) \
             SELECT {columns}, {spec} {})",
            self.values.rows("FROM")
        ));
        Ok(())
    }

    fn remove_from_inbox(&mut self, ids: &[i64]) -> Built {
        if ids.is_empty() {
            return Ok(());
        }
        let namespace = self.values.one(self.namespace)?;
        let id = self.values.column(ids.iter().copied())?;
        let rows = self.values.rows("USING");
        let delete = format!(
            "DELETE FROM campanile_inbox {rows} WHERE (namespace, id) = ({namespace}, {id})"
        );
        self.counted("taken", &delete, ids.len())
    }

    fn remove_pages(&mut self, ids: &[PageId]) -> Built {
        if ids.is_empty() {
            return Ok(());
        }
        let namespace = self.values.one(self.namespace)?;
        let at = self.values.column(ids.iter().map(|id| id.at.as_microsecond()))?;
        let serial = self.values.column(ids.iter().map(|id| id.serial))?;
        let delete = format!(
            "DELETE FROM campanile_history {} \
             WHERE (namespace, at, serial) = ({namespace}, {at}, {serial})",
            self.values.rows("USING")
        );
        self.counted("removed", &delete, ids.len())
    }

    fn add_pages(&mut self, pages: &[Page], after_removal: bool) -> Built {
        if pages.is_empty() {
            return Ok(());
        }
        let (values, each) = (&mut self.values, pages.iter());
        let columns = [
            values.one(self.namespace)?,
            values.column(each.clone().map(|page| page.id.at.as_microsecond()))?,
            values.column(each.clone().map(|page| page.id.serial))?,
            values.column(each.clone().map(|page| page.job_hash))?,
            values.column(each.clone().map(|page| page.source))?,
            values.column(each.clone().map(|page| page.troubled))?,
            values.column(each.clone().map(|page| page.covers_from.as_microsecond()))?,
            values.column(each.clone().map(|page| page.covers_until.as_microsecond()))?,
            values.column(each.clone().map(|page| page.held_until.as_microsecond()))?,
            values.column(each.clone().map(|page| i64::from(page.runs)))?,
            values.column(each.clone().map(|page| &*page.fingerprints))?,
            values.column(each.clone().map(|page| &*page.summary))?,
            values.column(each.map(|page| &*page.details))?,
        ];
        let [_, _, _, _, _, troubled, _, ended, ..] = &columns;
        // Parts run in no promised order unless one reads another, and a page may take another's id.
        let wait = if after_removal { "WHERE (SELECT count(*) FROM removed) >= 0" } else { "" };
        self.parts.push(format!(
            "added AS (INSERT INTO campanile_history \
             (namespace, {PAGE_COLUMNS}, ended_at) \
             SELECT {}, CASE WHEN {troubled} THEN to_timestamp({ended}::float8 / 1e6::float8) END {} {wait})",
            columns.join(", "),
            values.rows("FROM")
        ));
        Ok(())
    }

    fn ids<'r>(&mut self, ids: impl Column<Item = &'r RecordId>) -> Built<String> {
        self.values.column(ids.map(|id| encoding::id(self.namespace, id)))
    }

    /// All of the records' columns but the spec.
    fn columns<'r>(&mut self, records: impl Column<Item = &'r Record>) -> Built<[String; 8]> {
        let id = self.ids(records.clone().map(|record| &record.id))?;
        let (values, namespace) = (&mut self.values, self.namespace);
        let places = records.clone().map(|record| record.place.as_ref());
        let queues = places
            .clone()
            .map(|place| place.map(|place| encoding::queue(namespace, &place.queue.0)));
        let mut bytes = Vec::new();
        let mut encode = |write: fn(&Record, &mut Vec<u8>)| {
            Vec::from_iter(records.clone().map(|record| {
                let start = bytes.len();
                write(record, &mut bytes);
                start..bytes.len()
            }))
        };
        let states = encode(|record, to| record.body.write_state(to));
        let summaries = encode(Record::write_summary);
        Ok([
            id,
            values.column(records.clone().map(|record| record.version.0))?,
            values.column(queues)?,
            values.column(places.map(|place| place.map(|place| place.at.as_microsecond())))?,
            values.column(records.clone().map(|record| record.flags.bits() as i16))?,
            values.column(records.map(|record| record.flags.intersects(NOTABLE)))?,
            values.column(states.iter().map(|state| &bytes[state.clone()]))?,
            values.column(summaries.iter().map(|summary| &bytes[summary.clone()]))?,
        ])
    }

    /// Adds a part that must change exactly this many rows.
    fn counted(&mut self, name: &str, statement: &str, rows: usize) -> Built {
        self.parts.push(format!("{name} AS ({statement} RETURNING 1)"));
        let rows = self.values.one(rows as i64)?;
        self.checks.push(format!("(SELECT count(*) FROM {name}) = {rows}"));
        Ok(())
    }

    /// The condition that a row has this id and version.
    fn found(&self, id: &str, version: &str) -> String {
        // Only a probe of the primary key can serve `BETWEEN`. With `=`, a plan that was made and
        // kept while the table was small would go on reading all of it. A guest plans afresh, and
        // may be given a scan of the table, which only `=` keeps from being repeated for each row.
        let is = if self.as_guest { format!("= {id}") } else { format!("BETWEEN {id} AND {id}") };
        format!("id {is} AND revision = {version}")
    }
}
