//! What the command or the service behind a kind says about its run: JSON, a line at a time.

use std::time::Duration;

use campanile::schedule::duration_text;
use campanile::{Context, JobError, JobResult, Json};
use serde::Deserialize;

use super::setting::Secrets;

/// The largest result, and room for what goes around it.
const LONGEST_LINE: usize = Json::LIMIT + 1024;
/// A snooze of no length would spin.
const SHORTEST_SNOOZE: Duration = Duration::from_millis(100);
pub(super) const LONGEST_SNOOZE: Duration = Duration::from_hours(366 * 24);

/// How a run ended, with its result.
pub(super) type Ended = JobResult<Option<Json>>;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum ReplyLine {
    Progress {
        done: u64,
        total: u64,
        #[serde(default)]
        message: String,
    },
    Result(Option<Json>),
    Error(String),
    GiveUp(String),
    Snooze(#[serde(with = "duration_text")] Duration),
}

pub(super) struct Reply<'a> {
    cx: &'a Context,
    secrets: Option<&'a Secrets>,
    line: Vec<u8>,
    /// What the last line that was not of progress said.
    ended: Option<Ended>,
    is_broken: bool,
}

impl<'a> Reply<'a> {
    pub(super) fn new(cx: &'a Context) -> Self {
        Self { cx, secrets: None, line: Vec::new(), ended: None, is_broken: false }
    }

    pub(super) fn hiding(self, secrets: &'a Secrets) -> Self {
        Self { secrets: Some(secrets), ..self }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.is_broken {
                return;
            }
            self.line.extend(piece);
            if self.line.len() > LONGEST_LINE {
                self.refuse(format_args!("it is longer than the limit of {LONGEST_LINE} bytes"));
            } else if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    /// How it says that the run ended, if it does.
    pub(super) fn finish(mut self) -> Option<Ended> {
        self.end_line();
        self.ended
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if self.is_broken || line.trim_ascii().is_empty() {
            return;
        }
        let line = String::from_utf8_lossy(&line);
        let line = self.secrets.map_or_else(|| line.to_string(), |secrets| secrets.hide(&line));
        self.ended = Some(match serde_json::from_str(&line) {
            Ok(ReplyLine::Progress { done, total, message }) => {
                return self.cx.progress(done, total, &message);
            }
            Ok(ReplyLine::Result(result)) => Ok(result),
            Ok(ReplyLine::Error(why)) => Err(JobError::msg(why)),
            Ok(ReplyLine::GiveUp(why)) => Err(JobError::give_up(why)),
            Ok(ReplyLine::Snooze(wait)) => {
                Err(JobError::snooze(wait.clamp(SHORTEST_SNOOZE, LONGEST_SNOOZE)))
            }
            Err(error) => return self.refuse(error),
        });
    }

    /// The work may have been done, and another attempt would say the same.
    fn refuse(&mut self, why: impl std::fmt::Display) {
        let error = JobError::give_up(format!("a line of its reply makes no sense: {why}"));
        (self.ended, self.is_broken) = (Some(Err(error)), true);
    }
}
