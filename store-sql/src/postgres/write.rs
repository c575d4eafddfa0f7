//! A commit as one call of `campanile_write`, with an array for each column.

use campanile::store::Record;
use sqlx::Postgres;
use sqlx::postgres::{PgArguments, PgBindIterExt};
use sqlx::query::Query;

use crate::driver::Write;
use crate::encoding;
use crate::wake::Notice;

type Call = Query<'static, Postgres, PgArguments>;

const CALL: &str = "SELECT campanile_write($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, \
    $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31, $32)";

pub(super) fn query(write: &Write<'_>) -> Call {
    let Write { namespace, changes, notice, reusable } = *write;
    let (expect, delete, update) = (&changes.expect, &changes.delete, &changes.update);
    let (insert, remove, pages) = (&changes.insert, &changes.remove_pages, &changes.add_pages);

    let call = sqlx::query(CALL)
        .persistent(reusable)
        .bind(expect.iter().map(|(id, _)| encoding::id(namespace, id)).bind_iter())
        .bind(expect.iter().map(|(_, version)| version.map(|version| version.0)).bind_iter())
        .bind(delete.iter().map(|(id, _)| encoding::id(namespace, id)).bind_iter())
        .bind(delete.iter().map(|(_, version)| version.0).bind_iter())
        .bind(update.iter().map(|update| update.from.0).bind_iter());
    let specs = update.iter().map(|update| update.respecified.then(|| update.record.body.spec()));
    let call = bind_all_but_spec(call, namespace, update.iter().map(|update| &update.record))
        .bind(specs.bind_iter());
    bind_all_but_spec(call, namespace, insert.iter())
        .bind(insert.iter().map(|record| record.body.spec()).bind_iter())
        .bind(namespace)
        .bind(remove.iter().map(|id| id.at.as_microsecond()).bind_iter())
        .bind(remove.iter().map(|id| id.serial).bind_iter())
        .bind(pages.iter().map(|page| page.id.at.as_microsecond()).bind_iter())
        .bind(pages.iter().map(|page| page.id.serial).bind_iter())
        .bind(pages.iter().map(|page| page.shelf).bind_iter())
        .bind(pages.iter().map(|page| page.held_until.as_microsecond()).bind_iter())
        .bind(pages.iter().map(|page| i64::from(page.runs)).bind_iter())
        .bind(pages.iter().map(|page| page.troubled).bind_iter())
        .bind(pages.iter().map(|page| &*page.marks).bind_iter())
        .bind(pages.iter().map(|page| &*page.data).bind_iter())
        .bind(notice.map(|_| Notice::channel(namespace)))
        .bind(notice)
}

fn bind_all_but_spec<'r>(
    call: Call,
    namespace: &str,
    records: impl Iterator<Item = &'r Record> + Clone,
) -> Call {
    let places = records.clone().map(|record| record.place.as_ref());
    let queues = places.clone().map(|place| Some(encoding::queue(namespace, &place?.queue.0)));
    call.bind(records.clone().map(|record| encoding::id(namespace, &record.id)).bind_iter())
        .bind(records.clone().map(|record| record.version.0).bind_iter())
        .bind(queues.bind_iter())
        .bind(places.map(|place| Some(place?.at.as_microsecond())).bind_iter())
        .bind(records.clone().map(|record| record.flags.bits() as i16).bind_iter())
        .bind(records.map(|record| record.body.state()).bind_iter())
}
