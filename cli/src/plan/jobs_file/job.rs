//! `[jobs.NAME]`, `[kinds.NAME]`, and the hooks that `on_failure` and `on_recovery` name.

use std::time::Duration;

use campanile::{Backoff, Declarations, JobDef, Limit, LimitScope, Overlap};
use toml::de::DeValue;

use super::defaults::{Defaults, Recovery};
use super::table::{Read, Table, Value};
use super::{limit, parameters, task, time, trigger};
use crate::plan::source::{Remark, Span};
use crate::plan::{Plan, When};
use crate::task::{Duty, Parameters, Task};

/// For a request or a hook, since neither is expected to take long.
const SHORT_TIMEOUT: Duration = Duration::from_secs(60);
const HOOK_RETRIES: u32 = 3;

const OVERLAPS: [(&str, Overlap); 4] = [
    ("wait", Overlap::Wait),
    ("skip", Overlap::Skip),
    ("replace", Overlap::Replace),
    ("allow", Overlap::Allow),
];

pub(super) fn read(
    key: &str,
    place: Span,
    value: Value,
    defaults: &Defaults,
    plan: &mut Plan,
) -> Read<()> {
    check_key(key, &place)?;
    let mut table = value.table()?;
    let task = task::read(&mut table, defaults);
    let sound_task = task.as_ref().ok().and_then(Option::as_ref);
    let params = table.get("params", |it| parameters::read(it, sound_task)).unwrap_or_default();
    let job = match sound_task {
        Some(task @ Task::Http(_)) => task.job(key, &params).timeout(SHORT_TIMEOUT),
        Some(task) => task.job(key, &params),
        _ => JobDef::of_kind(key, "", ()),
    };
    let job = table.set(job, "wait_for", time::duration, JobDef::wait_for);
    let always = table.get("always", Value::flag).unwrap_or_default();
    let after = table.get("after", followed);
    let job = after.iter().flat_map(|(jobs, _)| jobs).fold(job.always(always), JobDef::after);
    let job = own_options(job, &mut table, defaults, plan);

    let ping = table.get("ping", |url| task::url(url, defaults.source));
    let scheduled = trigger::read_all(key, &mut table, defaults, plan);
    if let Some((jobs, span)) = after {
        table.forbid(&["at_start"], "a step starts only after the jobs that it follows");
        plan.list((key, key), place.clone(), When::After { jobs, always });
        plan.afters.insert(key.to_owned(), span);
    } else if table.get("at_start", Value::flag) == Some(true) {
        plan.list((key, key), place.clone(), When::AtStart);
    } else if !scheduled {
        plan.list((key, key), place.clone(), When::OnDemand);
    }
    table.forbid(&["args"], task::NO_ARGUMENTS);

    // A key that is missing beside one that is unknown is most likely one mistake.
    if table.finish()
        && let Some(task) = task?
    {
        plan.add_job(key, place, job, Duty::Job(task, params, ping), defaults.folder(value));
    }
    Ok(())
}

/// The keys that an `after` names, and where it stands.
fn followed(after: Value) -> Read<(Vec<String>, Span)> {
    let jobs = after.list(|job| job.text().map(String::from))?;
    if jobs.is_empty() { Err(after.remark("this names no job")) } else { Ok((jobs, after.span())) }
}

pub(super) fn read_kind(
    name: &str,
    place: Span,
    value: Value,
    defaults: &Defaults,
    plan: &mut Plan,
) -> Read<()> {
    let mut table = value.table()?;
    let limit = limit::terms(&mut table);
    if limit != Limit::default() {
        plan.declarations.limit(LimitScope::kind(name), limit);
        // A table with nothing to run only limits a kind that is handled elsewhere.
        if table.value("command").or(table.value("http")).is_none() {
            plan.locate(LimitScope::kind(name).noun(), name, place);
            table.finish();
            return Ok(());
        }
    }
    let (task, mut like) = (task::read(&mut table, defaults), JobDef::of_kind(name, name, ()));
    let is_taken = "is not taken by a kind, whose jobs' arguments go there";
    match &task {
        Ok(Some(Task::Http(request))) if request.body.is_some() => {
            table.refuse(value.remark(format!("`http.body` {is_taken}")));
        }
        Ok(Some(Task::Http(_))) => like = like.timeout(SHORT_TIMEOUT),
        _ => table.forbid(&["stdin"], is_taken),
    }
    let like = own_options(like, &mut table, defaults, plan);
    if table.finish()
        && let Some(task) = task?
    {
        plan.add_kind(name, place, like, task);
    }
    Ok(())
}

/// The options of a job or a kind, whose hooks are added to the plan.
fn own_options(job: JobDef, table: &mut Table, defaults: &Defaults, plan: &mut Plan) -> JobDef {
    let job = options(job, table);
    let job = table.set(job, "overlap", |word| word.choice(&OVERLAPS), JobDef::overlap);
    let job = table.set(job, "exclusive_key", Value::text, JobDef::exclusive_key);
    let keys = table.get("keys", |keys| {
        keys.entries()?.map(|(name, _, value)| Ok((name, value.text()?))).collect::<Read<Vec<_>>>()
    });
    let job = keys.into_iter().flatten().fold(job, |job, (name, value)| job.with_key(name, value));
    let job = table.set(job, "must_succeed_within", time::duration, JobDef::must_succeed_within);
    let job = table.set(job, "max_slots", Value::number, JobDef::max_slots);
    let job = table.set(job, "description", Value::text, JobDef::description);

    let own_hook = format!("{}.on_failure", job.key());
    let hook = table.get("on_failure", |hook| read_hook(&own_hook, hook, defaults, plan));
    let hook = hook.unwrap_or(defaults.hook);

    let key = format!("{}.on_recovery", job.key());
    let recovery = table.get("on_recovery", |hook| read_recovery(&key, hook, defaults, plan));
    let recovery = match recovery.as_ref().unwrap_or(&defaults.recovery) {
        Recovery::Untold => None,
        Recovery::SameHook => hook,
        Recovery::Hook(key) => Some(key.as_str()),
    };
    let job = hook.into_iter().fold(job, JobDef::on_failure);
    recovery.into_iter().fold(job, JobDef::on_recovery)
}

pub(super) fn read_recovery(
    key: &str,
    value: Value,
    defaults: &Defaults,
    plan: &mut Plan,
) -> Read<Recovery> {
    if value.flag() == Ok(true) {
        return Ok(Recovery::SameHook);
    }
    Ok(read_hook(key, value, defaults, plan)?
        .map_or(Recovery::Untold, |key| Recovery::Hook(key.into())))
}

/// Asks the engine at once, because each of the job's triggers would copy a huge key.
fn check_key(key: &str, place: &Span) -> Read<()> {
    let problem = Declarations::new().job(JobDef::of_kind(key, "any", ())).problems().pop();
    problem.map_or(Ok(()), |problem| Err(Remark::new(place.clone(), problem)))
}

/// Adds the job that a hook describes, and returns its key. `false` describes none.
pub(super) fn read_hook<'k>(
    key: &'k str,
    value: Value,
    defaults: &Defaults,
    plan: &mut Plan,
) -> Read<Option<&'k str>> {
    // An alert that comes twice is better than one that is lost.
    let job = |task: &Task| {
        task.job(key, &Parameters::new())
            .overlap(Overlap::Allow)
            .space_alerts(true)
            .timeout(SHORT_TIMEOUT)
            .retries(HOOK_RETRIES)
            .rerun(true)
    };
    let (job, task) = match value.raw() {
        DeValue::Boolean(false) => return Ok(None),
        DeValue::Table(_) => {
            let mut table = value.table()?;
            let Some(task) = task::read(&mut table, defaults)? else { return Ok(None) };
            let job = options(job(&task), &mut table);
            let job =
                table.set(job, "each_failure", Value::flag, |job, each| job.space_alerts(!each));
            table.finish();
            (job, task)
        }
        DeValue::String(url) if url.starts_with("https://") || url.starts_with("http://") => {
            let help = r#"for a webhook, write on_failure.http.url = "https://…""#;
            return Err(value.remark("this is a URL, not a command").help(help));
        }
        _ => {
            let task = Task::Command(task::plain_command(value, None, defaults)?);
            (job(&task), task)
        }
    };
    plan.add_job(key, value.span(), job, Duty::Hook(task), defaults.folder(value));
    Ok(Some(key))
}

/// The options that jobs and hooks share.
fn options(job: JobDef, table: &mut Table) -> JobDef {
    let job = table.set(job, "timeout", time::duration, JobDef::timeout);
    let job = table.set(job, "heartbeat_timeout", time::duration, JobDef::heartbeat_timeout);
    let job = table.set(job, "retries", Value::number, JobDef::retries);
    let job = table.set(job, "backoff", backoff, |job, it| job.backoff(it.first, it.longest));
    let job = table.set(job, "rerun", Value::flag, JobDef::rerun);
    let job = table.set(job, "takeover_after", time::duration, JobDef::takeover_after);
    table.set(job, "requires_tag", Value::text, JobDef::requires_tag)
}

fn backoff(value: Value) -> Read<Backoff> {
    let example = r#"write backoff = { first = "10s", longest = "6h" }"#;
    let (mut table, usual) =
        (value.table().map_err(|error| error.help(example))?, Backoff::default());
    let first = table.get("first", time::duration).unwrap_or(usual.first);
    let longest = table.get("longest", time::duration).unwrap_or(usual.longest.max(first));
    table.finish();
    Ok(Backoff::new(first, longest))
}
