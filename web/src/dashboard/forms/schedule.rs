//! Adding a trigger, editing its schedule, and deleting it.

use std::collections::BTreeSet;

use campanile::schedule::{Schedule, Timing};
use campanile::{Client, JobDef, Trigger};

use super::action::{Action, Control, Done, Input, Question, arguments};
use super::timing::{self, Editor};
use crate::address::Fields;
use crate::dashboard::view::View;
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
        let (editor, key) = (Editor::open(cx).await?, given.text("key").trim());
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
        inputs.extend(editor.inputs(cx, given));
        Ok(Question {
            title,
            consequence: "It is stored, and fires until it ends or is deleted. No file or program changes.",
            button: "Add",
            is_grave: false,
            subject: &["job"],
            inputs,
            preview: Some(
                Self::read(cx, given).and_then(|timing| editor.preview(cx, key, &timing)),
            ),
        })
    }

    async fn perform(self, cx: &View, client: &Client, given: &Fields) -> Result<Done> {
        let (key, timing) = (given.text("key").trim(), Self::read(cx, given)?);
        Editor::open(cx).await?.preview(cx, key, &timing)?;
        let trigger = match given.get("job") {
            Some(job) => Trigger::for_job(key, job, timing),
            None => {
                let job = JobDef::of_kind(key, given.text("job_kind").trim(), arguments(given)?);
                Trigger::with_job(job.inherit_options(), timing)
            }
        };
        client.add(trigger).await?;
        Ok(Done::from(format!("Added trigger {key:?}.")).leading_to(cx.trigger(key)))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Reschedule;

async fn stored(client: &Client, key: &str) -> Result<(Timing, Vec<String>)> {
    let detail = client.trigger(key, 0).await?;
    let unreadable = || Problem::invalid(detail.trigger.problem.unwrap_or_default());
    Ok((detail.trigger.timing.ok_or_else(unreadable)?, detail.declared_by))
}

impl Action for Reschedule {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let key = given.text("trigger");
        let (old, declared_by) = stored(&cx.app.client, key).await?;
        let given = &match given.get("kind") {
            Some(_) => given.clone(),
            None => timing::fill(cx, given.clone(), &old),
        };
        let (title, consequence, button) = match declared_by.first() {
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
        let editor = Editor::open(cx).await?;
        let preview = timing::read(cx, given, old).and_then(|new| editor.preview(cx, key, &new));
        Ok(Question {
            title,
            consequence,
            button,
            is_grave: false,
            subject: &["trigger"],
            inputs: editor.inputs(cx, given),
            preview: Some(preview),
        })
    }

    async fn perform(self, cx: &View, client: &Client, given: &Fields) -> Result<Done> {
        let key = given.text("trigger");
        let timing = timing::read(cx, given, stored(client, key).await?.0)?;
        let message = match Editor::open(cx).await?.preview(cx, key, &timing)?.lines.is_empty() {
            true => "It has no fire from now on.".into(),
            false => format!("It now fires {}.", timing.describe(key)),
        };
        client.reschedule(key, timing).await?;
        Ok(message.into())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Delete;

impl Action for Delete {
    async fn ask(self, _: &View, given: &Fields) -> Result<Question> {
        Ok(Question {
            title: format!("Delete trigger {:?}?", given.text("trigger")),
            consequence: "So goes its job, if that came with it. History stays. This cannot be undone.",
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
