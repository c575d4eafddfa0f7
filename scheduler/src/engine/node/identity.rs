use std::sync::Arc;

use parking_lot::Mutex;

use crate::define::Plan;
use crate::model::{Manifest, Node};
use crate::rules::membership;

/// What the store should say about this node. It is restored from here if the store forgets it.
pub(crate) struct Identity(Mutex<Declaration>);

/// A node's record, and what it declares.
#[derive(Clone)]
pub(crate) struct Declaration {
    pub node: Node,
    pub manifest: Arc<Manifest>,
    pub plan: Arc<Plan>,
}

impl Identity {
    /// That of a node which has yet to declare anything.
    pub fn new(node: Node) -> Self {
        Self(Mutex::new(Declaration { node, manifest: Arc::default(), plan: Arc::default() }))
    }

    pub fn get(&self) -> Declaration {
        self.0.lock().clone()
    }

    pub fn set(&self, declaration: Declaration) {
        *self.0.lock() = declaration;
    }

    pub fn declares_kinds(&self) -> bool {
        !self.0.lock().plan.kinds.is_empty()
    }

    /// Remembers the mode that an operator has given the node, unless it knows of a later one.
    pub fn note_mode(&self, stored: &Node) {
        membership::take_later_mode(&mut self.0.lock().node, stored);
    }

    /// Whether a stored record of this node shows its latest declarations.
    pub fn is_declared_by(&self, stored: &Node) -> bool {
        self.0.lock().node.declared_at == stored.declared_at
    }
}
