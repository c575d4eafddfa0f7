//! The seam's transaction, for every dialect.

use std::sync::Arc;

use campanile::store::{
    Changes, Flags, Found, InboxRow, Lock, Page, PageQuery, Place, Queue, QueueRange, Record,
    RecordId, Scan, StoreError, StoreResult, Transaction, async_trait,
};
use jiff::Timestamp;

use crate::driver::{Row, Rows, Statement, only};
use crate::encoding::{self, Decoder, RECORD_COLUMNS};
use crate::fault::{Fault, Outcome};
use crate::select::{LISTED_ROWS, STRIDE, Select};
use crate::shared::Shared;
use crate::{inbox, schema};

/// Where a transaction's statements go: the store's connections, or an application's.
#[async_trait]
pub(crate) trait Line: Send {
    async fn read(&mut self, statement: Statement, locks: bool) -> Outcome<Rows>;

    async fn commit(&mut self, namespace: &str, changes: &Changes) -> StoreResult<()>;
}

pub(crate) struct SqlTransaction<'a> {
    store: Arc<Shared>,
    namespace: Box<str>,
    line: Box<dyn Line + 'a>,
}

/// Refuses a namespace that could run into another's keys.
pub(crate) fn check_namespace(namespace: &str) -> StoreResult<()> {
    campanile::check_namespace(namespace).map_err(|error| StoreError::Refused(error.to_string()))
}

impl<'a> SqlTransaction<'a> {
    pub(crate) fn over(
        line: impl Line + 'a,
        store: &Arc<Shared>,
        namespace: &str,
    ) -> StoreResult<Box<dyn Transaction + 'a>> {
        check_namespace(namespace)?;
        let (store, namespace) = (store.clone(), namespace.into());
        Ok(Box::new(Self { store, namespace, line: Box::new(line) }))
    }

    fn select(&self) -> Select<'_> {
        Select { dialect: self.store.dialect, namespace: &self.namespace }
    }

    async fn read<T>(
        &mut self,
        statement: Statement,
        lock: Lock,
        decode: impl FnOnce(&mut Decoder, Rows) -> Outcome<T>,
    ) -> StoreResult<T> {
        let rows = self.line.read(statement, lock != Lock::None).await;
        match rows.and_then(|rows| decode(&mut Decoder::new(&self.namespace), rows)) {
            Ok(found) => Ok(found),
            // A schema that is too new may well be why a statement makes no sense.
            Err(fault @ Fault::Refused(_)) => match schema::too_new(&self.store).await {
                Some(why) => Err(StoreError::Gone(format!("{}: {why}", self.store.location))),
                None => Err(fault.at(&self.store.location)),
            },
            Err(fault) => Err(fault.at(&self.store.location)),
        }
    }

    async fn records(&mut self, statement: Statement, lock: Lock) -> StoreResult<Found<Record>> {
        let (statement, dialect) =
            (self.select().with_clock_and_schema(statement), self.store.dialect);
        self.read(statement, lock, |decoder, rows| {
            if let Some(row) = rows.iter().rfind(|row| matches!(row.nullable_bytes(0), Ok(None)))
                && row.int(3)? > schema::latest(dialect).into()
            {
                return Err(Fault::Refused("the schema is too new for this release".into()));
            }
            found(rows, |row| decoder.record(row))
        })
        .await
    }

    async fn places(&mut self, statement: Statement) -> StoreResult<Found<Place>> {
        self.read(self.select().with_clock(statement), Lock::None, |decoder, rows| {
            found(rows, |row| Ok(decoder.place(row.bytes(0)?, row.int(1)?)))
        })
        .await
    }

    async fn number(&mut self, statement: Statement) -> StoreResult<u64> {
        self.read(statement, Lock::None, |_, rows| Ok(only(&rows)?.int(0)?.max(0) as u64)).await
    }
}

/// Parts the clock's row from the others; see [`Select::with_clock`].
fn found<T>(
    rows: Rows,
    mut decode: impl FnMut(&dyn Row) -> Outcome<Option<T>>,
) -> Outcome<Found<T>> {
    let (mut now, mut items) = (None, Vec::with_capacity(rows.len()));
    for row in rows {
        match row.nullable_bytes(0)? {
            Some(_) => items.extend(decode(&*row)?),
            None => now = row.nullable_int(1)?,
        }
    }
    let now = now.unwrap_or_else(|| Timestamp::now().as_microsecond());
    Ok(Found { now: encoding::instant(now), items })
}

#[async_trait]
impl Transaction for SqlTransaction<'_> {
    async fn get(&mut self, ids: &[RecordId], lock: Lock) -> StoreResult<Found<Record>> {
        let at_once = if self.store.dialect.has_arrays { usize::MAX } else { LISTED_ROWS };
        let (mut items, mut rest) = (Vec::new(), ids);
        loop {
            let (these, others) = rest.split_at(rest.len().min(at_once));
            let found =
                self.records(self.select().by_id(RECORD_COLUMNS, these, lock), lock).await?;
            items.extend(found.items);
            if others.is_empty() {
                return Ok(Found { now: found.now, items });
            }
            rest = others;
        }
    }

    async fn scan(&mut self, scan: &Scan, limit: usize) -> StoreResult<Found<Record>> {
        let mut found = self.records(self.select().scan(scan, limit), Lock::None).await?;
        // A union promises no order, though it keeps it.
        found.items.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(found)
    }

    async fn count(&mut self, scan: &Scan) -> StoreResult<Vec<(Flags, u64)>> {
        self.read(self.select().count(scan), Lock::None, |_, rows| {
            rows.iter().map(|row| Ok((encoding::flags(row.int(0)?), row.int(1)? as u64))).collect()
        })
        .await
    }

    async fn queue(&mut self, range: &QueueRange, lock: Lock) -> StoreResult<Found<Record>> {
        let mut range = range.clone();
        // That row is another queue's head, which a claim would then pass over. Unless others hold
        // some of these, the read now ends at its limit and never gets there.
        if lock != Lock::None && self.store.dialect.locks_past_range && range.queue.is_ready() {
            range.limit = self.queue_len(&range).await? as usize;
        }
        let mut found = self.records(self.select().queue(&range, lock), lock).await?;
        // A row that moved while its lock was awaited comes where it used to be.
        found.items.sort_by_key(|record| record.place.as_ref().map(|place| place.at));
        Ok(found)
    }

    async fn fronts(&mut self, queues: &[Queue], limit: usize) -> StoreResult<Vec<Record>> {
        if self.store.dialect.has_arrays {
            return Ok(self.records(self.select().fronts(queues, limit), Lock::None).await?.items);
        }
        let mut all = Vec::new();
        for queue in queues {
            all.extend(
                self.queue(&QueueRange::front(queue.clone(), limit), Lock::None).await?.items,
            );
        }
        Ok(all)
    }

    async fn queue_len(&mut self, range: &QueueRange) -> StoreResult<u64> {
        self.number(self.select().queue_len(range)).await
    }

    async fn heads(&mut self) -> StoreResult<Found<Place>> {
        if let Some(sql) = self.store.dialect.heads {
            return self.places(self.select().heads(sql)).await;
        }
        let mut heads: Vec<Place> = Vec::new();
        loop {
            let stride = self.select().stride(heads.last().map(|head| &head.queue));
            let Found { now, mut items } = self.places(stride).await?;
            let is_last = items.len() < STRIDE;
            items.sort_by(|a, b| (&a.queue, a.at).cmp(&(&b.queue, b.at)));
            items.dedup_by(|later, earlier| later.queue == earlier.queue);
            heads.append(&mut items);
            if is_last {
                return Ok(Found { now, items: heads });
            }
        }
    }

    async fn pages(&mut self, query: &PageQuery) -> StoreResult<Vec<Page>> {
        self.read(self.select().pages(query), Lock::None, |_, rows| {
            rows.into_iter().map(|row| encoding::page(&*row)).collect()
        })
        .await
    }

    async fn history_sizes(&mut self, now: Timestamp) -> StoreResult<Vec<(i64, u64)>> {
        self.read(self.select().history_sizes(now), Lock::None, |_, rows| {
            rows.iter().map(|row| Ok((row.int(0)?, row.int(1)?.max(0) as u64))).collect()
        })
        .await
    }

    async fn inbox(&mut self, limit: usize, lock: Lock) -> StoreResult<Vec<InboxRow>> {
        let select = inbox::select(self.store.dialect, &self.namespace, limit, lock);
        self.read(select, lock, |_, rows| rows.iter().map(|row| inbox::decode(&**row)).collect())
            .await
    }

    async fn commit(mut self: Box<Self>, changes: &Changes) -> StoreResult<()> {
        self.line.commit(&self.namespace, changes).await
    }
}
