//! Migrations and their ledger.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::dialect::Dialect;
use crate::driver::{Rows, once, only};
use crate::execute::Open;
use crate::fault::{Fault, Outcome, STATEMENT_DEADLINE, within};
use crate::shared::Shared;

/// How long to wait for others that are migrating.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long one migration may take. Some go over a whole table.
const MIGRATION_DEADLINE: Duration = Duration::from_secs(3600);
const READ_LEDGER: &str = "SELECT MAX(version), MAX(requires) FROM campanile_migrations";

/// The number of the last migration that this release has.
pub(crate) fn latest(dialect: &Dialect) -> u32 {
    dialect.migrations.len() as u32 - 1
}

/// The version of the stored schema, 0 for none. Refuses one that this release must not use.
pub(crate) async fn version(store: &Shared) -> Outcome<u32> {
    if only(&store.fetch(once(store.dialect.count_ledgers)).await?)?.int(0)? == 0 {
        return Ok(0);
    }
    usable_version(store.dialect, &store.fetch(once(READ_LEDGER)).await?)
}

/// Refuses a schema that is missing, behind or too far ahead.
pub(crate) async fn require(store: &Shared) -> Outcome<()> {
    let latest = latest(store.dialect);
    match version(store).await? {
        0 => Err(Fault::Refused("no campanile store is there; starting a node creates it".into())),
        version if version < latest => Err(Fault::Refused(format!(
            "the schema is at version {version} and this release needs {latest}; \
             starting a node migrates it, and so does `campanile migrate`"
        ))),
        _ => Ok(()),
    }
}

/// Why this release must not use the schema any more, if that is known to be so.
pub(crate) async fn too_new(store: &Shared) -> Option<String> {
    match usable_version(store.dialect, &store.fetch(once(READ_LEDGER)).await.ok()?) {
        Err(Fault::Refused(why)) => Some(why),
        _ => None,
    }
}

/// Creates the database if need be, and reads the [`version`] of its schema.
pub(crate) async fn prepare(store: &Shared) -> Outcome<u32> {
    in_turn(|| async {
        store.endpoint.create().await?;
        version(store).await
    })
    .await
}

/// Takes the schema from one version to another, unless another process has moved it on.
pub(crate) async fn migrate(store: &Shared, from: u32, to: u32) -> Outcome<()> {
    let attempt = || in_turn(|| try_to_migrate(store, from, to));
    match attempt().await {
        // MySQL finishes the `ALTER` of a migrator that was killed, perhaps under our feet.
        Err(Fault::Refused(_)) => attempt().await,
        outcome => outcome,
    }
}

/// Tries again for as long as another process is in the way.
async fn in_turn<T, F: Future<Output = Outcome<T>>>(work: impl Fn() -> F) -> Outcome<T> {
    let give_up = Instant::now() + PATIENCE;
    loop {
        match work().await {
            Err(Fault::Conflict) if Instant::now() < give_up => {
                sleep(Duration::from_millis(fastrand::u64(5..50))).await;
            }
            Err(Fault::Conflict) => {
                let cause = format!("another process kept the schema locked for {PATIENCE:?}");
                return Err(Fault::Declined(cause));
            }
            outcome => return outcome,
        }
    }
}

async fn try_to_migrate(store: &Shared, from: u32, to: u32) -> Outcome<()> {
    let (pool, dialect) = (store.private_pool(), store.dialect);
    let applied = async { apply(Open::begin(&pool, dialect).await?, dialect, from, to).await };
    let applied = while_locked(store, applied).await;
    pool.close().await;
    applied.map_err(|fault| match fault {
        Fault::Refused(cause) => Fault::Refused(format!("cannot migrate the schema: {cause}")),
        fault => fault,
    })
}

/// Does `work` under the endpoint's lock on migrations, and drops it if that lock is lost.
async fn while_locked(store: &Shared, work: impl Future<Output = Outcome<()>>) -> Outcome<()> {
    let Some(mut holder) = store.endpoint.lock_migrations().await? else { return work.await };
    let keep_busy = async {
        loop {
            sleep(Duration::from_secs(1)).await;
            within(STATEMENT_DEADLINE, holder.driver.script("SELECT 1")).await?;
        }
    };
    let done = tokio::select! { done = work => done, lost = keep_busy => lost };
    let _ = tokio::time::timeout(STATEMENT_DEADLINE, holder.driver.close()).await;
    done
}

async fn apply(mut open: Open, dialect: &Dialect, from: u32, to: u32) -> Outcome<()> {
    if let Some(lock) = dialect.lock_migrations
        && only(&open.fetch(&mut once(lock)).await?)?.int(0)? != 1
    {
        return Err(Fault::Conflict);
    }
    open.script(dialect.migrations[0]).await?;
    let version = usable_version(dialect, &open.fetch(&mut once(READ_LEDGER)).await?)?;
    if version == from {
        let migrations = &dialect.migrations[from as usize + 1..=to as usize];
        for script in dialect.lift_time_limit.iter().chain(migrations) {
            open.script_within(MIGRATION_DEADLINE, script).await?;
        }
    }
    open.commit().await
}

fn usable_version(dialect: &Dialect, ledger: &Rows) -> Outcome<u32> {
    let (version, requires) = (only(ledger)?.int(0)?, only(ledger)?.int(1)?);
    let latest = latest(dialect);
    if requires > latest.into() {
        return Err(Fault::Refused(format!(
            "the schema is at version {version}, which is newer than campanile {} understands \
             (version {latest}); upgrade campanile",
            env!("CARGO_PKG_VERSION"),
        )));
    }
    Ok(version.try_into().unwrap_or_default())
}
