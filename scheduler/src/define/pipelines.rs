//! Working out pipelines from what each job follows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use crate::error::{Noun, Problem};
use crate::model::{JobOptions, Key, Role, Step};

/// Long enough to outlast a long weekend.
const WAIT_FOR: Duration = Duration::from_secs(7 * 86_400);
const MOST_STEPS: usize = 1000;
/// The most names in the `after` of all steps of one pipeline.
const MOST_TIES: usize = 10_000;

/// The pipelines among some jobs, and what is wrong with them.
#[derive(Default)]
pub(crate) struct Pipelines {
    pub roles: BTreeMap<Key, Role>,
    pub problems: Vec<Problem>,
}

type Jobs<'a> = BTreeMap<&'a Key, &'a JobOptions>;

impl Pipelines {
    pub fn among<'a>(jobs: impl Iterator<Item = (&'a Key, &'a JobOptions)> + Clone) -> Self {
        let mut found = Self::default();
        let steps: Jobs = jobs.clone().filter(|(_, it)| !it.after.is_empty()).collect();
        let mut followers = BTreeMap::<&Key, BTreeSet<&Key>>::new();
        for (&key, options) in &steps {
            options.after.iter().for_each(|it| _ = followers.entry(it).or_default().insert(key));
        }
        let mut roots = Jobs::new();
        for (key, options) in jobs.filter(|(_, it)| it.after.is_empty()) {
            let is_root = followers.contains_key(key);
            roots.extend(is_root.then_some((key, options)));
            if options.always {
                found.refuse(key, "always is for a step, which has `after`");
            } else if options.wait_for.is_some() && !is_root {
                found.refuse(key, "wait_for is for a step or for the root of a pipeline");
            }
        }
        for (&name, followers) in &followers {
            if !steps.contains_key(name) && !roots.contains_key(name) {
                let why = format!("after: there is no job {name:?}");
                followers.iter().for_each(|key| found.refuse(key, &why));
            }
        }
        if found.problems.is_empty() {
            found.connect(&roots, &steps, &followers);
        }
        found
    }

    fn refuse(&mut self, key: &str, why: &str) {
        self.problems.push(Problem::new(Noun::Job, key, why));
    }

    /// Goes down from each root. A step that this does not reach is in a circle, or has two roots.
    fn connect<'a>(
        &mut self,
        roots: &Jobs<'a>,
        steps: &Jobs<'a>,
        followers: &BTreeMap<&'a Key, BTreeSet<&'a Key>>,
    ) {
        let mut root_of = BTreeMap::new();
        for (&root, &options) in roots {
            let step = |job: &Key, own: &JobOptions| {
                let wait_for = own.wait_for.or(options.wait_for).unwrap_or(WAIT_FOR);
                Step { job: job.clone(), after: own.after.clone(), always: own.always, wait_for }
            };
            let (mut graph, mut met) = (vec![step(root, options)], BTreeMap::new());
            let mut next = 0;
            while let Some(job) = graph.get(next).map(|it| it.job.clone()) {
                for &follower in followers.get(&job).into_iter().flatten() {
                    let own = steps[follower];
                    let unmet = met
                        .entry(follower)
                        .or_insert_with(|| BTreeSet::from_iter(&own.after).len());
                    *unmet -= 1;
                    graph.extend((*unmet == 0).then(|| step(follower, own)));
                }
                root_of.insert(job, root);
                next += 1;
            }
            let ties: usize = graph.iter().map(|it| it.after.len()).sum();
            if graph.len() - 1 > MOST_STEPS || ties > MOST_TIES {
                let why = format!(
                    "its pipeline has {} steps with {ties} names in `after`, and the limits are \
                     {MOST_STEPS} and {MOST_TIES}",
                    graph.len() - 1
                );
                self.refuse(root, &why);
            }
            self.roles.extend(graph.iter().map(|it| (it.job.clone(), Role::StepOf(root.clone()))));
            self.roles.insert(root.clone(), Role::Root(Arc::new(graph)));
        }
        let mut seen = BTreeSet::new();
        for &key in steps.keys().filter(|&&key| !root_of.contains_key(key)) {
            self.blame(key, steps, &root_of, &mut seen);
        }
    }

    /// Goes up from a step that was not reached, and reports the cause unless that has been.
    fn blame<'a>(
        &mut self,
        mut key: &'a Key,
        steps: &Jobs<'a>,
        root_of: &BTreeMap<Key, &Key>,
        seen: &mut BTreeSet<&'a Key>,
    ) {
        let mut path = Vec::new();
        while seen.insert(key) {
            path.push(key);
            let after = &steps[key].after;
            if let Some(unreached) = after.iter().find(|&it| !root_of.contains_key(it)) {
                key = unreached;
                continue;
            }
            let roots: BTreeSet<_> = after.iter().map(|it| format!("{:?}", root_of[it])).collect();
            let roots = Vec::from_iter(roots.into_iter().take(2)).join(" and ");
            let why = format!(
                "after: these jobs have different roots, {roots}, whose runs cannot be matched"
            );
            return self.refuse(key, &why);
        }
        if let Some(start) = path.iter().position(|&it| it == key) {
            let names = path[start..].iter().take(10).map(|it| format!("{it:?} after "));
            let gap = if path.len() - start > 10 { "… after " } else { "" };
            let names: String = names.collect();
            self.refuse(key, &format!("after: this closes a circle: {names}{gap}{key:?}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::schedule::{Schedule, Timing};
    use crate::{Declarations, JobDef, Trigger};

    /// Each job is its key and then what it follows.
    fn declarations(jobs: &[&str]) -> Declarations {
        let mut all = Declarations::new();
        for mut words in jobs.iter().map(|job| job.split(' ')) {
            let job = JobDef::of_kind(words.next().unwrap(), "any", ());
            all.job(words.fold(job, JobDef::after));
        }
        all
    }

    #[track_caller]
    fn assert_refused(all: &Declarations, key: &str, words: &str) {
        let problems = all.problems();
        assert!(
            matches!(&problems[..], [it] if it.key == key && it.to_string().contains(words)),
            "{problems:?}"
        );
    }

    #[test]
    fn a_graph_lists_each_step_after_all_that_it_follows() {
        let all = declarations(&["load a b b", "a root", "other", "b a root", "root"]);
        assert!(all.problems().is_empty());
        let plan = all.into_plan(true);
        let graph = plan.jobs[4].spec.graph().unwrap();
        assert_eq!(Vec::from_iter(graph.iter().map(|it| &*it.job)), ["root", "a", "b", "load"]);
        let roots = plan.jobs.iter().map(|job| job.spec.root().map(|root| &**root));
        assert_eq!(
            Vec::from_iter(roots.map(Option::unwrap_or_default)),
            ["root", "root", "", "root", "root"]
        );
    }

    #[test]
    fn each_mistake_in_a_graph_is_reported_once_at_its_cause() {
        assert_refused(&declarations(&["root", "a rot", "b a"]), "a", r#"no job "rot""#);
        assert_refused(&declarations(&["a a"]), "a", r#"circle: "a" after "a""#);
        let circle = declarations(&["root", "a c", "b root c", "c b", "d a"]);
        assert_refused(&circle, "c", r#"circle: "c" after "b" after "c""#);
        let mixed = declarations(&["x", "y", "a m", "b y", "m x b"]);
        assert_refused(&mixed, "m", r#"different roots, "x" and "y""#);

        let mut scheduled = declarations(&["root", "a root"]);
        let hourly = Timing::new(Schedule::cron("0 * * * *").unwrap());
        assert_refused(scheduled.trigger(Trigger::for_job("t", "a", hourly)), "t", "is a step");
        let mut lone = Declarations::new();
        assert_refused(lone.job(JobDef::of_kind("a", "any", ()).always(true)), "a", "for a step");
    }
}
