//! Random graphs of jobs and batches, and what is done to them meanwhile.

use std::time::Duration;

use campanile::{Batch, Client, Context, Enqueue, Error, Pause, Result, Scope, Timestamp};
use fastrand::Rng;

use super::link::wait;
use super::process::Millis;
use super::theme::Theme;
use super::workload::{KIND, LIMITED, one_in, pick, tenant_of};
use super::world::Host;
use crate::graphs::{Asked, Name};
use crate::history::{Action, Operation};

pub(super) struct GraphBuilder<'a> {
    pub host: &'a Host,
    pub client: &'a Client,
    /// When the faults end.
    pub storm: Millis,
}

fn job(rng: &mut Rng) -> Enqueue {
    let group = pick(rng, &["plain", "plain", "plain", LIMITED]);
    let job = Enqueue::of_kind(KIND, ()).group(group);
    let job = tenant_of(group).iter().fold(job, |job, it| job.with_key("tenant", it));
    job.retries(rng.u32(..2)).backoff(Duration::from_secs(1), Duration::from_secs(3))
}

fn is_batch(name: &str) -> bool {
    !name.contains('/')
}

/// Notes what a call that began then has stored.
fn note(host: &Host, name: &str, began: Timestamp, asked: Asked) -> Name {
    host.trace(format_args!("GRAPH {name} {asked:?}"));
    let call = began..host.now();
    let graphs = &mut host.world().history.graphs;
    graphs.calls.insert(name.into(), call);
    graphs.asked.insert(name.into(), asked);
    name.into()
}

/// Has a running member add another to its batch.
pub(super) async fn add_a_member(cx: &Context<Host>, rng: &mut Rng) {
    let Some(batch) = cx.batch() else { return };
    let (host, began) = (cx.state(), cx.state().now());
    match cx.client().enqueue(job(rng).in_batch(batch)).await {
        Ok(added) => {
            _ = note(
                host,
                &added.key,
                began,
                Asked { batch: Some(batch.into()), after: Vec::new() },
            )
        }
        Err(error) => host.trace(format_args!("adding to {batch} from {began}: {error}")),
    }
}

impl GraphBuilder<'_> {
    /// Stores a few jobs and batches, each tied to some of those before it, and then meddles.
    pub async fn build(&self, rng: &mut Rng) {
        let (mut known, mut open) = (Vec::<Name>::new(), Vec::<Name>::new());
        for _ in 0..rng.u8(2..6) {
            let mut after = Vec::new();
            for name in rng.choose_multiple(&known, rng.clone().usize(..4)) {
                after.push((name.clone(), is_batch(name) && rng.bool()));
            }
            // A tie that would close a circle is refused.
            let asked = Asked { batch: rng.choice(&open).filter(|_| rng.bool()).cloned(), after };
            let stored = match one_in(rng, 3) {
                true => self.add_batch(rng, asked, &mut open).await,
                false => self.add_job(rng, asked).await,
            };
            known.extend(stored.unwrap_or_default());
        }
        for name in &open {
            self.host.world().history.graphs.closed.insert(name.clone(), self.host.now());
            self.close(name).await;
        }
        wait(rng.u64(..5000)).await;
        if let Some(name) = rng.choice(&known) {
            self.meddle(rng, name).await;
        }
        // The store may have forgotten that they were closed.
        if self.host.workload.theme == Theme::Forgetting {
            wait(self.storm.saturating_sub(self.host.pace.now())).await;
            for name in &open {
                self.close(name).await;
            }
        }
    }

    async fn close(&self, batch: &str) {
        while let Err(Error::Store(_)) = self.client.close_batch(batch).await {
            wait(2000).await;
        }
    }

    async fn add_job(&self, rng: &mut Rng, asked: Asked) -> Result<Vec<Name>> {
        let tied = asked.after.iter().fold(job(rng), |job, (name, any_end)| match any_end {
            true => job.after_batch_end(name),
            false if is_batch(name) => job.after_batch(name),
            false => job.after(name),
        });
        let began = self.host.now();
        let stored = self.client.enqueue(asked.batch.iter().fold(tied, Enqueue::in_batch)).await?;
        Ok(vec![note(self.host, &stored.key, began, asked)])
    }

    async fn add_batch(
        &self,
        rng: &mut Rng,
        asked: Asked,
        open: &mut Vec<Name>,
    ) -> Result<Vec<Name>> {
        let name = format!("batch-{:08x}", rng.u32(..));
        let mut batch = Batch::new(&name).jobs((0..rng.u8(..4)).map(|_| job(rng)));
        batch = asked.after.iter().fold(batch, |batch, (name, any_end)| match any_end {
            true => batch.after_batch_end(name),
            false if is_batch(name) => batch.after_batch(name),
            false => batch.after(name),
        });
        batch = asked.batch.iter().fold(batch, Batch::part_of);
        let any_end = rng.bool();
        batch = if any_end { batch.on_end(job(rng)) } else { batch.on_success(job(rng)) };
        if rng.bool() {
            // It is closed also if the call fails, since it may have been stored all the same.
            open.push(name.clone());
            batch = batch.open();
        }
        let began = self.host.now();
        let stored = self.client.enqueue_batch(batch).await;
        if let Err(Error::Store(_)) = stored {
            wait(8000).await;
        }
        let stored = stored?;
        for member in &stored.jobs {
            note(
                self.host,
                &member.key,
                began,
                Asked { batch: Some(name.clone()), after: Vec::new() },
            );
        }
        let follows = Asked { batch: None, after: vec![(name.clone(), any_end)] };
        Ok(vec![
            note(self.host, &stored.followers[0].key, began, follows),
            note(self.host, &name, began, asked),
        ])
    }

    async fn meddle(&self, rng: &mut Rng, name: &str) {
        let (client, began) = (self.client, self.host.now());
        let (operation, done) = match (rng.u8(..4), is_batch(name)) {
            (0, false) => {
                (Operation::Cancel { job: name.into() }, client.cancel(name).await.map(drop))
            }
            (0, true) => {
                (Operation::Cancel { job: name.into() }, client.cancel_batch(name).await.map(drop))
            }
            (1, true) => (Operation::Other("retry"), client.retry_batch(name).await.map(drop)),
            (2, true) => {
                let lasting = Duration::from_millis(rng.u64(1..5000));
                let (scope, terms) = (Scope::batch(name), Pause::new().lasting(lasting));
                let paused = client.pause(scope.clone(), terms).await;
                (Operation::Pause { scope, lasting: Some(lasting), replace: false }, paused)
            }
            _ => return,
        };
        self.host.trace(format_args!("ACTION {operation:?} from {began}: {done:?}"));
        let action =
            Action { operation, during: began..self.host.now(), acknowledged: done.is_ok() };
        self.host.world().history.actions.push(action);
    }
}
