//! What a process publishes to its peers.

use ferry_core::{Host, PeerId};
use ferry_sys::segment::Handle;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// How to reach a process. Only its own host reads it, so the byte order is the host's.
#[derive(Clone, Copy, FromBytes, Immutable, IntoBytes)]
#[repr(C)]
pub struct Address {
    version: u64,
    pub inbox: [u8; Handle::LEN],
    pub bell: u64,
    /// Where the process keeps a private copy of `inbox`, by which to tell that a PID is its own.
    pub proof: u64,
    network_namespace: u64,
}

impl Address {
    /// Changes with anything that two processes share.
    const VERSION: u64 = 2;

    /// `inbox` is the proof, so it stays where it is.
    pub fn new(inbox: &[u8; Handle::LEN], bell: u64) -> Self {
        let network_namespace = ferry_sys::machine::network_namespace();
        Self { version: Self::VERSION, inbox: *inbox, bell, proof: inbox.as_ptr() as u64, network_namespace }
    }

    /// The address of `peer`, for which this transport was chosen.
    pub fn of(host: Host, peer: PeerId) -> Self {
        host.address(peer)
            .and_then(|bytes| Self::read_from_bytes(&bytes).ok())
            .filter(|address| address.version == Self::VERSION)
            .unwrap_or_else(|| host.fail(format_args!("{peer} runs another version of this transport")))
    }

    pub fn handle(&self) -> Handle {
        Handle::from_bytes(self.inbox)
    }

    /// Whether the two processes can ring each other's doorbells.
    pub fn can_ring(&self, other: &Self) -> bool {
        self.network_namespace == other.network_namespace
    }
}
