//! Listing calendars, limits, pauses, queues and what operators did.

use campanile::inspect::{
    ActionInfo, CalendarInfo, LimitInfo, PauseInfo, QueueInfo, WallClock, rough_duration,
};

use super::listing::Row;
use super::words;
use crate::error::Result;
use crate::operate::session::Session;
use crate::operate::view::{BAD, Cell, Column, PLAIN, TimeColumns};

impl Row for CalendarInfo {
    const PLURAL: &str = "calendars";

    fn columns(_: &WallClock) -> Vec<Column> {
        let declarer = Column::new("DECLARED BY").spare(1);
        vec![Column::new("CALENDAR"), declarer, Column::new("RULE").prose()]
    }

    fn cells(&self, _: &WallClock) -> Vec<Cell> {
        let rule = Cell::new(self.problem.as_ref().unwrap_or(&self.summary));
        vec![Cell::new(&self.name), Cell::maybe(self.declared_by.first()), rule]
    }
}

pub(crate) async fn show_calendar(cx: &mut Session, name: &str) -> Result {
    let calendar = cx.client.calendar(name).await?;
    cx.show(&calendar, |it, _, fields| {
        let declarers = &it.declared_by;
        fields
            .text("Calendar", &it.name)
            .maybe("Description", it.calendar.as_ref().and_then(|it| it.description.as_ref()))
            .maybe("Problem", it.problem.as_ref())
            .text("Rule", &it.summary)
            .list("Definition", words::options(&it.calendar))
            .text("Declared by", declarers.join(", "));
    })
}

impl Row for LimitInfo {
    const PLURAL: &str = "limits";

    fn columns(_: &WallClock) -> Vec<Column> {
        let [running, cluster, per_node, rate] =
            ["RUNNING", "CLUSTER", "PER NODE", "RATE"].map(|title| Column::new(title).right());
        let [scope, fair, declarer] = ["LIMIT ON", "FAIR", "DECLARED BY"].map(Column::new);
        vec![scope, running, cluster, per_node, rate, fair, declarer]
    }

    fn cells(&self, _: &WallClock) -> Vec<Cell> {
        vec![
            Cell::new(&self.group),
            Cell::new(self.running),
            Cell::maybe(self.limit.cluster),
            Cell::maybe(self.limit.per_node),
            Cell::maybe(self.limit.rate),
            Cell::maybe(self.limit.fair.then_some("yes")),
            Cell::maybe(self.declared_by.as_ref()),
        ]
    }
}

impl Row for PauseInfo {
    const PLURAL: &str = "pauses";

    fn columns(clock: &WallClock) -> Vec<Column> {
        let ([since, age], [until, distance]) = (clock.columns("SINCE"), clock.columns("UNTIL"));
        vec![
            Column::new("PAUSED"),
            since.spare(3),
            age,
            until.spare(2),
            distance,
            Column::new("BY").spare(1),
            Column::new("REASON").prose(),
        ]
    }

    fn cells(&self, clock: &WallClock) -> Vec<Cell> {
        let ([since, age], [until, left]) =
            (clock.cells(Some(self.since)), clock.cells(self.until));
        let (by, reason) = (Cell::maybe(self.by.as_ref()), Cell::summary(self.reason.as_deref()));
        vec![Cell::new(&self.scope), since, age, until, left, by, reason]
    }
}

impl Row for QueueInfo {
    const PLURAL: &str = "work in line";

    fn columns(_: &WallClock) -> Vec<Column> {
        let names = ["KIND", "LANE", "TAG"].map(Column::new);
        let figures = ["DUE", "OLDEST", "LATER", "NODES"].map(|title| Column::new(title).right());
        names.into_iter().chain(figures).chain([Column::new("WAITS FOR").prose()]).collect()
    }

    fn cells(&self, _: &WallClock) -> Vec<Cell> {
        vec![
            Cell::new(&self.kind),
            Cell::new(self.lane),
            Cell::maybe(self.tag.as_ref()),
            Cell::new(self.due),
            Cell::maybe(self.oldest_age.map(|age| rough_duration(age.0))),
            Cell::new(self.later),
            Cell::new(self.nodes).styled(if self.nodes == 0 { BAD } else { PLAIN }),
            Cell::maybe(Some(self.waits_for.join(", ")).filter(|all| !all.is_empty())),
        ]
    }
}

impl Row for ActionInfo {
    const PLURAL: &str = "actions";

    fn columns(clock: &WallClock) -> Vec<Column> {
        let [at, age] = clock.columns("TIME");
        let note = Column::new("NOTE").prose().spare(1);
        vec![at, age.spare(2), Column::new("BY"), Column::new("ACTION").prose(), note]
    }

    fn cells(&self, clock: &WallClock) -> Vec<Cell> {
        let [at, age] = clock.cells(Some(self.at));
        let action = Cell::new(format!("{} {}", self.verb, self.subject));
        vec![at, age, Cell::maybe(self.by.as_ref()), action, Cell::summary(self.note.as_deref())]
    }
}
