//! Which processes may reach each other's memory.

use std::collections::HashSet;
use std::io;

use ferry_core::{Host, PeerId};
pub use ferry_sys::remote::Remote;

use crate::address::Address;

/// The peers that have been let in, or refused for being of another job.
#[derive(Default)]
pub struct Tracer(HashSet<PeerId>);

impl Tracer {
    pub fn admit(&mut self, host: Host, peer: PeerId, address: &Address) {
        if self.0.insert(peer) && host.peer(peer).name.job == host.peer(host.me()).name.job {
            ferry_sys::remote::admit(address.handle().pid());
        }
    }
}

pub fn verify(address: &Address) -> io::Result<Remote> {
    Remote::verify(address.handle().pid(), address.proof, &address.inbox)
}
