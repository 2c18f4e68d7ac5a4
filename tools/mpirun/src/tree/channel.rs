//! The [Noise channel](noise) on a launch agent's standard streams or on a socket.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::{Result, anyhow};
use blake2::{Blake2s256, Digest};
use ferry_control::noise::{self, Cipher};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// What the two ends of one channel prove to each other that they know.
#[derive(Clone, Serialize, Deserialize)]
pub struct Secret([u8; 32]);

impl Secret {
    /// Where a daemon finds the secret, if its agent does not send it first on standard input.
    pub const VARIABLE: &str = "FERRY_DAEMON_SECRET";
    pub const HEX_LENGTH: usize = 64;

    pub fn new() -> Result<Self> {
        Ok(Self(ferry_sys::random()?))
    }

    pub fn from_hex(text: &[u8]) -> Result<Self> {
        Ok(Self(hex::FromHex::from_hex(text).map_err(|_| anyhow!("the secret did not arrive intact"))?))
    }

    /// Another secret, which takes both this one and `more` to know.
    pub fn mixed(&self, more: &[u8]) -> Self {
        Self(Blake2s256::new().chain_update(self.0).chain_update(more).finalize().into())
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
    cipher: Cipher,
    /// Set by every record, so that a long message on a slow link counts as a sign of life.
    pub heard: Rc<Cell<bool>>,
}

pub struct Sender<W> {
    stream: W,
    cipher: Cipher,
}

/// Shakes hands.
pub async fn open<R: AsyncRead + Unpin, W: AsyncWrite + Unpin>(
    mut input: R,
    mut output: W,
    secret: &Secret,
    side: Side,
) -> Result<(Receiver<R>, Sender<W>)> {
    let (read, write) = (reader(&mut input), writer(&mut output));
    let [incoming, outgoing] = noise::handshake(read, write, &secret.0, side == Side::Parent).await?;
    Ok((
        Receiver { stream: input, cipher: incoming, heard: Rc::default() },
        Sender { stream: output, cipher: outgoing },
    ))
}

impl<R: AsyncRead + Unpin> Receiver<R> {
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut read = reader(&mut self.stream);
        self.cipher.receive(async |bytes| read(bytes).await.inspect(|()| self.heard.set(true))).await
    }
}

impl<W: AsyncWrite + Unpin> Sender<W> {
    pub async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        self.cipher.send(writer(&mut self.stream), message).await
    }
}

/// The stream has ended, which says less than whatever the agent has printed.
#[derive(Debug, thiserror::Error)]
#[error("the connection closed")]
pub struct Closed;

fn reader(stream: &mut (impl AsyncRead + Unpin)) -> impl AsyncFnMut(&mut [u8]) -> Result<()> {
    async |bytes| Ok(stream.read_exact(bytes).await.map(drop).map_err(|_| Closed)?)
}

fn writer(stream: &mut (impl AsyncWrite + Unpin)) -> impl AsyncFnMut(&[u8]) -> Result<()> {
    async |bytes| Ok(stream.write_all(bytes).await.map_err(|_| Closed)?)
}

#[cfg(test)]
mod tests {
    use ferry_control::noise::MAX_PLAIN;
    use ferry_control::{ByteBuf, frame};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::message::{Order, Report};

    fn block_on<T>(future: impl Future<Output = T>) -> T {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
    }

    /// The ciphers with which a parent sends and its daemon receives.
    async fn shake(parent: &Secret, daemon: &Secret) -> Result<[Cipher; 2]> {
        let ((down_in, down_out), (up_in, up_out)) = (tokio::io::duplex(999), tokio::io::duplex(999));
        let (parent, daemon) = tokio::join!(
            open(up_in, down_out, parent, Side::Parent),
            open(down_in, up_out, daemon, Side::Daemon)
        );
        let daemon = daemon?.0.cipher;
        Ok([parent?.1.cipher, daemon])
    }

    /// Sends `message` down a wire on which `meddle` acts.
    fn relay(message: &[u8], meddle: impl FnOnce(&mut Vec<u8>)) -> Result<ByteBuf> {
        block_on(async {
            let secret = Secret::new()?;
            let [parent, daemon] = shake(&secret, &secret).await?;
            let mut sender = Sender { stream: Vec::new(), cipher: parent };
            sender.send(&ByteBuf::from(message)).await?;
            meddle(&mut sender.stream);
            Receiver { stream: &sender.stream[..], cipher: daemon, heard: Rc::default() }.receive().await
        })
    }

    #[test]
    fn the_wrong_secret_is_refused() {
        let error = block_on(shake(&Secret([1; 32]), &Secret([2; 32]))).err().unwrap();
        assert!(error.to_string().starts_with("the other end does not know the secret"), "{error}");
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
