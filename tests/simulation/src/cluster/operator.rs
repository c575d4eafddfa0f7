//! The people and programs that use the cluster meanwhile.

use std::time::Duration;

use campanile::store::{Access, JobStore};
use campanile::{Client, Enqueue, Error, Pause, Result, Scope, Timestamp, WaitingFilter};
use fastrand::Rng;

use super::graphs::GraphBuilder;
use super::inbox;
use super::link::wait;
use super::pipeline;
use super::process::{Millis, instant};
use super::script::STORM;
use super::theme::Theme;
use super::workload::{EDITS, KIND, QUEUES, TENANTS, kind_of, one_in, pick, tenant_of};
use super::world::Host;
use crate::history::{Action, Finally, Operation};

#[derive(Clone)]
pub(super) struct Operator {
    host: Host,
    client: Client,
}

impl Operator {
    pub fn new(host: Host, seed: u64) -> Self {
        Self { client: Client::new(host.clone()).seeded(seed), host }
    }

    pub async fn set_up(self) {
        if let Err(error) = self.client.store(self.host.workload.declarations(None, None)).await {
            self.host.world().mishaps.push(format!("the workload was refused: {error}"));
        }
    }

    /// Makes a call and records it. `operation` is given its result, if it has one.
    async fn call<T>(
        &self,
        call: impl Future<Output = Result<T>>,
        operation: impl FnOnce(Option<&T>) -> Operation,
    ) -> Result<T> {
        let began = self.host.now();
        let result = call.await;
        let operation = operation(result.as_ref().ok());
        self.host
            .trace(format_args!("ACTION {operation:?} from {began}: {:?}", result.as_ref().err()));
        let action =
            Action { operation, during: began..self.host.now(), acknowledged: result.is_ok() };
        self.host.world().history.actions.push(action);
        result
    }

    /// Makes a call until the store answers, and keeps it.
    async fn insist<T, F: Future<Output = Result<T>>>(
        &self,
        call: impl Fn() -> F,
        operation: Operation,
    ) {
        loop {
            let began = self.host.now();
            match self.call(call(), |_| operation.clone()).await {
                Err(Error::Store(_)) => wait(2000).await,
                _ if self.is_forgotten(began).await => {}
                _ => return,
            }
        }
    }

    /// Whether the store goes on to forget the call that began then and has just returned.
    async fn is_forgotten(&self, began: Timestamp) -> bool {
        let during = began..self.host.now();
        if self.host.workload.theme == Theme::Forgetting {
            wait(STORM.saturating_sub(self.host.pace.now())).await;
        }
        self.host.world().forgotten.touches(&during)
    }

    pub async fn reanchor(self) {
        self.insist(|| self.client.reanchor(false), Operation::Reanchor).await;
    }

    /// Does one thing, and undoes it if it would hold the cluster back.
    pub async fn act(self, mut rng: Rng) {
        let (rng, client, workload) = (&mut rng, &self.client, &self.host.workload);
        let (job, plan) = pick(rng, &workload.triggers().collect::<Vec<_>>());
        if !self.host.world().history.pipeline.releases.is_empty() && one_in(rng, 3) {
            let _ = self.call(pipeline::mend(client, rng), |_| Operation::Other("run again")).await;
        }
        match rng.u8(..20) {
            0..4 => {
                let group = Scope::group(pick(rng, &["team", "limited", "plain", TENANTS[0]]));
                let group = if one_in(rng, 4) { Scope::kind("keyed") } else { group };
                let scopes = [Scope::All, group, Scope::job(&job.key), Scope::trigger(&plan.key)];
                self.pause(pick(rng, &scopes), rng).await;
            }
            4 | 5 if rng.bool() => self.burst(rng).await,
            6 if rng.bool() => self.debounce(rng).await,
            7 if rng.bool() => self.insert_into_inbox(rng).await,
            4..8 => self.enqueue(rng).await,
            8 => {
                let operation = |asked: Option<&campanile::Requested>| {
                    let scheduled = asked.map(|asked| asked.scheduled_at).unwrap_or_default();
                    Operation::RunNow { job: job.key.clone(), scheduled }
                };
                let _ = self.call(client.run_now(&job.key), operation).await;
            }
            9 => self.backfill(&plan.key).await,
            10 => self.cancel_a_run().await,
            11 => self.cancel(&job.key).await,
            12 | 13 => self.edit(rng).await,
            14 => self.settle_a_dead_letter(rng).await,
            17..20 => GraphBuilder { host: &self.host, client, storm: STORM }.build(rng).await,
            _ => self.hold_a_node(rng).await,
        }
    }

    async fn pause(&self, scope: Scope, rng: &mut Rng) {
        let length: Millis = rng.u64(..20_000);
        let lasting = one_in(rng, 3).then(|| Duration::from_millis(length + 1));
        let terms = lasting.map_or(Pause::new(), |lasting| Pause::new().lasting(lasting));
        let replace = one_in(rng, 4);
        let terms = if replace { terms.replace() } else { terms };
        let operation = Operation::Pause { scope: scope.clone(), lasting, replace };
        let paused = self.call(self.client.pause(scope.clone(), terms), |_| operation).await;
        // A call that failed may yet take effect.
        wait(length + if paused.is_ok() { 0 } else { 8000 }).await;
        if lasting.is_none() {
            self.insist(|| self.client.resume(scope.clone()), Operation::Resume(scope.clone()))
                .await;
        } else if self.host.workload.excursion.is_some() {
            // Re-anchoring may start it afresh.
            wait(STORM.saturating_sub(self.host.pace.now()) + length).await;
        }
    }

    /// Previews one, and takes a while to agree to it.
    async fn backfill(&self, trigger: &str) {
        let now = self.host.pace.now();
        let (from, until) = (instant(now.saturating_sub(15_000)), instant(now + 5000));
        let Ok(preview) = self.client.preview_backfill(trigger, from, until).await else { return };
        wait(now % 3000).await;
        let started = self.client.backfill_previewed(trigger, from, until, &preview.token);
        let operation = Operation::Backfill { trigger: trigger.into(), instants: preview.first };
        let _ = self.call(started, |_| operation).await;
    }

    async fn cancel(&self, job: &str) {
        let _ = self.call(self.client.cancel(job), |_| Operation::Cancel { job: job.into() }).await;
    }

    async fn enqueue(&self, rng: &mut Rng) {
        let mut previous = None;
        for _ in 0..rng.u8(1..4) {
            let group = pick(rng, &QUEUES);
            let kind = kind_of(group);
            let mut job = Enqueue::of_kind(kind, ()).group(group).priority(rng.i16(0..2));
            job = tenant_of(group).iter().fold(job, |job, it| job.with_key("tenant", it));
            job = job.retries(rng.u32(..3)).backoff(Duration::from_secs(1), Duration::from_secs(3));
            job = job.delay(Duration::from_millis(pick(rng, &[0, 0, 4000])));
            let unique_key = one_in(rng, 3).then(|| format!("unique-{}", rng.u8(..2)));
            let after: Option<String> =
                previous.take().filter(|_| unique_key.is_none() && rng.bool());
            job = unique_key.iter().fold(job, |job, key| job.unique_key(key));
            job = after.iter().fold(job, |job, parent| job.after(parent));
            let key = |job: Option<&campanile::Enqueued>| job.map(|job| job.key.to_string());
            let operation = |job: Option<&_>| Operation::Enqueue {
                job: key(job).unwrap_or_default(),
                kind: kind.into(),
                unique_key,
                after,
            };
            previous = key(self.call(self.client.enqueue(job), operation).await.ok().as_ref());
        }
        if let Some(job) = previous.filter(|_| one_in(rng, 5)) {
            self.cancel(&job).await;
        }
    }

    /// Enqueues several jobs of one tenant, one after the other.
    async fn burst(&self, rng: &mut Rng) {
        let (tenant, second) = (pick(rng, &TENANTS), Duration::from_secs(1));
        let job = Enqueue::of_kind(KIND, ()).group(tenant).with_key("tenant", tenant);
        let job = job.retries(1).backoff(second, second).strict_order(rng.bool());
        for _ in 0..rng.u8(3..8) {
            self.enqueue_one(job.clone()).await;
        }
        let of = |group| WaitingFilter::default().group(group);
        let (unwanted, urgent) = (of(tenant), of("keyed"));
        let other = |_: Option<&u64>| Operation::Other("amend waiting jobs");
        let _ = match rng.u8(..5) {
            0 => self.call(self.client.cancel_waiting(&unwanted, drop), other).await,
            1 => self.call(self.client.prioritize_waiting(&urgent, 2, drop), other).await,
            _ => return,
        };
    }

    /// Edits one thing several times, now quickly and now slowly.
    async fn debounce(&self, rng: &mut Rng) {
        let second = Duration::from_secs(1);
        let job = Enqueue::of_kind(KIND, ()).group(EDITS).debounce(EDITS, second, 3 * second);
        for _ in 0..rng.u8(3..8) {
            self.enqueue_one(job.clone().retries(1).backoff(second, second)).await;
            wait(rng.u64(..2000)).await;
        }
    }

    async fn enqueue_one(&self, job: Enqueue) {
        let operation = |job: Option<&campanile::Enqueued>| Operation::Enqueue {
            job: job.map(|job| job.key.to_string()).unwrap_or_default(),
            kind: KIND.into(),
            unique_key: None,
            after: None,
        };
        let _ = self.call(self.client.enqueue(job), operation).await;
    }

    /// As a program in another language does, which knows nothing of the client.
    async fn insert_into_inbox(&self, rng: &mut Rng) {
        for _ in 0..rng.u8(1..4) {
            let group = pick(rng, &QUEUES);
            let kind = kind_of(group);
            let Ok(now) = self.client.now().await else { return };
            let (changes, job) =
                inbox::insert(rng.i64(1..1 << 59), now, kind, group, tenant_of(group));
            let insert =
                async { Ok(self.host.begin("", Access::Write).await?.commit(&changes).await?) };
            let (kind, unique_key, after) = (kind.into(), None, None);
            let _ =
                self.call(insert, |_| Operation::Enqueue { job, kind, unique_key, after }).await;
        }
    }

    async fn cancel_a_run(&self) {
        let running = {
            let world = self.host.world();
            let mut runs = world.history.executions.iter();
            let run = runs.rfind(|run| run.outcome == campanile::Outcome::Running);
            run.map(|run| (run.job.clone(), run.token))
        };
        if let Some((job, token)) = running {
            let id = format!("{job}@{token}").parse().expect("a run id");
            let _ = self
                .call(self.client.cancel_run(&id), |_| Operation::CancelRun { job, token })
                .await;
        }
    }

    async fn settle_a_dead_letter(&self, rng: &mut Rng) {
        let Ok(runs) = self.client.runs(&Default::default(), &Default::default()).await else {
            return;
        };
        let Some(run) = runs.items.into_iter().find(|run| run.dead_letter) else { return };
        let letters = &[run.id];
        let _ = match one_in(rng, 3) {
            true => {
                self.call(self.client.discard_dead(letters), |_| Operation::Other("discard")).await
            }
            false => {
                self.call(self.client.retry_dead(letters), |_| Operation::Other("retry")).await
            }
        };
    }

    async fn edit(&self, rng: &mut Rng) {
        let all = self.host.workload.triggers();
        let added: Vec<_> =
            all.filter(|(job, plan)| !job.declared && plan.timings.len() > 1).collect();
        let Some((_, plan)) = rng.choice(added) else { return };
        let (index, operation) = (rng.usize(..2), Operation::Other("reschedule"));
        let edited = self.client.reschedule(&plan.key, plan.timings[index].clone());
        let began = self.host.now();
        let _ = self.call(edited, |_| operation.clone()).await;
        let history = &mut self.host.world().history;
        let edits = history.actions.iter().filter(|action| action.operation == operation);
        let in_doubt = edits.clone().any(|edit| !edit.acknowledged)
            || edits.filter(|edit| began <= edit.during.end).count() > 1;
        let terms = history.triggers.get_mut(&plan.key).expect("a planned trigger");
        terms.finally = if in_doubt { Finally::Any } else { Finally::Timing(index) };
    }

    async fn hold_a_node(&self, rng: &mut Rng) {
        let nodes: Vec<_> = {
            let world = self.host.world();
            world.hosts.iter().filter(|host| host.node.is_some()).map(|h| h.name.clone()).collect()
        };
        let Some(node) = &rng.choice(nodes) else { return };
        if one_in(rng, 3) {
            let _ = self.call(self.client.drain(node), |_| Operation::Other("drain")).await;
            // Until the node has heard, its supervisor cannot know that it is going.
            return wait(8000).await;
        }
        let held = self
            .call(self.client.standby(node), |_| Operation::Standby { node: node.clone() })
            .await;
        wait(rng.u64(..15_000) + if held.is_ok() { 0 } else { 8000 }).await;
        // A node that counts as dead cannot be named until it has come back.
        let lives = || self.host.world().hosts.iter().any(|h| h.name == *node && h.node.is_some());
        let operation = || Operation::Activate { node: node.clone() };
        loop {
            let began = self.host.now();
            let activated = self.call(self.client.activate(node), |_| operation()).await;
            if activated.is_ok() && !self.is_forgotten(began).await || !lives() {
                return;
            }
            wait(2000).await;
        }
    }
}
