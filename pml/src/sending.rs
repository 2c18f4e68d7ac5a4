//! Everything that is handed to a transport: messages, rendezvous data and replies.

use ferry_core::PeerId;
use ferry_core::btl::{Pace, Sent, Ticket, Transport};
use ferry_core::pml::{Pml, SendMode, Transfer, Tx};
use slab::Slab;

use crate::frame::{Header, SHORT_LEN, SYNC_LEN};
use crate::matching::Key;
use crate::peer::{Completion, Peer, RECORD_DATA, Route, Stream, Task, cost, sync_cost};
use crate::{Links, Note, Standard};

/// Rendezvous data yields to arrivals and to other peers after this many frames.
const FRAMES_PER_TURN: usize = 32;

/// Sends that wait for their receiver's answer.
#[derive(Default)]
pub struct PendingSends {
    entries: Slab<PendingSend>,
    /// Goes into each name, so that a late retraction cannot hit the next user of an entry.
    serial: u32,
}

pub struct PendingSend {
    name: u64,
    pub transfer: Transfer<Tx>,
    pub ticket: Option<Ticket>,
}

impl PendingSends {
    /// Takes the send that `peer` has answered.
    pub fn answer(&mut self, name: u64, peer: PeerId) -> Option<PendingSend> {
        self.get(name).filter(|entry| entry.transfer.envelope().peer == peer)?;
        let mut pending = self.entries.remove(name as u32 as usize);
        Note::Committed.leave_on(&mut pending.transfer);
        Some(pending)
    }

    fn get(&self, name: u64) -> Option<&PendingSend> {
        self.entries.get(name as u32 as usize).filter(|entry| entry.name == name)
    }

    fn next_name(&self) -> u64 {
        u64::from(self.serial) << 32 | self.entries.vacant_key() as u64
    }

    fn push(&mut self, mut transfer: Transfer<Tx>, ticket: Option<Ticket>) {
        Note::Pending(self.entries.vacant_key()).leave_on(&mut transfer);
        self.entries.insert(PendingSend { name: self.next_name(), transfer, ticket });
        self.serial = self.serial.wrapping_add(1);
    }
}

/// One peer, with the transport to it.
struct Lane<'a> {
    id: PeerId,
    peer: &'a mut Peer,
    route: Route,
    transport: &'a mut Transport,
    moved: bool,
}

/// The transport has no room.
struct Full;

impl Standard {
    /// Sends a message that is one contiguous eager frame with nothing ahead of it, or gives it back.
    #[inline(always)]
    pub(crate) fn send_short(&mut self, transfer: Transfer<Tx>) -> Result<(), Transfer<Tx>> {
        let (id, len) = (transfer.envelope().peer, transfer.size());
        let Some(peer) = self.peers.known(id) else { return Err(transfer) };
        let (Some(route), Some(payload)) = (&peer.route, transfer.bytes()) else { return Err(transfer) };
        if len > route.short_limit
            || peer.credit < cost(len)
            || !peer.is_clear()
            || transfer.mode() == SendMode::Synchronous
        {
            return Err(transfer);
        }
        let header = Header::encode_short((&transfer.fresh_envelope()).into(), peer.owed);
        let sent = self.links.transports[route.transport].send(id, &header, payload, pace(&transfer));
        if sent == Sent::Busy {
            return Err(transfer);
        }
        (peer.credit, peer.owed) = (peer.credit - cost(len), 0);
        match sent {
            Sent::Done => transfer.sent(),
            _ => self.hold(transfer),
        }
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn enqueue(&mut self, mut transfer: Transfer<Tx>) {
        let id = transfer.envelope().peer;
        let peer = self.peers.get(id);
        if transfer.size() <= self.links.route(id, peer).limits.eager_limit
            && peer.credit < cost(transfer.size())
            && !(peer.is_starved && transfer.mode() == SendMode::Nonblocking)
        {
            // Credit may have come back unseen, since eager sends make no progress. A burst looks only
            // once, so that its transport can still gather it.
            peer.is_starved = true;
            self.progress();
        }
        Note::Queued.leave_on(&mut transfer);
        self.peers.occupy(id).queue.push_back(transfer);
        self.serve(id);
    }

    /// Asks the receiver to drop a message that waits for its answer.
    pub(crate) fn retract(&mut self, index: usize) {
        let PendingSend { name, transfer, .. } = &mut self.pending_sends.entries[index];
        Note::Committed.leave_on(transfer);
        let envelope = transfer.envelope();
        self.peers.reply(envelope.peer, Header::Retract { key: envelope.into(), send: *name }, None);
        self.follow_up();
    }

    #[inline(never)]
    pub(crate) fn serve_busy_peers(&mut self) -> bool {
        let (mut moved, mut index) = (false, 0);
        while let Some(&id) = self.peers.busy.get(index) {
            moved |= self.serve(id);
            let peer = self.peers.get(id);
            peer.is_busy = peer.has_work();
            if peer.is_busy {
                index += 1;
            } else {
                self.peers.busy.swap_remove(index);
            }
        }
        moved
    }

    #[inline(never)]
    fn hold(&mut self, mut transfer: Transfer<Tx>) {
        Note::Committed.leave_on(&mut transfer);
        self.peers.occupy(transfer.envelope().peer).held.push(Completion::Sent(transfer));
    }

    /// Does as much of one peer's work as its transport has room for.
    fn serve(&mut self, id: PeerId) -> bool {
        let peer = self.peers.get(id);
        let route = self.links.route(id, peer);
        let mut moved = false;
        while let Some(task) = peer.tasks.pop_front() {
            match task {
                Task::Fetch { receive, transport, ticket } => {
                    let refused =
                        self.receives.fetch(receive, &mut self.links.transports[transport], &ticket);
                    peer.tasks.extend(refused.map(|cts| Task::Reply(cts, None)));
                }
                Task::Release(ticket, then) => {
                    #[allow(unsafe_code)]
                    // SAFETY: the ticket was taken from its send, which is answered once.
                    unsafe {
                        self.links.transports[route.transport].release(id, &ticket)
                    };
                    then.into_iter().for_each(Completion::complete);
                }
                Task::Reply(header, then) => {
                    let mut lane = Lane {
                        id,
                        peer,
                        route,
                        transport: &mut self.links.transports[route.transport],
                        moved,
                    };
                    let Ok(sent) = lane.send(header, None, Pace::Now) else {
                        peer.tasks.push_front(Task::Reply(header, then));
                        return moved;
                    };
                    then.into_iter().for_each(|completion| lane.complete_after(sent, completion));
                }
            }
            moved = true;
        }
        let mut lane =
            Lane { id, peer, route, transport: &mut self.links.transports[route.transport], moved };
        // What a full transport refused stays queued.
        let _ = lane.send_messages(&mut self.pending_sends).and_then(|()| lane.send_cleared_data());
        lane.release_held();
        lane.moved
    }
}

impl Links {
    fn route(&mut self, id: PeerId, peer: &mut Peer) -> Route {
        *peer.route.get_or_insert_with(|| {
            let transport = self.router.as_mut().expect("the layer is started before it sends").route(id);
            let limits = self.transports[transport].limits();
            Route { transport, limits, short_limit: limits.eager_limit.min(limits.max_frame - SHORT_LEN) }
        })
    }
}

impl Lane<'_> {
    fn send_messages(&mut self, pending_sends: &mut PendingSends) -> Result<(), Full> {
        loop {
            while let Some(stream) = self.peer.begun.take() {
                let (rest, result) = self.advance(stream);
                self.peer.begun = rest;
                result?;
            }
            self.peer.is_supplying = true;
            self.supply(pending_sends)?;
            self.peer.is_supplying = false;
            let Some(transfer) = self.peer.queue.pop_front() else { return Ok(()) };
            if let Err(transfer) = self.start_message(transfer, pending_sends) {
                self.peer.queue.push_front(transfer);
                return Err(Full);
            }
        }
    }

    /// Spends credit on the messages that were deferred.
    fn supply(&mut self, pending_sends: &mut PendingSends) -> Result<(), Full> {
        while let Some(&send) = self.peer.deferred.front() {
            let transfer = pending_sends.get(send).map(|entry| &entry.transfer);
            // One that is being retracted waits for its answer.
            if let Some(transfer) = transfer.filter(|it| matches!(Note::of(it), Note::Pending(_))) {
                let len = transfer.size();
                if cost(len) > self.peer.credit {
                    break;
                }
                let rest = (len > RECORD_DATA).then_some((transfer, 0, len));
                let sent = self.send(Header::Supply { send, len: len as u64 }, rest, Pace::Burst)?;
                self.peer.credit -= cost(len);
                let supplied = pending_sends.answer(send, self.id).expect("it was found above");
                self.complete_after(sent, Completion::Sent(supplied.transfer));
            }
            self.peer.deferred.pop_front();
        }
        Ok(())
    }

    fn defer(
        &mut self,
        transfer: Transfer<Tx>,
        pending_sends: &mut PendingSends,
    ) -> Result<(), Transfer<Tx>> {
        let (key, send, len) = (transfer.envelope().into(), pending_sends.next_name(), transfer.size());
        let tiny = (len <= RECORD_DATA).then_some((&transfer, 0, len));
        if self.send(Header::Deferred { key, send, len: len as u64 }, tiny, pace(&transfer)).is_err() {
            return Err(transfer);
        }
        // Answered ones pile up behind one that has neither credit nor a receive.
        if self.peer.deferred.len() > 2 * pending_sends.entries.len() {
            self.peer.deferred.retain(|&name| pending_sends.get(name).is_some());
        }
        self.peer.deferred.push_back(send);
        pending_sends.push(transfer, None);
        Ok(())
    }

    fn send_cleared_data(&mut self) -> Result<(), Full> {
        for _ in 0..FRAMES_PER_TURN {
            let Some(stream) = self.peer.streams.pop_front() else { break };
            let (rest, result) = self.advance(stream);
            rest.into_iter().for_each(|stream| self.peer.streams.push_front(stream));
            result?;
        }
        Ok(())
    }

    /// Sends a message's first frame, or gives the message back if there is no room.
    fn start_message(
        &mut self,
        mut transfer: Transfer<Tx>,
        pending_sends: &mut PendingSends,
    ) -> Result<(), Transfer<Tx>> {
        let (key, len, limits) = (Key::from(transfer.envelope()), transfer.size(), self.route.limits);
        let synchronous = transfer.mode() == SendMode::Synchronous;
        if !synchronous && len <= self.route.short_limit && cost(len) > self.peer.credit {
            return self.defer(transfer, pending_sends);
        }
        let charge = if synchronous { sync_cost(len) } else { cost(len) };
        let eager = len <= limits.eager_limit && charge <= self.peer.credit;
        if !eager || (synchronous && len + SYNC_LEN > limits.max_frame) {
            return self.send_rts(transfer, pending_sends);
        }
        let header = match () {
            () if synchronous => Header::Sync { key, send: pending_sends.next_name() },
            () if len <= self.route.short_limit => Header::Short { key },
            () => Header::Begin { key, len: len as u64 },
        };
        let Ok((sent, offset)) = self.send_part(header, &transfer, 0, len) else { return Err(transfer) };
        self.peer.credit -= charge;
        Note::Committed.leave_on(&mut transfer);
        match () {
            () if synchronous => pending_sends.push(transfer, None),
            () if offset == len => self.complete_after(sent, Completion::Sent(transfer)),
            () => self.peer.begun = Some(Stream { transfer, header: Header::More, offset, end: len }),
        }
        Ok(())
    }

    #[allow(unsafe_code)]
    fn send_rts(
        &mut self,
        transfer: Transfer<Tx>,
        pending_sends: &mut PendingSends,
    ) -> Result<(), Transfer<Tx>> {
        let (key, send, len) =
            (transfer.envelope().into(), pending_sends.next_name(), transfer.size() as u64);
        let region = transfer.region().filter(|region| region.len >= self.route.limits.min_bulk.max(1));
        // SAFETY: the send completes only after its ticket is released.
        let ticket = region.and_then(|region| unsafe { self.transport.offer(self.id, region) });
        let header = ticket.map_or(Header::Rts { key, send, len }, |ticket| Header::RtsTicket {
            key,
            send,
            len,
            ticket,
        });
        if self.send(header, None, pace(&transfer)).is_err() {
            // SAFETY: nobody else has had the ticket.
            ticket.inspect(|ticket| unsafe { self.transport.release(self.id, ticket) });
            return Err(transfer);
        }
        pending_sends.push(transfer, ticket);
        Ok(())
    }

    /// Sends a stream's next frame, and returns what is left of it.
    fn advance(&mut self, stream: Stream) -> (Option<Stream>, Result<(), Full>) {
        match self.send_part(stream.header, &stream.transfer, stream.offset, stream.end) {
            Ok((sent, offset)) if offset == stream.end => {
                self.complete_after(sent, Completion::Sent(stream.transfer));
                (None, Ok(()))
            }
            Ok((_, offset)) => (Some(Stream { offset, ..stream }), Ok(())),
            Err(full) => (Some(stream), Err(full)),
        }
    }

    /// Sends as much of `offset..end` as one frame holds, and returns how far that reached.
    fn send_part(
        &mut self,
        header: Header,
        transfer: &Transfer<Tx>,
        offset: usize,
        end: usize,
    ) -> Result<(Sent, usize), Full> {
        let len = (end - offset).min(self.route.limits.max_frame - header.encode(0).bytes().len());
        let pace = if matches!(header, Header::Data { .. }) { Pace::Now } else { pace(transfer) };
        Ok((self.send(header, Some((transfer, offset, len)), pace)?, offset + len))
    }

    fn send(
        &mut self,
        header: Header,
        part: Option<(&Transfer<Tx>, usize, usize)>,
        pace: Pace,
    ) -> Result<Sent, Full> {
        let header = header.encode(self.peer.owed);
        let header = header.bytes();
        let sent = match part.map(|(transfer, offset, len)| (transfer, transfer.bytes(), offset, len)) {
            None => self.transport.send(self.id, header, &[], pace),
            Some((_, Some(bytes), offset, len)) => {
                self.transport.send(self.id, header, &bytes[offset..][..len], pace)
            }
            Some((transfer, None, offset, len)) => {
                self.transport.send_with(self.id, header.len() + len, pace, |frame| {
                    let (front, payload) = frame.split_at_mut(header.len());
                    front.copy_from_slice(header);
                    transfer.pack(offset, payload);
                })
            }
        };
        if sent == Sent::Busy {
            return Err(Full);
        }
        (self.peer.owed, self.moved) = (0, true);
        Ok(sent)
    }

    /// An operation does not complete while its peer depends on this process making progress.
    fn complete_after(&mut self, sent: Sent, completion: Completion) {
        if sent == Sent::Done { completion.complete() } else { self.peer.held.push(completion) }
    }

    fn release_held(&mut self) {
        if !self.peer.held.is_empty() && self.transport.flushed(self.id) {
            self.peer.held.drain(..).for_each(Completion::complete);
            self.moved = true;
        }
    }
}

#[inline]
fn pace(transfer: &Transfer<Tx>) -> Pace {
    if transfer.mode() == SendMode::Nonblocking { Pace::Burst } else { Pace::Now }
}
