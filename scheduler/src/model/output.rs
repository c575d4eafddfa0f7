//! The whole output of a run, beside the start and the end that history keeps.

use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec_with_limit;
use serde::{Deserialize, Serialize};

use super::key::SEPARATOR;
use super::{Queue, RecordId, RunId, Space};

/// A stretch of one run's output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OutputChunk {
    /// The offset of its first byte.
    pub start: u64,
    deflated: Vec<u8>,
}

impl OutputChunk {
    /// The most bytes of output that one holds.
    pub const LONGEST: usize = 256 << 10;
    /// About what a record takes beside its content.
    const OVERHEAD: u64 = 256;

    pub fn new(start: u64, bytes: &[u8]) -> Self {
        Self { start, deflated: compress_to_vec(bytes, 1) }
    }

    /// `None` if it is damaged.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        decompress_to_vec_with_limit(&self.deflated, 2 * Self::LONGEST).ok()
    }

    pub fn stored_size(&self) -> u64 {
        self.deflated.len() as u64 + Self::OVERHEAD
    }

    pub fn prefix(run: &RunId) -> String {
        format!("{run}{SEPARATOR}")
    }

    /// A chunk is named by the offset at which it ends, so those after an offset's id hold the rest.
    pub fn id(run: &RunId, end: u64) -> RecordId {
        RecordId::new(Space::OUTPUT, format!("{}{end:016x}", Self::prefix(run)))
    }

    /// Where all chunks stand, oldest first.
    pub fn queue() -> Queue {
        Queue("output".into())
    }
}

/// The sum of the [stored sizes](OutputChunk::stored_size) of a namespace's chunks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OutputSize {
    pub bytes: u64,
}

impl OutputSize {
    pub fn id() -> RecordId {
        RecordId::new(Space::OUTPUT_SIZE, "size")
    }
}
