//! Which store and namespace a command works on.

use std::sync::Arc;

use campanile::DEFAULT_NAMESPACE;
use campanile::store::JobStore;
use campanile_store_ram::RamStore;
use campanile_store_sql::SqlStore;

use crate::error::{Error, Result};

const MEMORY: &str = "memory:";
const DEFAULT_URL: &str = "sqlite://campanile.db";
const URL_VARIABLE: &str = "CAMPANILE_STORE";
const NAMESPACE_VARIABLE: &str = "CAMPANILE_NAMESPACE";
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
        env = URL_VARIABLE,
        hide_env_values = true,
        default_value = DEFAULT_URL
    )]
    pub(crate) url: String,

    /// Keeps services that share a store apart
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        env = NAMESPACE_VARIABLE,
        default_value = DEFAULT_NAMESPACE,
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

    /// The options that another command needs to reach the same place. A server's URL may hold a
    /// password, so a placeholder stands for it.
    pub(crate) fn options(&self) -> Vec<&str> {
        let unless_given = |name| std::env::var(name).ok();
        let mut options = Vec::new();
        if self.url != unless_given(URL_VARIABLE).as_deref().unwrap_or(DEFAULT_URL) {
            let url = if self.url.starts_with("sqlite:") { self.url.as_str() } else { "URL" };
            options.extend(["--store", url]);
        }
        let usual = unless_given(NAMESPACE_VARIABLE);
        if self.namespace != usual.as_deref().unwrap_or(DEFAULT_NAMESPACE) {
            options.extend(["--namespace", self.namespace.as_str()]);
        }
        options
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

fn namespace(name: &str) -> campanile::Result<String> {
    campanile::check_namespace(name).map(|()| name.into())
}
