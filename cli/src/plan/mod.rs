//! Reads a jobs file or a crontab into a [`Plan`]: what a node declares, and what it runs.

pub(crate) mod crontab;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod jobs_file;
pub(crate) mod source;

use std::collections::{HashMap, HashSet};
use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::time::Duration;

use campanile::schedule::{Calendar, Calendars, Timing, parse_duration};
use campanile::{Client, Declarations, JobDef, Noun, Trigger};

use self::crontab::{Crontab, Dialect, Numbering};
use self::source::{Gravity, Remark, Source, Span};
use crate::error::Error;
use crate::task::{Duty, Secret, Tasks};

/// In bytes, for a shell or a folder. Every job has its own copy of these.
const LONGEST_PATH: usize = 1024;

#[derive(clap::Args, Clone)]
#[command(group = clap::ArgGroup::new("jobs").required(true))]
pub(crate) struct FileArgs {
    /// A jobs file (TOML)
    #[arg(group = "jobs")]
    file: Option<PathBuf>,

    /// A crontab, instead of a jobs file
    #[arg(long, value_name = "FILE", group = "jobs")]
    crontab: Option<PathBuf>,

    /// The crontab's format [default: cron, but a line that fits another format is refused]
    #[arg(long, value_enum, conflicts_with = "file")]
    dialect: Option<Dialect>,

    /// How often the node tells the store that it lives; after two missed it counts as dead
    #[arg(long, value_name = "DURATION", default_value = "7.5s", value_parser = parse_duration)]
    pub(crate) check_in: Duration,
}

/// All that a file says. Only `declarations` ever reaches the store.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) declarations: Declarations,
    pub(crate) tasks: Tasks,
    /// In the file's order.
    pub(crate) entries: Vec<Entry>,
    pub(crate) calendars: Calendars,
    pub(crate) warnings: Vec<Remark>,
    errors: Vec<Remark>,
    /// Where each thing was declared, to point at what the engine objects to.
    places: Vec<(Noun, String, Span)>,
    secrets: Vec<(Secret, Span)>,
    triggers: usize,
}

/// One way in which a job starts.
pub(crate) struct Entry {
    pub(crate) key: String,
    pub(crate) job: String,
    pub(crate) when: When,
    pub(crate) place: Span,
}

pub(crate) enum When {
    Scheduled(Timing),
    /// A crontab line whose schedule names a day that does not exist.
    SwitchedOff,
    /// Once on each node, as it starts.
    AtStart,
    OnDemand,
}

/// Why a file was not taken.
pub(crate) enum Refusal {
    Unreadable(String),
    Mistakes(Source, Vec<Remark>),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unreadable(why) => Self::Invalid(why),
            Refusal::Mistakes(source, errors) => Self::Drawn(source.draw(&errors, Gravity::Error)),
        }
    }
}

impl FileArgs {
    pub(crate) fn path(&self) -> &Path {
        self.file.as_deref().or(self.crontab.as_deref()).unwrap_or(Path::new(""))
    }

    /// Reads the file as it is now. It is taken whole or not at all.
    pub(crate) fn load(&self) -> Result<(Plan, Source), Refusal> {
        self.load_over(&Numbering::default())
    }

    /// What the store knows of a crontab's lines. A jobs file names its triggers itself.
    pub(crate) async fn numbering(&self, client: &Client) -> campanile::Result<Numbering> {
        match self.crontab {
            Some(_) => Numbering::read(client).await,
            None => Ok(Numbering::default()),
        }
    }

    /// As [`load`](Self::load), but a crontab's lines keep the triggers that they had.
    pub(crate) fn load_over(&self, numbering: &Numbering) -> Result<(Plan, Source), Refusal> {
        let source = Source::read(self.path()).map_err(Refusal::Unreadable)?;
        let mut plan = if self.crontab.is_some() {
            Crontab::read(&source, self.dialect).plan(numbering)
        } else {
            let path = std::path::absolute(self.path())
                .map_err(|error| Refusal::Unreadable(error.to_string()))?;
            jobs_file::read(&source, path.parent().unwrap_or(&path))
        };
        plan.try_secrets();
        plan.checked(source, self.check_in)
    }
}

impl Plan {
    fn add_job(&mut self, key: &str, place: Span, job: JobDef, duty: Duty) {
        if self.tasks.insert(key.to_owned(), duty.into()).is_some() {
            self.errors.push(Remark::new(place, format!("the key `{key}` is used twice")));
            return;
        }
        self.locate(Noun::Job, key, place);
        self.declarations.job(job.local());
    }

    /// `options` sets whatever the trigger has beside its timing.
    fn add_trigger(
        &mut self,
        (key, job): (&str, &str),
        place: Span,
        timing: Timing,
        options: impl FnOnce(Trigger) -> Trigger,
    ) {
        self.declarations.trigger(options(Trigger::for_job(key, job, timing.clone())));
        self.triggers += 1;
        self.locate(Noun::Trigger, key, place.clone());
        self.list((key, job), place, When::Scheduled(timing));
    }

    fn add_calendar(&mut self, name: &str, place: Span, calendar: Calendar) {
        self.calendars.insert(name.into(), calendar.clone());
        self.locate(Noun::Calendar, name, place);
        self.declarations.calendar(name, calendar);
    }

    fn locate(&mut self, what: Noun, key: &str, place: Span) {
        self.places.push((what, key.to_owned(), place));
    }

    fn list(&mut self, (key, job): (&str, &str), place: Span, when: When) {
        self.entries.push(Entry { key: key.to_owned(), job: job.to_owned(), when, place });
    }

    /// Only warns, as files are often checked where their secrets are not.
    fn try_secrets(&mut self) {
        let mut tried = HashSet::new();
        for (secret, place) in self.secrets.iter().filter(|(secret, _)| tried.insert(secret)) {
            if let Err(why) = secret.read() {
                let help = "until that changes, the runs that need it will fail";
                self.warnings.push(Remark::new(place.clone(), why).help(help));
            }
        }
    }

    /// Adds the engine's objections to the reader's own.
    fn checked(mut self, source: Source, check_in: Duration) -> Result<(Self, Source), Refusal> {
        // After a mistake the declarations have gaps, which would only be reported again.
        if self.errors.is_empty() {
            let problems = self.declarations.problems_for(check_in);
            let places: HashMap<_, _> = (self.places.iter().filter(|_| !problems.is_empty()))
                .map(|(what, key, place)| ((discriminant(what), &**key), place))
                .collect();
            // A problem does not repeat all of a key that is too long.
            let longest = self.places.iter().max_by_key(|it| it.1.len()).map(|it| &it.2);
            for problem in problems {
                let place = places.get(&(discriminant(&problem.what), &*problem.key)).copied();
                let place = place.or(longest).cloned().unwrap_or_default();
                self.errors.push(Remark::new(place, problem));
            }
        }
        if self.entries.is_empty() {
            self.warnings.push(Remark::new(0..0, "the file has no jobs"));
        }
        for remarks in [&mut self.errors, &mut self.warnings] {
            remarks.sort_by_key(|remark| remark.span.start);
            remarks.dedup();
        }
        if self.errors.is_empty() {
            Ok((self, source))
        } else {
            Err(Refusal::Mistakes(source, self.errors))
        }
    }
}

fn check_path(path: &str) -> Result<&str, String> {
    match path.len() {
        ..=LONGEST_PATH => Ok(path),
        length => Err(format!("this path is {length} bytes long, and the limit is {LONGEST_PATH}")),
    }
}

/// Lets a reader stop at the engine's limit, rather than build all that the engine would refuse.
fn check_count(jobs_and_triggers: usize) -> Result<(), String> {
    match jobs_and_triggers {
        ..=Declarations::MOST => Ok(()),
        _ => Err(format!(
            "here the file passes the limit of {} jobs and triggers",
            Declarations::MOST
        )),
    }
}

/// The key of a job's trigger that has no name: the job's own for the first, then `job.2` and on.
fn trigger_key(job: &str, index: usize) -> String {
    if index == 0 { job.to_owned() } else { format!("{job}.{}", index + 1) }
}
