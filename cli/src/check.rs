//! `campanile check`: validates a file, and lists what it would fire. It needs no store.

use std::io::Write;

use jiff::Timestamp;
use serde::Serialize;

use crate::cron::local_time;
use crate::error::Result;
use crate::plan::{Entry, FileArgs, Plan, When};
use crate::terminal::{self, BOLD, safe};

/// A longer key pushes its own row out, and not the whole column.
const MAX_KEY_COLUMN: usize = 40;

#[derive(clap::Args)]
pub(crate) struct CheckArgs {
    #[command(flatten)]
    file: FileArgs,

    /// Print an array with one entry for each trigger
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row<'a> {
    key: &'a str,
    job: &'a str,
    line: usize,
    next_fire_at: Option<Timestamp>,
    zone: Option<&'static str>,
    schedule: String,
    #[serde(skip)]
    next: String,
}

impl CheckArgs {
    pub(crate) fn execute(self) -> Result {
        let (plan, source) = self.file.load()?;
        source.warn(&plan.warnings);
        let now = Timestamp::now();
        let line = |entry: &Entry| source.line_number(&entry.place);
        let rows = plan.entries.iter().map(|entry| Row::new(entry, line(entry), &plan, now));

        let mut out = terminal::stdout();
        if self.json {
            terminal::write_json_array(&mut out, rows)?;
        } else {
            let rows: Vec<_> = rows.collect();
            let keys = rows.iter().map(|row| row.key.chars().count());
            let keys = keys.fold("KEY".len(), usize::max).min(MAX_KEY_COLUMN);
            let times = rows.iter().map(|row| row.next.len()).fold("NEXT FIRE".len(), usize::max);
            writeln!(out, "{BOLD}LINE  {:keys$}  {:times$}  SCHEDULE{BOLD:#}", "KEY", "NEXT FIRE")?;
            for Row { line, key, next, schedule, .. } in rows {
                writeln!(
                    out,
                    "{line:<4}  {:keys$}  {next:times$}  {}",
                    safe(key),
                    safe(&schedule)
                )?;
            }
        }
        Ok(out.flush()?)
    }
}

impl<'a> Row<'a> {
    fn new(
        Entry { key, job, when, .. }: &'a Entry,
        line: usize,
        plan: &Plan,
        now: Timestamp,
    ) -> Self {
        let unscheduled = |schedule: &str| {
            let (schedule, next) = (schedule.into(), "-".into());
            Self { key, job, line, next_fire_at: None, zone: None, schedule, next }
        };
        match when {
            When::SwitchedOff => unscheduled("switched off: the schedule can never fire"),
            When::AtStart => unscheduled("once on each node, as it starts"),
            When::OnDemand => unscheduled("only when started by hand"),
            When::Scheduled(timing) => {
                let table = timing.table(key, &plan.calendars).ok();
                let next_fire_at = table.and_then(|table| Some(table.preview(now).next()?.due));
                let next =
                    next_fire_at.map_or("finished".into(), |at| local_time(at, &timing.zone));
                let (zone, schedule) = (Some(timing.zone.name()), timing.describe(key));
                Self { key, job, line, next_fire_at, zone, schedule, next }
            }
        }
    }
}
