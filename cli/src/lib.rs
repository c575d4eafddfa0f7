//! The campanile daemon and operator commands.
