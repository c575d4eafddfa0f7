//! What must hold for any file. `fuzz/` searches for one that breaks it, and a test runs the seeds.
//!
//! Each target panics if a property fails, and returns whether its input was accepted. Nothing is
//! run, and no path that the input names is opened.

use std::collections::{BTreeMap, BTreeSet};

use campanile::schedule::Timing;
use jiff::Timestamp;

use super::crontab::{Crontab, Dialect};
use super::source::{Gravity, Remark, Source};
use super::{Numbering, Plan, Refusal, When, jobs_file};
use crate::task::{Duty, Setting, Task};
use crate::terminal::safe_lines;

/// The input is a crontab, which is read in each dialect.
pub fn crontab(input: &[u8]) -> bool {
    let dialects = [
        None,
        Some(Dialect::Cron),
        Some(Dialect::System),
        Some(Dialect::Supercronic),
        Some(Dialect::Busybox),
    ];
    let meanings = dialects.map(|dialect| {
        let source = Source::decode("input".into(), input).ok()?;
        let crontab = Crontab::read(&source, dialect);
        let meaning = Meaning::of(&checked(crontab.plan(&Numbering::default()), source)?);
        let mut converted = Vec::new();
        crontab.write_jobs_file(&mut converted).unwrap();
        let text = str::from_utf8(&converted).unwrap();
        assert_eq!(safe_lines(text), text);
        assert_eq!(read_jobs_file(&converted).as_ref(), Some(&meaning), "{text}");
        Some(meaning)
    });
    // Naming no dialect only refuses more.
    assert!(meanings[0].is_none() || meanings[0] == meanings[1]);
    meanings.iter().any(Option::is_some)
}

/// The input is a jobs file.
pub fn jobs_file(input: &[u8]) -> bool {
    let Some(meaning) = read_jobs_file(input) else { return false };
    let text = Source::decode(String::new(), input).unwrap().text;
    assert_eq!(read_jobs_file(format!("{text}\nstray = 1").as_bytes()), None);
    let laid_out_anew = text.parse::<toml::Table>().unwrap().to_string();
    assert_eq!(read_jobs_file(laid_out_anew.as_bytes()), Some(meaning), "{laid_out_anew}");
    true
}

fn read_jobs_file(input: &[u8]) -> Option<Meaning> {
    let source = Source::decode("input".into(), input).ok()?;
    Some(Meaning::of(&checked(jobs_file::read(&source, &Numbering::default()), source)?))
}

fn checked(plan: Plan, source: Source) -> Option<Plan> {
    match plan.checked(source, campanile::DEFAULT_CHECK_IN) {
        Ok((plan, source)) => {
            assert_fit_to_show(&source, &plan.warnings);
            Some(plan)
        }
        Err(Refusal::Mistakes(source, errors)) => {
            assert!(!errors.is_empty());
            assert_fit_to_show(&source, &errors);
            None
        }
        Err(Refusal::Unreadable(why)) => unreachable!("{why}"),
    }
}

fn assert_fit_to_show(source: &Source, remarks: &[Remark]) {
    for remark in remarks {
        assert!(remark.span.end <= source.text.len() && !remark.message.is_empty(), "{remark:?}");
    }
    // Drawing is slow, so one stands for all.
    if let Some(last) = remarks.last() {
        let drawn = source.draw(std::slice::from_ref(last), Gravity::Error);
        let without_styles = drawn.replace("\x1b[", "");
        assert_eq!(safe_lines(&without_styles), without_styles);
    }
}

/// What runs and when, however it was written.
#[derive(Debug, Default, PartialEq)]
struct Meaning {
    tasks: BTreeMap<String, String>,
    /// The job and the timing.
    triggers: BTreeMap<String, (String, Timing)>,
    at_start: BTreeSet<String>,
}

impl Meaning {
    fn of(plan: &Plan) -> Self {
        let tasks = plan.tasks.iter().map(|(key, duty)| (key.clone(), describe(duty))).collect();
        let mut meaning = Self { tasks, ..Self::default() };
        for entry in &plan.entries {
            let (key, job) = (&entry.key, entry.job.clone());
            assert!(plan.tasks.contains_key(&job), "{key} has nothing to run");
            match &entry.when {
                When::Scheduled(timing) => {
                    let (table, now) = (timing.table(key, &plan.calendars), Timestamp::UNIX_EPOCH);
                    assert!(table.unwrap().preview(now).next().is_none_or(|fire| fire.at > now));
                    assert_eq!(meaning.triggers.insert(key.clone(), (job, timing.clone())), None);
                }
                When::AtStart => assert!(meaning.at_start.insert(job)),
                When::SwitchedOff | When::OnDemand | When::After { .. } | When::Enqueued => {}
            }
        }
        meaning
    }
}

fn describe(duty: &Duty) -> String {
    let text = |setting: &Setting| match setting {
        Setting::Plain(text) => text.clone(),
        Setting::Secret { prefix, source } => format!("{prefix}{source:?}"),
    };
    match duty.task() {
        Task::Command(it) => {
            let env: Vec<_> = it.env.in_force().into_iter().map(|(k, v)| (k, text(v))).collect();
            let user = it.user.as_ref().map(|user| &user.name);
            format!("{:?}", (&it.program, &it.arguments, &it.dir, env, &it.stdin, user))
        }
        Task::Http(it) => {
            let body = it.body.as_ref().map(text);
            format!("{:?}", (&it.method, text(&it.url), it.headers.len(), body, &it.accept))
        }
    }
}

#[cfg(test)]
mod tests {
    include!(concat!(env!("CARGO_MANIFEST_DIR"), "/../fuzz/run_seeds.rs"));

    #[test]
    fn the_seeds_have_every_property() {
        run_seeds("crontab", super::crontab);
        run_seeds("jobs_file", super::jobs_file);
    }
}
