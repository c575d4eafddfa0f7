//! Finding the keys behind the names in manifests, which are only hashes.

use foldhash::HashMap;

use crate::error::Result;
use crate::model::{Declared, Flags, Key, Manifest, Space};
use crate::repository::Txn;
use crate::store::Scan;

const BATCH: usize = 1000;

/// Those of these names that are stored, each with what the caller had for it.
pub(super) async fn resolve<T>(
    txn: &mut Txn<'_>,
    mut names: HashMap<u64, T>,
) -> Result<Vec<(Declared, Key, T)>> {
    let mut found = Vec::new();
    let mut try_key = |names: &mut HashMap<_, _>, what, key: &Key| {
        found.extend(names.remove(&Manifest::name(what, key)).map(|it| (what, key.clone(), it)));
    };
    for (name, _) in txn.records.cluster.calendars.iter() {
        try_key(&mut names, Declared::Calendar, name);
    }
    let mut scan = Scan { with: Flags::DECLARED, ..Scan::of(Space::JOB) };
    while !names.is_empty() {
        let batch = txn.scan(&scan, BATCH).await?;
        for record in &batch {
            try_key(&mut names, Declared::Job, &record.id.key);
            try_key(&mut names, Declared::Trigger, &record.id.key);
        }
        let Some(last) = batch.get(BATCH - 1) else { break };
        scan.after = Some(last.id.key.clone());
    }
    Ok(found)
}
