//! What a node does when one of its jobs is claimed: run a command, or send a request.
//!
//! A task stays in the node's memory. The store knows only the name of its job or kind, and arguments
//! reach it only as data, so nothing that is written there can make a node run anything else.

mod alert;
mod answer;
mod children;
mod command;
mod descriptors;
mod digest;
mod duty;
mod environment;
mod http;
mod http_client;
mod input;
mod launch;
pub(crate) mod leftovers;
mod obstacle;
mod output;
mod ping;
mod redirect;
mod reply;
mod runner;
mod setting;
mod signature;
mod user;
#[cfg(target_os = "linux")]
mod vfork;
pub(crate) mod watchdog;

pub(crate) use self::command::CommandTask;
pub(crate) use self::descriptors::Descriptors;
pub(crate) use self::digest::Digester;
pub(crate) use self::duty::{Duty, KINDS, Task, Tasks, kind_key};
pub(crate) use self::environment::{DEFAULT_SHELL, Inheritance, Variable, Variables};
pub(crate) use self::http::{HttpTask, parse_url};
pub(crate) use self::input::{Parameters, parameter_variable};
pub(crate) use self::redirect::Redirects;
pub(crate) use self::runner::Runner;
pub(crate) use self::setting::{Secret, Setting};
pub(crate) use self::signature::signing_key;
pub(crate) use self::user::User;
