//! Putting a run's output together, from its chunks and from the start and end that history has.

use crate::error::Result;
use crate::model::{Output, OutputChunk, RunId, Space};
use crate::repository::Txn;
use crate::store::Scan;

/// One answer ends with the chunk that takes it past this.
const MOST_BYTES: usize = 16 << 20;
const CHUNKS_AT_ONCE: usize = 64;

/// What has been read of a run's output.
pub(super) struct Transcript {
    bytes: Vec<u8>,
    /// The offset that follows it.
    pub offset: u64,
    /// Whether it ends only because it is long enough.
    pub more: bool,
}

impl Transcript {
    /// `kept` is what history or the run's progress shows.
    pub async fn read(
        txn: &mut Txn<'_>,
        (run, is_running): (&RunId, bool),
        kept: &Output,
        offset: u64,
    ) -> Result<Self> {
        let mut read = Self { bytes: Vec::new(), offset, more: false };
        read.add(0, kept.head());
        let (tail_start, tail) = kept.tail();
        let mut scan = Scan { prefix: OutputChunk::prefix(run), ..Scan::of(Space::OUTPUT) };
        scan.after = Some(OutputChunk::id(run, read.offset).key);
        while read.offset < tail_start && !read.more {
            let chunks = txn.scan(&scan, CHUNKS_AT_ONCE).await?;
            let Some(last) = chunks.last() else { break };
            scan.after = Some(last.id.key.clone());
            for chunk in chunks.iter().filter_map(|record| record.body.get::<OutputChunk>()) {
                read.more = read.bytes.len() >= MOST_BYTES;
                if !read.more {
                    chunk.bytes().iter().for_each(|bytes| read.add(chunk.start, bytes));
                }
            }
        }
        // Below the limit, what a run in progress lacks before its tail is still on its way.
        let is_awaited = is_running
            && read.offset < tail_start
            && read.offset < txn.refresh_cluster().await?.settings.retention().output_per_run;
        if !read.more && !is_awaited {
            read.add(tail_start, tail);
        }
        if read.more || is_running {
            read.leave_out_half_a_character();
        }
        Ok(read)
    }

    /// Adds what is new of the bytes that begin at `start`.
    fn add(&mut self, start: u64, bytes: &[u8]) {
        let end = start + bytes.len() as u64;
        if self.offset < end {
            if self.offset < start {
                self.bytes.extend(Output::gap(start - self.offset).bytes());
            }
            self.bytes.extend(&bytes[self.offset.saturating_sub(start) as usize..]);
            self.offset = end;
        }
    }

    /// The next read then begins with it.
    fn leave_out_half_a_character(&mut self) {
        let end = &self.bytes[self.bytes.len().saturating_sub(3)..];
        let last = end.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        if str::from_utf8(last).is_err_and(|error| error.error_len().is_none()) {
            self.offset -= last.len() as u64;
            self.bytes.truncate(self.bytes.len() - last.len());
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}
