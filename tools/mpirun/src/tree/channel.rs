//! An authenticated, encrypted stream of messages, on a launch agent's standard streams or on a socket.
//!
//! After a Noise handshake, each message is a control frame cut into records. A record is its
//! length in two big-endian bytes, then that much ciphertext.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use ferry_control::frame;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use snow::StatelessTransportState;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::system;

/// Ephemeral keys make a recording useless even to someone who later learns the secret.
const PROTOCOL: &str = "Noise_NNpsk0_25519_ChaChaPoly_BLAKE2s";

const TAG: usize = 16;
const MAX_PLAIN: usize = u16::MAX as usize - TAG;

/// What the two ends of one channel prove to each other that they know.
#[derive(Clone, Serialize, Deserialize)]
pub struct Secret([u8; 32]);

impl Secret {
    /// Where a daemon finds the secret, if its agent does not send it first on standard input.
    pub const VARIABLE: &str = "FERRY_DAEMON_SECRET";
    pub const HEX_LENGTH: usize = 64;

    pub fn new() -> Result<Self> {
        Ok(Self(system::random()?))
    }

    pub fn from_hex(text: &[u8]) -> Result<Self> {
        Ok(Self(hex::FromHex::from_hex(text).map_err(|_| anyhow!("the secret did not arrive intact"))?))
    }

    pub fn to_hex(&self) -> String {
        hex::encode(self.0)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Parent,
    Daemon,
}

pub struct Receiver<R> {
    stream: R,
    keys: Rc<StatelessTransportState>,
    nonce: u64,
    /// Set by every record, so that a long message on a slow link counts as a sign of life.
    pub heard: Rc<Cell<bool>>,
}

pub struct Sender<W> {
    stream: W,
    keys: Rc<StatelessTransportState>,
    nonce: u64,
}

/// Shakes hands.
pub async fn open<R: AsyncRead + Unpin, W: AsyncWrite + Unpin>(
    mut input: R,
    mut output: W,
    secret: &Secret,
    side: Side,
) -> Result<(Receiver<R>, Sender<W>)> {
    let builder = snow::Builder::new(PROTOCOL.parse()?).psk(0, &secret.0)?;
    let mut noise = if side == Side::Parent { builder.build_initiator() } else { builder.build_responder() }?;
    while !noise.is_handshake_finished() {
        let mut buffer = [0; 128];
        if noise.is_my_turn() {
            let length = noise.write_message(&[], &mut buffer)?;
            write_record(&mut output, &buffer[..length]).await?;
        } else {
            let record = read_record(&mut input).await?;
            noise
                .read_message(&record, &mut buffer)
                .context("the other end does not know the job's secret")?;
        }
    }
    let keys = Rc::new(noise.into_stateless_transport_mode()?);
    let receiver = Receiver { stream: input, keys: keys.clone(), nonce: 0, heard: Rc::default() };
    Ok((receiver, Sender { stream: output, keys, nonce: 0 }))
}

impl<R: AsyncRead + Unpin> Receiver<R> {
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut bytes = self.record().await?;
        let header: frame::Header = *bytes.first_chunk().context("a control message has no header")?;
        let end = header.len() + frame::length(header, frame::MAX_LENGTH)?;
        while bytes.len() < end {
            bytes.extend(self.record().await?);
        }
        Ok(frame::decode(&bytes[header.len()..])?)
    }

    async fn record(&mut self) -> Result<Vec<u8>> {
        let sealed = read_record(&mut self.stream).await?;
        let mut plain = vec![0; sealed.len()];
        let length = self.keys.read_message(self.nonce, &sealed, &mut plain);
        plain.truncate(length.map_err(|_| anyhow!("a control message was altered on its way"))?);
        self.nonce += 1;
        self.heard.set(true);
        Ok(plain)
    }
}

impl<W: AsyncWrite + Unpin> Sender<W> {
    pub async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        for plain in frame::encode(message)?.chunks(MAX_PLAIN) {
            let mut sealed = vec![0; plain.len() + TAG];
            self.keys.write_message(self.nonce, plain, &mut sealed)?;
            self.nonce += 1;
            write_record(&mut self.stream, &sealed).await?;
        }
        Ok(())
    }
}

/// The stream has ended, which says less than whatever the agent has printed.
#[derive(Debug, thiserror::Error)]
#[error("the connection closed")]
pub struct Closed;

async fn read_record(stream: &mut (impl AsyncRead + Unpin)) -> Result<Vec<u8>, Closed> {
    let mut record = vec![0; stream.read_u16().await.map_err(|_| Closed)?.into()];
    stream.read_exact(&mut record).await.map_err(|_| Closed)?;
    Ok(record)
}

async fn write_record(stream: &mut (impl AsyncWrite + Unpin), record: &[u8]) -> Result<(), Closed> {
    stream.write_all(&[&(record.len() as u16).to_be_bytes(), record].concat()).await.map_err(|_| Closed)
}

#[cfg(test)]
mod tests {
    use ferry_control::ByteBuf;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::message::{Order, Report};

    fn block_on<T>(future: impl Future<Output = T>) -> T {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
    }

    /// The keys of a parent and of its daemon.
    async fn shake(parent: &Secret, daemon: &Secret) -> Result<[Rc<StatelessTransportState>; 2]> {
        let ((down_in, down_out), (up_in, up_out)) = (tokio::io::duplex(999), tokio::io::duplex(999));
        let (parent, daemon) = tokio::join!(
            open(up_in, down_out, parent, Side::Parent),
            open(down_in, up_out, daemon, Side::Daemon)
        );
        let daemon = daemon?.0.keys;
        Ok([parent?.0.keys, daemon])
    }

    /// Sends `message` down a wire on which `meddle` acts.
    fn relay(message: &[u8], meddle: impl FnOnce(&mut Vec<u8>)) -> Result<ByteBuf> {
        block_on(async {
            let secret = Secret::new()?;
            let [parent, daemon] = shake(&secret, &secret).await?;
            let mut sender = Sender { stream: Vec::new(), keys: parent, nonce: 0 };
            sender.send(&ByteBuf::from(message)).await?;
            meddle(&mut sender.stream);
            Receiver { stream: &sender.stream[..], keys: daemon, nonce: 0, heard: Rc::default() }
                .receive()
                .await
        })
    }

    #[test]
    fn the_wrong_secret_is_refused() {
        let error = block_on(shake(&Secret([1; 32]), &Secret([2; 32]))).unwrap_err();
        assert_eq!(error.to_string(), "the other end does not know the job's secret");
    }

    #[test]
    fn messages_around_a_record_in_size_arrive_and_are_not_in_clear() {
        for length in (MAX_PLAIN - 9..MAX_PLAIN).chain([0, 3 * MAX_PLAIN]) {
            let message = vec![b'm'; length];
            let hidden = |wire: &mut Vec<u8>| assert!(!wire.windows(8).any(|bytes| bytes == b"mmmmmmmm"));
            assert!(relay(&message, hidden).unwrap() == message);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

        #[test]
        fn an_altered_or_shortened_stream_is_refused(message: Vec<u8>, at: prop::sample::Index, flip in 1u8..) {
            let altered = relay(&message, |wire| *at.get_mut(wire) ^= flip);
            let shortened = relay(&message, |wire| wire.truncate(at.index(wire.len())));
            prop_assert!(altered.is_err() && shortened.is_err());
        }

        #[test]
        fn whatever_decodes_encodes_to_no_more(variant in 0u8..10, rest: Vec<u8>) {
            let body = [vec![variant], rest].concat();
            let order = frame::decode::<Order>(&body).and_then(|order| frame::encode(&order));
            let report = frame::decode::<Report>(&body).and_then(|report| frame::encode(&report));
            for encoded in [order, report].into_iter().flatten() {
                prop_assert!(encoded.len() <= size_of::<frame::Header>() + body.len());
            }
        }
    }
}
