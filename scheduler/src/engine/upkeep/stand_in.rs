//! Replacing a silent node's record if it cannot be read, so that its runs can be taken over.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::engine::node::host::Host;
use crate::engine::node::lease::CHECK_INS;
use crate::model::{Record, RecordId, Version};
use crate::rules::{WorkingSet, membership};

/// The unreadable records of nodes, and since when each has been seen unchanged.
#[derive(Default)]
pub(crate) struct Suspects(Mutex<HashMap<(RecordId, Version), Instant>>);

impl Suspects {
    /// A live node of any release rewrites its record at each check-in.
    pub fn replace_the_silent(&self, host: &Host, records: &mut WorkingSet, nodes: &[Record]) {
        let (mut suspects, longest_lease) = (self.0.lock(), 2 * *CHECK_INS.end());
        let known = std::mem::take(&mut *suspects);
        for record in nodes.iter().filter(|record| record.body.fault().is_some()) {
            let seen = (record.id.clone(), record.version);
            let since = known.get(&seen).copied().unwrap_or_else(Instant::now);
            suspects.insert(seen, since);
            if let Ok(id) = record.id.key.parse()
                && since.elapsed() > longest_lease
            {
                let stand_in = membership::stand_in(id, host.identity.get().node, records.now);
                records.learn(record.clone());
                records.put(&record.id, stand_in);
            }
        }
    }
}
