use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use campanile::store::{Flags, Scan};

use super::slots::Slot;

/// The records of one space, in key order.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) keys: BTreeMap<Arc<str>, Slot>,
    pub(super) census: Census,
}

impl Listing {
    /// The records whose keys a scan selects, whatever their flags.
    pub(super) fn by_key(&self, scan: &Scan) -> impl Iterator<Item = Slot> {
        let start = match scan.after.as_deref() {
            Some(after) if after >= scan.prefix.as_str() => Bound::Excluded(after),
            _ => Bound::Included(scan.prefix.as_str()),
        };
        self.keys
            .range::<str, _>((start, Bound::Unbounded))
            .take_while(|(key, _)| key.starts_with(&scan.prefix))
            .filter(|(key, _)| key.contains(&scan.containing))
            .map(|(_, slot)| *slot)
    }
}

/// How many records have each combination of flags. Few combinations occur at once.
#[derive(Default)]
pub(super) struct Census(Vec<(Flags, u64)>);

impl Census {
    pub(super) fn add(&mut self, flags: Flags) {
        match self.0.iter_mut().find(|(counted, _)| *counted == flags) {
            Some((_, count)) => *count += 1,
            None => self.0.push((flags, 1)),
        }
    }

    pub(super) fn remove(&mut self, flags: Flags) {
        let index = self.0.iter().position(|(counted, _)| *counted == flags);
        let index = index.expect("every record is counted");
        self.0[index].1 -= 1;
        if self.0[index].1 == 0 {
            self.0.swap_remove(index);
        }
    }

    /// The combinations that a scan selects.
    pub(super) fn matching(&self, scan: &Scan) -> impl Iterator<Item = (Flags, u64)> {
        self.0.iter().copied().filter(|(flags, _)| selects(scan, *flags))
    }
}

pub(super) fn selects(scan: &Scan, flags: Flags) -> bool {
    flags.contains(scan.with) && !flags.intersects(scan.without)
}
