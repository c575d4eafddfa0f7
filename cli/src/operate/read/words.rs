//! Phrases that several commands share.

use campanile::inspect::{PauseInfo, WallClock};
use campanile::{Outcome, Scope};
use serde::Serialize;
use serde_json::Value;

use crate::operate::view::{BAD, Cell, PLAIN, quoted};

/// Such as `group "ops", by ann (2h ago), ends in 1h: disk swap`.
pub(crate) fn pause(pause: &PauseInfo, clock: &WallClock) -> String {
    let by = pause.by.as_ref().map(|name| format!(", by {name}")).unwrap_or_default();
    let until = pause.until.map(|at| format!(", ends {}", clock.relative(at))).unwrap_or_default();
    let reason = pause.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
    format!("{}{by} ({}){until}{reason}", pause.scope, clock.relative(pause.since))
}

/// The command that ends a pause.
pub(crate) fn resume_command(scope: &Scope) -> String {
    match scope {
        Scope::Trigger(key) => format!("campanile triggers resume {}", quoted(key)),
        Scope::Job(key) => format!("campanile jobs resume {}", quoted(key)),
        Scope::Batch(name) => format!("campanile batches resume {}", quoted(name)),
        Scope::Kind(name) => format!("campanile resume --kind {}", quoted(name)),
        Scope::Group(name) => format!("campanile resume --group {}", quoted(name)),
        _ => "campanile resume --all".into(),
    }
}

/// The last `most` outcomes as marks, the latest on the right.
pub(super) fn marks(latest_first: &[Outcome], most: usize) -> Cell {
    let mark = |outcome: &Outcome| match outcome {
        Outcome::Succeeded => '✓',
        _ if outcome.is_failure() => '✗',
        _ => '·',
    };
    let failing = latest_first.first().is_some_and(|last| last.is_failure());
    Cell::new(latest_first.iter().take(most).rev().map(mark).collect::<String>())
        .styled(if failing { BAD } else { PLAIN })
}

/// The options that differ from their defaults, as a jobs file would set them.
pub(super) fn options(options: &impl Serialize) -> Vec<Cell> {
    let Ok(Value::Object(mut set)) = serde_json::to_value(options) else { return Vec::new() };
    // These have fields of their own.
    set.retain(|name, _| !["description", "args", "local"].contains(&name.as_str()));
    set.iter().map(|(name, value)| Cell::new(format!("{name} = {value}"))).collect()
}

/// Where a definition comes from.
pub(super) fn source(declared: bool, nodes: &[String]) -> String {
    match (declared, nodes) {
        (false, _) => "added at run time".into(),
        (true, []) => "declared, but by no live node".into(),
        (true, nodes) => format!("declared by {}", nodes.join(", ")),
    }
}
