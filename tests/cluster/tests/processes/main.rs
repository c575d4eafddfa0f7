//! The promises, on real processes and real databases.
//!
//! Each test ends in [`Cluster::verify`](rig::Cluster::verify), which waits until every trigger
//! fires again and then holds all that ran to the simulation's checker. What a test asserts beyond
//! that is its own point. None asserts how long something takes.

mod failover;
mod firing;
mod kills;
mod leases;
mod network;
mod rig;
mod servers;
mod torture;
