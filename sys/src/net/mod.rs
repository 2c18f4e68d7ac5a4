//! Network interfaces, ports, and the paths between two hosts.

mod interface;
mod paths;
mod ports;

pub use interface::Interface;
pub use paths::{Endpoint, Paths};
pub use ports::PortRange;
