//! What a process publishes.

use ferry_core::net::Endpoint;

use crate::protocol::handshake::{Key, MAGIC};

/// Where a process listens, and the key that its callers must hold.
pub struct ModexEntry {
    pub key: Key,
    pub endpoints: Vec<Endpoint>,
}

impl ModexEntry {
    pub fn encode(&self) -> Vec<u8> {
        [&MAGIC[..], &self.key, &Endpoint::encode(&self.endpoints)].concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (key, endpoints) = bytes.strip_prefix(&MAGIC)?.split_first_chunk()?;
        Some(Self { key: *key, endpoints: Endpoint::decode(endpoints)? })
    }
}
