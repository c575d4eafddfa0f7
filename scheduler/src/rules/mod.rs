//! Every rule, as a pure function of state and a given `now`.
