//! What a job does, and the kind under which the store knows it.

use std::collections::HashMap;
use std::sync::Arc;

use campanile::JobDef;

use super::command::CommandTask;
use super::http::HttpTask;

const COMMAND_KIND: &str = "campanile.command";
const HTTP_KIND: &str = "campanile.http";
pub(crate) const KINDS: [&str; 2] = [COMMAND_KIND, HTTP_KIND];

/// By job key.
pub(crate) type Tasks = HashMap<String, Arc<Duty>>;

pub(crate) enum Task {
    Command(CommandTask),
    Http(HttpTask),
}

pub(crate) enum Duty {
    /// Ignores its arguments.
    Job(Task),
    /// Is told of another job's failure, which its arguments describe.
    Hook(Task),
}

impl Task {
    /// The job that stands for this task in the store, with the defaults of its kind.
    pub(crate) fn job(&self, key: &str) -> JobDef {
        let kind = match self {
            Self::Command(_) => COMMAND_KIND,
            Self::Http(_) => HTTP_KIND,
        };
        JobDef::of_kind(key, kind, ()).rerun(false)
    }
}
