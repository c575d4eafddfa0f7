//! The values of a statement that writes many rows, passed a column at a time.

use campanile::store::Body;
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArgumentBuffer, PgArguments, PgBindIterExt, PgHasArrayType, PgTypeInfo};
use sqlx::query::Query;
use sqlx::{Arguments, AssertSqlSafe, Encode, Postgres, Type};

pub(super) type Built<T = ()> = Result<T, BoxDynError>;

/// Each choice of shared columns is a statement to plan, which a few rows do not repay.
const LEAST_SHARING: usize = 32;

/// Something of each row.
pub(super) trait Column: ExactSizeIterator + Clone {}

impl<I: ExactSizeIterator + Clone> Column for I {}

#[derive(Default)]
pub(super) struct Values {
    arguments: PgArguments,
    /// The arrays that have been passed since the last call of `rows`.
    arrays: Vec<String>,
}

impl Values {
    /// Passes a value, and returns the SQL that stands for it.
    pub(super) fn one<'v>(
        &mut self,
        value: impl Encode<'v, Postgres> + Type<Postgres>,
    ) -> Built<String> {
        self.arguments.add(value)?;
        Ok(format!("${}", self.arguments.len()))
    }

    /// Passes a value for each row. Unpacking arrays is a good part of the server's work, so a
    /// value that all rows share goes once.
    pub(super) fn column<'v, T>(&mut self, values: impl Column<Item = T>) -> Built<String>
    where
        T: Encode<'v, Postgres> + Type<Postgres> + PgHasArrayType + PartialEq,
    {
        let mut rest = values.clone();
        if !(2..LEAST_SHARING).contains(&values.len())
            && let Some(first) = rest.next()
            && rest.all(|value| value == first)
        {
            return self.one(first);
        }
        let (array, name) = (self.one(values.bind_iter())?, format!("c{}", self.arrays.len()));
        self.arrays.push(format!("unnest({array}) {name}"));
        Ok(name)
    }

    /// The clause that makes rows of the columns just passed. A single row needs none.
    pub(super) fn rows(&mut self, keyword: &str) -> String {
        match std::mem::take(&mut self.arrays).join(", ") {
            none if none.is_empty() => none,
            arrays => format!("{keyword} (SELECT {arrays}) given"),
        }
    }

    pub(super) fn query(self, sql: String) -> Query<'static, Postgres, PgArguments> {
        sqlx::query_with(AssertSqlSafe(sql), self.arguments)
    }
}

/// A record's spec, which is not encoded until it goes into the message.
pub(super) struct Spec<'a>(pub &'a Body);

impl PartialEq for Spec<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.shares_spec_with(other.0)
    }
}

impl Encode<'_, Postgres> for Spec<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Built<IsNull> {
        self.0.write_spec(buffer);
        Ok(IsNull::No)
    }
}

impl Type<Postgres> for Spec<'_> {
    fn type_info() -> PgTypeInfo {
        <Vec<u8> as Type<Postgres>>::type_info()
    }
}

impl PgHasArrayType for Spec<'_> {
    fn array_type_info() -> PgTypeInfo {
        <Vec<u8>>::array_type_info()
    }
}
