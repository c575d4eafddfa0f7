//! When things fire.
