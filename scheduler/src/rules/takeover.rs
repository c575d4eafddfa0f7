//! When a silent node's runs are taken over, and so by when it must have ended them itself.

use std::time::Duration;

use crate::model::{JobOptions, Moment, Node, Run, Takeover};

const LONGEST_DEFAULT: Duration = Duration::from_secs(300);

pub(crate) fn terms(options: &JobOptions, next_fire: Option<Moment>) -> Takeover {
    match options.takeover_after {
        Some(wait) => Takeover::After(wait),
        None if options.reruns() => Takeover::ByAge,
        None => Takeover::ByNextFire(next_fire),
    }
}

/// How long after a node's last check-in peers take this run over.
pub(crate) fn window(run: &Run, checked_in: Moment, lease: Duration) -> Duration {
    let wanted = match run.takeover {
        Takeover::After(wait) => wait,
        Takeover::ByAge => checked_in.since(run.started).min(LONGEST_DEFAULT),
        Takeover::ByNextFire(next) => {
            next.map_or(LONGEST_DEFAULT, |next| next.since(checked_in).min(LONGEST_DEFAULT))
        }
    };
    wanted.max(lease)
}

/// Since when a node has seen the store's clock keep pace.
#[derive(Clone, Copy)]
pub(crate) enum Steady {
    SinceStart(Moment),
    SinceJump(Moment),
}

/// When a silent peer's run is taken over. No jump of the store's clock may shorten the time that
/// the peer is counting on, and there may have been one just before this node started.
pub(crate) fn due(run: &Run, peer: &Node, clock: Steady) -> Moment {
    let window = window(run, peer.misread.unwrap_or(peer.checked_in), peer.lease);
    let watched = match clock {
        Steady::SinceJump(jump) => jump + window,
        // With no bound, nodes that are restarted daily might never live to take a run over.
        Steady::SinceStart(start) => start + window.min(LONGEST_DEFAULT),
    };
    watched.max(peer.checked_in + window)
}

/// How long before its takeover a run is cancelled: 2 s, or less where the lease is short.
pub(crate) fn cancel_margin(lease: Duration) -> Duration {
    Duration::from_secs(2).min(lease / 4)
}

/// How long before its takeover a run is dropped.
pub(crate) fn kill_margin(lease: Duration) -> Duration {
    cancel_margin(lease) / 2
}

/// Whether the store's clock kept pace with a monotonic one over the same stretch. `doubt` is how
/// long the calls took that read it.
pub(crate) fn kept_pace(
    from: Moment,
    to: Moment,
    elapsed: Duration,
    doubt: Duration,
    lease: Duration,
) -> bool {
    let expected = from + elapsed;
    to.since(expected).max(expected.since(to)) <= doubt + kill_margin(lease) / 2
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Cause, Firing};

    fn seconds(takeover: Takeover, age: u64) -> u64 {
        let started = Moment::default();
        let (node, fire) = (uuid::Uuid::nil(), Firing::new(Cause::Schedule, started));
        let run = Run {
            number: 1,
            node,
            fire,
            started,
            takeover,
            gates: Vec::new(),
            awaited: false,
            stop: None,
        };
        window(&run, started + Duration::from_secs(age), Duration::from_secs(15)).as_secs()
    }

    #[test]
    fn the_default_wait_grows_with_what_is_at_stake() {
        assert_eq!([0, 100, 9999].map(|age| seconds(Takeover::ByAge, age)), [15, 100, 300]);
        let next = Takeover::ByNextFire(Some(Moment::default() + Duration::from_secs(400)));
        assert_eq!([0, 300, 399].map(|age| seconds(next, age)), [300, 100, 15]);
        assert_eq!(seconds(Takeover::ByNextFire(None), 0), 300);
        assert_eq!(seconds(Takeover::After(Duration::from_secs(3600)), 0), 3600);
    }
}
