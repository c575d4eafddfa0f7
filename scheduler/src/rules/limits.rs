//! Setting limits.

use super::WorkingSet;
use crate::model::{Chore, Limit, LimitScope, Via};

/// Stores an operator's limit. The default one lifts it.
pub(crate) fn set(records: &mut WorkingSet, scope: &LimitScope, limit: Limit) {
    let limit = Some(limit).filter(|&limit| limit != Limit::default());
    records.settings_mut().limits.set(scope.clone(), limit);
    if matches!(scope, LimitScope::Key(_)) {
        review_lines(records);
    }
}

/// Has every line served again, since who may go next depends on the limits and on the nodes.
pub(super) fn review_lines(records: &mut WorkingSet) {
    records.add_chore(Chore::ReviewLines { after: None }, Via::Any, records.now);
}
