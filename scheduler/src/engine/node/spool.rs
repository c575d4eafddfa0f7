//! Output on its way to the store. Only a run that writes more than history keeps has a spool.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::{Output, OutputChunk, RunId};

/// A run that paces itself waits while this much is yet to be stored.
const BACKLOG: usize = 4 << 20;
/// How much one commit takes at most, before compression.
const BATCH: usize = 2 << 20;

#[derive(Default)]
pub(crate) struct Spools {
    open: Mutex<VecDeque<Arc<Spool>>>,
    /// One has been opened, or has something to be stored without delay.
    pub changed: Arc<Notify>,
}

pub(crate) struct Spool {
    pub run: RunId,
    buffer: Mutex<SpoolBuffer>,
    changed: Arc<Notify>,
    stored: Notify,
}

#[derive(Default)]
struct SpoolBuffer {
    /// How many bytes the store has.
    stored: u64,
    /// How many have been taken to be stored, and so the offset of `waiting`.
    taken: u64,
    waiting: VecDeque<u8>,
    /// How many more the run may keep.
    room: u64,
    is_closed: bool,
}

/// Bytes that have been taken from a spool.
pub(crate) struct Spooled {
    pub spool: Arc<Spool>,
    pub start: u64,
    pub bytes: Vec<u8>,
}

impl SpoolBuffer {
    fn is_urgent(&self) -> bool {
        let is_complete = self.is_closed || self.room == 0;
        self.waiting.len() >= if is_complete { 1 } else { OutputChunk::LONGEST }
    }
}

impl Spools {
    /// One that keeps a run's first `limit` bytes.
    pub fn open(&self, run: RunId, limit: u64) -> Arc<Spool> {
        let buffer = Mutex::new(SpoolBuffer { room: limit, ..SpoolBuffer::default() });
        let spool =
            Arc::new(Spool { run, buffer, changed: self.changed.clone(), stored: Notify::new() });
        self.open.lock().push_back(spool.clone());
        self.changed.notify_one();
        spool
    }

    pub fn is_empty(&self) -> bool {
        self.open.lock().is_empty()
    }

    /// Takes what is urgent, from each spool in turn. `for_followers` it also takes what a run's
    /// live tail no longer shows.
    pub fn take(&self, for_followers: bool) -> Vec<Spooled> {
        let (mut open, mut batch, mut size) = (self.open.lock(), Vec::new(), 0);
        let mut passed_over = 0;
        while size < BATCH
            && passed_over < open.len()
            && let Some(spool) = open.pop_front()
        {
            let mut buffer = spool.buffer.lock();
            if buffer.is_urgent() || for_followers && buffer.waiting.len() > Output::KEPT {
                let (start, length) =
                    (buffer.taken, buffer.waiting.len().min(OutputChunk::LONGEST));
                let bytes = buffer.waiting.drain(..length).collect();
                batch.push(Spooled { spool: spool.clone(), start, bytes });
                (buffer.taken, size, passed_over) = (start + length as u64, size + length, 0);
            }
            if !buffer.is_closed || !buffer.waiting.is_empty() {
                passed_over += usize::from(!buffer.is_urgent());
                open.push_back(spool.clone());
            }
        }
        batch
    }
}

impl Spool {
    pub fn write(&self, bytes: &[u8]) {
        let mut buffer = self.buffer.lock();
        let kept = buffer.room.min(bytes.len() as u64);
        buffer.room -= kept;
        buffer.waiting.extend(&bytes[..kept as usize]);
        if buffer.is_urgent() {
            self.changed.notify_one();
        }
    }

    pub async fn has_room(&self) {
        self.until(|buffer| buffer.waiting.len() < BACKLOG).await;
    }

    /// Takes no more, and waits until all has been stored.
    pub async fn close(&self) {
        self.buffer.lock().is_closed = true;
        self.changed.notify_one();
        self.until(|buffer| buffer.waiting.is_empty() && buffer.stored == buffer.taken).await;
    }

    async fn until(&self, holds: impl Fn(&SpoolBuffer) -> bool) {
        loop {
            let stored = self.stored.notified();
            if holds(&self.buffer.lock()) {
                return;
            }
            stored.await;
        }
    }
}

impl Spooled {
    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    pub fn note_stored(&self) {
        self.spool.buffer.lock().stored = self.end();
        self.spool.stored.notify_waiters();
    }
}
