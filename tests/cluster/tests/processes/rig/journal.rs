use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;

use campanile::{Outcome, Timestamp};
use campanile_cluster_tests::{Event, Start};
use campanile_simulation::history::Execution;

/// What one node has written down so far.
pub(super) struct Journal {
    node: String,
    file: BufReader<File>,
    line: String,
    opened: Timestamp,
    open: HashMap<(String, i64), usize>,
    pub ready: bool,
    /// Those in progress are `Running`, and last for ever.
    pub runs: Vec<Execution>,
    pub stalls: Vec<Range<Timestamp>>,
}

impl Journal {
    pub fn new(node: &str, file: File) -> Self {
        let (line, open, runs, stalls) = Default::default();
        let (node, file) = (node.into(), BufReader::new(file));
        Self { node, file, line, opened: Timestamp::now(), open, ready: false, runs, stalls }
    }

    pub fn catch_up(&mut self) {
        while self.file.read_line(&mut self.line).unwrap() > 0 && self.line.ends_with('\n') {
            match serde_json::from_str(&std::mem::take(&mut self.line)).unwrap() {
                Event::Ready { at } => {
                    let real = (self.opened..=Timestamp::now()).contains(&at);
                    assert!(real, "the clock of {} is not out by its skew: {at}", self.node);
                    self.ready = true;
                }
                Event::Started(start) => self.start(start),
                Event::Ended { job, token, at, outcome } => {
                    let run = &mut self.runs[self.open.remove(&(job, token)).unwrap()];
                    (run.during.end, run.outcome) = (at, outcome);
                }
                Event::Stalled { from, until } => self.stalls.push(from..until),
            }
        }
    }

    fn start(&mut self, start: Start) {
        let Start { job, trigger, cause, scheduled, claimed, attempt, key, token, at } = start;
        let twin = self.open.insert((job.clone(), token), self.runs.len());
        assert_eq!(twin, None, "{} runs {job}@{token} twice at once", self.node);
        self.runs.push(Execution {
            job,
            trigger,
            cause,
            nominal: scheduled,
            scheduled,
            claimed: Some(claimed),
            attempt,
            key,
            token,
            node: self.node.clone(),
            during: at..Timestamp::MAX,
            outcome: Outcome::Running,
        });
    }

    /// Ends the runs that died with the node.
    pub fn close(&mut self, died: Timestamp) {
        self.catch_up();
        for (_, index) in self.open.drain() {
            let run = &mut self.runs[index];
            (run.during.end, run.outcome) = (died.max(run.during.start), Outcome::Interrupted);
        }
    }
}
