//! Reading the streams that peers have opened.

use ferry_core::PeerId;
use ferry_core::btl::Inbox;
use quinn_proto::{Connection, Dir, StreamId};

use super::Lanes;
use super::bulk::Arriving;
use crate::records::{Malformed, Reader, Record};

/// The streams that come in on one connection.
pub struct Inbound {
    peer: PeerId,
    /// Whether the peer has shown this rank's token.
    greeted: bool,
    ordered: Option<StreamId>,
    reader: Reader,
    bulk: Vec<(StreamId, Arriving)>,
}

impl Inbound {
    pub fn new(peer: PeerId) -> Self {
        Self { peer, greeted: false, ordered: None, reader: Reader::default(), bulk: Vec::new() }
    }

    pub fn is_from(&self, peer: PeerId) -> bool {
        self.greeted && self.peer == peer
    }
}

impl Lanes {
    /// Hands over all that has arrived.
    pub fn read(&mut self, inbox: &mut Inbox<'_>) -> bool {
        let (any, token) = (!self.readable.is_empty(), self.wire.card().token);
        while let Some(handle) = self.readable.pop() {
            let (Some(inbound), Some(connection)) =
                (self.inbound.get_mut(&handle), self.wire.connection(handle))
            else {
                continue;
            };
            let Inbound { peer, greeted, ordered, reader, bulk } = inbound;
            // Streams are accepted in the order that they were opened.
            while let Some(stream) = connection.streams().accept(Dir::Uni) {
                if *ordered.get_or_insert(stream) != stream {
                    bulk.push((stream, Arriving::default()));
                }
            }
            let mut take = |record: Record<'_>| match record {
                Record::Hello(shown) if shown == token => {
                    *greeted = true;
                    Ok(())
                }
                Record::Frame(frame) if *greeted => {
                    inbox.deliver(*peer, frame);
                    Ok(())
                }
                Record::Pull { offer, len, token } if *greeted => self.bulk.pulled(*peer, offer, len, token),
                _ => Err(Malformed),
            };
            let mut result = ordered
                .map_or(Ok(false), |stream| drain(connection, stream, |chunk| reader.feed(chunk, &mut take)));
            bulk.retain_mut(|(stream, arriving)| {
                let ended = drain(connection, *stream, |chunk| {
                    self.bulk.store(*peer, arriving, chunk, *greeted, inbox)
                });
                if ended.is_err() {
                    result = Err(Malformed);
                }
                ended == Ok(false)
            });
            match result {
                Ok(_) => {}
                Err(Malformed) if *greeted => self.host.fail(format_args!("{peer} sent a malformed stream")),
                Err(Malformed) => {
                    self.inbound.remove(&handle);
                    self.wire.forget(handle);
                }
            }
        }
        any
    }
}

/// Passes each chunk that has arrived to `take`, and says whether the stream has ended.
fn drain(
    connection: &mut Connection,
    stream: StreamId,
    mut take: impl FnMut(&[u8]) -> Result<(), Malformed>,
) -> Result<bool, Malformed> {
    let mut stream = connection.recv_stream(stream);
    let Ok(mut chunks) = stream.read(true) else { return Ok(true) };
    let result = loop {
        match chunks.next(usize::MAX) {
            Ok(Some(chunk)) if take(&chunk.bytes).is_ok() => {}
            Ok(Some(_)) => break Err(Malformed),
            Ok(None) => break Ok(true),
            Err(_) => break Ok(false),
        }
    };
    // The connection is marked to transmit in any case.
    let _ = chunks.finalize();
    result
}
