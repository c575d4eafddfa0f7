//! The gates that a job passes, and how much room each has.
//!
//! A gate enforces one limit: that of an exclusive key, of one value of a key, of a kind or of a
//! group. A claim locks all of a job's gates, and starts it only if each has room. That alone makes
//! limits hold. Who goes next is decided by `line` for keys, and by `reservations` for the rest.

use std::cmp::Reverse;
use std::time::Duration;

use uuid::Uuid;

use super::{ClusterState, WorkingSet, rate};
use crate::model::key::SEPARATOR;
use crate::model::{
    Gate, GateName, Holder, JobSpec, Key, Limit, Moment, RecordId, Route, Space, StoredJob, Via,
};

/// How long a gate keeps its last fencing token. Without it the next is read off the clock, which
/// may have been set back, or read by a claim that was slow to commit.
const TOKEN_KEPT_FOR: Duration = Duration::from_secs(3600);
/// How often a line is looked at while it waits for a job that may have been damaged or deleted.
const LOOKED_AT_EVERY: Duration = Duration::from_secs(300);
/// The length of a hold comes from another service's answer, which may be absurd.
pub(crate) const LONGEST_HOLD: Duration = Duration::from_hours(24);

/// A slow claim that found no gate must conflict with one that was made meanwhile, so a gate that has
/// counted starts stays for this much longer.
const LONGEST_CLAIM: Duration = Duration::from_secs(30);

/// A gate that does not let a job pass.
#[derive(Clone, Debug)]
pub(crate) struct Closed {
    pub gate: RecordId,
    pub why: Closure,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Closure {
    /// As many run as may, in the cluster or on the one node.
    Runs {
        node: Option<Uuid>,
    },
    Rate {
        until: Moment,
    },
    /// A handler holds it.
    Held {
        until: Moment,
    },
    /// Its last free place is kept for another queue.
    Reserved {
        until: Moment,
    },
    /// Others in its line go first, beginning with this one.
    Behind(Option<RecordId>),
}

impl Closure {
    /// When time alone opens the gate.
    pub fn until(&self) -> Option<Moment> {
        match *self {
            Self::Rate { until } | Self::Held { until } | Self::Reserved { until } => Some(until),
            Self::Runs { .. } | Self::Behind(_) => None,
        }
    }
}

pub(crate) fn id(key: &Key) -> RecordId {
    RecordId::new(Space::GATE, key.clone())
}

/// The gates of a job's keys. Every job waits for its keys in this order, so none can deadlock.
///
/// A job keeps its turn at one key while it waits for the next. So the narrowest comes first, or one
/// tenant at its limit would hold up all the others at a key that they share.
#[inline]
pub(crate) fn of_keys(spec: &JobSpec, cluster: &ClusterState) -> Vec<RecordId> {
    if spec.options.has_keys() { in_order(spec, cluster) } else { Vec::new() }
}

fn in_order(spec: &JobSpec, cluster: &ClusterState) -> Vec<RecordId> {
    let exclusive = spec.options.exclusive_key.as_deref().map(GateName::Exclusive);
    let named = spec.options.keys.iter().map(|(name, value)| GateName::Key { name, value });
    // A debounced job and its successor take turns, at an exclusive key that no user can spell.
    let debounced = spec.options.unique_key.as_ref().filter(|_| spec.options.debounces());
    let debounced = debounced.map(|key| format!("{}{SEPARATOR}{key}", spec.kind));
    let first = debounced.as_deref().map(GateName::Exclusive).into_iter().chain(exclusive);
    let mut keys = Vec::from_iter(first.chain(named).map(GateName::id));
    let first_named = keys.len() - spec.options.keys.len();
    keys[first_named..].sort_by_key(|key| width(limit(cluster, key)));
    keys
}

/// Ranks a limit by how much it lets through. A fair one is narrowest, since each value gets one turn.
fn width(Limit { fair, cluster, rate, .. }: Limit) -> impl Ord {
    let between_starts = rate.and_then(|rate| rate.period.checked_div(rate.starts));
    (!fair, cluster.unwrap_or(u32::MAX), Reverse(between_starts))
}

/// The gates that all records of a ready queue share.
pub(crate) fn of_route(route: &Route, cluster: &ClusterState) -> Vec<RecordId> {
    shared(&route.kind, route.limited.as_deref(), cluster)
}

/// The gates of a job's kind and group.
pub(crate) fn shared_by(
    job_id: &RecordId,
    job: &StoredJob,
    cluster: &ClusterState,
) -> Vec<RecordId> {
    shared(&job.spec.kind, cluster.limited_group(&job_id.key), cluster)
}

fn shared(kind: &str, group: Option<&str>, cluster: &ClusterState) -> Vec<RecordId> {
    let kind = cluster.limit_among(|limits| &limits.kinds, kind).map(|_| GateName::Kind(kind));
    if kind.is_none() && group.is_none() {
        return Vec::new();
    }
    kind.into_iter().chain(group.map(GateName::Group)).map(GateName::id).collect()
}

/// All the gates that a run of this job passes.
pub(crate) fn of(job_id: &RecordId, job: &StoredJob, cluster: &ClusterState) -> Vec<RecordId> {
    let mut gates = of_keys(&job.spec, cluster);
    gates.extend(shared_by(job_id, job, cluster));
    gates
}

pub(crate) fn has_line(id: &RecordId) -> bool {
    GateName::of(id).is_some_and(GateName::has_line)
}

pub(crate) fn limit(cluster: &ClusterState, id: &RecordId) -> Limit {
    let set = match GateName::of(id) {
        Some(GateName::Group(name)) => cluster.limit_among(|limits| &limits.groups, name),
        Some(GateName::Kind(name)) => cluster.limit_among(|limits| &limits.kinds, name),
        Some(GateName::Key { name, .. }) => cluster.limit_among(|limits| &limits.keys, name),
        Some(GateName::Exclusive(_)) | None => Some(Limit::cluster(1)),
    };
    set.unwrap_or_default()
}

/// How many more a gate lets start now: on `node` or, without one, on the node with the most room.
pub(crate) fn room(
    records: &WorkingSet,
    id: &RecordId,
    node: Option<Uuid>,
) -> Result<usize, Closure> {
    Ok(room_for_starts(records, id)?.min(room_for_runs(records, id, node)?))
}

pub(super) fn room_for_starts(records: &WorkingSet, id: &RecordId) -> Result<usize, Closure> {
    let (limit, now) = (limit(&records.cluster, id), records.now);
    let unused = Gate::default();
    let gate = records.get::<Gate>(id).unwrap_or(&unused);
    if let Some((_, until)) = gate.hold.filter(|&(_, until)| now < until)
        && limit != Limit::default()
    {
        return Err(Closure::Held { until });
    }
    limit.rate.map_or(Ok(usize::MAX), |it| {
        rate::room(gate, it, now).map_err(|until| Closure::Rate { until })
    })
}

pub(super) fn room_for_runs(
    records: &WorkingSet,
    id: &RecordId,
    node: Option<Uuid>,
) -> Result<usize, Closure> {
    let limit = limit(&records.cluster, id);
    let holders = records.get::<Gate>(id).map_or(&[][..], |gate| &gate.holders);
    let in_cluster = limit.cluster.map(|most| (most as usize).saturating_sub(holders.len()));
    let on_node = limit.per_node.map(|most| {
        let free = |node| {
            (most as usize).saturating_sub(holders.iter().filter(|it| it.node == node).count())
        };
        let workers = records.cluster.nodes.iter().filter(|node| node.takes_work());
        node.map(free).or_else(|| workers.map(|node| free(node.id)).max()).unwrap_or(most as usize)
    });
    match (in_cluster.unwrap_or(usize::MAX), on_node.unwrap_or(usize::MAX)) {
        (0, _) => Err(Closure::Runs { node: None }),
        (_, 0) => Err(Closure::Runs { node }),
        (in_cluster, on_node) => Ok(in_cluster.min(on_node)),
    }
}

/// Mends a gate's log and its hold, if the clock has been set back since they were written.
pub(super) fn follow_clock(records: &mut WorkingSet, id: &RecordId) {
    let lead = records.get::<Gate>(id).and_then(|gate| rate::lead(gate, records.now));
    if let Some(lead) = lead {
        rate::set_back(records.edit_or_new(id), lead);
    }
}

/// Counts a start against a gate's rate, if it has one.
pub(super) fn count_start(records: &mut WorkingSet, id: &RecordId) {
    let (now, Some(rate)) = (records.now, limit(&records.cluster, id).rate) else { return };
    let is_new = records.get::<Gate>(id).is_none_or(|gate| gate.starts.is_empty());
    rate::count(records.edit_or_new(id), rate, now);
    if is_new {
        records.stirred.push(id.clone());
    }
}

pub(super) fn enter(records: &mut WorkingSet, id: &RecordId, holder: Holder) {
    let gate = records.edit_or_new::<Gate>(id);
    gate.number = gate.number.max(holder.number);
    gate.holders.push(holder);
}

pub(super) fn leave(records: &mut WorkingSet, id: &RecordId, job: &Key, number: i64) {
    if let Some(gate) = records.edit::<Gate>(id) {
        gate.holders.retain(|holder| (&holder.job, holder.number) != (job, number));
        records.stirred.push(id.clone());
    }
}

/// Lets nothing through a gate for a while, unless its limit is lifted. A hold that lasts longer stays.
pub(crate) fn hold(records: &mut WorkingSet, id: &RecordId, lasting: Duration) {
    follow_clock(records, id);
    let now = records.now;
    let gate = records.edit_or_new::<Gate>(id);
    gate.hold = Some((now, gate.hold.map_or(now, |(_, until)| until).max(now + lasting)));
    records.stirred.push(id.clone());
}

/// Removes a gate that is no longer of use, or has it looked at again when time may change that.
pub(crate) fn tidy(records: &mut WorkingSet, id: &RecordId) {
    let (now, Some(gate)) = (records.now, records.get::<Gate>(id)) else { return };
    let opens = room_for_starts(records, id).err().and_then(|why| why.until());
    let awaited = gate.waiters.any && !gate.turns.is_empty() || !gate.paused.is_empty();
    let in_use = gate.waiters.any || !gate.holders.is_empty() || !gate.turns.is_empty();
    match opens.filter(|_| gate.waiters.any) {
        Some(opens) => look_again(records, id, opens),
        None if awaited => look_again(records, id, now + LOOKED_AT_EVERY),
        None if in_use => {}
        None => match needed_until(records, id, gate) {
            end if end <= now => records.remove(id),
            end => look_again(records, id, end),
        },
    }
}

/// Puts a gate among the chores, unless it is to be looked at sooner anyway.
pub(super) fn look_again(records: &mut WorkingSet, id: &RecordId, at: Moment) {
    if records.place_of(id).is_none_or(|place| at < place.at.into()) {
        records.set_place(id, Some(Route::chores(Via::Any).queue().at(at)));
    }
}

/// Until when a gate that nobody holds or waits for has something to remember.
fn needed_until(records: &WorkingSet, id: &RecordId, gate: &Gate) -> Moment {
    let rate = limit(&records.cluster, id).rate;
    let counted =
        gate.starts.last().zip(rate).map(|(&(at, _), rate)| at + rate.period + LONGEST_CLAIM);
    let keeps_token = !matches!(GateName::of(id), Some(GateName::Key { .. }));
    let token = keeps_token.then(|| Moment::from_micros(gate.number) + TOKEN_KEPT_FOR);
    let reserved = gate.reservations.iter().map(|it| it.until).max();
    counted.max(token).max(reserved).max(gate.hold.map(|(_, until)| until)).unwrap_or(Moment::MIN)
}
