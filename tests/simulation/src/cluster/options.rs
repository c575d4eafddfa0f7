/// How to play a seed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether to keep a [trace](crate::Played::trace).
    pub trace: bool,
    /// What to break on purpose.
    pub sabotage: Option<Sabotage>,
}

/// A way for the store to betray the engine, which the checker must notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// It acknowledges claims that it does not keep, as a replica does that takes over too soon.
    ForgetClaims,
    /// It forgets who holds an exclusive key or a share of a limit.
    ForgetHolders,
    /// It tells nodes that they need never fence their runs, and yet reports silent ones dead.
    NeverFence,
    /// It shows the monitor a time at which nothing was overdue yet.
    ShowAnEarlierTime,
    /// It shows the monitor a time by which the nodes should have checked in and fired again.
    ShowALaterTime,
    /// It hides from a node which runs it has on record for that node.
    HideOwnClaims,
    /// It is ten times slower, when it is slow, than a lease can bear.
    Crawl,
    /// It lets a job that hangs have every slot.
    LiftMaxSlots,
}
