//! Drawing a file's pipelines as text.

use std::collections::{HashMap, HashSet};

use crate::plan::{Entry, When};

/// Beyond this depth, lines are indented no further.
const DEEPEST: usize = 20;

/// A tree for each root. A step that follows several jobs hangs under the last of them to be drawn,
/// so every line comes after all that it follows.
pub(crate) fn draw(entries: &[Entry]) -> Vec<Vec<String>> {
    let (mut steps, mut followers) = (HashMap::new(), HashMap::<&str, Vec<&str>>::new());
    for Entry { job, when, .. } in entries {
        if let When::After { jobs, always } = when {
            steps.insert(&**job, (jobs, *always));
            jobs.iter().for_each(|before| followers.entry(before).or_default().push(job));
        }
    }
    let mut seen = HashSet::new();
    let jobs = entries.iter().map(|entry| &*entry.job);
    let roots = jobs.filter(|job| followers.contains_key(job) && !steps.contains_key(job));
    let roots: Vec<_> = roots.filter(|&root| seen.insert(root)).collect();

    let mut unmet: HashMap<_, _> =
        steps.iter().map(|(&job, (after, _))| (job, after.len())).collect();
    let mut tree = |root| {
        // Each with the lines that run down past it, and its own branch.
        let (mut lines, mut next) = (Vec::new(), vec![(root, String::new(), "")]);
        while let Some((job, trunk, branch)) = next.pop() {
            let note = match steps.get(job) {
                Some((after, true)) => format!("  (after {}, always)", after.join(", ")),
                Some((after, false)) if after.len() > 1 => {
                    format!("  (after {})", after.join(", "))
                }
                _ => String::new(),
            };
            lines.push(format!("{trunk}{branch}{job}{note}"));
            let mut ready = followers.get(job).cloned().unwrap_or_default();
            ready.retain(|it| {
                unmet.get_mut(it).is_some_and(|left| std::mem::replace(left, *left - 1) == 1)
            });
            let trunk = match branch {
                _ if trunk.chars().count() >= 3 * DEEPEST => trunk,
                "" => trunk,
                "└─ " => trunk + "   ",
                _ => trunk + "│  ",
            };
            for (nth, step) in ready.into_iter().rev().enumerate() {
                next.push((step, trunk.clone(), if nth == 0 { "└─ " } else { "├─ " }));
            }
        }
        lines
    };
    roots.into_iter().map(&mut tree).collect()
}
