//! PostgreSQL.

mod dialect;
mod driver;
mod listen;
mod server;
mod values;
mod write;

pub(crate) use dialect::DIALECT;
pub(crate) use server::from_url;
