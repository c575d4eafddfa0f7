//! The HTTP API and dashboard for campanile.
