//! What a job does, and the kind under which the store knows it.

use std::collections::HashMap;
use std::sync::Arc;

use campanile::JobDef;

use super::command::CommandTask;
use super::http::HttpTask;
use super::input::Parameters;
use super::setting::Setting;

const COMMAND_KIND: &str = "campanile.command";
const HTTP_KIND: &str = "campanile.http";
pub(crate) const KINDS: [&str; 2] = [COMMAND_KIND, HTTP_KIND];

/// By job key, or by [`kind_key`].
pub(crate) type Tasks = HashMap<String, Arc<Duty>>;

pub(crate) enum Task {
    Command(CommandTask),
    Http(HttpTask),
}

pub(crate) enum Duty {
    /// Takes no arguments but values for its parameters. It may have a URL to ping.
    Job(Task, Parameters, Option<Setting>),
    /// Is told of another job's failure, which its arguments describe.
    Hook(Task),
    /// Handles every job of a kind, and is given its arguments as they are.
    Kind(Task),
}

/// No job's key starts with a `/`.
pub(crate) fn kind_key(kind: &str) -> String {
    format!("/{kind}")
}

impl Duty {
    pub(crate) fn task(&self) -> &Task {
        let (Self::Job(task, ..) | Self::Hook(task) | Self::Kind(task)) = self;
        task
    }
}

impl Task {
    /// The job that stands for this task in the store, with the defaults of its kind.
    pub(crate) fn job(&self, key: &str, parameters: &Parameters) -> JobDef {
        let kind = match self {
            Self::Command(_) => COMMAND_KIND,
            Self::Http(_) => HTTP_KIND,
        };
        JobDef::of_kind(key, kind, Some(parameters).filter(|it| !it.is_empty())).rerun(false)
    }
}
