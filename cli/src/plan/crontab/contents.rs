//! What a crontab says, and the plan that comes of it.

use std::path::PathBuf;
use std::sync::Arc;

use campanile::schedule::{Calendars, Timing, Zone};

use crate::plan::numbering::Unkeyed;
use crate::plan::source::{Remark, Span};
use crate::plan::{Numbering, Plan, When};
use crate::task::{CommandTask, Duty, Task, User, Variable, Variables};

#[derive(Default)]
pub(in crate::plan) struct Crontab {
    pub(super) jobs: Vec<Job>,
    pub(super) variables: Arc<[Variable]>,
    pub(super) implied_zone: Option<Zone>,
    pub(super) errors: Vec<Remark>,
    pub(super) warnings: Vec<Remark>,
}

/// All the lines that run one command in one way.
pub(super) struct Job {
    pub(super) key: String,
    pub(super) place: Span,
    pub(super) shell: String,
    pub(super) command: String,
    pub(super) stdin: Option<String>,
    pub(super) user: Option<Arc<User>>,
    pub(super) home: PathBuf,
    /// How many of the file's variables stand above it.
    pub(super) visible: usize,
    pub(super) at_start: bool,
    pub(super) timings: Vec<(Timing, Span)>,
}

impl Crontab {
    pub(in crate::plan) fn plan(&self, numbering: &Numbering) -> Plan {
        let mut plan = Plan {
            errors: self.errors.clone(),
            warnings: self.warnings.clone(),
            ..Plan::default()
        };
        if !self.errors.is_empty() {
            return plan;
        }
        if let Some(zone) = &self.implied_zone {
            plan.declarations.implied_zone(zone.clone());
        }
        for job in &self.jobs {
            let task = Task::Command(CommandTask {
                program: job.shell.clone(),
                arguments: vec!["-c".into(), job.command.clone()],
                dir: job.home.clone(),
                env: self.variables_of(job),
                stdin: job.stdin.clone(),
                user: job.user.clone(),
            });
            plan.add_job(
                &job.key,
                job.place.clone(),
                task.job(&job.key, &Default::default()),
                Duty::Job(task, Default::default(), None),
                &job.home,
            );
            let lines: Vec<_> =
                job.timings.iter().map(|(timing, _)| Unkeyed { name: None, timing }).collect();
            let keys = plan.trigger_keys(&job.key, &lines, numbering);
            for ((timing, place), key) in job.timings.iter().zip(keys) {
                if is_switched_off(&key, timing) {
                    plan.list((&key, &job.key), place.clone(), When::SwitchedOff);
                } else {
                    plan.add_trigger((&key, &job.key), place.clone(), timing.clone(), |it| it);
                }
            }
            if job.at_start {
                plan.list((&job.key, &job.key), job.place.clone(), When::AtStart);
            }
        }
        plan
    }

    fn variables_of(&self, job: &Job) -> Variables {
        let shell = ("SHELL".into(), crate::task::Setting::Plain(job.shell.clone()));
        Variables { file: self.variables.clone(), visible: job.visible, own: vec![shell] }
    }
}

pub(super) fn is_switched_off(key: &str, timing: &Timing) -> bool {
    !timing.can_ever_fire(key, &Calendars::default())
}
