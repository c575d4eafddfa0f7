//! What every form is made of.

use campanile::{Client, Json};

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
    /// Empty if there is nothing to confirm.
    pub(super) button: &'static str,
    pub(super) is_grave: bool,
    /// The fields that say what it is about, which are passed on unseen.
    pub(super) subject: &'static [&'static str],
    pub(super) inputs: Vec<Input>,
    pub(super) preview: Option<Result<Preview>>,
}

pub(super) struct Input {
    pub(super) name: String,
    pub(super) label: String,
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
    pub(super) fn new(name: &str, label: &str, control: Control, given: &Fields) -> Self {
        let value = given.text(name).into();
        Self { name: name.into(), label: label.into(), hint: String::new(), value, control }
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

#[derive(Default)]
pub(super) struct Preview {
    pub(super) summary: String,
    /// Whether this is probably not what was meant.
    pub(super) warns: bool,
    /// Each instant or other thing concerned, and a remark on it.
    pub(super) lines: Vec<(String, String)>,
    /// Sent with the form, so that what is done is what was shown.
    pub(super) token: Option<String>,
}

pub(super) struct Done {
    pub(super) message: String,
    /// Whether it has achieved less than was meant.
    pub(super) warns: bool,
    /// Where to go, instead of back to the page that asked.
    pub(super) instead: Option<String>,
}

impl From<String> for Done {
    fn from(message: String) -> Self {
        Self { message, warns: false, instead: None }
    }
}

impl Done {
    pub(super) fn warning(message: String) -> Self {
        Self { warns: true, ..message.into() }
    }

    pub(super) fn leading_to(self, page: String) -> Self {
        Self { instead: Some(page), ..self }
    }
}

/// The arguments that a form gives, if any.
pub(super) fn arguments(given: &Fields) -> Result<Option<Json>> {
    let args = given.get("args").filter(|text| !text.trim().is_empty());
    let args = args.map(serde_json::from_str).transpose();
    args.map_err(|why| Problem::invalid(format!("the arguments are not JSON: {why}")))
}

/// A field that must be there, read as a `T`.
pub(super) fn field<T: std::str::FromStr<Err: std::fmt::Display>>(
    given: &Fields,
    name: &str,
) -> Result<T> {
    let text = given.get(name).ok_or_else(|| Problem::invalid(format!("{name:?} is missing")))?;
    text.parse().map_err(Problem::invalid)
}
