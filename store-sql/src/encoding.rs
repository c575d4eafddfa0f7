//! How records and pages become columns, and back.

use campanile::store::{
    BodyDecoder, Flags, Page, PageId, Place, Queue, Record, RecordId, Space, Version,
};
use jiff::Timestamp;

use crate::driver::Row;
use crate::fault::Outcome;

/// The columns that [`Decoder::record`] reads.
pub(crate) const RECORD_COLUMNS: &str = "id, revision, queue, at, flags, state, spec";
/// The columns that [`page`] reads.
pub(crate) const PAGE_COLUMNS: &str = "at, serial, job_hash, source, troubled, covers_from, \
    covers_until, held_until, runs, fingerprints, summary, details";

/// `namespace:letter:key`, which sorts as [`RecordId`] does.
pub(crate) fn key(namespace: &str, space: Space, key: &str) -> String {
    [namespace, ":", space.letter().encode_utf8(&mut [0; 4]), ":", key].concat()
}

pub(crate) fn id(namespace: &str, id: &RecordId) -> String {
    key(namespace, id.space, &id.key)
}

pub(crate) fn queue(namespace: &str, name: &str) -> String {
    [namespace, ":", name].concat()
}

/// The least text that sorts after all that start with `prefix`, which holds a namespace.
pub(crate) fn past(prefix: &str) -> String {
    let mut end = prefix.trim_end_matches(char::MAX).to_owned();
    let next = end.pop().and_then(|last| (last..=char::MAX).nth(1));
    end.extend(next);
    end
}

/// An instant out of range, which only a damaged row holds, reads as the nearest one.
pub(crate) fn instant(microseconds: i64) -> Timestamp {
    let nearest = if microseconds < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::from_microsecond(microseconds).unwrap_or(nearest)
}

pub(crate) fn flags(stored: i64) -> Flags {
    Flags::from_bits_retain(stored as u16)
}

pub(crate) fn page(row: &dyn Row) -> Outcome<Page> {
    Ok(Page {
        id: PageId { at: instant(row.int(0)?), serial: row.int(1)? },
        job_hash: row.int(2)?,
        source: row.int(3)?,
        troubled: row.int(4)? != 0,
        covers_from: instant(row.int(5)?),
        covers_until: instant(row.int(6)?),
        held_until: instant(row.int(7)?),
        runs: row.int(8)?.try_into().unwrap_or_default(),
        fingerprints: row.bytes(9)?.into(),
        summary: row.bytes(10)?.into(),
        details: row.bytes(11)?.into(),
    })
}

/// Reads the rows of one namespace. Those whose names make no sense come out as `None`.
pub(crate) struct Decoder<'a> {
    namespace: &'a str,
    /// Neighbours mostly stand in one queue, and then share its name.
    last_queue: Option<Queue>,
    bodies: BodyDecoder,
}

impl<'a> Decoder<'a> {
    pub(crate) fn new(namespace: &'a str) -> Self {
        Self { namespace, last_queue: None, bodies: BodyDecoder::default() }
    }

    pub(crate) fn record(&mut self, row: &dyn Row) -> Outcome<Option<Record>> {
        let Some(id) = self.id(row.bytes(0)?) else { return Ok(None) };
        Ok(Some(Record {
            version: Version(row.int(1)?),
            place: self.place(row.bytes(2)?, row.int(3)?),
            flags: flags(row.int(4)?),
            body: self.bodies.decode(id.space, row.bytes(6)?, row.bytes(5)?),
            id,
        }))
    }

    pub(crate) fn place(&mut self, queue: &[u8], at: i64) -> Option<Place> {
        let name = self.unqualified(queue)?;
        let known = self.last_queue.take().filter(|queue| &*queue.0 == name);
        let queue = self.last_queue.insert(known.unwrap_or_else(|| Queue(name.into())));
        Some(Place { queue: queue.clone(), at: instant(at) })
    }

    fn id(&self, stored: &[u8]) -> Option<RecordId> {
        let mut rest = self.unqualified(stored)?.chars();
        let space = Space::from_letter(rest.next()?)?;
        Some(RecordId::new(space, rest.as_str().strip_prefix(':')?))
    }

    fn unqualified<'s>(&self, stored: &'s [u8]) -> Option<&'s str> {
        str::from_utf8(stored).ok()?.strip_prefix(self.namespace)?.strip_prefix(':')
    }
}

#[cfg(test)]
mod tests {
    use super::past;

    #[test]
    fn the_end_of_a_prefix_is_valid_text() {
        assert_eq!(past("n:j:"), "n:j;");
        assert_eq!(past("n:j:\u{d7ff}"), "n:j:\u{e000}");
        assert_eq!(past("n:j:a\u{10ffff}\u{10ffff}"), "n:j:b");
    }
}
