//! The shape of the code: which modules and files may use which.

mod circles;
mod order;
mod sources;
