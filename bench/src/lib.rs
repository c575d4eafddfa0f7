//! Benchmarks of campanile.
