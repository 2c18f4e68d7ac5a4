//! An authenticated, encrypted stream of messages between two processes that share a secret.
//!
//! After a Noise handshake, each message is a [`frame`] cut into records. A record is its length in two
//! big-endian bytes, then that much ciphertext. The caller does the I/O: its `read` fills all of a buffer,
//! and its `write` sends all of one.

use std::io;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use snow::{Builder, StatelessTransportState};

use crate::{VERSION, frame};

/// Ephemeral keys make a recording useless even to someone who later learns the secret.
const PROTOCOL: &str = "Noise_NNpsk0_25519_ChaChaPoly_BLAKE2s";
const TAG: usize = 16;
/// The most of a frame that one record holds.
pub const MAX_PLAIN: usize = u16::MAX as usize - TAG;

/// One direction of a channel.
pub struct Cipher {
    keys: Arc<StatelessTransportState>,
    nonce: u64,
}

/// Shakes hands, and returns the ciphers for receiving and for sending. One side is the `initiator`.
pub async fn handshake<E: From<io::Error>>(
    mut read: impl AsyncFnMut(&mut [u8]) -> Result<(), E>,
    mut write: impl AsyncFnMut(&[u8]) -> Result<(), E>,
    secret: &[u8; 32],
    initiator: bool,
) -> Result<[Cipher; 2], E> {
    let begin = || {
        let builder = Builder::new(PROTOCOL.parse()?).psk(0, secret)?.prologue(VERSION.as_bytes())?;
        if initiator { builder.build_initiator() } else { builder.build_responder() }
    };
    let (mut noise, mut buffer) = (begin().map_err(io::Error::other)?, [0; 128]);
    while !noise.is_handshake_finished() {
        if noise.is_my_turn() {
            let length = noise.write_message(&[], &mut buffer).map_err(io::Error::other)?;
            write(&record(&buffer[..length])).await?;
        } else if noise.read_message(&read_record(&mut read).await?, &mut buffer).is_err() {
            let why = "the other end does not know the secret, or runs another version of Ferry";
            return Err(io::Error::other(why).into());
        }
    }
    let keys = Arc::new(noise.into_stateless_transport_mode().map_err(io::Error::other)?);
    Ok([keys.clone(), keys].map(|keys| Cipher { keys, nonce: 0 }))
}

impl Cipher {
    /// Reads the next message, and nothing past it.
    pub async fn receive<T: DeserializeOwned, E: From<io::Error>>(
        &mut self,
        mut read: impl AsyncFnMut(&mut [u8]) -> Result<(), E>,
    ) -> Result<T, E> {
        let mut bytes = self.decrypt(&read_record(&mut read).await?)?;
        let header = *bytes.first_chunk().ok_or(io::Error::other("a control message has no header"))?;
        let end = header.len() + frame::length(header, frame::MAX_LENGTH)?;
        while bytes.len() < end {
            bytes.extend(self.decrypt(&read_record(&mut read).await?)?);
        }
        Ok(frame::decode(&bytes[header.len()..])?)
    }

    /// Writes a message.
    pub async fn send<E: From<io::Error>>(
        &mut self,
        mut write: impl AsyncFnMut(&[u8]) -> Result<(), E>,
        message: &impl Serialize,
    ) -> Result<(), E> {
        for plain in frame::encode(message)?.chunks(MAX_PLAIN) {
            let mut sealed = vec![0; plain.len() + TAG];
            self.keys.write_message(self.nonce, plain, &mut sealed).map_err(io::Error::other)?;
            self.nonce += 1;
            write(&record(&sealed)).await?;
        }
        Ok(())
    }

    fn decrypt(&mut self, sealed: &[u8]) -> io::Result<Vec<u8>> {
        let mut plain = vec![0; sealed.len()];
        let length = self.keys.read_message(self.nonce, sealed, &mut plain);
        plain.truncate(length.map_err(|_| io::Error::other("a control message was altered on its way"))?);
        self.nonce += 1;
        Ok(plain)
    }
}

fn record(sealed: &[u8]) -> Vec<u8> {
    [&(sealed.len() as u16).to_be_bytes(), sealed].concat()
}

async fn read_record<E>(read: &mut impl AsyncFnMut(&mut [u8]) -> Result<(), E>) -> Result<Vec<u8>, E> {
    let mut length = [0; 2];
    read(&mut length).await?;
    let mut sealed = vec![0; u16::from_be_bytes(length).into()];
    read(&mut sealed).await.map(|()| sealed)
}
