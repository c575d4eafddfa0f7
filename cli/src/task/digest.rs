//! A digest of what a task does, by which nodes find out that their files differ.
//!
//! A secret counts by where it is read from, never by its value. People write secrets outright too,
//! so the digest has only 16 bits: one wrong guess in 65,536 fits it, and so it confirms none.

use std::path::Path;

use serde_json::{Value, json};
use uuid::Uuid;

use super::command::CommandTask;
use super::duty::Task;
use super::environment::{Variable, Variables};
use super::http::HttpTask;
use super::setting::{Secret, Setting};

/// Digests the tasks of one file.
#[derive(Default)]
pub(crate) struct Digester {
    /// The hash of the file's variables up to and including each, so that no job hashes them again.
    shared: Vec<Uuid>,
}

impl Digester {
    /// Paths count from `folder`, so that the same file gives the same digests wherever it is.
    pub(crate) fn digest(&mut self, task: &Task, folder: &Path) -> u16 {
        let hash = match task {
            Task::Command(CommandTask { program, arguments, dir, env, stdin, user }) => {
                let own: Vec<_> = env.own.iter().map(|it| variable(it, folder)).collect();
                let (dir, user) = (path(dir, folder), user.as_ref().map(|user| &user.name));
                hash(self.shared(env, folder), &json!([program, arguments, dir, own, stdin, user]))
            }
            Task::Http(HttpTask {
                method,
                url,
                parsed_url: _,
                headers,
                body,
                accept,
                redirects,
                signing_secret,
            }) => {
                let header = |(name, value): &(_, _)| (format!("{name}"), setting(value, folder));
                let mut headers: Vec<_> = headers.iter().map(header).collect();
                headers.sort_by(|a, b| a.0.cmp(&b.0));
                let (method, url) = (method.as_ref().map(|it| it.as_str()), setting(url, folder));
                let body = body.as_ref().map(|body| setting(body, folder));
                let key = signing_secret.as_ref().map(|secret| setting(secret, folder));
                let signed = key.map_or(Uuid::nil(), |key| hash(Uuid::nil(), &key));
                hash(signed, &json!([method, url, headers, body, accept, redirects]))
            }
        };
        hash.as_u128() as u16
    }

    fn shared(&mut self, env: &Variables, folder: &Path) -> Uuid {
        for next in env.file[..env.visible].iter().skip(self.shared.len()) {
            let before = self.shared.last().copied().unwrap_or_default();
            self.shared.push(hash(before, &variable(next, folder)));
        }
        self.shared[..env.visible].last().copied().unwrap_or_default()
    }
}

fn hash(before: Uuid, value: &Value) -> Uuid {
    Uuid::new_v5(&before, value.to_string().as_bytes())
}

fn variable((name, value): &Variable, folder: &Path) -> Value {
    json!([name, setting(value, folder)])
}

fn setting(setting: &Setting, folder: &Path) -> Value {
    match setting {
        Setting::Plain(text) => json!(text),
        Setting::Secret { prefix, source: Secret::Env(name) } => json!([prefix, "env", name]),
        Setting::Secret { prefix, source: Secret::File(file) } => {
            json!([prefix, "file", path(file, folder)])
        }
    }
}

fn path(path: &Path, folder: &Path) -> String {
    path.strip_prefix(folder).unwrap_or(path).display().to_string()
}
