//! Retrying and discarding dead letters: some by id, or all that match.

use std::collections::BTreeSet;

use campanile::inspect::DeadFilter;
use campanile::{Client, Error, RunId};

use super::action::{Action, Done, Preview, Question, field};
use crate::address::Fields;
use crate::dashboard::clock::counted;
use crate::dashboard::view::View;
use crate::limits;
use crate::problem::{Problem, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Settle {
    Retry,
    Discard,
}

enum Chosen {
    /// Those that were ticked and are still there, and how many are not.
    These {
        ids: Vec<RunId>,
        gone: usize,
    },
    Matching(DeadFilter),
}

impl Chosen {
    async fn of(client: &Client, given: &Fields) -> Result<Self> {
        // `until` is when the page was drawn, which spares those that its viewer has not seen.
        if ["until", "job", "batch"].iter().any(|name| given.get(name).is_some()) {
            let until = given.get("until").map(|_| field(given, "until")).transpose()?;
            let kind = given.get("kind").map(str::trim).filter(|kind| !kind.is_empty());
            let filter =
                DeadFilter::default().job(given.get("job")).kind(kind).batch(given.get("batch"));
            return Ok(Self::Matching(filter.search(given.get("search")).until(until)));
        }
        let ticked: Result<BTreeSet<RunId>, _> = given.all("id").map(str::parse).collect();
        let ticked = ticked.map_err(Problem::invalid)?;
        if !(1..=limits::LETTERS).contains(&ticked.len()) {
            let most = limits::LETTERS;
            return Err(Problem::invalid(format!("tick from 1 to {most} dead letters first")));
        }
        let (mut ids, mut gone) = (Vec::new(), 0);
        for id in ticked {
            match client.dead_letter(&id).await {
                Err(Error::NotFound { .. }) => gone += 1,
                found => ids.push(found?.id),
            }
        }
        Ok(Self::These { ids, gone })
    }

    /// What a person must know about the choice, as a sentence.
    fn remark(&self) -> Option<String> {
        match self {
            Self::These { gone: 0, .. } => None,
            Self::These { gone, .. } => Some(format!(
                "This leaves out {} that someone has retried or discarded meanwhile.",
                counted(gone, "dead letter")
            )),
            Self::Matching(DeadFilter { job, kind, batch, search, .. }) => {
                let terms = [
                    ("the job", job),
                    ("the kind", kind),
                    ("the batch", batch),
                    ("the search", search),
                ];
                let term = |(name, text): (_, &Option<String>)| {
                    Some(format!("{name} {:?}", text.as_ref()?))
                };
                Some(match Vec::from_iter(terms.into_iter().filter_map(term)).join(" and ") {
                    terms if terms.is_empty() => {
                        "No search narrows this: it takes them all.".into()
                    }
                    terms => format!("These are all that match {terms}, on any page."),
                })
            }
        }
    }
}

impl Action for Settle {
    async fn ask(self, cx: &View, given: &Fields) -> Result<Question> {
        let chosen = Chosen::of(&cx.app.client, given).await?;
        let count = match &chosen {
            Chosen::These { ids, .. } => ids.len() as u64,
            Chosen::Matching(filter) => cx.app.client.count_dead(filter).await?,
        };
        let (button, consequence) = match self {
            Self::Retry => (
                "Retry",
                "Each gets a fresh set of attempts, under the same idempotency key. While a pause covers it, it waits.",
            ),
            Self::Discard => ("Discard", "The work will not be done. This cannot be undone."),
        };
        Ok(Question {
            title: format!("{button} {}?", counted(count, "dead letter")),
            consequence,
            button,
            is_grave: self == Self::Discard,
            subject: &["id", "job", "kind", "batch", "search", "until"],
            preview: chosen.remark().map(|summary| Ok(Preview { summary, ..Preview::default() })),
            ..Question::default()
        })
    }

    async fn perform(self, _: &View, client: &Client, given: &Fields) -> Result<Done> {
        let all = |ids: &[RunId]| ids.len() as u64;
        let chosen = Chosen::of(client, given).await?;
        let count = match (self, &chosen) {
            (Self::Retry, Chosen::These { ids, .. }) => {
                client.retry_dead(ids).await.map(|()| all(ids))
            }
            (Self::Discard, Chosen::These { ids, .. }) => {
                client.discard_dead(ids).await.map(|()| all(ids))
            }
            (Self::Retry, Chosen::Matching(filter)) => client.retry_dead_matching(filter).await,
            (Self::Discard, Chosen::Matching(filter)) => client.discard_dead_matching(filter).await,
        };
        let done = if self == Self::Retry { "Retrying" } else { "Discarded" };
        let done = format!("{done} {}.", counted(count?, "dead letter"));
        Ok(match chosen.remark().filter(|_| matches!(chosen, Chosen::These { .. })) {
            Some(remark) => Done::warning(format!("{done} {remark}")),
            None => done.into(),
        })
    }
}
