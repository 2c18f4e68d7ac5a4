//! Reaching a window by messages.
//!
//! Each operation is an order to the target's server, which carries out one origin's orders in turn. Orders
//! that nobody waits for travel together with the next that somebody does. The data of a get or of a long put
//! is a message of its own, straight between the two buffers, so it takes the transport's bulk path.

mod message;
mod order;
mod origin;
mod pieces;
mod server;

pub use message::packed;
pub use origin::Origin;
pub use server::{Guard, Registration, Server};
