//! `campanile convert`: a crontab as a jobs file with the same keys.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use campanile::schedule::{Schedule, Timing, format_duration};

use super::contents::{Crontab, Job, is_switched_off};
use super::dialect::Dialect;
use crate::error::{Error, Result};
use crate::plan::source::Source;
use crate::plan::{Numbering, trigger_key};
use crate::task::{DEFAULT_SHELL, Setting};
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct ConvertArgs {
    /// The crontab to read
    #[arg(long, value_name = "FILE")]
    crontab: PathBuf,

    /// Its format [default: system in /etc; otherwise cron, refusing a line that fits another]
    #[arg(long, value_enum)]
    dialect: Option<Dialect>,
}

impl ConvertArgs {
    pub(crate) fn execute(self) -> Result {
        let source = Source::read(std::slice::from_ref(&self.crontab)).map_err(Error::Invalid)?;
        let crontab =
            Crontab::read(&source, self.dialect.or_else(|| Dialect::of_path(&self.crontab)));
        let plan = crontab.plan(&Numbering::default());
        let (plan, source) = plan.checked(source, campanile::DEFAULT_CHECK_IN)?;
        source.warn(&plan.warnings);

        let mut out = terminal::stdout();
        crontab.write_jobs_file(&mut out)?;
        Ok(out.flush()?)
    }
}

impl Crontab {
    pub(in crate::plan) fn write_jobs_file(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "# The keys are the crontab's, so pauses and history carry over.")?;
        // Each job sees all the assignments that the one before it does.
        let (mut env, mut seen) = (BTreeMap::new(), 0);
        for job in &self.jobs {
            for (name, value) in &self.variables[seen..job.visible] {
                if let Setting::Plain(value) = value {
                    env.insert(&**name, &**value);
                }
            }
            seen = job.visible;
            env.insert("SHELL", &job.shell);
            write_job(out, job, &env)?;
        }
        Ok(())
    }
}

fn write_job(out: &mut impl Write, job: &Job, env: &BTreeMap<&str, &str>) -> io::Result<()> {
    let table = format!("jobs.{}", key(&job.key));
    writeln!(out, "\n[{table}]\ncommand = {}", quoted(&job.command))?;
    let optional = [
        ("stdin", job.stdin.as_deref()),
        ("shell", Some(&*job.shell).filter(|shell| *shell != DEFAULT_SHELL)),
        ("user", job.user.as_ref().map(|user| &*user.name)),
        ("dir", Some(&job.home.to_string_lossy())),
    ];
    for (name, value) in optional {
        value.map_or(Ok(()), |value| writeln!(out, "{name} = {}", quoted(value)))?;
    }
    for (name, value) in env {
        writeln!(out, "env.{} = {}", key(name), quoted(value))?;
    }
    if job.at_start {
        writeln!(out, "at_start = true")?;
    }
    for (index, (timing, _)) in job.timings.iter().enumerate() {
        // The first trigger's keys are the job's, which the others inherit.
        let mut lines = timing_lines(timing, !job.timings[0].0.jitter.is_zero());
        if index > 0 {
            let name = format!("name = \"{}\"", index + 1);
            lines.splice(0..0, [format!("[[{table}.triggers]]"), name]);
            writeln!(out)?;
        }
        let off = is_switched_off(&trigger_key(&job.key, index), timing);
        for line in lines {
            writeln!(out, "{}{line}", if off { "# " } else { "" })?;
        }
    }
    Ok(())
}

fn timing_lines(timing: &Timing, job_has_jitter: bool) -> Vec<String> {
    let mut lines = vec![format!("zone = {}", quoted(timing.zone.name()))];
    if let Schedule::Cron(cron) = &timing.schedule {
        lines.insert(0, format!("cron = {}", quoted(cron.as_str())));
    }
    lines.extend(timing.wall_clock.map(|follows| format!("wall_clock = {follows}")));
    if job_has_jitter || !timing.jitter.is_zero() {
        lines.push(format!("jitter = {}", quoted(&format_duration(timing.jitter))));
    }
    lines
}

fn key(name: &str) -> String {
    let bare = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    if bare { name.to_owned() } else { escaped(name) }
}

/// A TOML string on one line: a literal one where that is easier to read.
fn quoted(text: &str) -> String {
    let literal =
        text.contains(['"', '\\']) && !text.contains('\'') && terminal::safe(text) == text;
    if literal { format!("'{text}'") } else { escaped(text) }
}

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | '\n' | '\t' => c.escape_default().to_string(),
        _ if terminal::steers(c) => format!("\\u{:04X}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
