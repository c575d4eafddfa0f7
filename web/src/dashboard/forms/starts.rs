//! Starting and cancelling runs.

use campanile::{Client, Json, RunId};
use jiff::Timestamp;

use super::action::{Action, Control, Done, Input, Preview, Question, field};
use crate::address::Fields;
use crate::dashboard::clock::{OnPage, counted};
use crate::dashboard::view::View;
use crate::problem::{Problem, Result};

#[derive(Clone, Copy)]
pub(super) struct Run;

impl Action for Run {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let key = given.text("key");
        let job = cx.app.client.explain(key, None).await?.job;
        let args = Input::new("args", "Arguments", Control::Json, given)
            .hint("Optional JSON, laid over the stored arguments for this run.");
        Ok(Question {
            title: format!("Run {key:?} now?"),
            consequence: "It starts as soon as its overlap rule allows, also if it is paused.",
            button: "Run now",
            subject: &["key"],
            inputs: job.filter(|job| !job.options.local).map(|_| args).into_iter().collect(),
            ..Question::default()
        })
    }

    async fn perform(self, _: &View, client: &Client, given: &Fields) -> Result<Done> {
        let args = given.get("args").filter(|text| !text.trim().is_empty());
        let args = args.map(serde_json::from_str::<Json>).transpose();
        let args =
            args.map_err(|why| Problem::invalid(format!("the arguments are not JSON: {why}")))?;
        let requested = client.run_now_with(given.text("key"), args).await?;
        Ok(format!("Asked for a run of {:?}.", requested.job).into())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Backfill;

impl Backfill {
    fn range(cx: &View, given: &Fields) -> Result<(Timestamp, Timestamp)> {
        Ok((cx.clock.read(field(given, "from")?)?, cx.clock.read(field(given, "until")?)?))
    }

    fn how_many(backfill: &campanile::Backfill) -> String {
        backfill.count.map_or("over a million runs".into(), |count| counted(count, "run"))
    }

    async fn preview(cx: &View, given: &Fields) -> Result<Preview> {
        let (from, until) = Self::range(cx, given)?;
        let found = cx.app.client.preview_backfill(given.text("trigger"), from, until).await?;
        let first = found.first.iter().take(5);
        Ok(Preview {
            summary: format!("this makes {}", Self::how_many(&found)),
            fires: first.map(|at| (cx.clock.dated(*at), cx.clock.relative(*at))).collect(),
            token: Some(found.token),
        })
    }
}

impl Action for Backfill {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let [today, now] =
            ["%FT00:00", "%FT%R"].map(|pattern| cx.clock.format(cx.clock.now, pattern));
        let given = &given.clone().or("from", &today).or("until", &now);
        Ok(Question {
            title: format!("Backfill {:?}?", given.text("trigger")),
            consequence: "Each occurrence in the range runs, in order, whether or not it ran before.",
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
        Ok(format!("Asked for {}.", Self::how_many(&backfill)).into())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cancel;

impl Action for Cancel {
    async fn ask(self, _: &View, given: &Fields) -> Result<Question> {
        let (title, consequence) = match given.get("job") {
            Some(job) => (
                format!("Cancel the work of {job:?}?"),
                "Its runs are told to end, and its waiting starts are dropped. Its triggers go on.",
            ),
            None => (
                format!("Cancel this run of {:?}?", field::<RunId>(given, "run")?.job()),
                "It is told to end, and is not retried.",
            ),
        };
        let (button, subject) = ("Cancel it", &["job", "run"]);
        Ok(Question { title, consequence, button, is_grave: true, subject, ..Question::default() })
    }

    async fn perform(self, _: &View, client: &Client, given: &Fields) -> Result<Done> {
        let count = match given.get("job") {
            Some(job) => client.cancel(job).await?,
            None => client.cancel_run(&field(given, "run")?).await.map(|()| 1)?,
        };
        Ok(format!("Cancelled {}.", counted(count, "run")).into())
    }
}
