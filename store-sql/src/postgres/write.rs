//! A commit as one call of `campanile_write`, with an array for each column.

use std::fmt::Write as _;

use campanile::store::{Body, Record};
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArgumentBuffer, PgArguments, PgBindIterExt, PgHasArrayType, PgTypeInfo};
use sqlx::query::Query;
use sqlx::{Arguments, AssertSqlSafe, Encode, Postgres, Type};

use crate::driver::Write;
use crate::encoding;
use crate::wake::Notice;

type Built<T = ()> = Result<T, BoxDynError>;

/// Names only the arguments that it uses: even an empty array costs the server microseconds.
pub(super) fn query(write: &Write<'_>) -> Built<Query<'static, Postgres, PgArguments>> {
    let Write { namespace, changes, notice, reusable } = *write;
    let (expect, delete, update) = (&changes.expect, &changes.delete, &changes.update);
    let (insert, remove, pages) = (&changes.insert, &changes.remove_pages, &changes.add_pages);
    let mut call = Call::default();

    call.array("expect_ids", expect, |(id, _)| Joined(encoding::id_parts(namespace, id)))?;
    call.array("expect_versions", expect, |(_, version)| version.map(|version| version.0))?;
    call.array("delete_ids", delete, |(id, _)| Joined(encoding::id_parts(namespace, id)))?;
    call.array("delete_versions", delete, |(_, version)| version.0)?;

    call.array("update_from", update, |update| update.from.0)?;
    call.all_but_specs("update", namespace, update, |update| &update.record)?;
    if update.iter().any(|update| update.respecified) {
        call.array("update_specs", update, |it| it.respecified.then(|| spec(&it.record)))?;
    }
    call.all_but_specs("insert", namespace, insert, |record| record)?;
    call.array("insert_specs", insert, spec)?;

    call.array("remove_ats", remove, |id| id.at.as_microsecond())?;
    call.array("remove_serials", remove, |id| id.serial)?;
    call.array("page_ats", pages, |page| page.id.at.as_microsecond())?;
    call.array("page_serials", pages, |page| page.id.serial)?;
    call.array("page_shelves", pages, |page| page.shelf)?;
    call.array("page_held_untils", pages, |page| page.held_until.as_microsecond())?;
    call.array("page_runs", pages, |page| i64::from(page.runs))?;
    call.array("page_troubled", pages, |page| page.troubled)?;
    call.array("page_marks", pages, |page| &*page.marks)?;
    call.array("page_data", pages, |page| &*page.data)?;
    if remove.len() + pages.len() > 0 {
        call.pass("page_namespace", namespace)?;
    }
    if let Some(notice) = notice {
        call.pass("channel", Notice::channel(namespace))?;
        call.pass("notice", notice)?;
    }

    let sql = AssertSqlSafe(format!("SELECT campanile_write({})", call.names));
    Ok(sqlx::query_with(sql, call.values).persistent(reusable))
}

#[derive(Default)]
struct Call {
    names: String,
    values: PgArguments,
}

impl Call {
    fn pass<'v>(
        &mut self,
        name: impl std::fmt::Display,
        value: impl Encode<'v, Postgres> + Type<Postgres>,
    ) -> Built {
        let comma = if self.names.is_empty() { "" } else { ", " };
        self.values.add(value)?;
        Ok(write!(self.names, "{comma}{name} => ${}", self.values.len())?)
    }

    fn array<'v, R, T: Encode<'v, Postgres> + Type<Postgres> + PgHasArrayType>(
        &mut self,
        name: impl std::fmt::Display,
        rows: &'v [R],
        column: impl FnMut(&'v R) -> T,
    ) -> Built {
        if rows.is_empty() { Ok(()) } else { self.pass(name, rows.iter().map(column).bind_iter()) }
    }

    fn all_but_specs<R>(
        &mut self,
        verb: &str,
        namespace: &str,
        rows: &[R],
        record: impl Fn(&R) -> &Record,
    ) -> Built {
        let place = |row| record(row).place.as_ref();
        let id = |row| Joined(encoding::id_parts(namespace, &record(row).id));
        let queue = |row| Some(Joined(encoding::queue_parts(namespace, &place(row)?.queue.0)));
        self.array(format_args!("{verb}_ids"), rows, id)?;
        self.array(format_args!("{verb}_versions"), rows, |row| record(row).version.0)?;
        self.array(format_args!("{verb}_queues"), rows, queue)?;
        self.array(format_args!("{verb}_ats"), rows, |row| Some(place(row)?.at.as_microsecond()))?;
        self.array(format_args!("{verb}_flags"), rows, |row| record(row).flags.bits() as i16)?;
        self.array(format_args!("{verb}_states"), rows, |row| state(record(row)))
    }
}

/// Text in parts, and bytes yet to be written. Both go straight into the message.
struct Joined<'a, const N: usize>([&'a str; N]);
struct Written<'a>(&'a Body, fn(&Body, &mut Vec<u8>));

fn spec(record: &Record) -> Written<'_> {
    Written(&record.body, Body::write_spec)
}

fn state(record: &Record) -> Written<'_> {
    Written(&record.body, Body::write_state)
}

impl<const N: usize> Encode<'_, Postgres> for Joined<'_, N> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Built<IsNull> {
        self.0.iter().for_each(|part| buffer.extend_from_slice(part.as_bytes()));
        Ok(IsNull::No)
    }
}

impl Encode<'_, Postgres> for Written<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Built<IsNull> {
        (self.1)(self.0, buffer);
        Ok(IsNull::No)
    }
}

macro_rules! same_type_as {
    ($like:ty: [$($generics:tt)*] $ours:ty) => {
        impl<$($generics)*> Type<Postgres> for $ours {
            fn type_info() -> PgTypeInfo {
                <$like as Type<Postgres>>::type_info()
            }
        }

        impl<$($generics)*> PgHasArrayType for $ours {
            fn array_type_info() -> PgTypeInfo {
                <$like>::array_type_info()
            }
        }
    };
}
same_type_as!(String: [const N: usize] Joined<'_, N>);
same_type_as!(Vec<u8>: [] Written<'_>);
