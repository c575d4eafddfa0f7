//! Pausing, resuming, and looking after nodes.

use campanile::schedule::parse_duration;
use campanile::{Client, PauseChange, Paused, Scope};

use super::action::{Action, Control, Done, Input, Question};
use crate::address::Fields;
use crate::dashboard::clock::OnPage;
use crate::dashboard::view::View;
use crate::problem::{Problem, Result};

const SCOPES: &[&str] = &["trigger", "job", "batch", "group", "all"];
const LENGTHS: [(&str, &str); 6] = [
    ("", "Until it is resumed"),
    ("15m", "15 minutes"),
    ("1h", "1 hour"),
    ("4h", "4 hours"),
    ("1d", "1 day"),
    ("7d", "1 week"),
];

const IF_PAUSED: [(&str, &str); 2] =
    [("", "Keep that pause, and extend it if need be"), ("true", "Replace that pause")];

fn scope(given: &Fields) -> Result<Scope> {
    let named = |field, scope: fn(&str) -> Scope| given.get(field).map(scope);
    named("trigger", Scope::trigger)
        .or_else(|| named("job", Scope::job))
        .or_else(|| named("batch", Scope::batch))
        .or_else(|| named("group", Scope::group))
        .or_else(|| named("kind", Scope::kind))
        .or_else(|| named("all", |_| Scope::All))
        .ok_or_else(|| Problem::invalid("no trigger, job or group is named"))
}

#[derive(Clone, Copy)]
pub(super) struct Pause;

impl Action for Pause {
    async fn ask(self, _: &View, given: &Fields) -> Result<Question> {
        let scope = scope(given)?;
        Ok(Question {
            title: format!("Pause {scope}?"),
            consequence: "Runs in progress go on. Recurring fires that fall into the pause are not made up.",
            button: "Pause",
            is_grave: scope == Scope::All,
            subject: SCOPES,
            inputs: vec![
                Input::new("reason", "Reason", Control::Text, given).hint("For whoever finds it."),
                Input::new("lasting", "For how long", Control::choice(&LENGTHS), given),
                Input::new(
                    "replace",
                    "If it is paused already",
                    Control::choice(&IF_PAUSED),
                    given,
                ),
            ],
            preview: None,
        })
    }

    async fn perform(self, cx: &View, client: &Client, given: &Fields) -> Result<Done> {
        let (scope, mut terms) = (scope(given)?, campanile::Pause::new());
        if let Some(reason) = given.get("reason") {
            terms = terms.reason(reason);
        }
        if let Some(lasting) = given.get("lasting") {
            terms = terms.lasting(parse_duration(lasting).map_err(Problem::invalid)?);
        }
        if given.text("replace") == "true" {
            terms = terms.replace();
        }
        let Paused { pause, change, .. } = client.ensure_paused(scope.clone(), terms).await?;
        let end = pause.until.map_or("it is resumed".into(), |until| cx.clock.dated(until));
        let why = pause.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        Ok(Done::from(match change {
            PauseChange::Kept => format!("The earlier pause of {scope}{why} stays, until {end}."),
            PauseChange::Extended => format!("Extended the pause of {scope}{why} until {end}."),
            _ => format!("Paused {scope}."),
        }))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Resume;

impl Action for Resume {
    async fn ask(self, _: &View, given: &Fields) -> Result<Question> {
        Ok(Question {
            title: format!("Resume {}?", scope(given)?),
            consequence: "Recurring fires that fell within the pause are dropped. Earlier ones, and one-shots, are still owed.",
            button: "Resume",
            subject: SCOPES,
            ..Question::default()
        })
    }

    async fn perform(self, _: &View, client: &Client, given: &Fields) -> Result<Done> {
        let scope = scope(given)?;
        Ok(Done::from(match client.resume(scope.clone()).await? {
            true => format!("Resumed {scope}."),
            false => format!("There was no pause of {scope} to end."),
        }))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Standby,
    Activate,
    Drain,
}

impl Action for Mode {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let name = cx.app.client.node(given.text("node")).await?.name;
        let (title, consequence, button) = match self {
            Self::Standby => (
                format!("Put node {name:?} on standby?"),
                "It takes no new work until it is activated. Its runs go on.",
                "Put on standby",
            ),
            Self::Activate => {
                (format!("Activate node {name:?}?"), "It takes work again.", "Activate")
            }
            Self::Drain => (
                format!("Drain node {name:?}?"),
                "It takes no new work, and stops when its runs have ended. Only a restart brings it back.",
                "Drain",
            ),
        };
        let is_grave = self == Self::Drain;
        Ok(Question {
            title,
            consequence,
            button,
            is_grave,
            subject: &["node"],
            ..Question::default()
        })
    }

    async fn perform(self, _: &View, client: &Client, given: &Fields) -> Result<Done> {
        let node = given.text("node");
        let state = match self {
            Self::Standby => client.standby(node).await.map(|()| "on standby"),
            Self::Activate => client.activate(node).await.map(|()| "active"),
            Self::Drain => client.drain(node).await.map(|()| "draining"),
        };
        Ok(format!("The node is {}.", state?).into())
    }
}
