//! `campanile cron`: when an expression fires, and how we spell another tool's.

use std::io::{IsTerminal, Write};

use campanile::inspect::WallClock;
use campanile::schedule::{
    Calendars, Cron, CronTool, Fire, IntoInstant, ScheduleError, Timing, Zone,
};
use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::plan::source::{Gravity, Remark, Source};
use crate::terminal::{self, BOLD, DIM};

#[derive(clap::Subcommand)]
pub(crate) enum CronCommand {
    /// Show when an expression fires next
    #[command(after_help = "Examples:\n  \
        campanile cron next '0 9 * * MON-FRI' --zone Europe/Rome\n  \
        campanile cron next '0 0 18 L * ?' --count 12 --json")]
    Next(NextArgs),
    /// Spell another tool's expression in our way, with weekdays by name
    #[command(after_help = "Examples:\n  \
        campanile cron convert --from spring '0 0 9 ? * 1-5'\n  \
        campanile cron convert --from systemd 'Mon *-05~07/1 09:00'")]
    Convert(ConvertArgs),
}

#[derive(clap::Args)]
pub(crate) struct ConvertArgs {
    /// The tool that it was written for: spring, hangfire, kubernetes, aws or systemd
    #[arg(long, value_name = "TOOL")]
    from: CronTool,

    /// The expression, in quotes
    #[arg(value_name = "EXPR", allow_hyphen_values = true)]
    expression: String,

    /// Print the expressions, the zone and the notes as an object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(crate) struct NextArgs {
    /// Five fields or a macro as in a crontab, or Quartz's six or seven, in quotes
    #[arg(value_name = "EXPR", allow_hyphen_values = true)]
    expression: String,

    /// The IANA zone whose clock the expression follows
    #[arg(long, default_value = "UTC")]
    zone: Zone,

    /// Show fires strictly after this instant, such as 2027-03-01T09:00:00Z [default: now]
    #[arg(long, value_name = "INSTANT", value_parser = instant)]
    after: Option<Timestamp>,

    /// How many fires to show
    #[arg(long, value_name = "N", default_value_t = 5)]
    count: usize,

    /// The trigger's key, which decides the value of each H
    #[arg(long, default_value = "", hide_default_value = true)]
    key: String,

    /// Print an array of instants
    #[arg(long)]
    json: bool,
}

pub(crate) fn instant(text: &str) -> Result<Timestamp, ScheduleError> {
    text.parse().or_else(|_| text.into_instant())
}

impl CronCommand {
    pub(crate) fn execute(self) -> Result {
        match self {
            Self::Next(next) => next.execute(),
            Self::Convert(convert) => convert.execute(),
        }
    }
}

fn underlined(expression: &str, error: ScheduleError) -> Error {
    let remark = Remark::new(error.span().unwrap_or_default(), error);
    Error::Drawn(Source::typed(expression).draw(&[remark], Gravity::Error))
}

fn note(text: &str) {
    // The result stands, whether or not anyone hears this.
    let _ = writeln!(anstream::stderr(), "{BOLD}note{BOLD:#}: {}", terminal::safe(text));
}

impl ConvertArgs {
    fn execute(self) -> Result {
        let Self { from, expression, json } = self;
        let converted =
            from.convert(&expression).map_err(|error| underlined(&expression, error))?;
        let mut out = terminal::stdout();
        if json {
            writeln!(out, "{}", serde_json::to_string_pretty(&converted)?)?;
            return Ok(out.flush()?);
        }
        let lines: Vec<_> = converted.expressions.iter().map(Cron::as_str).collect();
        // A script that took the expression alone would fire at the wrong hour.
        if let Some(zone) = converted.zone.as_ref().filter(|zone| !zone.is_utc()) {
            return Err(Error::invalid(format!(
                "an expression cannot hold the zone: write \"{}\", and give the trigger the zone \
                 {zone}; --json prints both",
                lines.join("\" and \"")
            )));
        }
        converted.notes.iter().for_each(|text| note(text));
        writeln!(out, "{}", lines.join("\n"))?;
        Ok(out.flush()?)
    }
}

impl NextArgs {
    fn execute(self) -> Result {
        let Self { expression, zone, after, count, key, json } = self;
        let cron: Cron = expression.parse().map_err(|error| underlined(&expression, error))?;
        cron.weekday_note().iter().for_each(|text| note(text));
        let (timing, calendars) = (Timing::new(cron.into()).zone(zone), Calendars::default());
        let table = timing.table(&key, &calendars).map_err(Error::invalid)?;
        let mut fires = table.preview(after.unwrap_or_else(Timestamp::now)).take(count);

        let mut out = terminal::stdout();
        if json {
            terminal::write_json_array(&mut out, fires.map(|fire| fire.at))?;
        } else if std::io::stdout().is_terminal() {
            writeln!(out, "{BOLD}{}{BOLD:#}\n", timing.describe(&key))?;
            let mut shown = 0;
            for fire in fires {
                write_fire(&mut out, fire, &timing.zone)?;
                shown += 1;
            }
            if shown < count {
                writeln!(out, "{}", if shown == 0 { "It does not fire." } else { "No more." })?;
            }
        } else {
            fires.try_for_each(|fire| writeln!(out, "{}", fire.at))?;
        }
        Ok(out.flush()?)
    }
}

fn write_fire(out: &mut impl Write, fire: Fire, zone: &Zone) -> std::io::Result<()> {
    write!(out, "{:29} {DIM}{}{DIM:#}", local_time(fire.at, zone), fire.at)?;
    match fire.note {
        Some(note) => writeln!(out, "  {note}"),
        None => writeln!(out),
    }
}

/// Such as `Mon 2027-01-04 09:00:00 CET`.
pub(crate) fn local_time(at: Timestamp, zone: &Zone) -> String {
    WallClock::new(at, zone.clone()).exact(at)
}
