//! PostgreSQL.

mod dialect;
mod driver;
mod hosts;
mod listen;
mod search_path;
mod server;
mod url;
mod values;
mod write;

pub(crate) use dialect::DIALECT;
pub(crate) use server::from_url;
