//! `campanile check`: validates a file, and lists what it would fire. It needs no store.

use std::io::Write;

use jiff::Timestamp;
use serde::Serialize;

use crate::cron::{instant, local_time};
use crate::error::Result;
use crate::graph;
use crate::plan::source::Source;
use crate::plan::{Entry, FileArgs, Plan, When};
use crate::terminal::{self, BOLD, safe};

/// A longer key pushes its own row out, and not the whole column.
const MAX_KEY_COLUMN: usize = 40;
const MAX_FIRES: i64 = 100_000;

#[derive(clap::Args)]
pub(crate) struct CheckArgs {
    #[command(flatten)]
    file: FileArgs,

    /// Show the fires strictly after this instant, such as 2027-03-01T09:00:00Z [default: now]
    #[arg(long, value_name = "INSTANT", value_parser = instant)]
    after: Option<Timestamp>,

    /// How many fires of each trigger to show
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_FIRES))]
    count: u32,

    /// Print an array with one entry for each trigger
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listed<'a> {
    key: &'a str,
    job: &'a str,
    file: &'a str,
    line: usize,
    next_fire_at: Option<Timestamp>,
    zone: Option<&'static str>,
    schedule: String,
    /// When each is to start, jitter included.
    fires: Vec<Timestamp>,
    /// The jobs that a step follows.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    after: &'a [String],
    /// The fires for people, each with any remark.
    #[serde(skip)]
    shown: Vec<(String, Option<String>)>,
}

impl CheckArgs {
    pub(crate) fn execute(self) -> Result {
        let (plan, source) = self.file.load()?;
        source.warn(&plan.warnings);
        let (after, count) = (self.after.unwrap_or_else(Timestamp::now), self.count as usize);
        let rows =
            plan.entries.iter().map(|entry| Listed::new(entry, &source, &plan, after, count));

        let mut out = terminal::stdout();
        if self.json {
            terminal::write_json_array(&mut out, rows)?;
        } else {
            let rows: Vec<_> = rows.collect();
            let keys = rows.iter().map(|row| row.key.chars().count());
            let keys = keys.fold("KEY".len(), usize::max).min(MAX_KEY_COLUMN);
            let times = rows.iter().flat_map(|row| &row.shown).map(|(time, _)| time.len());
            let times = times.fold("NEXT FIRE".len(), usize::max);
            writeln!(out, "{BOLD}LINE  {:keys$}  {:times$}  SCHEDULE{BOLD:#}", "KEY", "NEXT FIRE")?;
            let mut heading = None;
            for Listed { file, line, key, shown, schedule, .. } in rows {
                if source.parts().len() > 1 && heading.replace(file) != Some(file) {
                    writeln!(out, "{BOLD}{}{BOLD:#}", safe(file))?;
                }
                let (key, schedule) = (safe(key), safe(&schedule));
                for (index, (time, remark)) in shown.into_iter().enumerate() {
                    let text = match (index, remark) {
                        (0, None) => format!("{line:<4}  {key:keys$}  {time:times$}  {schedule}"),
                        (0, Some(remark)) => {
                            format!("{line:<4}  {key:keys$}  {time:times$}  {schedule} ({remark})")
                        }
                        (_, None) => format!("{:4}  {:keys$}  {time}", "", ""),
                        (_, Some(remark)) => {
                            format!("{:4}  {:keys$}  {time:times$}  ({remark})", "", "")
                        }
                    };
                    writeln!(out, "{text}")?;
                }
            }
            for lines in graph::draw(&plan.entries) {
                writeln!(out)?;
                lines.iter().try_for_each(|line| writeln!(out, "{}", safe(line)))?;
            }
        }
        Ok(out.flush()?)
    }
}

impl<'a> Listed<'a> {
    fn new(
        Entry { key, job, when, place, .. }: &'a Entry,
        source: &'a Source,
        plan: &Plan,
        after: Timestamp,
        count: usize,
    ) -> Self {
        let (file, line) = (source.name_at(place).unwrap_or_default(), source.line_number(place));
        let unscheduled = |schedule: &str| {
            let (schedule, shown) = (schedule.into(), vec![("-".into(), None)]);
            Self {
                key,
                job,
                file,
                line,
                next_fire_at: None,
                zone: None,
                schedule,
                fires: Vec::new(),
                after: &[],
                shown,
            }
        };
        match when {
            When::SwitchedOff => unscheduled("switched off: the schedule can never fire"),
            When::AtStart => unscheduled("once on each node, as it starts"),
            When::Enqueued => unscheduled("a kind: runs the jobs that name it"),
            When::OnDemand => unscheduled("only when started by hand"),
            When::After { jobs, .. } => {
                Self { after: jobs, ..unscheduled(&format!("after {}", jobs.join(", "))) }
            }
            When::Scheduled(timing) => {
                let table = timing.table(key, &plan.calendars).ok();
                let zone = timing.effective_zone();
                let coming = table.iter().flat_map(|table| table.preview(after)).take(count);
                let (fires, mut shown): (Vec<_>, Vec<_>) =
                    coming.map(|it| (it.due, (local_time(it.due, zone), it.remark()))).unzip();
                let next_fire_at = fires.first().copied();
                shown.extend(fires.is_empty().then(|| ("finished".into(), None)));
                let (zone, schedule) = (Some(zone.name()), timing.describe(key));
                Self {
                    key,
                    job,
                    file,
                    line,
                    next_fire_at,
                    zone,
                    schedule,
                    fires,
                    after: &[],
                    shown,
                }
            }
        }
    }
}
