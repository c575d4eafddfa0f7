//! `[calendars.NAME]`.

use campanile::schedule::{Calendar, EventFilter};

use super::defaults::Defaults;
use super::table::{Read, Table, Value};
use super::time;
use crate::plan::Plan;
use crate::plan::source::{Remark, Span, read_bytes};

const KINDS: [&str; 8] =
    ["holiday", "annual", "monthly", "weekly", "daily", "daily_outside", "cron", "ics"];

pub(super) fn read(
    name: &str,
    place: Span,
    value: Value,
    defaults: &Defaults,
    plan: &mut Plan,
) -> Read<()> {
    let mut table = value.table()?;
    let kind = table.one_of(&KINDS);
    if !matches!(kind, Some(("ics", _))) {
        table.forbid(&["matching", "except"], "goes with `ics`");
    }
    let calendar = kind.map(|(kind, excluded)| match kind {
        "ics" => holiday_file(excluded, &mut table, defaults),
        _ => exclusion(kind, excluded),
    });
    let calendar = calendar.and_then(|calendar| value.remarks.keep(calendar));
    let calendar = calendar.unwrap_or(Calendar::holiday([])).in_zone(defaults.zone.clone());
    let calendar = table.set(calendar, "zone", time::parsed, Calendar::in_zone);
    let calendar = table.set(calendar, "base", Value::calendar_name, Calendar::with_base);
    let calendar = table.set(calendar, "description", Value::text, Calendar::with_description);
    if table.finish() && kind.is_none() {
        let help = format!("add one of: {}", KINDS.join(", "));
        return Err(Remark::new(place, "this calendar excludes nothing").help(help));
    }
    plan.add_calendar(name, place, calendar);
    Ok(())
}

fn holiday_file(path: Value, table: &mut Table, defaults: &Defaults) -> Read<Calendar> {
    let mut texts = |key| table.get(key, |texts| texts.list(Value::text)).unwrap_or_default();
    let filter = EventFilter::new(texts("matching"), texts("except"));
    let file =
        read_bytes(&defaults.folder(path).join(path.path()?)).map_err(|why| path.remark(why))?;
    Calendar::from_ics(file, &filter).map_err(|error| path.remark(error))
}

fn exclusion(kind: &str, excluded: Value) -> Read<Calendar> {
    Ok(match kind {
        "holiday" => Calendar::holiday(excluded.list(time::date)?),
        "annual" => Calendar::annual(excluded.list(time::parsed)?),
        "monthly" => Calendar::monthly(excluded.list(Value::number)?),
        "weekly" => Calendar::weekly(time::weekdays(excluded)?),
        "cron" => Calendar::cron(time::cron(excluded)?),
        daily => match excluded.list(time::time_of_day)?[..] {
            [from, to] if daily == "daily" => Calendar::daily(from, to),
            [from, to] => Calendar::daily_outside(from, to),
            _ => return Err(excluded.remark(r#"expected two times, as in ["22:00", "06:00"]"#)),
        },
    })
}
