//! How an event becomes a line of the log.

use std::fmt::{self, Write as _};
use std::io::Write;

use clap::builder::styling::{AnsiColor, Style};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Subscriber};
use tracing_appender::non_blocking::NonBlocking;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use crate::terminal::safe;

/// The target of the lines that a job printed.
pub(crate) const OUTPUT: &str = "campanile::output";

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
}

pub(super) struct Lines {
    pub(super) format: Format,
    pub(super) colour: bool,
    pub(super) queue: NonBlocking,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Lines {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Recorded::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut fields = Recorded::default();
        event.record(&mut fields);
        for span in context.event_scope(event).into_iter().flatten() {
            span.extensions().get().into_iter().for_each(|outer| fields.inherit(outer));
        }
        let (level, target) = (*event.metadata().level(), event.metadata().target());
        let entry = LogLine { level, is_output: target == OUTPUT, fields };
        let line = match self.format {
            Format::Text => entry.text(self.colour),
            Format::Json => entry.json(),
        };
        // One write is one item of the queue, so lines do not mix.
        let _ = self.queue.clone().write_all((line + "\n").as_bytes());
    }
}

struct LogLine {
    level: Level,
    is_output: bool,
    fields: Recorded,
}

#[derive(Default)]
struct Recorded(Vec<(&'static str, serde_json::Value)>);

impl LogLine {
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

impl Recorded {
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

impl Visit for Recorded {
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
