//! What every form is made of.

use campanile::Client;

use crate::address::Fields;
use crate::dashboard::view::View;
use crate::problem::{Problem, Result};

/// Something that an operator can do. Both methods get what the link or the form gave.
pub(super) trait Action: Copy + Send + Sync + 'static {
    fn ask(self, cx: &View, given: &Fields) -> impl Future<Output = Result<Question>> + Send;

    fn perform(
        self,
        cx: &View,
        client: &Client,
        given: &Fields,
    ) -> impl Future<Output = Result<Done>> + Send;
}

#[derive(Default)]
pub(super) struct Question {
    pub(super) title: String,
    /// What will happen.
    pub(super) consequence: &'static str,
    pub(super) button: &'static str,
    pub(super) is_grave: bool,
    /// The fields that say what it is about, which are passed on unseen.
    pub(super) subject: &'static [&'static str],
    pub(super) inputs: Vec<Input>,
    pub(super) preview: Option<Result<Preview>>,
}

pub(super) struct Input {
    pub(super) name: &'static str,
    pub(super) label: &'static str,
    pub(super) hint: String,
    pub(super) value: String,
    pub(super) control: Control,
}

pub(super) enum Control {
    Text,
    Code,
    Json,
    WallClock,
    /// Values with their labels.
    Choice(Vec<(String, String)>),
}

impl Input {
    pub(super) fn new(
        name: &'static str,
        label: &'static str,
        control: Control,
        given: &Fields,
    ) -> Self {
        Self { name, label, hint: String::new(), value: given.text(name).into(), control }
    }

    pub(super) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: hint.into(), ..self }
    }
}

impl Control {
    pub(super) fn choice(choices: &[(&str, &str)]) -> Self {
        Self::Choice(choices.iter().map(|&(value, label)| (value.into(), label.into())).collect())
    }
}

pub(super) struct Preview {
    pub(super) summary: String,
    /// Each instant, and a remark on it.
    pub(super) fires: Vec<(String, String)>,
    /// Sent with the form, so that what is done is what was shown.
    pub(super) token: Option<String>,
}

pub(super) struct Done {
    pub(super) message: String,
    /// Where to go, if the page that asked is no more.
    pub(super) instead: Option<String>,
}

impl From<String> for Done {
    fn from(message: String) -> Self {
        Self { message, instead: None }
    }
}

/// A field that must be there, read as a `T`.
pub(super) fn field<T: std::str::FromStr<Err: std::fmt::Display>>(
    given: &Fields,
    name: &str,
) -> Result<T> {
    let text = given.get(name).ok_or_else(|| Problem::invalid(format!("{name:?} is missing")))?;
    text.parse().map_err(Problem::invalid)
}
