//! Which store and namespace a command works on.

use std::sync::Arc;

use campanile::store::JobStore;
use campanile_store_ram::RamStore;
use campanile_store_sql::SqlStore;

use crate::error::{Error, Result};

const MEMORY: &str = "memory:";
const SQL_SCHEMES: [&str; 5] =
    ["postgres://", "postgresql://", "mysql://", "mariadb://", "sqlite:"];

/// Not `Debug`, because the URL may hold a password.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Store")]
pub(crate) struct StoreArgs {
    /// Where schedules and history are kept: postgres://, mysql://, sqlite://PATH or memory:
    #[arg(
        long = "store",
        global = true,
        value_name = "URL",
        env = "CAMPANILE_STORE",
        hide_env_values = true,
        default_value = "sqlite://campanile.db"
    )]
    pub(crate) url: String,

    /// Keeps services that share a store apart
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        env = "CAMPANILE_NAMESPACE",
        default_value = "default",
        value_parser = namespace
    )]
    pub(crate) namespace: String,
}

impl StoreArgs {
    /// The store, created and migrated if need be.
    pub(crate) async fn create(&self) -> Result<Arc<dyn JobStore>> {
        if self.url == MEMORY {
            return Ok(Arc::new(RamStore::new()));
        }
        Ok(Arc::new(SqlStore::connect(self.sql_url()?).await?))
    }

    /// The store as it is. Nothing is created or migrated.
    pub(crate) async fn open(&self) -> Result<Arc<dyn JobStore>> {
        Ok(Arc::new(SqlStore::open(self.sql_url()?).await?))
    }

    /// The URL, if it names an SQL store. The error never repeats it.
    pub(crate) fn sql_url(&self) -> Result<&str> {
        if self.url == MEMORY {
            return Err(Error::invalid("only the node that holds a memory: store can reach it"));
        }
        if SQL_SCHEMES.iter().any(|scheme| self.url.starts_with(scheme)) {
            return Ok(&self.url);
        }
        Err(Error::invalid("the store must be postgres://…, mysql://…, sqlite://PATH or memory:"))
    }
}

fn namespace(name: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if (1..=64).contains(&name.len()) && name.chars().all(allowed) {
        return Ok(name.to_owned());
    }
    Err("a namespace is 1 to 64 ASCII letters, digits, `-`, `_` and `.`")
}
