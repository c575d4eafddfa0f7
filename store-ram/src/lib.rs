//! The in-memory store for campanile.
