//! The algorithms over point-to-point messages. Each is an `async fn` that serves every form of call,
//! and returns once its transfers are complete.
//!
//! In the comments, *p* is the number of ranks and *n* the length of the whole vector.

pub mod allgather;
pub mod alltoall;
pub mod barrier;
pub mod bcast;
mod binomial;
pub mod gather;
mod halving;
pub mod inter;
pub mod reduce;
pub mod scan;
