//! Tests of campanile on real databases and processes.
