//! The keys of a limit, which a group, a kind and a key all take.

use campanile::Limit;

use super::table::{Table, Value};
use super::time;

pub(super) fn terms(table: &mut Table) -> Limit {
    Limit::default()
        .with_cluster(table.get("limit", Value::number))
        .with_per_node(table.get("limit_per_node", Value::number))
        .with_rate(table.get("rate", time::rate))
        .with_fair(table.get("fair", Value::flag).unwrap_or(false))
}
