//! The commands that operate a cluster through its store. They hold no policy: each is a call of
//! [`campanile::Client`], with its input parsed and its answer laid out for a person or a script.

mod act;
mod confirm;
mod input;
mod manual;
mod nouns;
mod progress;
mod read;
mod session;
mod view;

use std::io::Write;

use clap::{Args, Subcommand};

use self::act::cluster::{self, Migrate, Reanchor};
use self::act::enqueue::EnqueueArgs;
use self::act::pause::{self, ScopeArgs, Terms};
use self::act::transfer::{self, Import};
use self::confirm::Consent;
use self::read::agenda::AgendaArgs;
use self::read::explain::ExplainArgs;
use self::read::health;
use self::session::Session;
use crate::error::{Error, Result};
use crate::process::runtime::block_on;
use crate::store::StoreArgs;

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a process makes one, and boxes it")]
pub(crate) enum Command {
    /// Show on one screen what is running, overdue, failing and paused. Fails if all is not well
    Status(WithJson<Nothing>),
    /// Check the schema, clocks, zone data, orphans and handlers, and say how to mend each fault
    Doctor(WithJson<Nothing>),
    /// Say when something fires next, what holds it back, and what became of an occurrence
    Explain(WithJson<ExplainArgs>),
    /// List what fires in the coming hours
    Agenda(WithJson<AgendaArgs>),
    /// List, pause, resume, add, change, backfill and delete schedules
    #[command(alias = "trigger")]
    Triggers(WithJson<Noun<nouns::Triggers>>),
    /// List, run, cancel, pause, resume, add and delete jobs
    #[command(alias = "job")]
    Jobs(WithJson<Noun<nouns::Jobs>>),
    /// Open, close, watch, pause, cancel and retry named sets of enqueued jobs
    #[command(alias = "batch")]
    Batches(WithJson<Noun<nouns::Batches>>),
    /// List the unfinished runs of pipelines
    #[command(alias = "pipeline")]
    Pipelines(WithJson<Noun<nouns::Pipelines>>),
    /// List runs, read and follow their output, and cancel them
    Runs(WithJson<Noun<nouns::Runs>>),
    /// List, retry and discard dead letters: work that has used up its attempts
    #[command(alias = "dead-letters")]
    Dead(WithJson<Noun<nouns::Dead>>),
    /// List nodes, put them on standby, and drain them
    #[command(alias = "node")]
    Nodes(WithJson<Noun<nouns::Nodes>>),
    /// List, set and delete calendars of excluded times
    #[command(alias = "calendar")]
    Calendars(WithJson<Noun<nouns::Calendars>>),
    /// List, set and lift limits on how many jobs of a group run at once
    #[command(alias = "limit")]
    Limits(WithJson<Noun<nouns::Limits>>),
    /// Show and set how much history is kept
    Retention(WithJson<Noun<nouns::Retention>>),
    /// List how much work of each kind stands in line
    Queues(WithJson<Noun<nouns::JustList>>),
    /// List what operators have done, latest first
    Actions(WithJson<Noun<nouns::JustList>>),
    /// List the pauses that hold
    Pauses(WithJson<Noun<nouns::JustList>>),
    /// Stop a trigger, a job, a batch, a group or everything from starting
    Pause(WithJson<Pause>),
    /// End a pause
    Resume(WithJson<ScopeArgs>),
    /// Store a job to run once
    Enqueue(Box<WithJson<EnqueueArgs>>),
    /// Bring triggers back after the store's clock was far ahead and has been set right
    Reanchor(WithJson<Reanchor>),
    /// Replace the namespace's settings if they cannot be read, and leave everything paused
    ResetSettings(WithJson<Consent>),
    /// Create the store or bring its schema up to date, or print the SQL for that
    Migrate(WithJson<Migrate>),
    /// Print the jobs, triggers, calendars, limits and pauses as one JSON document
    Export(WithJson<Nothing>),
    /// Store what `export` printed, creating the store if need be
    Import(WithJson<Import>),
    /// Print completions for a shell
    Completions(manual::CompletionsArgs),
    /// Print the man page, or write one for every command
    Man(manual::ManArgs),
}

/// A command that answers for people, or in JSON.
#[derive(Args)]
#[group(skip)]
pub(crate) struct WithJson<A: Args> {
    /// Print JSON
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    #[command(flatten)]
    args: A,
}

/// A command that is a noun, and takes a verb.
#[derive(Args)]
pub(crate) struct Noun<V: Subcommand> {
    #[command(subcommand)]
    verb: V,
}

#[derive(Args)]
pub(crate) struct Nothing;

#[derive(Args)]
pub(crate) struct Pause {
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    terms: Terms,
}

impl Command {
    /// `grammar` gives that of the whole command line, for completions and man pages.
    pub(crate) fn execute(self, store: &StoreArgs, grammar: fn() -> clap::Command) -> Result {
        match self {
            Self::Status(it) => it.on(store, async |_, cx| health::status(cx).await),
            Self::Doctor(it) => block_on(health::doctor(store, it.json)),
            Self::Explain(it) => it.on(store, ExplainArgs::execute),
            Self::Agenda(it) => it.on(store, AgendaArgs::execute),
            Self::Triggers(it) => it.on(store, async |it, cx| it.verb.execute(cx).await),
            Self::Jobs(it) => it.on(store, async |it, cx| it.verb.execute(cx).await),
            Self::Batches(it) => it.on(store, async |it, cx| it.verb.execute(cx).await),
            Self::Pipelines(it) => it.on(store, async |it, cx| it.verb.execute(cx).await),
            Self::Runs(it) => it.on(store, async |it, cx| it.verb.execute(cx).await),
            Self::Dead(it) => it.on(store, async |it, cx| it.verb.execute(cx).await),
            Self::Nodes(it) => it.on(store, async |it, cx| it.verb.execute(cx).await),
            Self::Calendars(it) => it.on(store, async |it, cx| it.verb.execute(cx).await),
            Self::Limits(it) => it.on(store, async |it, cx| it.verb.execute(cx).await),
            Self::Retention(it) => it.on(store, async |it, cx| it.verb.execute(cx).await),
            Self::Queues(it) => it.on(store, async |it, cx| it.verb.queues(cx).await),
            Self::Actions(it) => it.on(store, async |it, cx| it.verb.actions(cx).await),
            Self::Pauses(it) => it.on(store, async |it, cx| it.verb.pauses(cx).await),
            Self::Pause(it) => {
                it.on(store, async |it, cx| pause::pause(cx, it.scope.scope(), it.terms).await)
            }
            Self::Resume(it) => it.on(store, async |it, cx| pause::resume(cx, it.scope()).await),
            Self::Enqueue(it) => it.on(store, EnqueueArgs::execute),
            Self::Reanchor(it) => it.on(store, Reanchor::execute),
            Self::ResetSettings(it) => it.on(store, cluster::reset_settings),
            Self::Migrate(it) => block_on(it.args.execute(store, it.json)),
            Self::Export(it) => it.on(store, async |_, cx| transfer::export(cx).await),
            Self::Import(it) => block_on(it.args.execute(store, it.json)),
            Self::Completions(it) => it.execute(grammar()),
            Self::Man(it) => it.execute(grammar()),
        }
    }
}

impl<A: Args> WithJson<A> {
    /// Runs the command on a store that exists. A mistyped URL or a wrong folder must not leave
    /// work in a new store that no node reads.
    fn on(self, store: &StoreArgs, command: impl AsyncFnOnce(A, &mut Session) -> Result) -> Result {
        block_on(async {
            let mut cx = Session::open(store, self.json).await?;
            let done = command(self.args, &mut cx).await;
            if matches!(done, Ok(()) | Err(Error::NotFound(_)))
                && cx.client.is_empty().await == Ok(true)
            {
                let name = &store.namespace;
                cx.hint(format!(
                    "Note: namespace {name:?} is empty. Check --namespace and --store."
                ))?;
            }
            let done = match done {
                Err(Error::NotFound(missing)) => Err(cx.client.suggest(*missing).await.into()),
                done => done,
            };
            done.and(cx.out.flush().map_err(Into::into))
        })
    }
}
