//! What a rank publishes through the launcher.

use ferry_core::net::Endpoint;

/// The SHA-256 hash of a public key or of a certificate.
pub type Fingerprint = [u8; 32];
pub type Token = [u8; 16];

#[derive(Clone)]
pub struct Card {
    /// The only identity that peers accept from this rank.
    pub fingerprint: Fingerprint,
    /// What peers send first, inside TLS. It proves membership of the job even where every job
    /// on a host has the same certificate.
    pub token: Token,
    pub endpoints: Vec<Endpoint>,
}

impl Card {
    pub fn encode(&self) -> Vec<u8> {
        [&self.fingerprint[..], &self.token, &Endpoint::encode(&self.endpoints)].concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (&fingerprint, rest) = bytes.split_first_chunk()?;
        let (&token, rest) = rest.split_first_chunk()?;
        Some(Self { fingerprint, token, endpoints: Endpoint::decode(rest)? })
    }
}
