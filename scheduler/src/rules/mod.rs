//! Every rule, as a pure function of state and a given `now`.

pub(crate) mod misfire;
