//! Crontabs. `docs/crontabs.md` describes what is read, and how.

mod convert;
mod entry;
mod key;
mod line;
mod schedule;
mod settings;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use campanile::schedule::{Calendars, Timing, Zone};

pub(crate) use self::convert::ConvertArgs;
use self::entry::Entry;
use self::line::{Line, Piece};
use self::schedule::Start;
use self::settings::Settings;
use super::source::{MAX_ERRORS, Remark, Source, Span};
use super::{Numbering, Plan, When, check_count, trigger_key};
use crate::task::{CommandTask, Duty, Task, User, Variable, Variables};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Dialect {
    /// A user's crontab, as cronie and Debian's cron read it
    Cron,
    /// /etc/crontab and /etc/cron.d: a user stands before the command
    System,
    /// An optional year, or seconds and a year; `%` is an ordinary character
    Supercronic,
}

#[derive(Default)]
pub(super) struct Crontab {
    jobs: Vec<Job>,
    variables: Arc<[Variable]>,
    implied_zone: Option<Zone>,
    errors: Vec<Remark>,
    warnings: Vec<Remark>,
}

/// All the lines that run one command in one way.
struct Job {
    key: String,
    place: Span,
    shell: String,
    command: String,
    stdin: Option<String>,
    user: Option<Arc<User>>,
    home: PathBuf,
    /// How many of the file's variables stand above it.
    visible: usize,
    at_start: bool,
    timings: Vec<(Timing, Span)>,
}

#[derive(Default)]
struct Reader {
    dialect: Option<Dialect>,
    crontab: Crontab,
    settings: Settings,
    users: HashMap<String, Arc<User>>,
    /// For each key, the first job that took it, and how many have.
    keys: HashMap<String, (usize, usize)>,
    /// The job for each key and fingerprint of the variables.
    jobs: HashMap<(String, u64), usize>,
    timings: usize,
}

impl Crontab {
    pub(super) fn read(source: &Source, dialect: Option<Dialect>) -> Self {
        let mut reader = Reader { dialect, ..Reader::default() };
        let (mut start, mut name, mut deferred) = (0, None::<Piece>, Vec::new());
        for text in source.text.split('\n').chain([""]) {
            if reader.gives_up() {
                break;
            }
            let piece = Piece { text, start };
            start += text.len() + 1;
            let read = line::classify(piece).and_then(|line| {
                if !matches!(line, Line::Nothing) {
                    source.check_encoding(piece.span())?;
                }
                // Further from its line, a name could slide to the next when one is commented out.
                if let Some(name) = name.take_if(|_| !matches!(line, Line::Entry(_))) {
                    reader
                        .warn(name.remark("this name is not right above a job, so it names none"));
                }
                match line {
                    Line::Nothing => {}
                    Line::Name(key) => name = Some(key),
                    Line::Variable(variable, value) => {
                        reader.settings.set(variable, value, &mut reader.crontab.warnings)?;
                    }
                    // Its variables hold for the whole file.
                    Line::Entry(line) if dialect == Some(Dialect::Supercronic) => {
                        deferred.push((line, name.take()));
                    }
                    Line::Entry(line) => reader.add(line, name.take())?,
                }
                Ok(())
            });
            reader.crontab.errors.extend(read.err());
        }
        for (line, name) in deferred {
            if reader.gives_up() {
                break;
            }
            let added = reader.add(line, name);
            reader.crontab.errors.extend(added.err());
        }
        Self { variables: reader.settings.variables.into(), ..reader.crontab }
    }

    pub(super) fn plan(&self, numbering: &Numbering) -> Plan {
        let mut plan = Plan {
            errors: self.errors.clone(),
            warnings: self.warnings.clone(),
            ..Plan::default()
        };
        if !self.errors.is_empty() {
            return plan;
        }
        if let Some(zone) = &self.implied_zone {
            plan.declarations.implied_zone(zone.clone());
        }
        for job in &self.jobs {
            let task = Task::Command(CommandTask {
                program: job.shell.clone(),
                arguments: vec!["-c".into(), job.command.clone()],
                dir: job.home.clone(),
                env: self.variables_of(job),
                stdin: job.stdin.clone(),
                user: job.user.clone(),
            });
            plan.add_job(&job.key, job.place.clone(), task.job(&job.key), Duty::Job(task));
            let lines: Vec<_> = job.timings.iter().map(|(timing, _)| timing).collect();
            let indexes = numbering.indexes(&job.key, &lines);
            for ((timing, place), index) in job.timings.iter().zip(indexes) {
                let key = trigger_key(&job.key, index);
                if is_switched_off(&key, timing) {
                    plan.list((&key, &job.key), place.clone(), When::SwitchedOff);
                } else {
                    plan.add_trigger((&key, &job.key), place.clone(), timing.clone(), |it| it);
                }
            }
            if job.at_start {
                plan.list((&job.key, &job.key), job.place.clone(), When::AtStart);
            }
        }
        plan
    }

    fn variables_of(&self, job: &Job) -> Variables {
        let shell = ("SHELL".into(), crate::task::Setting::Plain(job.shell.clone()));
        Variables { file: self.variables.clone(), visible: job.visible, own: vec![shell] }
    }
}

fn is_switched_off(key: &str, timing: &Timing) -> bool {
    !timing.can_ever_fire(key, &Calendars::default())
}

impl Reader {
    fn gives_up(&self) -> bool {
        self.crontab.errors.len() >= MAX_ERRORS || self.check_count().is_err()
    }

    fn check_count(&self) -> Result<(), String> {
        check_count(self.crontab.jobs.len() + self.timings)
    }

    fn add(&mut self, line: Piece, name: Option<Piece>) -> Result<(), Remark> {
        let entry =
            Entry::read(line, self.dialect, &mut self.settings, &mut self.crontab.warnings)?;
        let timing = match &entry.start {
            Start::Reboot => None,
            Start::Cron(cron) => {
                let mut timing = Timing::new(cron.clone().into());
                (timing.zone, timing.jitter) = (self.zone(&entry)?, self.settings.jitter);
                Some(timing)
            }
        };
        self.timings += usize::from(timing.is_some());
        let job = self.job_for(&entry, name)?;
        match timing {
            Some(timing) => job.timings.push((timing, entry.schedule.span())),
            None => job.at_start = true,
        }
        self.check_count().map_err(|why| line.remark(why))
    }

    fn zone(&mut self, entry: &Entry) -> Result<Zone, Remark> {
        if let Some(zone) = self.settings.zone.as_ref().or(self.crontab.implied_zone.as_ref()) {
            return Ok(zone.clone());
        }
        let unknown = |error| entry.schedule.remark(error).help("or set CRON_TZ above this line");
        Ok(self.crontab.implied_zone.insert(Zone::system().map_err(unknown)?).clone())
    }

    /// The job that an earlier line began, or a new one.
    fn job_for(&mut self, entry: &Entry, name: Option<Piece>) -> Result<&mut Job, Remark> {
        let user = entry.user.map(|name| self.user(name)).transpose()?;
        let key = match name {
            Some(name) => name.text.to_owned(),
            None => key::derive(entry.user.map(|user| user.text), entry.written.text),
        };
        let place = name.unwrap_or(entry.written);
        let jobs = &mut self.crontab.jobs;
        let (first, count) = self.keys.entry(key.clone()).or_insert((jobs.len(), 0));
        if let Some(first) = jobs.get(*first) {
            let name_of = |user: &Option<Arc<User>>| user.as_ref().map(|user| user.name.clone());
            if (&first.command, &first.stdin, name_of(&first.user))
                != (&entry.command, &entry.stdin, name_of(&user))
            {
                let message = format!("another command already has the key `{key}`");
                return Err(place.remark(message).help("give this line its own `# name: KEY`"));
            }
        }
        let index =
            *self.jobs.entry((key.clone(), self.settings.fingerprint)).or_insert(jobs.len());
        if index == jobs.len() {
            *count += 1;
            let key = if *count == 1 { key } else { format!("{key}-{count}") };
            if *count > 1 {
                let message =
                    format!("under other variables, this command is another job: `{key}`");
                let help = "a `# name: KEY` of its own keeps its key when lines move";
                self.crontab.warnings.push(place.remark(message).help(help));
            }
            jobs.push(Job {
                key,
                place: place.span(),
                shell: self.settings.shell().to_owned(),
                command: entry.command.clone(),
                stdin: entry.stdin.clone(),
                home: self.settings.home(user.as_deref()),
                user,
                visible: self.settings.variables.len(),
                at_start: false,
                timings: Vec::new(),
            });
        }
        Ok(&mut jobs[index])
    }

    fn user(&mut self, name: Piece) -> Result<Arc<User>, Remark> {
        if let Some(user) = self.users.get(name.text) {
            return Ok(user.clone());
        }
        let user = Arc::new(User::named(name.text).map_err(|why| name.remark(why))?);
        self.users.insert(name.text.to_owned(), user.clone());
        Ok(user)
    }

    fn warn(&mut self, warning: Remark) {
        self.crontab.warnings.push(warning);
    }
}
