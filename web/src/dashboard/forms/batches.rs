//! Closing and cancelling batches.

use campanile::Client;

use super::action::{Action, Done, Preview, Question};
use crate::address::Fields;
use crate::dashboard::clock::{counted, number};
use crate::dashboard::view::View;
use crate::problem::Result;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Close,
    Cancel,
}

impl Action for End {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let batch = cx.app.client.batch(given.text("batch")).await?;
        let (verb, button, consequence) = match self {
            Self::Close => ("Close", "Close", "It ends once none of its members waits or runs."),
            Self::Cancel => (
                "Cancel",
                "Cancel it",
                "Waiting members are dropped, and running ones are told to end. What follows its success is cancelled too. Dead letters stay.",
            ),
        };
        let (waiting, running) = (counted(batch.waiting, "waiting member"), number(batch.running));
        let summary = format!("it has {waiting}, and {running} running");
        Ok(Question {
            title: format!("{verb} batch {:?}?", batch.name),
            consequence,
            button,
            is_grave: self == Self::Cancel,
            subject: &["batch"],
            inputs: Vec::new(),
            preview: Some(Ok(Preview { summary, ..Preview::default() })),
        })
    }

    async fn perform(self, _: &View, client: &Client, given: &Fields) -> Result<Done> {
        let name = given.text("batch");
        let (changed, done) = match self {
            Self::Close => (client.close_batch(name).await?, "Closed"),
            Self::Cancel => (client.cancel_batch(name).await?, "Cancelling"),
        };
        Ok(match changed {
            true => format!("{done} batch {name:?}.").into(),
            false => {
                Done::warning(format!("Nothing changed: batch {name:?} was past that already."))
            }
        })
    }
}
