use super::enqueue::Enqueue;
use crate::error::{Noun, Problem};
use crate::model::key::name_fault;
use crate::model::{Key, Predecessor, RecordId, TieTerms};

/// A named set of jobs, to [store](crate::Client::enqueue_batch) in one step and then to follow,
/// watch, pause, cancel or retry as one thing.
///
/// It ends when it is closed and none of its members waits or runs. It has succeeded if they all
/// have, as is true of an empty one.
///
/// ```
/// # use campanile::{Batch, Job};
/// # #[derive(serde::Serialize, serde::Deserialize)]
/// # struct Invoice { tenant: u64 }
/// # impl Job for Invoice { const KIND: &str = "invoice"; }
/// # #[derive(serde::Serialize, serde::Deserialize)]
/// # struct Summary;
/// # impl Job for Summary { const KIND: &str = "summary"; }
/// let invoices = Batch::new("invoices-2027-03")
///     .jobs((1..=5000).map(|tenant| Invoice { tenant }))
///     .on_success(Summary);
/// ```
#[derive(Clone, Debug)]
pub struct Batch {
    pub(crate) name: Key,
    pub(crate) members: Vec<Enqueue>,
    pub(crate) followers: Vec<Enqueue>,
    pub(crate) open: bool,
    pub(crate) ties: TieTerms,
}

impl Batch {
    /// A batch without members. Its name is taken until a week after it has succeeded or been
    /// cancelled, so put a date or an id in it.
    pub fn new(name: &str) -> Self {
        let (members, followers, ties) = Default::default();
        Self { name: name.into(), members, followers, open: false, ties }
    }

    /// Adds a member.
    #[must_use]
    pub fn job(self, job: impl Into<Enqueue>) -> Self {
        self.jobs([job])
    }

    /// Adds members.
    #[must_use]
    pub fn jobs(mut self, jobs: impl IntoIterator<Item = impl Into<Enqueue>>) -> Self {
        let member = |job| Enqueue::join(job, self.name.clone());
        self.members.extend(jobs.into_iter().map(Into::into).map(member));
        self
    }

    /// Keeps it from ending until it is [closed](crate::Client::close_batch), so that it can be
    /// [filled](Enqueue::in_batch) in parts. Members start meanwhile.
    #[must_use]
    pub fn open(self) -> Self {
        Self { open: true, ..self }
    }

    /// Stores a job with it that [follows its success](Enqueue::after_batch).
    #[must_use]
    pub fn on_success(mut self, job: impl Into<Enqueue>) -> Self {
        self.followers.push(job.into().after_batch(&*self.name));
        self
    }

    /// Stores a job with it that [follows its end](Enqueue::after_batch_end), however it went.
    #[must_use]
    pub fn on_end(mut self, job: impl Into<Enqueue>) -> Self {
        self.followers.push(job.into().after_batch_end(&*self.name));
        self
    }

    /// Makes it a member of another batch, which must not have ended.
    #[must_use]
    pub fn part_of(mut self, batch: impl AsRef<str>) -> Self {
        self.ties.batch = Some(batch.as_ref().into());
        self
    }

    /// Holds its members back until this enqueued job has succeeded, like [`Enqueue::after`].
    #[must_use]
    pub fn after(self, job: impl AsRef<str>) -> Self {
        self.follow(RecordId::enqueued(job.as_ref()), false)
    }

    /// Holds its members back until this batch has succeeded, like [`Enqueue::after_batch`].
    #[must_use]
    pub fn after_batch(self, batch: impl AsRef<str>) -> Self {
        self.follow(RecordId::batch(batch.as_ref()), false)
    }

    /// Holds its members back until this batch has ended, like [`Enqueue::after_batch_end`].
    #[must_use]
    pub fn after_batch_end(self, batch: impl AsRef<str>) -> Self {
        self.follow(RecordId::batch(batch.as_ref()), true)
    }

    fn follow(mut self, id: RecordId, any_end: bool) -> Self {
        self.ties.predecessors.push(Predecessor { id, any_end });
        self
    }

    pub(crate) fn problems(&self) -> Vec<Problem> {
        let own = RecordId::batch(self.name.clone());
        let faults = [
            name_fault(&self.name).map(|fault| format!("the name {fault}")),
            Enqueue::ties_fault(&self.ties),
            self.ties.ids().any(|id| id == own).then(|| "it cannot wait for itself".into()),
        ];
        faults.into_iter().flatten().map(|it| Problem::new(Noun::Batch, &self.name, it)).collect()
    }
}
