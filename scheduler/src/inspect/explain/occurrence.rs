//! What became of one instant.

use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::Timestamp;

use crate::error::Result;
use crate::inspect::{Fate, Occurrence, RunInfo, WaitingStart, history, runs, standing};
use crate::model::{HistoryRecord, Moment, RecordId, StoredTrigger};
use crate::repository::Txn;
use crate::rules::history::{Why, paused_by};
use crate::rules::{WorkingSet, pause, triggers};
use crate::schedule::Timetable;

pub(super) struct Question<'a> {
    pub job: &'a RecordId,
    pub triggers: &'a [RecordId],
    /// Whether every record of the job counts, or only those of the one trigger.
    pub whole_job: bool,
}

impl Question<'_> {
    pub async fn answer(
        &self,
        txn: &mut Txn<'_>,
        at: Moment,
        running: &[RunInfo],
        waiting: &[WaitingStart],
    ) -> Result<Occurrence> {
        let whole_second = at.micros() % 1_000_000 == 0;
        let asked = at..=if whole_second { at + Duration::from_secs(1) - Moment::TICK } else { at };
        let mut answer = self.by_schedule(&txn.records, &asked);
        let is_occurrence =
            !matches!(answer.fate, Fate::NotScheduled | Fate::Excluded | Fate::Moved);
        let at = Moment::from(answer.at);
        let span = if asked.contains(&at) { asked } else { at..=at };
        if txn.records.now < at {
            return Ok(Occurrence { reason: None, ..answer });
        }
        let belongs = |run: &RunInfo| {
            let is_ours = |id: &RecordId| run.trigger.as_deref() == Some(&id.key);
            let covered = run.stretch.is_some_and(|it| (it.first..=it.last).contains(&at.into()));
            (self.whole_job || self.triggers.iter().any(is_ours))
                && (span.contains(&run.scheduled_at.into()) || covered && is_occurrence)
        };
        let may_belong = |record: &HistoryRecord| {
            record.scheduled >= *span.start() && belongs(&runs::past_info(record))
        };
        let recorded = history::of_fire(txn, &self.job.key, *span.start(), may_belong).await?;
        answer.runs = recorded.iter().map(runs::past_info).collect();
        answer.runs.extend(running.iter().filter(|run| belongs(run)).cloned());
        answer.runs.dedup_by_key(|run| run.id.number);
        let is_owed = |start: &WaitingStart| match start.until {
            Some(until) => is_occurrence && (start.scheduled_at..=until).contains(&answer.at),
            None => span.contains(&start.scheduled_at.into()),
        };
        if answer.runs.iter().any(|run| run.started_at.is_some()) {
            answer.fate = Fate::Ran;
            // The calendar may have been edited since.
            answer.nominal = answer.runs.iter().find_map(|run| run.nominal_at);
        } else if waiting.iter().any(is_owed) {
            answer.fate = Fate::Waiting;
        } else if !answer.runs.is_empty() {
            answer.fate = Fate::Dropped;
            answer.reason = answer.runs.first().and_then(|run| run.error.clone());
        }
        answer.reason.take_if(|_| answer.fate != Fate::Dropped);
        Ok(answer)
    }

    /// What the schedules say without history: of several, the one that says most.
    fn by_schedule(&self, records: &WorkingSet, asked: &RangeInclusive<Moment>) -> Occurrence {
        let answers = self.triggers.iter().filter_map(|id| {
            let trigger = records.trigger(id)?;
            let table = trigger.spec.timing.table(&id.key, &records.cluster.calendars).ok()?;
            Some(of_trigger(records, id, trigger, &table, asked))
        });
        let best = answers.min_by_key(|it| match it.fate {
            Fate::Excluded | Fate::Moved => 1,
            Fate::NotScheduled => 2,
            Fate::BeforeSchedule => 3,
            _ => 0,
        });
        best.unwrap_or_else(|| plain(*asked.start(), Fate::NotScheduled))
    }
}

fn plain(at: Moment, fate: Fate) -> Occurrence {
    Occurrence {
        at: at.into(),
        fate,
        runs: Vec::new(),
        reason: None,
        calendar: None,
        moved_to: None,
        nominal: None,
        previous: None,
        following: None,
    }
}

fn of_trigger(
    records: &WorkingSet,
    id: &RecordId,
    StoredTrigger { spec, state }: &StoredTrigger,
    table: &Timetable,
    asked: &RangeInclusive<Moment>,
) -> Occurrence {
    let (at, before) = (*asked.start(), *asked.start() - Moment::TICK);
    let scheduled = table.next_after(state.cursor(), before.into());
    let due = table.next_after(state.cursor(), table.due_through(before.into()));
    let within = |instant: Timestamp| asked.contains(&instant.into());
    let found = scheduled.filter(|&it| within(it)).or(due.filter(|&it| within(table.due(it))));
    let Some(found) = found.map(Moment::from) else {
        let excluded = table.excluded_after(state.cursor(), before.into());
        if let Some((beat, moved_to)) = excluded.filter(|&(beat, _)| within(beat)) {
            let name = spec.timing.calendar.as_deref().unwrap_or_default();
            let calendar = records.cluster.calendars.excluded_by(name, beat).map(String::from);
            let fate = if moved_to.is_some() { Fate::Moved } else { Fate::Excluded };
            return Occurrence { calendar, moved_to, ..plain(beat.into(), fate) };
        } else if *asked.end() < state.since {
            return plain(at, Fate::BeforeSchedule);
        }
        let first = table.rewind(state.cursor(), state.since.into());
        let previous = table.skip_through(first, at.into()).1.map(|stretch| stretch.last);
        return Occurrence { previous, following: scheduled, ..plain(at, Fate::NotScheduled) };
    };
    let unhandled = state.next().is_some_and(|next| next <= found);
    let owed = records.subject(id).is_some_and(|subject| {
        let waits = match standing::outlook(subject, table, records) {
            Some(outlook) => outlook.cursor.next().is_some_and(|next| next <= found.into()),
            None => pause::holding(subject, &records.cluster, records.now).is_some(),
        };
        waits && triggers::not_owed(subject, table.due(found.into()).into(), records).is_none()
    });
    let fate = if records.now < table.due(found.into()).into() {
        if table.was_handled_elsewhere(state.cursor(), found.into()) {
            Fate::Moved
        } else if state.is_finished() {
            Fate::NotScheduled
        } else {
            Fate::Coming
        }
    } else if unhandled {
        if owed || spec.timing.is_one_shot() { Fate::Waiting } else { Fate::Dropped }
    } else if found < state.since {
        Fate::BeforeSchedule
    } else {
        Fate::NoRecord
    };
    let reason = why_dropped(records, id, table.due(found.into()).into());
    Occurrence {
        nominal: table.nominal(state.cursor(), found.into()),
        reason,
        ..plain(found, fate)
    }
}

/// What history will say of an occurrence, once a node has dropped it.
fn why_dropped(records: &WorkingSet, id: &RecordId, due: Moment) -> Option<String> {
    let subject = records.subject(id)?;
    let why = match triggers::not_owed(subject, due, records) {
        Some((_, why)) => why,
        None => subject.trigger?.1.state.orphaned.then_some(Why::Orphaned)?,
    };
    let pause = pause::throughout(subject, &records.cluster, due, due);
    Some(pause.filter(|_| why == Why::Paused).map_or_else(|| why.words().into(), paused_by))
}
