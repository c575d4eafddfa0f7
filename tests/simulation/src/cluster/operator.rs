//! The people and programs that use the cluster meanwhile.

use std::time::Duration;

use campanile::{Client, Enqueue, Error, Pause, Result, Scope};
use fastrand::Rng;

use super::link::wait;
use super::process::Millis;
use super::script::STORM;
use super::workload::{KIND, QUEUES, one_in, pick};
use super::world::{Host, instant};
use crate::history::{Action, Deed, Finally};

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
        if let Err(error) = self.client.store(self.host.workload.declarations(None)).await {
            self.host.world().mishaps.push(format!("the workload was refused: {error}"));
        }
    }

    /// Makes a call and records it. `deed` is given its result, if it has one.
    async fn call<T>(
        &self,
        call: impl Future<Output = Result<T>>,
        deed: impl FnOnce(Option<&T>) -> Deed,
    ) -> Result<T> {
        let began = self.host.now();
        let result = call.await;
        let deed = deed(result.as_ref().ok());
        self.host.trace(format_args!("ACTION {deed:?} from {began}: {:?}", result.as_ref().err()));
        let action = Action { deed, during: began..self.host.now(), acknowledged: result.is_ok() };
        self.host.world().history.actions.push(action);
        result
    }

    /// Makes a call until the store answers.
    async fn insist<T, F: Future<Output = Result<T>>>(&self, call: impl Fn() -> F, deed: Deed) {
        while let Err(Error::Store(_)) = self.call(call(), |_| deed.clone()).await {
            wait(2000).await;
        }
    }

    pub async fn reanchor(self) {
        self.insist(|| self.client.reanchor(false), Deed::Reanchor).await;
    }

    /// Does one thing, and undoes it if it would hold the cluster back.
    pub async fn act(self, mut rng: Rng) {
        let (rng, client, workload) = (&mut rng, &self.client, &self.host.workload);
        let (job, plan) = pick(rng, &workload.triggers().collect::<Vec<_>>());
        match rng.u8(..17) {
            0..4 => {
                let group = Scope::group(pick(rng, &["team", "limited", "plain"]));
                let scopes = [Scope::All, group, Scope::job(&job.key), Scope::trigger(&plan.key)];
                self.pause(pick(rng, &scopes), rng).await;
            }
            4..8 => self.enqueue(rng).await,
            8 => {
                let deed = |asked: Option<&campanile::Requested>| {
                    let scheduled = asked.map(|asked| asked.scheduled_at).unwrap_or_default();
                    Deed::RunNow { job: job.key.clone(), scheduled }
                };
                let _ = self.call(client.run_now(&job.key), deed).await;
            }
            9 => {
                let now = self.host.pace.now();
                let range =
                    client.backfill(&plan.key, instant(now.saturating_sub(15_000)), instant(now));
                let deed = |all: Option<&campanile::Backfill>| {
                    // A change of calendar changes what is left to backfill.
                    let all = all.filter(|_| plan.timings[0].calendar.is_none());
                    let instants = all.map(|all| all.first.clone()).unwrap_or_default();
                    Deed::Backfill { trigger: plan.key.clone(), instants }
                };
                let _ = self.call(range, deed).await;
            }
            10 => self.cancel_a_run().await,
            11 => _ = self.call(client.cancel(&job.key), |_| Deed::Other("cancel")).await,
            12 | 13 => self.edit(rng).await,
            14 => self.settle_a_dead_letter(rng).await,
            _ => self.hold_a_node(rng).await,
        }
    }

    async fn pause(&self, scope: Scope, rng: &mut Rng) {
        let length: Millis = rng.u64(..20_000);
        let lasting = one_in(rng, 3).then(|| Duration::from_millis(length + 1));
        let terms = lasting.map_or(Pause::new(), |lasting| Pause::new().lasting(lasting));
        let deed = Deed::Pause { scope: scope.clone(), lasting };
        let paused = self.call(self.client.pause(scope.clone(), terms), |_| deed).await;
        // A call that failed may yet take effect.
        wait(length + if paused.is_ok() { 0 } else { 8000 }).await;
        if lasting.is_none() {
            self.insist(|| self.client.resume(scope.clone()), Deed::Resume(scope.clone())).await;
        } else if self.host.workload.excursion.is_some() {
            // Re-anchoring may start it afresh.
            wait(STORM.saturating_sub(self.host.pace.now()) + length).await;
        }
    }

    async fn enqueue(&self, rng: &mut Rng) {
        let mut previous = None;
        for _ in 0..rng.u8(1..4) {
            let group = pick(rng, &QUEUES);
            let mut job = Enqueue::of_kind(KIND, ()).group(group).priority(rng.i16(0..2));
            job = job.retries(rng.u32(..3)).backoff(Duration::from_secs(1), Duration::from_secs(3));
            job = job.delay(Duration::from_millis(pick(rng, &[0, 0, 4000])));
            job = match group {
                "keyed" => job.exclusive_key("key"),
                "fragile" => job.rerun(false).takeover_after(Duration::from_secs(20)),
                _ => job,
            };
            let unique_key = one_in(rng, 3).then(|| format!("unique-{}", rng.u8(..2)));
            let after: Option<String> =
                previous.take().filter(|_| unique_key.is_none() && rng.bool());
            job = unique_key.iter().fold(job, |job, key| job.unique_key(key));
            job = after.iter().fold(job, |job, parent| job.after(parent));
            let key = |job: Option<&campanile::Enqueued>| job.map(|job| job.key.to_string());
            let deed = |job: Option<&_>| Deed::Enqueue {
                job: key(job).unwrap_or_default(),
                unique_key,
                after,
            };
            previous = key(self.call(self.client.enqueue(job), deed).await.ok().as_ref());
        }
        if let Some(job) = previous.filter(|_| one_in(rng, 5)) {
            let _ = self.call(self.client.cancel(job), |_| Deed::Other("cancel")).await;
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
            let _ =
                self.call(self.client.cancel_run(&id), |_| Deed::CancelRun { job, token }).await;
        }
    }

    async fn settle_a_dead_letter(&self, rng: &mut Rng) {
        let Ok(runs) = self.client.runs(&Default::default(), &Default::default()).await else {
            return;
        };
        let Some(run) = runs.items.into_iter().find(|run| run.dead_letter) else { return };
        let letters = &[run.id];
        let _ = match one_in(rng, 3) {
            true => self.call(self.client.discard_dead(letters), |_| Deed::Other("discard")).await,
            false => self.call(self.client.retry_dead(letters), |_| Deed::Other("retry")).await,
        };
    }

    async fn edit(&self, rng: &mut Rng) {
        let all = self.host.workload.triggers();
        let added: Vec<_> =
            all.filter(|(job, plan)| !job.declared && plan.timings.len() > 1).collect();
        let Some((_, plan)) = rng.choice(added) else { return };
        let (index, deed) = (rng.usize(..2), Deed::Other("reschedule"));
        let edited = self.client.reschedule(&plan.key, plan.timings[index].clone());
        let began = self.host.now();
        let _ = self.call(edited, |_| deed.clone()).await;
        let history = &mut self.host.world().history;
        let edits = history.actions.iter().filter(|action| action.deed == deed);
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
            let _ = self.call(self.client.drain(node), |_| Deed::Other("drain")).await;
            // Until the node has heard, its supervisor cannot know that it is going.
            return wait(8000).await;
        }
        let held =
            self.call(self.client.standby(node), |_| Deed::Standby { node: node.clone() }).await;
        wait(rng.u64(..15_000) + if held.is_ok() { 0 } else { 8000 }).await;
        // A node that counts as dead cannot be named until it has come back.
        let lives = || self.host.world().hosts.iter().any(|h| h.name == *node && h.node.is_some());
        let deed = || Deed::Activate { node: node.clone() };
        while self.call(self.client.activate(node), |_| deed()).await.is_err() && lives() {
            wait(2000).await;
        }
    }
}
