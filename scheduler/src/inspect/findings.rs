//! A check of the whole set-up.

use std::collections::BTreeSet;
use std::time::Duration;

use super::concerns::{Findings, SHOWN, UNREADABLE, exactly};
use super::nodes::Roster;
use super::walk::{self, Pass};
use super::{Finding, FindingKind, Paging, Seconds, queues};
use crate::client::{Client, orphaned};
use crate::error::Result;
use crate::model::{Declared, Entry, Flags, Moment, Node, RecordId, Space};
use crate::rules::{ClusterState, WorkingSet};
use crate::schedule::Zone;

const TOLERATED_SKEW: Duration = Duration::from_secs(2);
/// What is stamped no further ahead than this may just be newer than the reading of the clock.
const TOLERATED_LEAD: Duration = Duration::from_secs(60);

impl Client {
    /// What is amiss with the set-up, gravest first, each with its remedy: clocks, zone data,
    /// orphans, differing declarations, work that no node can run, and unreadable records. Failed
    /// and overdue work is for [`status`](Self::status) to report.
    ///
    /// It reads every stored job and trigger, a batch at a time.
    pub async fn findings(&self) -> Result<Vec<Finding>> {
        let mut passes = vec![Pass::over(Space::ENQUEUED).with(Flags::UNREADABLE)];
        passes.extend([Space::JOB, Space::REQUEST, Space::CALENDAR, Space::NODE].map(Pass::over));
        let (mut audit, mut paging) = (Audit::default(), Paging::first(Paging::MOST));
        loop {
            let judge = |records: &WorkingSet, id: &RecordId| {
                audit.judge(records, id);
                None::<()>
            };
            paging.cursor =
                walk::walk(&mut self.look().await?, &passes, &paging, judge).await?.next;
            if paging.cursor.is_none() {
                break;
            }
        }
        let mut found = Findings::default();
        if self.is_empty().await? {
            found.empty(self.namespace());
        }
        let mut txn = self.look().await?;
        let (roster, heads) = (Roster::read(&mut txn).await?, queues::heads(&mut txn).await?);
        found.staffing(&roster, &heads, audit.has_triggers);
        of_nodes(&mut found, &roster, &txn.records.cluster);
        audit.report(&mut found);
        Ok(found.sorted())
    }
}

/// Some keys, and how many there are in all.
#[derive(Default)]
struct Noted(u64, Vec<String>);

impl Noted {
    fn note(&mut self, id: &RecordId, applies: bool) {
        self.0 += u64::from(applies);
        if applies && self.1.len() < SHOWN {
            self.1.push(id.key.to_string());
        }
    }
}

#[derive(Default)]
struct Audit {
    has_triggers: bool,
    unreadable: Noted,
    orphans: Noted,
    differing: Noted,
    ahead: Noted,
}

impl Audit {
    fn judge(&mut self, records: &WorkingSet, id: &RecordId) {
        let (cluster, entry) = (&records.cluster, records.get::<Entry>(id));
        let trigger = entry.and_then(|entry| entry.trigger.as_ref());
        let unusable = trigger.is_some_and(|trigger| {
            records.subject(id).is_none()
                || trigger.spec.timing.table(&id.key, &cluster.calendars).is_err()
        });
        self.unreadable.note(id, unusable || records.fault(id).is_some());
        self.has_triggers |=
            trigger.is_some_and(|it| !it.state.is_finished() && !it.state.orphaned);
        self.orphans
            .note(id, entry.is_some_and(|entry| orphaned(records, id, entry) != (false, false)));

        let differs = |what| {
            let mut definitions =
                cluster.declarers(what, &id.key).map(|(_, definition)| definition);
            definitions.next().is_some_and(|first| definitions.any(|other| other != first))
        };
        self.differing.note(
            id,
            match id.space {
                Space::JOB => differs(Declared::Job) || differs(Declared::Trigger),
                Space::CALENDAR => differs(Declared::Calendar),
                _ => false,
            },
        );

        let waiting = trigger.filter(|it| !it.state.is_finished() && !it.spec.timing.is_one_shot());
        let stamps: [Option<Moment>; 3] = [
            waiting.map(|trigger| trigger.state.since),
            waiting.and_then(|trigger| trigger.state.last()),
            entry.and_then(|entry| entry.request.as_ref()).map(|request| request.made),
        ];
        self.ahead
            .note(id, stamps.into_iter().flatten().any(|at| at > records.now + TOLERATED_LEAD));
    }

    fn report(self, found: &mut Findings) {
        let mut add =
            |kind, Noted(count, keys), words| found.counted(kind, exactly(count), words, keys);
        add(FindingKind::Unreadable, self.unreadable, UNREADABLE);
        add(
            FindingKind::Orphans,
            self.orphans,
            [
                "declared trigger or job has no live node that declares it",
                "declared triggers or jobs have no live node that declares them",
            ],
        );
        add(
            FindingKind::DifferingDeclarations,
            self.differing,
            [
                "key is declared differently by live nodes",
                "keys are declared differently by live nodes",
            ],
        );
        add(
            FindingKind::ClockSetBack,
            self.ahead,
            [
                "trigger or start waits in a future from which the store's clock was set back",
                "triggers or starts wait in a future from which the store's clock was set back",
            ],
        );
    }
}

fn of_nodes(found: &mut Findings, roster: &Roster, cluster: &ClusterState) {
    let names = || roster.alive().map(|node| &node.name);
    for node in roster.alive() {
        let skew = Duration::from_millis(node.skew_ms.unsigned_abs());
        if skew > TOLERATED_SKEW {
            let (name, way) = (&node.name, if node.skew_ms > 0 { "ahead of" } else { "behind" });
            let message =
                format!("The clock of node {name:?} is {} {way} the store's.", Seconds(skew));
            found.add(FindingKind::ClockSkew, message, [name]);
        }
    }
    let shared = names().filter(|&name| names().filter(|&other| other == name).count() > 1);
    for name in shared.collect::<BTreeSet<_>>() {
        found.add(
            FindingKind::SharedName,
            format!("Several live nodes are called {name:?}."),
            [name],
        );
    }

    let distinct =
        |of: fn(&Node) -> &str| Vec::from_iter(roster.alive().map(of).collect::<BTreeSet<_>>());
    let releases = distinct(|node| &node.release);
    if releases.len() > 1 {
        let message = format!("Live nodes run different releases: {}.", releases.join(", "));
        found.add(FindingKind::MixedReleases, message, names());
    }
    let known = distinct(|node| &node.zone_data).into_iter();
    let newest =
        known.chain([&*cluster.settings.zone_data, Zone::data_version()]).max().unwrap_or_default();
    let behind: Vec<_> = roster.alive().filter(|node| node.zone_data != newest).collect();
    if let Some(oldest) = behind.iter().map(|node| &node.zone_data).min() {
        let message =
            format!("Some live nodes have zone data as old as {oldest}, and there is {newest}.");
        found.add(FindingKind::ZoneData, message, behind.iter().map(|node| &node.name));
    }
}
