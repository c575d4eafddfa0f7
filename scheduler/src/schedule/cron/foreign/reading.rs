//! What another tool makes of an expression.

use crate::schedule::Zone;
use crate::schedule::cron::field::Fault;
use crate::schedule::cron::fields::Fields;
use crate::schedule::text::quoted;

pub(in crate::schedule::cron) struct Reading {
    pub fields: Fields,
    /// Whether the source has a field for seconds, or its users expect one.
    pub with_seconds: bool,
    /// The zone that the source names.
    pub zone: Option<Zone>,
    /// What may surprise the expression's author.
    pub notes: Vec<String>,
}

impl Reading {
    pub(super) fn new(fields: Fields, with_seconds: bool) -> Self {
        Self { fields, with_seconds, zone: None, notes: Vec::new() }
    }
}

pub(super) fn zone(name: &str) -> Result<Zone, Fault<'_>> {
    name.parse::<Zone>().map_err(|error| Fault { piece: name, why: error.to_string() })
}

/// Refuses what is an interval. `length` is in the form that a trigger's `every` takes.
pub(super) fn interval<'a>(piece: &'a str, length: &str) -> Fault<'a> {
    let why = format!("an interval is no cron expression; use every = {}", quoted(length.trim()));
    Fault { piece, why }
}

pub(super) fn one_shot(piece: &str) -> Fault<'_> {
    Fault { piece, why: "a single instant is no cron expression; use at".into() }
}
