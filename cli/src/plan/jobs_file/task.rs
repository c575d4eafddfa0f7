//! The keys that say what a job does: `command` or `http`, and their companions.

use std::ops::RangeInclusive;
use std::sync::Arc;

use reqwest::Method;
use reqwest::header::{HeaderName, HeaderValue};
use toml::de::DeValue;

use super::defaults::Defaults;
use super::table::{Read, Table, Value};
use crate::plan::source::{Remark, Source};
use crate::task::{
    CommandTask, HttpTask, Redirects, Secret, Setting, Task, User, Variable, Variables, parse_url,
    signing_key,
};

pub(super) const NO_ARGUMENTS: &str = "is not taken: arguments cannot change a command or request";

const COMMAND_KEYS: [&str; 5] = ["shell", "dir", "env", "stdin", "user"];

/// What the table says to do. `Err` if it does not say; `None` if what it says was refused.
pub(super) fn read(table: &mut Table, defaults: &Defaults) -> Read<Option<Task>> {
    match table.one_of(&["command", "http"]) {
        Some(("command", words)) => Ok(command(words, table, defaults).map(Task::Command)),
        Some((_, request)) => {
            table.forbid(&COMMAND_KEYS, "applies to a command, and this is an HTTP job");
            Ok(request.remarks.keep(http(request, defaults)).flatten().map(Task::Http))
        }
        None => {
            COMMAND_KEYS.into_iter().for_each(|key| _ = table.value(key));
            Err(table.whole.remark("there is nothing to run").help("add `command` or `http`"))
        }
    }
}

fn command(words: Value, table: &mut Table, defaults: &Defaults) -> Option<CommandTask> {
    let shell = if words.raw().is_array() {
        table.forbid(&["shell"], "has no effect, as an array runs without one");
        None
    } else {
        table.get("shell", Value::path)
    };
    let task = words.remarks.keep(plain_command(words, shell, defaults));
    let dir = table.get("dir", Value::path);
    let own = table.get("env", |env| variables(env, defaults.source));
    let stdin = table.get("stdin", Value::text);
    let user = table.get("user", |name| User::named(name.text()?).map_err(|why| name.remark(why)));

    let task = task?;
    Some(CommandTask {
        dir: dir.map_or(task.dir, |dir| defaults.folder(words).join(dir)),
        env: Variables { own: own.unwrap_or_default(), ..task.env },
        stdin: stdin.map(String::from),
        user: user.map(Arc::new),
        ..task
    })
}

/// A line for the shell, or an array of a program and its arguments.
pub(super) fn plain_command(
    words: Value,
    shell: Option<&str>,
    defaults: &Defaults,
) -> Read<CommandTask> {
    let given = match words.raw() {
        DeValue::String(_) | DeValue::Array(_) => words.list(Value::text)?,
        _ => return Err(words.expected("a command in quotes, or an array")),
    };
    let (program, arguments) = match given.split_first() {
        Some((first, _)) if first.trim().is_empty() => None,
        Some((line, _)) if words.raw().is_str() => {
            Some((shell.unwrap_or(&defaults.shell), vec!["-c", line]))
        }
        Some((program, arguments)) => Some((*program, arguments.to_vec())),
        None => None,
    }
    .ok_or_else(|| words.remark("the command is empty"))?;
    let file = defaults.env.clone();
    Ok(CommandTask {
        program: program.to_owned(),
        arguments: arguments.into_iter().map(String::from).collect(),
        dir: defaults.dir.as_deref().unwrap_or(defaults.folder(words)).into(),
        env: Variables { visible: file.len(), file, own: Vec::new() },
        stdin: None,
        user: None,
    })
}

pub(super) fn variables(env: Value, files: &Source) -> Read<Vec<Variable>> {
    let variable = |(name, place, value): (&str, _, Value)| {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(Remark::new(place, "a variable's name cannot be empty or hold `=`"));
        }
        Ok((name.to_owned(), setting(value, files)?))
    };
    Ok(env.entries()?.filter_map(|entry| env.remarks.keep(variable(entry))).collect())
}

/// Text, or `{ env = "NAME" }` or `{ file = "PATH" }` with an optional `prefix`.
fn setting(value: Value, files: &Source) -> Read<Setting> {
    let Ok(mut table) = value.table() else {
        return Ok(Setting::Plain(value.text()?.to_owned()));
    };
    let prefix = table.get("prefix", Value::text).unwrap_or("").to_owned();
    let source = table.one_of(&["env", "file"]);
    table.finish();
    let source = match source {
        Some(("env", name)) => Secret::Env(name.text()?.to_owned()),
        Some((_, path)) => Secret::File(files.folder_at(&path.span()).join(path.text()?)),
        None => return Err(value.remark("a secret needs `env` or `file`")),
    };
    value.remarks.secrets.borrow_mut().push((source.clone(), value.span()));
    Ok(Setting::Secret { prefix, source })
}

pub(super) fn url(value: Value, files: &Source) -> Read<Setting> {
    let url = setting(value, files)?;
    if let Setting::Plain(text) = &url {
        parse_url(text).map_err(|why| value.remark(why))?;
    }
    Ok(url)
}

fn http(request: Value, defaults: &Defaults) -> Read<Option<HttpTask>> {
    let mut table =
        request.table().map_err(|error| error.help(r#"write http.url = "https://…""#))?;
    let files = defaults.source;
    let url = table.require("url", |value| url(value, files));
    let method = table.get("method", method);
    let headers = table.get("headers", |headers| {
        let header = |(name, place, value): (&str, _, Value)| {
            let name = HeaderName::try_from(name)
                .map_err(|_| Remark::new(place, "this is not a valid name for a header"))?;
            match setting(value, files)? {
                Setting::Plain(text) if HeaderValue::try_from(&text).is_err() => {
                    Err(value.remark("a header cannot hold control characters"))
                }
                value => Ok((name, value)),
            }
        };
        headers.entries()?.map(header).collect()
    });
    let body = table.get("body", |body| setting(body, files));
    let accept = table.get("accept", |accept| match accept.list(statuses)? {
        none if none.is_empty() => Err(accept.remark("no status would be accepted")),
        some => Ok(some),
    });
    let redirects = match table.get("follow_redirects", Value::flag) {
        Some(false) => Redirects::None,
        None => Redirects::Permanent,
        Some(true) => Redirects::All,
    };
    let signing_secret = table.get("signing_secret", |secret| match setting(secret, files)? {
        Setting::Plain(text) => match signing_key(&text) {
            Ok(_) => Ok(Setting::Plain(text)),
            Err(why) => Err(secret.remark(why)),
        },
        kept_elsewhere => Ok(kept_elsewhere),
    });
    table.forbid(&["timeout"], "is a key of the job itself, beside `http`");
    table.finish();
    Ok(url.map(|url| HttpTask {
        method,
        url,
        parsed_url: Default::default(),
        headers: headers.unwrap_or_default(),
        body,
        accept: accept.unwrap_or_else(|| vec![200..=299]),
        redirects,
        signing_secret,
    }))
}

fn method(name: Value) -> Read<Method> {
    Method::from_bytes(name.text()?.to_ascii_uppercase().as_bytes())
        .map_err(|_| name.remark("this is not an HTTP method"))
}

/// `404`, or a class such as `"2xx"`.
fn statuses(value: Value) -> Read<RangeInclusive<u16>> {
    match (value.number(), value.text().map(str::as_bytes)) {
        (Ok(status @ 100..=599), _) => Ok(status..=status),
        (_, Ok([class @ b'1'..=b'5', b'x', b'x'])) => {
            let first = u16::from(class - b'0') * 100;
            Ok(first..=first + 99)
        }
        _ => Err(value.remark(r#"expected a status such as 404, or a class such as "2xx""#)),
    }
}
