//! Reading the streams that peers have opened.

use ferry_core::PeerId;
use ferry_core::btl::Inbox;
use quinn_proto::{Connection, ConnectionHandle, Dir, ReadError, StreamId, VarInt};

use super::Lanes;
use super::bulk::{Arriving, Bulk};
use crate::assembly::Assembly;
use crate::modex::Token;
use crate::records::{Malformed, Reader, Record};

/// The streams that come in on one connection.
pub struct Inbound {
    pub peer: PeerId,
    /// Whether the peer has shown this rank's token.
    greeted: bool,
    ordered: Option<Stream>,
    reader: Reader,
    bulk: Vec<(Stream, Arriving)>,
}

struct Stream {
    id: StreamId,
    assembly: Assembly,
    /// Whether the connection has given up all of it.
    has_ended: bool,
}

impl Lanes {
    /// Hands over all that has arrived.
    pub fn read(&mut self, inbox: &mut Inbox<'_>) -> bool {
        if !self.has_news() {
            return false;
        }
        self.readable.extend(self.holding.drain());
        while let Some(handle) = self.readable.pop() {
            self.read_from(handle, inbox);
        }
        self.settle_losses();
        true
    }

    /// Whether `read` has anything to do.
    pub(super) fn has_news(&self) -> bool {
        !(self.readable.is_empty() && self.holding.is_empty() && self.losses.is_empty())
    }

    /// Takes what has arrived from the connections, and keeps it for the rank's next `read`.
    pub fn set_aside(&mut self) {
        let window = self.wire.settings().window;
        for handle in self.readable.drain(..) {
            if let (Some(inbound), Some(connection)) =
                (self.inbound.get_mut(&handle), self.wire.connection(handle))
            {
                inbound.hold(connection);
                inbound.narrow_window(connection, window);
                self.holding.insert(handle);
            }
        }
    }

    fn read_from(&mut self, handle: ConnectionHandle, inbox: &mut Inbox<'_>) {
        let (token, window) = (self.wire.modex().token, self.wire.settings().window);
        let (Some(inbound), Some(connection)) = (self.inbound.get_mut(&handle), self.wire.connection(handle))
        else {
            return;
        };
        let (peer, was_greeted) = (inbound.peer, inbound.greeted);
        let result = inbound.deliver(connection, token, &mut self.bulk, inbox);
        inbound.narrow_window(connection, window);
        if let Some(lane) = self.lanes.get_mut(&peer) {
            lane.run.heard();
        }
        match (result, inbound.greeted) {
            (Err(Malformed), true) => self.host.fail(format_args!("{peer} sent a malformed stream")),
            (Err(Malformed), false) => self.forget(handle),
            (Ok(()), true) if inbound.ordered.as_ref().is_some_and(|stream| stream.has_ended) => {
                self.close_lane(peer)
            }
            (Ok(()), true) if !was_greeted && !connection.is_closed() => self.stop_dialing(peer, handle),
            (Ok(()), _) => {}
        }
    }
}

impl Inbound {
    pub fn new(peer: PeerId) -> Self {
        Self { peer, greeted: false, ordered: None, reader: Reader::default(), bulk: Vec::new() }
    }

    /// The peer, once it has proved to be a member of the job.
    pub fn sender(&self) -> Option<PeerId> {
        self.greeted.then_some(self.peer)
    }

    fn deliver(
        &mut self,
        connection: &mut Connection,
        token: Token,
        transfers: &mut Bulk,
        inbox: &mut Inbox<'_>,
    ) -> Result<(), Malformed> {
        self.accept_streams(connection);
        let Self { peer, greeted, ordered, reader, bulk } = self;
        let mut take = |record: Record<'_>| match record {
            Record::Hello(shown) if shown == token => {
                *greeted = true;
                Ok(())
            }
            Record::Frame(frame) if *greeted => {
                inbox.deliver(*peer, frame);
                Ok(())
            }
            Record::Pull { offer, len, token } if *greeted => transfers.pulled(*peer, offer, len, token),
            _ => Err(Malformed),
        };
        if let Some(stream) = ordered {
            stream.deliver(connection, |bytes| reader.feed(bytes, &mut take))?;
        }
        for (stream, arriving) in bulk.iter_mut() {
            stream.deliver(connection, |bytes| transfers.store(*peer, arriving, bytes, *greeted, inbox))?;
        }
        bulk.retain(|(stream, _)| !stream.has_ended);
        Ok(())
    }

    fn hold(&mut self, connection: &mut Connection) {
        self.accept_streams(connection);
        for stream in self.streams() {
            // Keeping a chunk cannot fail.
            let _ = stream.drain(connection, |assembly, offset, chunk| {
                assembly.hold(offset, chunk);
                Ok(())
            });
        }
    }

    /// What is held here counts against the window, as it would if it were unread.
    fn narrow_window(&mut self, connection: &mut Connection, window: usize) {
        let held: usize = self.streams().map(|stream| stream.assembly.held()).sum();
        connection.set_receive_window(VarInt::from_u32(window.saturating_sub(held) as u32));
    }

    /// Streams are accepted in the order that they were opened.
    fn accept_streams(&mut self, connection: &mut Connection) {
        while let Some(id) = connection.streams().accept(Dir::Uni) {
            let stream = Stream { id, assembly: Assembly::default(), has_ended: false };
            match self.ordered {
                None => self.ordered = Some(stream),
                Some(_) => self.bulk.push((stream, Arriving::default())),
            }
        }
    }

    fn streams(&mut self) -> impl Iterator<Item = &mut Stream> {
        self.ordered.iter_mut().chain(self.bulk.iter_mut().map(|(stream, _)| stream))
    }
}

impl Stream {
    /// Passes all that has arrived to `take`, in order.
    fn deliver(
        &mut self,
        connection: &mut Connection,
        mut take: impl FnMut(&[u8]) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        self.assembly.release(&mut take)?;
        self.drain(connection, |assembly, offset, chunk| assembly.pass(offset, chunk, &mut take))
    }

    /// Takes each chunk that the connection has, in any order.
    fn drain(
        &mut self,
        connection: &mut Connection,
        mut take: impl FnMut(&mut Assembly, u64, &[u8]) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let mut stream = connection.recv_stream(self.id);
        // A stream that has ended is no longer there to read.
        let Ok(mut chunks) = stream.read(false) else { return Ok(()) };
        loop {
            match chunks.next(usize::MAX) {
                Ok(Some(chunk)) => take(&mut self.assembly, chunk.offset, &chunk.bytes)?,
                Ok(None) => break,
                Err(ReadError::Blocked) => return Ok(()),
                Err(ReadError::Reset(_)) => return Err(Malformed),
            }
        }
        self.has_ended = true;
        Ok(())
    }
}
