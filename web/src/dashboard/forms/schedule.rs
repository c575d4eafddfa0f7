//! Adding a trigger, editing its schedule, and deleting it.

use std::collections::BTreeSet;

use campanile::inspect::{TriggerDetail, TriggerInfo};
use campanile::schedule::{Schedule, Timing};
use campanile::{Client, JobDef, Scope, Trigger};

use super::action::{Action, Control, Done, Input, Preview, Question, arguments};
use super::pauses::warn_of_pause;
use super::timing;
use crate::address::Fields;
use crate::dashboard::view::{View, sentence};
use crate::problem::{Problem, Result};

/// A trigger for the job that is named, or else with a new job of some kind.
#[derive(Clone, Copy)]
pub(super) struct Add;

impl Add {
    fn read(cx: &View, given: &Fields) -> Result<Timing> {
        given
            .get("schedule")
            .ok_or_else(|| Problem::invalid("write a schedule to see its fires"))?;
        // The form always replaces this schedule.
        timing::read(cx, given, Timing::new(Schedule::At(cx.clock.now)))
    }

    async fn preview(cx: &View, given: &Fields) -> Result<Preview> {
        let key = given.text("key").trim();
        let preview = timing::preview(cx, key, Self::read(cx, given)).await?;
        if cx.app.client.trigger(key, 0).await.is_ok() {
            return Err(Problem::invalid(format!("there is a trigger {key:?} already")));
        }
        let kind = || given.get("job_kind").map(|kind| Scope::kind(kind.trim()));
        let job = given.get("job").map(Scope::job).or_else(kind);
        warn_of_pause(cx, &Vec::from_iter(job.into_iter().chain([Scope::group_of(key)])), preview)
            .await
    }

    /// What describes the job that comes with the trigger.
    async fn job_inputs(cx: &View, given: &Fields) -> Result<[Input; 2]> {
        let nodes = cx.app.client.nodes().await?;
        let mut kinds: BTreeSet<_> = nodes.into_iter().flat_map(|node| node.kinds).collect();
        kinds.retain(|kind| !kind.starts_with(JobDef::RESERVED_KINDS));
        let kinds = match kinds.is_empty() {
            true => Control::Text,
            false => Control::Choice(kinds.into_iter().map(|kind| (kind.clone(), kind)).collect()),
        };
        Ok([
            Input::new("job_kind", "Kind of job", kinds, given)
                .hint("A job that exists gets schedules on its own page."),
            Input::new("args", "Arguments", Control::Json, given).hint("Optional JSON."),
        ])
    }
}

impl Action for Add {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let given = &given.clone().or("kind", "cron").or("zone", cx.clock.zone.name());
        let mut inputs = vec![
            Input::new("key", "Key", Control::Text, given)
                .hint("The new trigger's name, such as reports/weekly."),
        ];
        let title = match given.get("job") {
            Some(job) => format!("Add a schedule to {:?}", cx.app.client.job(job).await?.job.key),
            None => {
                inputs.extend(Self::job_inputs(cx, given).await?);
                "Add a trigger".into()
            }
        };
        inputs.extend(timing::inputs(cx, given).await?);
        Ok(Question {
            title,
            consequence: "It is stored, and fires until it ends or is deleted. No file or program changes.",
            button: "Add",
            is_grave: false,
            subject: &["job"],
            inputs,
            preview: Some(Self::preview(cx, given).await),
        })
    }

    async fn perform(self, cx: &View, client: &Client, given: &Fields) -> Result<Done> {
        let (key, timing) = (given.text("key").trim(), Self::read(cx, given)?);
        let preview = Self::preview(cx, given).await?;
        let trigger = match given.get("job") {
            Some(job) => Trigger::for_job(key, job, timing),
            None => {
                let job = JobDef::of_kind(key, given.text("job_kind").trim(), arguments(given)?);
                Trigger::with_job(job.inherit_options(), timing)
            }
        };
        client.add(trigger).await?;
        Ok(saved(format!("Added trigger {key:?}."), &preview).leading_to(cx.trigger(key)))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Reschedule;

impl Reschedule {
    async fn preview(cx: &View, key: &str, timing: Result<Timing>) -> Result<Preview> {
        warn_of_pause(cx, &[Scope::trigger(key)], timing::preview(cx, key, timing).await?).await
    }
}

fn saved(done: String, preview: &Preview) -> Done {
    let message = format!("{done} {}", sentence(&preview.summary));
    Done { warns: preview.warns, ..message.into() }
}

fn stored(trigger: &TriggerInfo) -> Result<Timing> {
    let unreadable = || Problem::invalid(trigger.problem.as_deref().unwrap_or_default());
    trigger.timing.clone().ok_or_else(unreadable)
}

impl Action for Reschedule {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let key = given.text("trigger");
        let TriggerDetail { trigger, declared_by, .. } = cx.app.client.trigger(key, 0).await?;
        let old = stored(&trigger)?;
        let given = &match given.get("kind") {
            Some(_) => given.clone(),
            None => timing::fill(cx, given.clone(), &old),
        };
        let (title, consequence, button) = match declared_by.first() {
            None if trigger.declared => (
                format!("Edit the schedule of {key:?}"),
                "The new schedule counts from now. It lasts only until a node that declares this trigger starts, so write it into that node's file or program too.",
                "Save",
            ),
            None => (
                format!("Edit the schedule of {key:?}"),
                "The new schedule counts from now. A pause, and a fire that is already due, survive.",
                "Save",
            ),
            Some(node) => (
                format!("Try out a schedule for {key:?}, which {node:?} declares"),
                "Nothing is saved here. To keep a schedule, write it into that node's file or program.",
                "",
            ),
        };
        let preview = Self::preview(cx, key, timing::read(cx, given, old)).await;
        Ok(Question {
            title,
            consequence,
            button,
            is_grave: false,
            subject: &["trigger"],
            inputs: timing::inputs(cx, given).await?,
            preview: Some(preview),
        })
    }

    async fn perform(self, cx: &View, client: &Client, given: &Fields) -> Result<Done> {
        let key = given.text("trigger");
        let timing = timing::read(cx, given, stored(&client.trigger(key, 0).await?.trigger)?)?;
        let preview = Self::preview(cx, key, Ok(timing.clone())).await?;
        client.reschedule(key, timing).await?;
        Ok(saved("Saved.".into(), &preview))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Delete;

impl Action for Delete {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let TriggerInfo { key, declared, .. } =
            cx.app.client.trigger(given.text("trigger"), 0).await?.trigger;
        Ok(Question {
            title: format!("Delete trigger {key:?}?"),
            consequence: match declared {
                true => {
                    "So goes its job, if that came with it. History stays. It comes back if a node that declares it starts."
                }
                false => {
                    "So goes its job, if that came with it. History stays. This cannot be undone."
                }
            },
            button: "Delete",
            is_grave: true,
            subject: &["trigger"],
            ..Question::default()
        })
    }

    async fn perform(self, cx: &View, client: &Client, given: &Fields) -> Result<Done> {
        let key = given.text("trigger");
        client.delete_trigger(key).await?;
        Ok(Done::from(format!("Deleted trigger {key:?}.")).leading_to(cx.section("triggers")))
    }
}
