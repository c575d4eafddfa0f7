//! The daemon's log, on standard error: lines for people, or JSON.

use std::fmt::{self, Write as _};
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use clap::builder::styling::{AnsiColor, Style};
use parking_lot::{Condvar, Mutex};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

use crate::terminal::safe;

/// The target of the lines that a job printed.
pub(crate) const OUTPUT: &str = "campanile::output";

/// How much may wait for a slow reader. More is dropped, so that logging never holds up a job.
const BACKLOG_BYTES: usize = 4 << 20;
const LAST_WORDS: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(next_help_heading = "Log")]
pub(crate) struct LogArgs {
    /// How the log on standard error is written
    #[arg(long, value_enum, value_name = "FORMAT", default_value_t, env = "CAMPANILE_LOG_FORMAT")]
    log_format: Format,

    /// The least that is logged: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info", env = "CAMPANILE_LOG_LEVEL")]
    log_level: Level,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

impl LogArgs {
    /// Starts logging. Dropping the result waits a little for the last lines to be written.
    pub(crate) fn install(&self) -> io::Result<Log> {
        let colour = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        let sink = Arc::new(Sink {
            format: self.log_format,
            colour,
            backlog: Mutex::default(),
            changed: Condvar::new(),
        });
        let writer = sink.clone();
        std::thread::Builder::new().name("log".into()).spawn(move || writer.write_forever())?;
        // Libraries may log requests and statements in full, secrets included.
        let targets = Targets::new().with_target("campanile", self.log_level);
        tracing_subscriber::registry().with(Lines(sink.clone())).with(targets).init();
        Ok(Log(sink))
    }
}

pub(crate) struct Log(Arc<Sink>);

impl Drop for Log {
    fn drop(&mut self) {
        let busy = |backlog: &mut Backlog| backlog.writing || !backlog.text.is_empty();
        self.0.changed.wait_while_for(&mut self.0.backlog.lock(), busy, LAST_WORDS);
    }
}

struct Sink {
    format: Format,
    colour: bool,
    backlog: Mutex<Backlog>,
    changed: Condvar,
}

#[derive(Default)]
struct Backlog {
    text: String,
    dropped: u64,
    writing: bool,
}

impl Sink {
    fn write_forever(&self) {
        loop {
            let mut backlog = self.backlog.lock();
            backlog.writing = false;
            self.changed.notify_all();
            self.changed.wait_while(&mut backlog, |backlog| backlog.text.is_empty());
            let Backlog { text, dropped, .. } = std::mem::take(&mut *backlog);
            backlog.writing = true;
            drop(backlog);
            // Jobs go on when nobody reads the log.
            let _ = io::stderr().write_all(text.as_bytes());
            if dropped > 0 {
                tracing::warn!(lines = dropped, "the log's reader is too slow; lines were dropped");
            }
        }
    }
}

struct Lines(Arc<Sink>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Lines {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        for span in context.event_scope(event).into_iter().flatten() {
            span.extensions().get().into_iter().for_each(|outer| fields.inherit(outer));
        }
        let (level, target) = (*event.metadata().level(), event.metadata().target());
        let entry = Entry { level, is_output: target == OUTPUT, fields };
        let line = match self.0.format {
            Format::Text => entry.text(self.0.colour),
            Format::Json => entry.json(),
        };
        let mut backlog = self.0.backlog.lock();
        if backlog.text.len() < BACKLOG_BYTES {
            backlog.text.extend([&line, "\n"]);
        } else {
            backlog.dropped += 1;
        }
        self.0.changed.notify_all();
    }
}

struct Entry {
    level: Level,
    is_output: bool,
    fields: Fields,
}

#[derive(Default)]
struct Fields(Vec<(&'static str, serde_json::Value)>);

impl Entry {
    fn json(self) -> String {
        let mut line = format!(
            r#"{{"time":"{:.3}","level":"{}","source":"{}""#,
            jiff::Timestamp::now(),
            self.level.as_str().to_lowercase(),
            if self.is_output { "output" } else { "campanile" },
        );
        for (name, value) in self.fields.0 {
            let _ = write!(line, ",{}:{value}", serde_json::Value::from(name));
        }
        line + "}"
    }

    /// `2027-01-02T02:00:00.003Z INFO  backup: message name=value`, or `backup | a line of output`.
    fn text(mut self, colour: bool) -> String {
        let paint = |style: Style| if colour { style } else { Style::new() };
        let (dim, bold) = (paint(Style::new().dimmed()), paint(Style::new().bold()));
        let tint = paint(match self.level {
            Level::ERROR => AnsiColor::Red.on_default(),
            Level::WARN => AnsiColor::Yellow.on_default(),
            _ => AnsiColor::Green.on_default(),
        });
        let (now, level) = (jiff::Timestamp::now(), self.level);
        let mut line = format!("{dim}{now:.3}{dim:#} {tint}{level:<5}{tint:#} ");
        if let Some(job) = self.fields.take("job") {
            let mark = if self.is_output { " |" } else { ":" };
            let _ = write!(line, "{bold}{}{bold:#}{mark} ", safe(&job));
        }
        line += &safe(&self.fields.take("message").unwrap_or_default().replace('\t', "    "));
        for (name, value) in self.fields.0.iter().filter(|_| !self.is_output) {
            let bare = |text: &&str| !text.is_empty() && !text.contains([' ', '"']);
            let value = value.as_str().filter(bare).map_or_else(|| value.to_string(), String::from);
            let _ = write!(line, " {dim}{name}={dim:#}{}", safe(&value));
        }
        line
    }
}

impl Fields {
    fn inherit(&mut self, outer: &Self) {
        for field in &outer.0 {
            if self.0.iter().all(|own| own.0 != field.0) {
                self.0.push(field.clone());
            }
        }
    }

    fn take(&mut self, name: &str) -> Option<String> {
        let at = self.0.iter().position(|field| field.0 == name)?;
        self.0.remove(at).1.as_str().map(String::from)
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.0.push((field.name(), format!("{value:?}").into()));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.push((field.name(), value.into()));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.0.push((field.name(), value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.push((field.name(), value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0.push((field.name(), value.into()));
    }
}
