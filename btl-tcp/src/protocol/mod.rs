//! The protocol, as state machines that do no I/O and read no clock.
//!
//! Two processes share a [`Session`], which outlives any connection. A connection that has passed
//! the [`handshake`] is a *link*, and fills one of the session's numbered *lanes*.
//!
//! Frames travel on lane 0, and stay in the sender's journal until they are acknowledged. A new link
//! starts with all that the journal holds, and the receiver skips what it has seen.
//!
//! Bulk data is pulled. The receiver asks for a range on the link where it wants the answer, and if
//! that link is lost it asks for the rest on another. The sender keeps no copy, because an offer
//! stands until all of it has arrived.

mod bulk;
pub mod handshake;
mod inbound;
mod journal;
mod outbound;
mod pool;
mod record;
mod session;
#[cfg(test)]
mod tests;

pub use pool::{Block, Pool};
pub use record::{MAX_FRAME, Violation};
pub use session::{Fault, Session, Sink};

/// The lane that carries frames. The others carry only bulk data.
pub const MAIN_LANE: usize = 0;

/// The most lanes between two processes.
pub const MAX_LANES: usize = 16;
