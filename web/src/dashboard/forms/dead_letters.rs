//! Retrying and discarding dead letters: some by id, or all that match.

use campanile::inspect::DeadFilter;
use campanile::{Client, RunId};

use super::action::{Action, Done, Question, field};
use crate::address::Fields;
use crate::dashboard::clock::counted;
use crate::dashboard::view::View;
use crate::problem::{Problem, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Settle {
    Retry,
    Discard,
}

enum Chosen {
    These(Vec<RunId>),
    Matching(DeadFilter),
}

impl Chosen {
    fn of(given: &Fields) -> Result<Self> {
        // `until` is when the page was drawn, which spares those that its viewer has not seen.
        if given.get("until").is_some() || given.get("job").is_some() {
            let until = given.get("until").map(|_| field(given, "until")).transpose()?;
            let filter = DeadFilter::default().job(given.get("job")).kind(given.get("kind"));
            return Ok(Self::Matching(filter.search(given.get("search")).until(until)));
        }
        match given.all("id").map(str::parse).collect::<Result<Vec<_>, _>>() {
            Ok(ids) if ids.is_empty() => Err(Problem::invalid("tick some dead letters first")),
            ids => ids.map(Self::These).map_err(Problem::invalid),
        }
    }
}

impl Action for Settle {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let count = match Chosen::of(given)? {
            Chosen::These(ids) => ids.len() as u64,
            Chosen::Matching(filter) => cx.app.client.count_dead(&filter).await?,
        };
        let (button, consequence) = match self {
            Self::Retry => {
                ("Retry", "Each gets a fresh set of attempts, under the same idempotency key.")
            }
            Self::Discard => ("Discard", "The work will not be done. This cannot be undone."),
        };
        Ok(Question {
            title: format!("{button} {}?", counted(count, "dead letter")),
            consequence,
            button,
            is_grave: self == Self::Discard,
            subject: &["id", "job", "kind", "search", "until"],
            ..Question::default()
        })
    }

    async fn perform(self, _: &View, client: &Client, given: &Fields) -> Result<Done> {
        let all = |ids: &[RunId]| ids.len() as u64;
        let count = match (self, Chosen::of(given)?) {
            (Self::Retry, Chosen::These(ids)) => client.retry_dead(&ids).await.map(|()| all(&ids)),
            (Self::Discard, Chosen::These(ids)) => {
                client.discard_dead(&ids).await.map(|()| all(&ids))
            }
            (Self::Retry, Chosen::Matching(filter)) => client.retry_dead_matching(&filter).await,
            (Self::Discard, Chosen::Matching(filter)) => {
                client.discard_dead_matching(&filter).await
            }
        };
        let done = if self == Self::Retry { "Retrying" } else { "Discarded" };
        Ok(format!("{done} {}.", counted(count?, "dead letter")).into())
    }
}
