//! What sort of trouble a seed is about.

use fastrand::Rng;

/// Some promises can be judged only if nothing else goes wrong, so a few seeds have no storm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Theme {
    Storm,
    /// A storm in which the store also fails over to replicas that are behind.
    Forgetting,
    /// A storm in which a job and a hook also hang.
    StormWithHangs,
    OnlyHangs,
    OnlySlowStore,
}

impl Theme {
    pub fn pick(rng: &mut Rng) -> Self {
        match rng.u8(..32) {
            0..6 => Self::Forgetting,
            6 | 7 => Self::StormWithHangs,
            8 => Self::OnlyHangs,
            9 | 10 => Self::OnlySlowStore,
            _ => Self::Storm,
        }
    }

    pub fn has_hangs(self) -> bool {
        matches!(self, Self::StormWithHangs | Self::OnlyHangs)
    }
}
