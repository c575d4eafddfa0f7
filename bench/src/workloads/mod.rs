//! The workloads. Each file says what it measures.

mod backlog;
mod bare;
mod bystanders;
mod commands;
mod console;
mod dashboard;
mod floor;
mod graphs;
mod growth;
mod handover;
mod history;
mod inbox;
mod jobs_file;
mod limits;
mod mixed;
mod next_fire;
mod outage;
mod outbox;
mod output;
mod priorities;
mod recurrence;
mod soak;
mod submit;

use crate::rig::{Bench, Outcome};

#[derive(clap::Subcommand)]
pub enum Workload {
    /// The next fire time of an expression, beside the `cron` crate
    NextFire(next_fire::Case),
    /// The fires of a recurrence rule, beside the `rrule` crate
    Rrule(recurrence::Case),
    /// A burst with cron triggers, large arguments, slow or failing handlers, a limit, or a
    /// distant database
    Mixed(mixed::Case),
    /// A burst, beside a bare loop of the store's own statements
    Bare(bare::Case),
    /// The least that one durable write and one wake-up can take on PostgreSQL
    Floor(floor::Case),
    /// An application's transaction, with a job enqueued in it and without
    Outbox(outbox::Case),
    /// A burst of shell commands through the daemon, beside just starting them
    Commands(commands::Case),
    /// Jobs from the inbox to a web service, beside a bare HTTP client and a Rust handler
    Inbox(inbox::Case),
    /// Commands that print 100 MB, with their output kept and without
    Output(output::Case),
    /// Enqueueing and adding triggers through the command line and the HTTP API
    Submit(submit::Case),
    /// A burst beside triggers that are paused, blocked or limited
    Bystanders(bystanders::Case),
    /// Cron lateness, memory and rate while a backlog drains
    Backlog(backlog::Case),
    /// Jobs that wait for jobs: a batch, one to many, many to one, layers and a chain
    Graphs(graphs::Case),
    /// The cost of a fire as the store grows
    Growth(growth::Case),
    /// The cost of many distinct priorities among waiting jobs
    Priorities(priorities::Case),
    /// A burst beside jobs that wait for keys, a rate on three nodes, and work behind keys
    Limits(limits::Case),
    /// How soon a peer goes on after a clean stop
    Handover,
    /// How soon firing resumes after the database returns
    Outage(outage::Case),
    /// The operator's commands on a large store
    Console(console::Case),
    /// The dashboard's pages on a large store, and lateness while many are open
    Dashboard(dashboard::Case),
    /// A rare job's latest runs, and an hour's failures through SQL, among ten million runs
    History(history::Case),
    /// Checking, loading and reloading a large jobs file, and an idle daemon's memory
    JobsFile(jobs_file::Case),
    /// Rate, lateness, memory and size over time, while history is trimmed
    Soak(soak::Case),
}

impl Workload {
    pub async fn run(self, bench: &Bench) -> Outcome {
        match self {
            Self::NextFire(case) => next_fire::run(bench, case),
            Self::Rrule(case) => recurrence::run(bench, case),
            Self::Mixed(case) => mixed::run(bench, case).await,
            Self::Bare(case) => bare::run(bench, case).await,
            Self::Floor(case) => floor::run(bench, case).await,
            Self::Outbox(case) => outbox::run(bench, case).await,
            Self::Commands(case) => commands::run(bench, case).await,
            Self::Inbox(case) => inbox::run(bench, case).await,
            Self::Output(case) => output::run(bench, case).await,
            Self::Submit(case) => submit::run(bench, case).await,
            Self::Bystanders(case) => bystanders::run(bench, case).await,
            Self::Backlog(case) => backlog::run(bench, case).await,
            Self::Graphs(case) => graphs::run(bench, case).await,
            Self::Growth(case) => growth::run(bench, case).await,
            Self::Priorities(case) => priorities::run(bench, case).await,
            Self::Limits(case) => limits::run(bench, case).await,
            Self::Handover => handover::run(bench).await,
            Self::Outage(case) => outage::run(bench, case).await,
            Self::Console(case) => console::run(bench, case).await,
            Self::Dashboard(case) => dashboard::run(bench, case).await,
            Self::History(case) => history::run(bench, case).await,
            Self::JobsFile(case) => jobs_file::run(bench, case).await,
            Self::Soak(case) => soak::run(bench, case).await,
        }
    }
}
