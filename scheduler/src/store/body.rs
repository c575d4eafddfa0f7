use std::sync::Arc;

use super::Space;

/// The content of a record: cheap to clone, so a store may keep it as it is, or as two byte strings.
#[derive(Clone, Debug)]
pub struct Body(Arc<(Vec<u8>, Vec<u8>)>);

impl Body {
    /// Reads stored bytes. Those that make no sense are kept as they are, for the engine to report.
    pub fn decode(_space: Space, spec: &[u8], state: &[u8]) -> Self {
        Self(Arc::new((spec.to_vec(), state.to_vec())))
    }

    /// The part that seldom changes: JSON, or nothing. At most 8 MiB.
    pub fn spec(&self) -> Vec<u8> {
        self.0.0.clone()
    }

    /// The part that every fire changes: a few dozen bytes as a rule, and at most 8 MiB.
    pub fn state(&self) -> Vec<u8> {
        self.0.1.clone()
    }
}
