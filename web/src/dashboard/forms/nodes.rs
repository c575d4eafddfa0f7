//! Looking after nodes.

use campanile::Client;

use super::action::{Action, Done, Question};
use crate::address::Fields;
use crate::dashboard::view::View;
use crate::problem::Result;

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
