//! Pausing and resuming.

use campanile::inspect::{Coverage, PauseInfo};
use campanile::schedule::parse_duration;
use campanile::{Client, PauseChange, Paused, Scope};

use super::action::{Action, Control, Done, Input, Preview, Question, field};
use crate::address::Fields;
use crate::dashboard::clock::{OnPage, counted};
use crate::dashboard::view::View;
use crate::problem::{Problem, Result};

const SCOPES: &[&str] = &["trigger", "job", "batch", "kind", "group", "all"];
const IF_PAUSED: [(&str, &str); 2] =
    [("", "Keep that pause, and extend it if need be"), ("true", "Replace that pause")];

fn scope(given: &Fields) -> Result<Scope> {
    let named = |field, scope: fn(&str) -> Scope| given.get(field).map(scope);
    named("trigger", Scope::trigger)
        .or_else(|| named("job", Scope::job))
        .or_else(|| named("batch", Scope::batch))
        .or_else(|| named("kind", Scope::kind))
        .or_else(|| named("group", Scope::group))
        .or_else(|| named("all", |_| Scope::All))
        .ok_or_else(|| Problem::invalid("no trigger, job or group is named"))
}

/// `by ops, until it is resumed: the reason`.
fn terms(cx: &View, pause: &PauseInfo) -> String {
    let by = pause.by.as_ref().map(|by| format!("by {by}, ")).unwrap_or_default();
    let end = pause.until.map_or("it is resumed".into(), |until| cx.clock.dated(until));
    let why = pause.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{by}until {end}{why}")
}

/// Turns the preview of a schedule into a warning, if a pause holds one of these scopes.
pub(super) async fn warn_of_pause(
    cx: &View,
    scopes: &[Scope],
    preview: Preview,
) -> Result<Preview> {
    for scope in scopes {
        if let Some(pause) = cx.app.client.coverage(scope.clone()).await?.pauses.first() {
            let (summary, scope, terms) = (&preview.summary, &pause.scope, terms(cx, pause));
            let summary = format!("{summary}, but not while {scope} is paused, {terms}");
            return Ok(Preview { summary, warns: true, ..preview });
        }
    }
    Ok(preview)
}

fn reach(scope: &Scope, coverage: &Coverage) -> String {
    let guess = coverage.nearest.as_ref().map(|near| format!(" Did you mean {near:?}?"));
    match coverage.empty {
        true => format!(
            "There is no job or trigger in {scope}, so the pause holds only those added later.{}",
            guess.unwrap_or_default()
        ),
        false if matches!(scope, Scope::Batch(_)) => format!(
            "The pause covers its {}, and those of the batches within it.",
            counted(coverage.waiting, "waiting member")
        ),
        false => format!("The pause covers {}.", coverage.describe()),
    }
}

#[derive(Clone, Copy)]
pub(super) struct Pause;

impl Pause {
    fn read(cx: &View, given: &Fields) -> Result<campanile::Pause> {
        let terms = campanile::Pause::new();
        let terms = match (given.text("lasting").trim(), given.get("until")) {
            ("", None) => terms,
            ("", Some(_)) => terms.until(cx.clock.read(field(given, "until")?)?),
            (long, None) => terms.lasting(parse_duration(long).map_err(Problem::invalid)?),
            _ => return Err(Problem::invalid("give a length or an end, not both")),
        };
        let terms = given.get("reason").into_iter().fold(terms, campanile::Pause::reason);
        Ok(if given.text("replace") == "true" { terms.replace() } else { terms })
    }
}

impl Action for Pause {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let scope = scope(given)?;
        let coverage = cx.app.client.coverage(scope.clone()).await?;
        let mut inputs = vec![
            Input::new("reason", "Reason", Control::Text, given).hint("For whoever finds it."),
            Input::new("lasting", "For how long", Control::Text, given).hint(
                "Such as 45m or 3d. Without a length or an end, it lasts until it is resumed.",
            ),
            Input::new("until", "Or until", Control::WallClock, given),
        ];
        if coverage.pauses.iter().any(|pause| pause.scope == scope) {
            let choice = Control::choice(&IF_PAUSED);
            inputs.push(Input::new("replace", "It is paused already", choice, given));
        }
        let held =
            |pause: &PauseInfo| (format!("Paused already: {}", pause.scope), terms(cx, pause));
        let preview = Preview {
            summary: reach(&scope, &coverage),
            warns: coverage.empty,
            lines: coverage.pauses.iter().chain(&coverage.partial_pauses.first).map(held).collect(),
            token: None,
        };
        Ok(Question {
            title: format!("Pause {scope}?"),
            consequence: "Runs in progress go on. Recurring fires that fall into the pause are not made up.",
            button: "Pause",
            is_grave: scope == Scope::All,
            subject: SCOPES,
            inputs,
            preview: Some(Ok(preview)),
        })
    }

    async fn perform(self, cx: &View, client: &Client, given: &Fields) -> Result<Done> {
        let (scope, asked) = (scope(given)?, Self::read(cx, given)?);
        let coverage = client.coverage(scope.clone()).await?;
        let Paused { pause, change, .. } = client.ensure_paused(scope.clone(), asked).await?;
        let held = terms(cx, &pause);
        let message = match change {
            PauseChange::Kept => format!("The earlier pause of {scope} stays, {held}."),
            PauseChange::Extended => format!("Extended the pause of {scope}, {held}."),
            _ if coverage.empty => reach(&scope, &coverage),
            _ => format!("Paused {scope}. {}", reach(&scope, &coverage)),
        };
        Ok(Done { warns: coverage.empty, ..message.into() })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Resume;

impl Resume {
    /// `It` or `Some of it`, for what other pauses hold.
    fn part(scope: &Scope, coverage: &Coverage) -> &'static str {
        if coverage.pauses.iter().any(|pause| pause.scope != *scope) { "It" } else { "Some of it" }
    }
}

impl Action for Resume {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let scope = scope(given)?;
        let coverage = cx.app.client.coverage(scope.clone()).await?;
        let held = |pause: &PauseInfo| (format!("Paused: {}", pause.scope), terms(cx, pause));
        let part = Self::part(&scope, &coverage);
        let preview = Preview {
            summary: format!("{part} stays paused afterwards, because another pause holds it too."),
            warns: true,
            lines: coverage.other_pauses(&scope).map(held).collect(),
            token: None,
        };
        Ok(Question {
            title: format!("Resume {scope}?"),
            consequence: "Recurring fires that fell within the pause are dropped. Earlier ones, and one-shots, are still owed.",
            button: "Resume",
            subject: SCOPES,
            preview: (!preview.lines.is_empty()).then_some(Ok(preview)),
            ..Question::default()
        })
    }

    async fn perform(self, cx: &View, client: &Client, given: &Fields) -> Result<Done> {
        let scope = scope(given)?;
        let coverage = client.coverage(scope.clone()).await?;
        let (part, mut others) = (Self::part(&scope, &coverage), coverage.other_pauses(&scope));
        Ok(match (client.resume(scope.clone()).await?, others.next()) {
            (true, None) => format!("Resumed {scope}.").into(),
            (false, None) => Done::warning(format!("There was no pause of {scope} to end.")),
            (_, Some(other)) => Done::warning(format!(
                "{part} is still paused with {}, {}.{}",
                other.scope,
                terms(cx, other),
                others.next().map_or("", |_| " More pauses hold too.")
            )),
        })
    }
}
