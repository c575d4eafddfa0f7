//! Time zones: their data, their names, and what this machine says of them.

mod advice;
mod data;
mod named;
mod newer;
mod system;

pub(super) use self::named::Period;
pub use self::named::Zone;
pub(crate) use self::newer::{NewerZoneData, Shift};
