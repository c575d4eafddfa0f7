//! The way of a fire through the rules, with no store and no clock.

use std::time::Duration;

use super::claim::{self, Claimant, Step};
use super::finish::{self, Report, WriteOutcome};
use super::retry::RunResult;
use super::samples::{self, KIND, node, second};
use super::{WorkingSet, edit, kinds, reinstate, runs};
use crate::model::{Claim, Gate, GateName, Outcome, Record, RecordId, Run, Space};
use crate::schedule::{Schedule, Timing};
use crate::{Declarations, JobDef, Overlap, Trigger};

fn job(key: &str) -> JobDef {
    JobDef::of_kind(key, KIND, ())
}

fn id(key: &str) -> RecordId {
    RecordId::job(key)
}

/// Loads what a rule needs from a store that has nothing more.
fn gather(records: &mut WorkingSet, needs: impl Fn(&WorkingSet, &mut Vec<RecordId>)) {
    for needed in records.needed_by(needs) {
        records.learn_missing(&needed, false);
    }
}

/// Jobs that are due every ten seconds, from the tenth.
fn stored(jobs: impl IntoIterator<Item = JobDef>) -> WorkingSet {
    let timing =
        Timing::new(Schedule::every(Duration::from_secs(10))).start(second(10).timestamp());
    let mut all: Declarations =
        jobs.into_iter().map(|it| Trigger::with_job(it, timing.clone())).collect();
    all.job_specs_mut().for_each(|spec| kinds::inherit(spec, Space::JOB, &node(1)));
    let (plan, mut records) = (all.into_plan(false), samples::records());
    for (job, trigger) in plan.jobs.iter().zip(&plan.triggers) {
        records.learn_missing(&id(&job.key), false);
        edit::put_job(&mut records, &id(&job.key), &job.spec);
        edit::put_trigger(&mut records, &id(&job.key), &trigger.spec).unwrap();
    }
    records
}

/// Has a node claim a job at so many seconds, and returns the run if one starts.
fn claim_at(records: &mut WorkingSet, at: u64, key: &str, nth_node: u64) -> Option<Run> {
    records.now = second(at);
    gather(records, |records, needed| claim::needs(records, &id(key), needed));
    let rivals: Vec<Record> =
        records.row(&id("rival")).and_then(|row| row.record(records.stamp)).into_iter().collect();
    let claimant = Claimant { node: &node(nth_node), has_slot: true, rivals: &rivals };
    let started = matches!(claim::step(records, &id(key), claimant), Step::Started(..));
    running(records, key).pop().filter(|_| started)
}

fn running(records: &WorkingSet, key: &str) -> Vec<Run> {
    records.job(&id(key)).unwrap().state.running.clone()
}

fn end(records: &mut WorkingSet, key: &str, run: &Run, result: RunResult) -> WriteOutcome {
    let report = Report::unwitnessed(&id(key), run, &"n".into(), records.now, result);
    gather(records, |records, needed| finish::needs(records, &report, needed));
    finish::apply(records, &report)
}

fn outcomes(records: &WorkingSet) -> Vec<Outcome> {
    records.history.iter().map(|record| record.outcome).collect()
}

fn next_fire(records: &WorkingSet, key: &str) -> Option<crate::model::Moment> {
    records.trigger(&id(key)).unwrap().state.next()
}

#[test]
fn a_fire_starts_once_and_not_before_its_instant() {
    let records = &mut stored([job("a")]);
    assert!(claim_at(records, 9, "a", 1).is_none());
    let run = claim_at(records, 10, "a", 1).unwrap();
    assert_eq!((run.fire.scheduled, next_fire(records, "a")), (second(10), Some(second(20))));
    assert!(claim_at(records, 10, "a", 2).is_none());

    assert_eq!(end(records, "a", &run, RunResult::Succeeded), WriteOutcome::Recorded);
    assert_eq!(end(records, "a", &run, RunResult::Succeeded), WriteOutcome::Refused);
    assert_eq!(outcomes(records), [Outcome::Succeeded]);
}

#[test]
fn a_fire_that_meets_a_run_waits_is_skipped_or_replaces_it() {
    let met = |overlap| {
        let mut records = stored([job("a").overlap(overlap)]);
        claim_at(&mut records, 10, "a", 1).unwrap();
        let started = claim_at(&mut records, 20, "a", 2).is_some();
        (started, next_fire(&records, "a").unwrap(), running(&records, "a")[0].stop.is_some())
    };
    assert_eq!(met(Overlap::Wait), (false, second(20), false));
    assert_eq!(met(Overlap::Skip), (false, second(30), false));
    assert_eq!(met(Overlap::Replace), (false, second(20), true));
    assert_eq!(met(Overlap::Allow), (true, second(30), false));
}

#[test]
fn an_exclusive_key_is_held_until_its_run_has_ended() {
    let records = &mut stored(["a", "b"].map(|key| job(key).exclusive_key("disk")));
    let first = claim_at(records, 10, "a", 1).unwrap();
    assert!(claim_at(records, 10, "b", 2).is_none());
    end(records, "a", &first, RunResult::Succeeded);
    let gate = GateName::Exclusive("disk").id();
    assert!(records.stirred.contains(&gate));
    let front = [(records.place_of(&id("b")).unwrap().at.into(), id("b"))];
    super::line::serve(records, &gate, &front, 1);
    assert!(claim_at(records, 10, "b", 2).unwrap().number > first.number);
}

#[test]
fn a_trigger_that_is_retired_gives_up_its_turn_at_a_key() {
    let (records, key) = (
        &mut stored([job("a").exclusive_key("disk")]),
        crate::model::GateName::Exclusive("disk").id(),
    );
    records.learn_missing(&key, false);
    super::turns::add(records, &id("a"), &key, second(10));
    super::retirement::retire_trigger(records, &id("a"));
    assert!(records.get::<Gate>(&key).unwrap().turns.is_empty());
}

#[test]
fn a_job_holds_half_of_a_nodes_slots_while_it_has_rivals_unless_told_otherwise() {
    let started = |hog: JobDef, other: &str| {
        let records = &mut stored([hog.overlap(Overlap::Allow), job(other)]);
        (1..=4).filter_map(|nth| claim_at(records, 10 * nth, "hog", 1)).count()
    };
    assert_eq!(started(job("hog"), "rival"), 2);
    assert_eq!(started(job("hog"), "unseen"), 4);
    assert_eq!(started(job("hog").max_slots(3), "rival"), 3);
}

#[test]
fn a_forgotten_run_holds_its_job_again_unless_another_has_begun() {
    let fresh = || stored([job("a").exclusive_key("disk")]);
    let run = claim_at(&mut fresh(), 10, "a", 1).unwrap();
    let claim = RecordId::claim(run.node, 0);
    let put_back = |records: &mut WorkingSet| {
        let spec = records.job(&id("a")).unwrap().spec.clone();
        gather(records, |records, needed| reinstate::needs(records, &id("a"), &spec, &run, needed));
        records.learn_missing(&claim, false);
        reinstate::apply(records, &claim, &id("a"), &spec, &run)
    };

    let records = &mut fresh();
    records.now = second(12);
    assert!(put_back(records));
    assert_eq!(next_fire(records, "a"), Some(second(20)));
    assert_eq!(records.get::<Gate>(&GateName::Exclusive("disk").id()).unwrap().holders.len(), 1);
    assert_eq!(records.get::<Claim>(&claim).unwrap().jobs, [id("a")]);
    end(records, "a", &run, RunResult::Succeeded);
    runs::strike_off(records, &claim, |_, _| true);
    assert!(!records.exists(&claim));

    let records = &mut fresh();
    let other = claim_at(records, 11, "a", 2).unwrap();
    assert!(!put_back(records));
    end(records, "a", &other, RunResult::Succeeded);
    assert!(!put_back(records));
}

#[test]
#[cfg(debug_assertions)]
#[should_panic(expected = "which had not been loaded")]
fn a_rule_that_reads_what_its_needs_left_out_is_loud() {
    let mut records = stored([job("a").exclusive_key("disk")]);
    records.now = second(10);
    let subject = records.subject(&id("a")).unwrap();
    super::hold::by_runs(subject, &records, None);
    records.take_unloaded();
}
