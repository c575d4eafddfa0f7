//! The one error of this module.

use std::ops::Range;

/// Why an expression, zone, duration, timing or calendar was refused.
///
/// It displays as one line that names the part at fault and, where it can, what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ScheduleError {
    message: Box<str>,
    span: Option<Range<usize>>,
}

impl ScheduleError {
    #[cold]
    pub(crate) fn new(message: impl Into<Box<str>>) -> Self {
        Self { message: message.into(), span: None }
    }

    pub(super) fn at(self, span: Range<usize>) -> Self {
        Self { span: Some(span), ..self }
    }

    /// The bytes at fault in the text that was parsed, if the error came from parsing.
    pub fn span(&self) -> Option<Range<usize>> {
        self.span.clone()
    }
}
