//! Plays seeds, and sees that the checker can fail.
//!
//! `CAMPANILE_SEEDS=1000..2000` plays that range. `CAMPANILE_SEEDS=17` plays one, with its trace.

use std::collections::BTreeMap;
use std::ops::Range;

use campanile_simulation::graphs::Standing;
use campanile_simulation::history::{Execution, FaultKind, History};
use campanile_simulation::{Forgotten, Options, Promise, Sabotage, check, simulate};

fn chosen_seeds() -> Range<u64> {
    let Ok(text) = std::env::var("CAMPANILE_SEEDS") else { return 0..200 };
    let seed = |text: &str| text.parse().expect("CAMPANILE_SEEDS is a number, or FROM..UNTIL");
    match text.split_once("..") {
        Some((from, until)) => seed(from)..seed(until),
        None => seed(&text)..seed(&text) + 1,
    }
}

#[test]
fn every_promise_holds_under_faults() {
    let seeds = chosen_seeds();
    let options = Options { trace: seeds.end - seeds.start == 1, ..Options::default() };
    let (mut totals, mut failures) = (BTreeMap::<String, u64>::new(), Vec::new());
    for seed in seeds {
        let played = simulate(seed, options);
        played.trace.iter().for_each(|line| println!("{line}"));
        let shown = if options.trace { usize::MAX } else { 1 };
        failures.extend(played.violations.iter().take(shown).map(|v| format!("seed {seed}: {v}")));

        let mut count =
            |what: &str, count: usize| *totals.entry(what.into()).or_default() += count as u64;
        count("seeds", 1);
        count("runs", played.history.executions.len());
        count("actions", played.history.actions.len());
        count("calls", played.calls as usize);
        for fault in &played.history.faults {
            match fault.kind {
                FaultKind::ClockStep(_) => count("ClockStep", 1),
                kind => count(&format!("{kind:?}"), 1),
            }
        }
    }
    println!("{totals:?}");
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn a_seed_replays_exactly() {
    let options = Options { trace: true, ..Options::default() };
    for seed in 0..12 {
        let (first, second) = (simulate(seed, options), simulate(seed, options));
        let fork = first.trace.iter().zip(&second.trace).find(|(first, second)| first != second);
        assert!(first == second, "seed {seed} went two ways: {fork:#?}");
    }
}

/// Whether the checker soon finds a promise broken, in a seed that keeps it unless sabotaged.
fn is_caught(sabotage: Sabotage, promise: Promise) -> bool {
    let breaks = |seed, sabotage| {
        let played = simulate(seed, Options { sabotage, ..Options::default() });
        played.violations.iter().any(|violation| violation.promise == promise)
    };
    (0..1000).any(|seed| breaks(seed, Some(sabotage)) && !breaks(seed, None))
}

#[test]
fn a_claim_that_is_not_kept_is_caught_firing_twice() {
    assert!(is_caught(Sabotage::ForgetClaims, Promise::Once));
}

#[test]
fn forgotten_holders_are_caught_overlapping_and_over_their_limit() {
    assert!(is_caught(Sabotage::ForgetHolders, Promise::Alone));
    assert!(is_caught(Sabotage::ForgetHolders, Promise::Limits));
}

#[test]
fn a_node_that_does_not_fence_is_caught_overlapping() {
    assert!(is_caught(Sabotage::NeverFence, Promise::Alone));
}

#[test]
fn a_verdict_is_caught_saying_ok_while_work_is_overdue_and_the_reverse() {
    assert!(is_caught(Sabotage::ShowAnEarlierTime, Promise::NoSilentFailure));
    assert!(is_caught(Sabotage::ShowALaterTime, Promise::NoSilentFailure));
}

#[test]
fn a_forgotten_end_that_is_not_recorded_again_is_caught_stuck() {
    assert!(is_caught(Sabotage::HideOwnClaims, Promise::NeverStuck));
}

#[test]
fn a_job_that_takes_every_slot_and_a_store_too_slow_for_its_leases_are_caught() {
    assert!(is_caught(Sabotage::LiftMaxSlots, Promise::TroubleStaysLocal));
    assert!(is_caught(Sabotage::Crawl, Promise::TroubleStaysLocal));
}

fn breaks(history: &History, words: &str) -> bool {
    check(history, &Forgotten::default()).iter().any(|it| it.message.contains(words))
}

#[test]
fn a_follower_that_starts_early_or_never_is_caught() {
    let with_a_follower = |seed| {
        let history = simulate(seed, Options::default()).history;
        let follows = |job: &String| {
            history.graphs.asked.get(job).is_some_and(|it| {
                !it.after.is_empty()
                    && it.after.iter().all(|(_, any_end)| !any_end)
                    && it.after.iter().any(|(name, _)| name.contains('/'))
            })
        };
        let at = history.executions.iter().position(|run| follows(&run.job))?;
        Some((history, at))
    };
    let (history, at) = (0..1000).find_map(with_a_follower).expect("a follower that ran");

    let mut early = history.clone();
    early.executions[at].during.start = Default::default();
    assert!(breaks(&early, "did not wait for"));

    let (job, mut never) = (history.executions[at].job.clone(), history);
    never.executions.retain(|run| run.job != job);
    never.records.retain(|record| record.job != job);
    never.graphs.stored.get_mut(&job).unwrap().standing = Standing::Unfinished;
    assert!(breaks(&never, "never started"));
}

#[test]
fn a_step_that_starts_early_or_never_is_caught() {
    let with_a_step = |seed| {
        let history = simulate(seed, Options::default()).history;
        let [first, second] = &history.pipeline.releases[..] else { return None };
        let step = first.iter().find(|step| !step.always && second.contains(step))?.job.clone();
        let in_the_storm = |run: &Execution| run.job == step && run.during.end < history.calm.start;
        let at = history.executions.iter().position(in_the_storm)?;
        Some((history, at))
    };
    let (history, at) = (0..1000).find_map(with_a_step).expect("a step that ran");

    let mut early = history.clone();
    early.executions[at].during.start = Default::default();
    assert!(breaks(&early, "did not wait for"));

    let (job, mut never) = (history.executions[at].job.clone(), history);
    never.executions.retain(|run| run.job != job);
    never.records.retain(|record| record.job != job);
    assert!(breaks(&never, "never followed"));
}
