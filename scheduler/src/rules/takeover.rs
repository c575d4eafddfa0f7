//! When a silent node's runs are taken over, and so by when it must have ended them itself.

use std::time::Duration;

use crate::model::{JobOptions, Moment, Node, Run, Silence, Takeover};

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
    let age = checked_in.since(run.started);
    let wanted = match run.takeover {
        Takeover::After(wait) => wait,
        Takeover::ByAge => age.min(LONGEST_DEFAULT),
        Takeover::ByNextFire(next) => next
            .map_or(LONGEST_DEFAULT, |next| next.since(checked_in).max(age).min(LONGEST_DEFAULT)),
    };
    wanted.max(lease)
}

/// How long a peer has certainly been silent, for a node that has seen the store's clock keep pace
/// since `steady_since`. The clock may have jumped before that, so earlier time counts only as far
/// as other nodes have measured it. Nodes that are often restarted thus add up a long wait.
pub(crate) fn silence(peer: &Node, steady_since: Moment, now: Moment) -> Silence {
    let watched = |from: Moment| now.since(from.max(steady_since));
    let carried =
        peer.gone.and_then(|gone| gone.silence).map(|it| it.length + watched(it.measured_at));
    Silence { length: watched(peer.checked_in).max(carried.unwrap_or_default()), measured_at: now }
}

/// How much longer a peer must be silent before this run of it is taken over.
pub(crate) fn time_left(run: &Run, peer: &Node, silent_for: Duration) -> Duration {
    window(run, peer.misread.unwrap_or(peer.checked_in), peer.lease).saturating_sub(silent_for)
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
    use crate::model::{Cause, Firing, Gone};
    use crate::rules::samples::{self, second};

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
        assert_eq!([0, 300, 399].map(|age| seconds(next, age)), [300, 300, 300]);
        let soon = Takeover::ByNextFire(Some(Moment::default() + Duration::from_secs(10)));
        assert_eq!([0, 25].map(|age| seconds(soon, age)), [15, 25]);
        assert_eq!(seconds(Takeover::ByNextFire(None), 0), 300);
        assert_eq!(seconds(Takeover::After(Duration::from_secs(3600)), 0), 3600);
    }

    #[test]
    fn a_new_node_counts_only_the_silence_that_some_node_has_watched() {
        // The clock has jumped a day ahead, just before the first watcher started.
        let (mut peer, day) = (samples::node(1), 86_400);
        let first = silence(&peer, second(day), second(day + 400));
        assert_eq!(first.length.as_secs(), 400);

        peer.gone = Some(Gone { silence: Some(first), ..Gone::new(second(day), false) });
        let successor = silence(&peer, second(3 * day), second(3 * day + 100));
        assert_eq!(successor.length.as_secs(), 500);
        assert_eq!(silence(&peer, second(day + 1), second(day + 450)).length.as_secs(), 450);
    }
}
