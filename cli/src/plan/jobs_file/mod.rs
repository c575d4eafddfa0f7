//! The jobs file. `docs/jobs-file.md` describes each key.

mod calendar;
mod defaults;
mod document;
mod job;
mod limit;
mod parameters;
mod table;
mod task;
mod time;
mod trigger;

use campanile::{LimitScope, Retention};

use self::defaults::Defaults;
use self::table::{Read, Remarks, Value};
use super::source::{MAX_ERRORS, Remark, Source, Span};
use super::{Numbering, Plan, check_count};
use crate::size::parse_size;
use crate::task::DEFAULT_SHELL;

/// The key of the job that a file's own `on_failure` becomes.
const FILE_HOOK: &str = "on_failure";

pub(super) fn read(source: &Source, numbering: &Numbering) -> Plan {
    let (mut plan, remarks) = (Plan::default(), Remarks::default());
    if let Some(document) = document::parse(source, &remarks) {
        remarks.keep(read_document(Value::new(&document, &remarks), source, numbering, &mut plan));
    }
    plan.errors.extend(remarks.errors.take());
    plan.warnings.extend(remarks.warnings.take());
    // After a mistake, a calendar may be missing only because its table was refused.
    if plan.errors.is_empty() {
        let mentions = remarks.calendars.take().into_iter();
        let unknown = mentions.filter(|(name, _)| plan.calendars.get(name).is_none());
        for (name, place) in unknown.take(MAX_ERRORS) {
            let error = plan.calendars.check_chain(&name).err();
            plan.unknown_names.extend(error.map(|error| Remark::new(place, error)));
        }
    }
    plan.secrets = remarks.secrets.take();
    plan
}

fn read_document(
    document: Value,
    source: &Source,
    numbering: &Numbering,
    plan: &mut Plan,
) -> Read<()> {
    let mut top = document.table()?;
    let mut defaults = Defaults {
        source,
        dir: top.get("dir", |dir| Ok(source.folder_at(&dir.span()).join(dir.path()?))),
        shell: top.get("shell", Value::path).unwrap_or(DEFAULT_SHELL).to_owned(),
        env: top.get("env", |env| task::variables(env, source)).unwrap_or_default().into(),
        zone: top.get("zone", time::parsed).unwrap_or_default(),
        hook: None,
        recovery: Default::default(),
        numbering,
    };
    defaults.hook =
        top.get("on_failure", |hook| job::read_hook(FILE_HOOK, hook, &defaults, plan)).flatten();
    let recovery =
        top.get("on_recovery", |hook| job::read_recovery("on_recovery", hook, &defaults, plan));
    defaults.recovery = recovery.unwrap_or_default();
    if let Some(retention) = top.get("retention", read_retention) {
        plan.declarations.retention(retention);
    }

    type Reader = fn(&str, Span, Value, &Defaults, &mut Plan) -> Read<()>;
    let sections: [(_, Reader); 5] = [
        ("calendars", calendar::read),
        ("groups", |name, place, it, _, plan| read_limit(LimitScope::group(name), place, it, plan)),
        ("kinds", job::read_kind),
        ("keys", |name, place, it, _, plan| read_limit(LimitScope::key(name), place, it, plan)),
        ("jobs", job::read),
    ];
    for (section, read) in sections {
        for (name, place, value) in top.get(section, Value::entries).into_iter().flatten() {
            document.remarks.keep(read(name, place.clone(), value, &defaults, plan));
            check_count(plan.tasks.len() + plan.triggers).map_err(|why| Remark::new(place, why))?;
        }
    }
    top.finish();
    Ok(())
}

fn read_retention(value: Value) -> Read<Retention> {
    let mut table = value.table()?;
    let retention = table.set(Retention::default(), "age", time::duration, Retention::age);
    let retention = table.set(retention, "records", Value::number, Retention::records);
    let retention = table.set(retention, "per_job", Value::number, Retention::per_job);
    let size = |size: Value| parse_size(size.text()?).map_err(|why| size.remark(why));
    let retention = table.set(retention, "output_per_run", size, Retention::output_per_run);
    let retention = table.set(retention, "output_total", size, Retention::output_total);
    table.finish();
    Ok(retention)
}

fn read_limit(scope: LimitScope, place: Span, terms: Value, plan: &mut Plan) -> Read<()> {
    let mut table = terms.table()?;
    let limit = limit::terms(&mut table);
    table.finish();
    plan.locate(scope.noun(), scope.name(), place);
    plan.declarations.limit(scope, limit);
    Ok(())
}
