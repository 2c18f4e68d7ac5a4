//! What a rank publishes through the launcher.

use ferry_core::net::Endpoint;
use ferry_core::{Host, PeerId};

/// The SHA-256 hash of a public key or of a certificate.
pub type Fingerprint = [u8; 32];
pub type Token = [u8; 16];

#[derive(Clone)]
pub struct ModexEntry {
    /// The only identity that peers accept from this rank.
    pub fingerprint: Fingerprint,
    /// What peers send first, inside TLS. It proves membership of the job even where every job
    /// on a host has the same certificate.
    pub token: Token,
    pub liveness_port: Option<u16>,
    pub endpoints: Vec<Endpoint>,
}

impl ModexEntry {
    pub fn encode(&self) -> Vec<u8> {
        let liveness_port = self.liveness_port.unwrap_or(0).to_le_bytes();
        [&self.fingerprint[..], &self.token, &liveness_port, &Endpoint::encode(&self.endpoints)].concat()
    }

    /// What `peer` has published.
    pub fn of(host: Host, peer: PeerId) -> Option<Self> {
        let bytes = host.address(peer)?;
        let (&fingerprint, rest) = bytes.split_first_chunk()?;
        let (&token, rest) = rest.split_first_chunk()?;
        let (&liveness_port, rest) = rest.split_first_chunk()?;
        let liveness_port = Some(u16::from_le_bytes(liveness_port)).filter(|&port| port != 0);
        Some(Self { fingerprint, token, liveness_port, endpoints: Endpoint::decode(rest)? })
    }
}
