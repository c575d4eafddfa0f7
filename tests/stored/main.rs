//! Opens the stores that each release has written.
