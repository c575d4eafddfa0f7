//! The way from any earlier schema to the current one.
//!
//! A store of release 0.1.0 takes three steps. Migration 2 shuts that release out, the rows are
//! then converted a batch at a time, and migration 3 says that all of them have been.

use std::collections::BTreeSet;
use std::time::Duration;

use campanile::store::{JobStore, Space, StoreResult};
use campanile::upgrade::{self, CheckIn, Progress};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::driver::Value::Text;
use crate::driver::{Statement, once, only};
use crate::encoding;
use crate::fault::{Fault, Outcome};
use crate::schema;
use crate::shared::Shared;

const REPORT_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// `store` is the one that `shared` belongs to. A current schema is only read.
pub(crate) async fn run(
    shared: &Shared,
    store: &dyn JobStore,
    report: &(dyn Fn(Progress) + Sync),
) -> StoreResult<()> {
    let (latest, failed) = (schema::latest(shared.dialect), |it: Fault| it.at(&shared.location));
    loop {
        let version = schema::prepare(shared).await.map_err(failed)?;
        let target = match version {
            _ if version >= latest => return Ok(()),
            1 => refuse_live_nodes(shared).await.map(|()| 2).map_err(failed)?,
            2 => {
                let report = now_and_then(report);
                for namespace in namespaces(shared).await.map_err(failed)? {
                    upgrade::convert(store, &namespace, &report).await?;
                }
                latest
            }
            _ => latest,
        };
        schema::migrate(shared, version, target).await.map_err(failed)?;
    }
}

/// Passes on the start and the end of each namespace, and little in between.
fn now_and_then(report: &(dyn Fn(Progress) + Sync)) -> impl Fn(Progress) + Sync {
    let last = Mutex::new((Instant::now(), 0));
    move |progress| {
        let (at, done) = &mut *last.lock();
        let has_ended = progress.done == progress.total && *done != progress.done;
        if progress.done == 0 || has_ended || at.elapsed() >= REPORT_EVERY {
            (*at, *done) = (Instant::now(), progress.done);
            report(progress);
        }
    }
}

/// Nodes of release 0.1.0 never look at the schema again, so none may be left.
///
/// A lease that has not run out may be that of a node that was just killed, or date from before
/// the clock was set back. So it is watched until its node checks in, or has had the time to.
async fn refuse_live_nodes(store: &Shared) -> Outcome<()> {
    let (began, first) = (Instant::now(), check_ins(store).await?);
    let mut seen = first.clone();
    loop {
        let (mut live, mut in_doubt) = (Vec::new(), false);
        let now = clock(store).await?;
        for entry @ (namespace, CheckIn { node, name, at, lease, .. }) in &seen {
            match store.endpoint.attends(namespace, *node)? {
                Some(false) => {}
                None if first.contains(entry) => {
                    let is_leased = now.duration_since(*at).as_secs_f64() < lease.as_secs_f64();
                    in_doubt |= is_leased && began.elapsed() < *lease;
                }
                _ => live.push(format!("{name:?} in namespace {namespace}")),
            }
        }
        // If another process has migrated meanwhile, the nodes are of this release.
        if live.is_empty() && !in_doubt || schema::version(store).await? != 1 {
            return Ok(());
        } else if !live.is_empty() {
            return Err(Fault::Refused(format!(
                "cannot migrate the schema while a node of campanile 0.1.0 is live: {}; stop all \
                 nodes of that release, and try again",
                live.join(", ")
            )));
        }
        sleep(LOOK_EVERY).await;
        seen = check_ins(store).await?;
    }
}

async fn clock(store: &Shared) -> Outcome<Timestamp> {
    let Some(clock) = store.dialect.clock else { return Ok(Timestamp::now()) };
    Ok(encoding::instant(only(&store.fetch(once(&format!("SELECT {clock}"))).await?)?.int(0)?))
}

/// Those of every namespace. The statement names only columns that both formats have.
async fn check_ins(store: &Shared) -> Outcome<Vec<(String, CheckIn)>> {
    let mut found = Vec::new();
    for namespace in namespaces(store).await? {
        let first = encoding::key(&namespace, Space::NODE, "");
        let values = vec![Text(first.clone()), Text(encoding::past(&first))];
        let select = once("SELECT spec FROM campanile_records WHERE id >= ? AND id < ?");
        for row in store.fetch(Statement { values, ..select }).await? {
            found.extend(CheckIn::of(row.bytes(0)?).map(|it| (namespace.clone(), it)));
        }
    }
    Ok(found)
}

/// Leaps from each to the next, through the primary keys.
async fn namespaces(store: &Shared) -> Outcome<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    for (table, key) in [("campanile_records", "id"), ("campanile_history", "namespace")] {
        let sql = format!("SELECT {key} FROM {table} WHERE {key} > ? ORDER BY {key} LIMIT 1");
        let mut after = String::new();
        while let Some(row) =
            store.fetch(Statement { values: vec![Text(after)], ..once(&sql) }).await?.pop()
        {
            let next = String::from_utf8_lossy(row.bytes(0)?).into_owned();
            let namespace = next.split_once(':').map_or(&*next, |(namespace, _)| namespace);
            found.extend(campanile::check_namespace(namespace).ok().map(|()| namespace.to_owned()));
            after = if next.contains(':') { format!("{namespace};") } else { next };
        }
    }
    Ok(found)
}
