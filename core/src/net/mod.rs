//! What transports over IP share: which interfaces to use, which ports, and how to reach a peer.
//!
//! A transport parses a [`Selector`] when it opens. When it starts, it binds a port of its
//! [`PortRange`] on the selected [`Interface`]s and publishes an [`Endpoint`] for each. From its own
//! endpoints and a peer's, [`Paths`] says which addresses to try.

mod interface;
mod paths;
mod ports;

pub use interface::{Interface, Selector};
pub use paths::{Endpoint, Paths};
pub use ports::PortRange;
