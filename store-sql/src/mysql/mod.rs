//! MySQL and MariaDB, on InnoDB.

mod dialect;
mod driver;
mod server;
mod url;

pub(crate) use dialect::DIALECT;
pub(crate) use server::from_url;
