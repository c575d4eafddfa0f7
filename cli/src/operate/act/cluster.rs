//! Looking after nodes, the store's clock and its schema.

use std::io::Write;

use campanile::inspect::NodeState;
use campanile_store_sql::SqlStore;
use serde_json::json;

use crate::error::{Error, Result};
use crate::operate::confirm::Consent;
use crate::operate::progress;
use crate::operate::session::Session;
use crate::store::StoreArgs;
use crate::terminal;

pub(crate) async fn standby(cx: &mut Session, node: &str) -> Result {
    cx.client.standby(node).await?;
    let sentence = format!("Node {node:?} claims nothing until it is activated. Its runs go on.");
    cx.report(json!({ "node": node, "state": NodeState::Standby }), sentence)
}

pub(crate) async fn activate(cx: &mut Session, node: &str) -> Result {
    cx.client.activate(node).await?;
    cx.report(
        json!({ "node": node, "state": NodeState::Live }),
        format!("Node {node:?} is active."),
    )
}

pub(crate) async fn drain(cx: &mut Session, node: &str) -> Result {
    cx.client.drain(node).await?;
    let sentence =
        format!("Node {node:?} claims nothing more, and stops when its runs have ended.");
    cx.report(json!({ "node": node, "state": NodeState::Draining }), sentence)
}

#[derive(clap::Args)]
pub(crate) struct Reanchor {
    /// Also run again, when their time really comes, the instants that ran while it was ahead
    #[arg(long)]
    repeat: bool,

    #[command(flatten)]
    consent: Consent,
}

impl Reanchor {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        // Without --repeat nothing runs twice, so there is nothing to regret.
        if self.repeat {
            let now = cx.clock.exact(cx.clock.now);
            self.consent.ask(
                &format!("run every instant after {now}, even any that ran."),
                [],
                0,
            )?;
        }
        let spinner = progress::spinner("Re-anchoring");
        let done = cx.client.reanchor(self.repeat).await?;
        drop(spinner);
        let (moved, now) = (done.moved, cx.clock.exact(cx.clock.now));
        cx.report(done, format!("Triggers and waiting starts brought back to {now}: {moved}."))
    }
}

pub(crate) async fn reset_settings(consent: Consent, cx: &mut Session) -> Result {
    let reset = match cx.client.limits().await {
        Err(campanile::Error::UnreadableSettings(_)) => {
            let change = "forget the limits and the pauses of groups, and pause everything.";
            consent.ask(change, [], 0)?;
            cx.client.reset_settings().await?
        }
        read => read.map(|_| false)?,
    };
    if !reset {
        return cx.report(json!({ "reset": false }), "Nothing changed: the settings can be read.");
    }
    cx.report(json!({ "reset": true }), "The settings are reset, and everything is paused.")?;
    cx.suggest("Set limits and pauses of groups again, and then: campanile resume --all")
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    campanile migrate --store postgres://owner@db/app\n  \
    campanile migrate --sql postgres | psql app")]
pub(crate) struct Migrate {
    /// Connect to nothing, and print the SQL that sets up an empty database [default: the store's]
    #[arg(long, alias = "print", value_name = "DIALECT")]
    #[arg(value_parser = ["postgres", "mysql", "sqlite"], conflicts_with = "json")]
    sql: Option<Option<String>>,
}

impl Migrate {
    pub(crate) async fn execute(self, args: &StoreArgs, json: bool) -> Result {
        if let Some(dialect) = self.sql {
            let dialect = dialect.as_deref().map_or_else(|| args.sql_url(), Ok)?;
            let mut out = terminal::stdout();
            write!(out, "{}", SqlStore::migration_sql(dialect).map_err(Error::invalid)?)?;
            return Ok(out.flush()?);
        }
        let spinner = progress::spinner("Migrating");
        let store = SqlStore::connect_reporting(args.sql_url()?, |progress| {
            let campanile::upgrade::Progress { namespace, done, total, .. } = progress;
            let line =
                format!("Namespace {namespace}: converted {done} of {total} records and runs");
            // The migration goes on whether or not anybody reads this.
            let _ = spinner.suspend(|| writeln!(std::io::stderr(), "{line}"));
        });
        let store = store.await?;
        let found = store.describe().await?;
        drop(spinner);
        let mut cx = Session::on(store, args, json).await?;
        let (location, version) = (&found.location, found.schema_version);
        let name = found.schema.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        let mut said = format!("The schema{name} of {location} is current, at version {version}.");
        for other in &found.other_stores {
            said += &format!(" The schema {other} holds another store, with jobs of its own.");
        }
        cx.report(&found, said)?;
        Ok(cx.out.flush()?)
    }
}
