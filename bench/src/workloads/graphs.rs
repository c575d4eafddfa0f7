//! Jobs that wait for jobs, in the shapes that matter, beside a plain burst of as many.
//!
//! Each shape is stored while the nodes are on standby, and then timed like any burst.

use campanile::{Batch, Client, Enqueue, Enqueued};
use serde_json::json;
use tokio::time::Instant;

use crate::rig::jobs::{self, CHUNK, Work};
use crate::rig::nodes::Cluster;
use crate::rig::{Bench, Outcome};

const LAYERS: usize = 20;

#[derive(clap::Args)]
pub struct Case {
    /// How many jobs each shape has
    #[arg(long, value_delimiter = ',', default_value = "10000,100000")]
    jobs: Vec<usize>,

    #[arg(long, value_delimiter = ',')]
    #[arg(default_value = "plain,batch,one-to-many,many-to-one,layers,chain")]
    shapes: Vec<Shape>,

    #[arg(long, default_value_t = 1)]
    nodes: usize,

    #[arg(long, default_value_t = 4000)]
    slots: usize,
}

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
enum Shape {
    /// No job waits for another
    Plain,
    /// One batch, and a job that follows its success
    Batch,
    OneToMany,
    ManyToOne,
    /// Twenty layers, in which each job waits for two of the layer before
    Layers,
    Chain,
}

pub async fn run(bench: &Bench, Case { jobs, shapes, nodes, slots }: Case) -> Outcome {
    for shape in shapes {
        for &jobs in &jobs {
            let label = json!({ "shape": shape, "jobs": jobs, "nodes": nodes, "slots": slots });
            let mut report = bench.report("graphs", label);
            for _ in 0..bench.runs {
                let cluster = Cluster::start(&bench.stores.empty().await?, nodes, slots).await?;
                let began = Instant::now();
                let stored = store(cluster.client(), shape, jobs.max(LAYERS)).await?;
                let storing = began.elapsed().as_secs_f64();
                let rate = cluster.burst(stored).await?;
                report.add(&[
                    ("jobs_per_s", rate),
                    ("us_per_job", 1e6 / rate),
                    ("seconds", stored as f64 / rate),
                    ("storing_s", storing),
                ]);
                cluster.stop().await?;
                bench.stores.clear().await?;
            }
            report.finish();
        }
    }
    Ok(())
}

fn work() -> Enqueue {
    Enqueue::new(Work::default())
}

/// Returns how many jobs it stored.
async fn store(client: &Client, shape: Shape, count: usize) -> Outcome<usize> {
    match shape {
        Shape::Plain => jobs::enqueue(client, count, |_| work()).await?,
        Shape::Batch => {
            let batch = client.enqueue_batch(Batch::new("all").open().on_success(work())).await?;
            jobs::enqueue(client, count - 1, |_| work().in_batch(&batch)).await?;
            client.close_batch(&batch).await?;
        }
        Shape::OneToMany => {
            let first = client.enqueue(work()).await?;
            jobs::enqueue(client, count - 1, |_| work().after(&first)).await?;
        }
        Shape::ManyToOne => {
            let many = layer(client, count - 1, |_| work()).await?;
            client.enqueue(work().after_all(many)).await?;
        }
        Shape::Layers => {
            let width = count / LAYERS;
            let mut last = layer(client, width, |_| work()).await?;
            for _ in 1..LAYERS {
                let follower = |n: usize| work().after(&last[n]).after(&last[(n + 1) % width]);
                last = layer(client, width, follower).await?;
            }
            return Ok(width * LAYERS);
        }
        Shape::Chain => {
            let mut last = client.enqueue(work()).await?;
            for _ in 1..count {
                last = client.enqueue(work().after(&last)).await?;
            }
        }
    }
    Ok(count)
}

async fn layer(
    client: &Client,
    count: usize,
    make: impl Fn(usize) -> Enqueue,
) -> Outcome<Vec<Enqueued>> {
    let mut all = Vec::with_capacity(count);
    for from in (0..count).step_by(CHUNK) {
        all.extend(client.enqueue_all((from..count.min(from + CHUNK)).map(&make)).await?);
    }
    Ok(all)
}
