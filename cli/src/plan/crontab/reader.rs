//! Reads a crontab line by line.

use std::collections::HashMap;
use std::sync::Arc;

use campanile::schedule::{Timing, Zone};

use super::contents::{Crontab, Job};
use super::dialect::Dialect;
use super::entry::JobLine;
use super::key;
use super::line::{self, Line, Piece};
use super::schedule::{self, Start};
use super::settings::Settings;
use crate::plan::check_count;
use crate::plan::source::{MAX_ERRORS, Remark, Source};
use crate::task::User;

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
    pub(in crate::plan) fn read(source: &Source, dialect: Option<Dialect>) -> Self {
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
                        if dialect == Some(Dialect::Supercronic) && reader.settings.is_set(variable) {
                            let message = format!(
                                "{variable} is set twice: in supercronic the last value holds for every line"
                            );
                            reader.warn(value.remark(message));
                        }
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
            JobLine::read(line, self.dialect, &mut self.settings, &mut self.crontab.warnings)?;
        let timing = match &entry.start {
            Start::Reboot => None,
            Start::Cron(cron) => {
                let mut timing = Timing::new(cron.clone().into());
                (timing.zone, timing.jitter) = (self.zone(&entry)?, self.settings.jitter);
                timing.wall_clock = schedule::wall_clock(entry.schedule, cron, self.dialect);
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

    fn zone(&mut self, entry: &JobLine) -> Result<Zone, Remark> {
        if let Some(zone) = self.settings.zone.as_ref().or(self.crontab.implied_zone.as_ref()) {
            return Ok(zone.clone());
        }
        let unknown = |error| entry.schedule.remark(error).help("or set CRON_TZ above this line");
        Ok(self.crontab.implied_zone.insert(Zone::system().map_err(unknown)?).clone())
    }

    /// The job that an earlier line began, or a new one.
    fn job_for(&mut self, entry: &JobLine, name: Option<Piece>) -> Result<&mut Job, Remark> {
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
                home: match self.dialect {
                    // Supercronic starts commands where it was started itself.
                    Some(Dialect::Supercronic) => std::env::current_dir().unwrap_or(".".into()),
                    _ => self.settings.home(user.as_deref()),
                },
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
        let user =
            Arc::new(User::named(name.text).map_err(|why| match User::exists(name.text) {
                true => name.remark(why),
                false => {
                    name.remark(why).help("if the file has no column of users, use --dialect cron")
                }
            })?);
        self.users.insert(name.text.to_owned(), user.clone());
        Ok(user)
    }

    fn warn(&mut self, warning: Remark) {
        self.crontab.warnings.push(warning);
    }
}
