//! How results look: tables, lists of fields, times and colours.

mod clock;
mod fields;
mod style;
mod table;
mod text;

pub(super) use self::clock::TimeColumns;
pub(super) use self::fields::Fields;
pub(super) use self::style::{BAD, BUSY, GOOD, ODD, PLAIN, outcome, width};
pub(super) use self::table::{Column, Table};
pub(super) use self::text::{Cell, count, quoted, write_wrapped};
