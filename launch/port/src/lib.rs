//! The channel over which two jobs that connect first meet. They swap their transports' addresses on
//! it, and those hold keys, so it is encrypted. Every call here blocks.

#![forbid(unsafe_code)]

mod channel;
mod liveness;
mod port;
mod socket;

pub use channel::Channel;
pub use liveness::LivenessMonitor;
pub use port::{Port, connect};
