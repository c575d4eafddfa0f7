//! Starting and cancelling runs.

use std::collections::BTreeMap;
use std::time::Duration;

use campanile::inspect::{
    Explanation, JobInfo, Paging, PipelineRun, RunFilter, RunInfo, StepState,
};
use campanile::{Client, JobDef, Json, Outcome, Requested, RunId};
use jiff::Timestamp;

use super::action::{Action, Control, Done, Input, Preview, Question, arguments, field};
use crate::address::{Fields, encode};
use crate::dashboard::clock::{OnPage, counted};
use crate::dashboard::view::View;
use crate::problem::{Problem, Result};

/// What the name of a parameter's field starts with.
const PARAMETER: &str = "param.";

#[derive(Clone, Copy)]
pub(super) struct Run;

impl Run {
    /// The parameters that a job of a jobs file declares, with the values that a run has unless it
    /// is given others.
    fn parameters(Explanation { key, job, trigger, .. }: &Explanation) -> BTreeMap<String, String> {
        let is_of_a_file = |job: &&JobInfo| {
            job.kind.as_ref().is_some_and(|it| it.starts_with(JobDef::RESERVED_KINDS))
        };
        let Some(job) = job.as_ref().filter(is_of_a_file) else { return BTreeMap::new() };
        let trigger = trigger.as_ref().filter(|_| job.key != *key);
        let layers = job.args.iter().chain(trigger.and_then(|it| it.options.args.as_ref()));
        let fields = |args: &Json| serde_json::from_str::<BTreeMap<_, _>>(args.text()).ok();
        layers.filter_map(fields).flatten().collect()
    }
}

impl Action for Run {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let key = given.text("key");
        let explained = cx.app.client.explain(key, None).await?;
        let parameter = |(name, usual): (String, String)| {
            let field = format!("{PARAMETER}{name}");
            let value = given.all(&field).next().map_or(usual, String::from);
            Input { value, ..Input::new(&field, &name, Control::Text, given) }
        };
        let mut inputs = Vec::from_iter(Self::parameters(&explained).into_iter().map(parameter));
        if explained.job.is_some_and(|job| !job.options.local) {
            let hint = "Optional JSON, laid over the stored arguments for this run.";
            inputs.push(Input::new("args", "Arguments", Control::Json, given).hint(hint));
        }
        Ok(Question {
            title: format!("Run {key:?} now?"),
            consequence: "It starts as soon as its overlap rule allows, also if it is paused.",
            button: "Run now",
            subject: &["key"],
            inputs,
            ..Question::default()
        })
    }

    async fn perform(self, cx: &View, client: &Client, given: &Fields) -> Result<Done> {
        let (key, parameters) = (given.text("key"), BTreeMap::from_iter(given.under(PARAMETER)));
        let Requested { job, scheduled_at, .. } = match parameters.is_empty() {
            true => client.run_now_with(key, arguments(given)?).await?,
            false => client.run_now_with(key, parameters).await?,
        };
        let page =
            format!("{}&at={}", cx.link("start", "job", &job), encode(&scheduled_at.to_string()));
        Ok(Done::from(format!("Asked for a run of {job:?}.")).leading_to(page))
    }
}

#[derive(Clone, Copy)]
pub(super) struct RunStepAgain;

impl Action for RunStepAgain {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let at = cx.clock.dated(field(given, "at")?);
        Ok(Question {
            title: format!("Run {:?} again for {at}?", given.text("job")),
            consequence: "It has the same idempotency key. When it succeeds, the steps that wait for it go on.",
            button: "Run again",
            subject: &["job", "at"],
            ..Question::default()
        })
    }

    async fn perform(self, _: &View, client: &Client, given: &Fields) -> Result<Done> {
        let requested =
            client.run_again(given.text("job"), field::<Timestamp>(given, "at")?).await?;
        Ok(format!("Asked for a run of {:?}.", requested.job).into())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Backfill;

impl Backfill {
    fn range(cx: &View, given: &Fields) -> Result<(Timestamp, Timestamp)> {
        let (from, until) = (field(given, "from")?, field(given, "until")?);
        // The fields end at seconds, and an interval's occurrences can fall between them.
        let until = cx.clock.read(until)?.checked_add(Duration::from_micros(999_999));
        Ok((cx.clock.read(from)?, until.map_err(Problem::invalid)?))
    }

    fn how_many(backfill: &campanile::Backfill) -> String {
        backfill.count.map_or("over a million runs".into(), |count| counted(count, "run"))
    }

    async fn preview(cx: &View, given: &Fields) -> Result<Preview> {
        let (from, until) = Self::range(cx, given)?;
        let found = cx.app.client.preview_backfill(given.text("trigger"), from, until).await?;
        let filter = RunFilter::default().trigger(given.text("trigger"));
        let filter =
            filter.covering_from(from).covering_until(*found.first.last().unwrap_or(&from));
        let past = cx.app.client.runs(&filter, &Paging::first(Paging::MOST)).await?;
        let unknown = if past.next.is_some() { "not looked up" } else { "no run on record" };
        let fates = Vec::from_iter(found.first.iter().map(|&at| Self::fate(&past.items, at)));
        let done = fates.iter().filter(|&&fate| fate == Some(Outcome::Succeeded)).count();
        let among = match found.count == Some(fates.len() as u64) {
            true => "them".into(),
            false => format!("the first {}", fates.len()),
        };
        let again = (done > 0).then(|| format!(", and {done} of {among} succeeded before"));
        let line = |(&at, fate): (&Timestamp, Option<Outcome>)| {
            (cx.clock.dated(at), fate.map_or(unknown.into(), |outcome| outcome.to_string()))
        };
        Ok(Preview {
            summary: format!("this makes {}{}", Self::how_many(&found), again.unwrap_or_default()),
            warns: done > 0,
            lines: found.first.iter().zip(fates).map(line).collect(),
            token: Some(found.token),
        })
    }

    /// A success of the occurrence if it had one, and else the latest that became of it.
    fn fate(past: &[RunInfo], at: Timestamp) -> Option<Outcome> {
        let is_of_it = |run: &&RunInfo| {
            run.scheduled_at == at
                || run.stretch.is_some_and(|it| (it.first..=it.last).contains(&at))
        };
        let outcomes = past.iter().filter(is_of_it).map(|run| run.outcome);
        outcomes.min_by_key(|&outcome| outcome != Outcome::Succeeded)
    }
}

impl Action for Backfill {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let [today, now] =
            ["%FT00:00:00", "%FT%T"].map(|pattern| cx.clock.format(cx.clock.now, pattern));
        let given = &given.clone().or("from", &today).or("until", &now);
        Ok(Question {
            title: format!("Backfill {:?}?", given.text("trigger")),
            consequence: "Each occurrence in the range runs, in order, whether or not it ran before, and also if the trigger is paused.",
            button: "Backfill",
            is_grave: false,
            subject: &["trigger"],
            inputs: vec![
                Input::new("from", "From", Control::WallClock, given),
                Input::new("until", "Until", Control::WallClock, given)
                    .hint(format!("Both are included, and in {}.", cx.clock.zone.name())),
            ],
            preview: Some(Self::preview(cx, given).await),
        })
    }

    async fn perform(self, cx: &View, client: &Client, given: &Fields) -> Result<Done> {
        let (from, until) = Self::range(cx, given)?;
        let trigger = given.text("trigger");
        let backfill = match given.get("token") {
            Some(token) => client.backfill_previewed(trigger, from, until, token).await?,
            None => client.backfill(trigger, from, until).await?,
        };
        Ok(match backfill.count {
            Some(0) => Done::warning("Nothing runs: the range has no occurrence.".into()),
            _ => format!("Asked for {}.", Self::how_many(&backfill)).into(),
        })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cancel;

impl Cancel {
    /// The runs of its pipeline that a cancel of this job reaches, if there are any.
    async fn pipeline_runs(cx: &View, job: &str) -> Result<Option<Preview>> {
        let runs = match cx.app.client.pipeline_runs(Some(job), &Paging::default()).await {
            Err(campanile::Error::Invalid { .. }) => return Ok(None),
            runs => runs?,
        };
        let line = |run: &PipelineRun| {
            let state = run.steps.iter().find(|step| step.job == job)?.state;
            let is_open = !matches!(state, StepState::Succeeded | StepState::Skipped);
            is_open.then(|| (cx.clock.dated(run.scheduled_at), state.to_string()))
        };
        let lines = Vec::from_iter(runs.items.iter().filter_map(line));
        let (count, more) = (counted(lines.len(), "run"), runs.next.map_or("", |_| " or more"));
        let summary = format!("as a step, it is skipped in {count}{more} of its pipeline");
        Ok((!lines.is_empty()).then_some(Preview {
            summary,
            warns: lines.len() > 1,
            lines,
            token: None,
        }))
    }
}

impl Action for Cancel {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let (title, consequence) = match (given.get("job"), given.get("backfill")) {
            (_, Some(trigger)) => (
                format!("Cancel the backfill of {trigger:?}?"),
                "What it has yet to run is dropped, and its runs are told to end. The job's other work goes on.",
            ),
            (Some(job), _) => (
                format!("Cancel the work of {job:?}?"),
                "Its runs are told to end, and its waiting starts are dropped. Its triggers go on.",
            ),
            _ => (
                format!("Cancel this run of {:?}?", field::<RunId>(given, "run")?.job()),
                "It is told to end, and is not retried.",
            ),
        };
        let (button, subject) = ("Cancel it", &["job", "run", "backfill"]);
        let preview = match given.get("job") {
            Some(job) => Self::pipeline_runs(cx, job).await?.map(Ok),
            None => None,
        };
        Ok(Question {
            title,
            consequence,
            button,
            is_grave: true,
            subject,
            preview,
            inputs: Vec::new(),
        })
    }

    async fn perform(self, _: &View, client: &Client, given: &Fields) -> Result<Done> {
        let count = match (given.get("job"), given.get("backfill")) {
            (_, Some(trigger)) => client.cancel_backfill(trigger).await?,
            (Some(job), _) => client.cancel(job).await?,
            _ => {
                client.cancel_run(&field(given, "run")?).await?;
                return Ok(String::from("Told the run to end. It goes on until it has.").into());
            }
        };
        Ok(match count {
            0 => Done::warning("There was nothing left to cancel.".into()),
            _ => format!(
                "Cancelling {}. Any that is running goes on until it has ended.",
                counted(count, "start")
            )
            .into(),
        })
    }
}
