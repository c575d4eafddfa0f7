//! What happens when.

use fastrand::Rng;

use super::node::Signal;
use super::process::Millis;
use super::theme::Theme;
use super::workload::{SET_UP, Workload, one_in, pick};
use crate::history::FaultKind;

/// When the last fault has begun.
pub(super) const STORM: Millis = 45_000;

/// A `seat` is the place of one node, which a supervisor fills again when the node has gone.
#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Start {
        seat: usize,
    },
    SetUp,
    /// A fault that strikes now, or after so many more steps of the node's calls to the store.
    Fault {
        seat: usize,
        kind: FaultKind,
        length: Millis,
        fuse: Option<u32>,
    },
    Thaw {
        host: usize,
    },
    Signal {
        seat: usize,
        signal: Signal,
    },
    /// Nodes that start from now on are of this release.
    Release(usize),
    /// Commits are in doubt for a while, for the operator or for a node.
    Lossy {
        seat: Option<usize>,
        length: Millis,
    },
    Outage {
        length: Millis,
    },
    /// A replica that is `lag` behind takes the store's place, after an outage.
    Failover {
        lag: Millis,
        length: Millis,
    },
    SlowStore {
        round_trip: Millis,
        length: Millis,
    },
    ClockStep {
        micros: i64,
    },
    Reanchor,
    Act,
    /// The monitor asks whether all is well.
    Monitor,
    /// Time to see whether the cluster is ready for the next phase.
    Look,
}

pub(super) fn write(rng: &mut Rng, workload: &Workload) -> Vec<(Millis, Event)> {
    let mut script = vec![(0, Event::SetUp), (SET_UP, Event::Monitor), (STORM, Event::Look)];
    script.extend((0..workload.nodes).map(|seat| (500, Event::Start { seat })));
    // Things go wrong most readily just as fires fall due.
    let moment = |rng: &mut Rng| match rng.bool() {
        true => rng.u64(SET_UP..STORM),
        false => {
            rng.u64(1..STORM / 5000) * 5000 + rng.u64(..12 * workload.latency)
                - 6 * workload.latency
        }
    };
    let slow_store = |rng: &mut Rng, length| Event::SlowStore {
        round_trip: pick(rng, &[300, 700, 1000]),
        length,
    };
    match workload.theme {
        Theme::Storm | Theme::StormWithHangs => {}
        Theme::OnlyHangs => return script,
        Theme::OnlySlowStore => {
            let length = rng.u64(15_000..STORM);
            script.push((rng.u64(SET_UP..STORM / 2), slow_store(rng, length)));
            return script;
        }
        Theme::Forgetting => {
            for _ in 0..rng.u8(1..4) {
                let longest = pick(rng, &[50, 1000, 12_000]);
                let (lag, length) = (rng.u64(1..=longest), rng.u64(1..3000));
                script.push((
                    (moment(rng) + rng.u64(..=lag / 2)).min(STORM - 1),
                    Event::Failover { lag, length },
                ));
            }
        }
    }
    let may_step = workload.excursion.is_none() && workload.theme != Theme::Forgetting;
    for _ in 0..rng.u8(..9) {
        script.push((moment(rng), Event::Act));
    }
    for _ in 0..rng.u8(1..8) {
        let (at, seat) = (moment(rng), rng.usize(..workload.nodes));
        let length = match rng.u8(..3) {
            0 => rng.u64(300..6000),
            1 => 2 * workload.check_in + rng.u64(..8000) - 6000,
            _ => rng.u64(6000..35_000),
        };
        let fuse = rng.bool().then(|| rng.u32(..12));
        let fault = |kind| Event::Fault { seat, kind, length, fuse };
        let release = rng.usize(..2);
        let event = match rng.u8(..19) {
            0..3 => fault(FaultKind::Crash),
            3..5 => fault(FaultKind::Freeze),
            5..8 if !workload.one_host => fault(FaultKind::Partition),
            8 if !workload.one_host => fault(FaultKind::LostNotifications),
            9 => fault(FaultKind::Slowness),
            10 | 11 if !workload.one_host => {
                Event::Lossy { seat: (!one_in(rng, 3)).then_some(seat), length }
            }
            12 => Event::Outage { length: length / 2 },
            13 if may_step && one_in(rng, 2) => {
                Event::ClockStep { micros: pick(rng, &[1, 1, -1]) * rng.i64(100_000..20_000_000) }
            }
            14 | 15 => Event::Signal { seat, signal: Signal::Reload(release) },
            16 if !workload.one_host => {
                // The partition strikes within the reload's calls to the store.
                let (kind, fuse) = (FaultKind::Partition, Some(rng.u32(..20)));
                script.push((at, Event::Fault { seat, kind, length, fuse }));
                Event::Signal { seat, signal: Signal::Reload(release) }
            }
            17 if one_in(rng, 2) => slow_store(rng, length),
            _ => {
                script.push((at, Event::Release(release)));
                Event::Signal {
                    seat,
                    signal: pick(rng, &[Signal::Stop, Signal::Stop, Signal::Abort]),
                }
            }
        };
        script.push((at, event));
    }
    if let Some(excursion) = workload.excursion {
        let (from, micros) = (rng.u64(SET_UP..STORM / 2), excursion as i64 * 1000);
        let until = from + rng.u64(1000..STORM / 2 - 6000);
        script.push((from, Event::ClockStep { micros }));
        script.push((until, Event::ClockStep { micros: -micros }));
        script.push((until + rng.u64(1500..6000), Event::Reanchor));
    }
    script
}
