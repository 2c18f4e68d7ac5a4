//! Everything that is handed to a transport: messages, rendezvous data and replies.

use ferry_core::PeerId;
use ferry_core::btl::{Pace, Sent, Transport};
use ferry_core::pml::{Envelope, SendMode, Transfer, Tx};

use crate::frame::{Header, LONE, SYNC_LEN};
use crate::matching::Key;
use crate::peer::{
    Completion, Health, LEAST_ANNOUNCED, Peer, RECORD_DATA, Route, Stream, Task, cost, sync_cost,
};
use crate::pending::PendingSends;
use crate::{Note, Standard};

/// Rendezvous data yields to arrivals and to other peers after this many frames.
const FRAMES_PER_TURN: usize = 32;

/// A shorter payload takes less time to copy than to lend.
const LEAST_BORROWED: usize = 16 << 10;

/// Bounds the time that others' traffic can take from one send.
const POLLS_FOR_CREDIT: usize = 1024;

/// One peer, with the transport to it.
struct Lane<'a> {
    id: PeerId,
    peer: &'a mut Peer,
    route: Route,
    transport: &'a mut Transport,
    /// Whether this process has receives posted.
    is_exchange: bool,
    moved: bool,
}

/// The transport has no room.
struct Full;

impl Standard {
    /// Sends a short message with nothing ahead of it, if its transport takes it there and then.
    #[inline(always)]
    pub(crate) fn send_direct(&mut self, envelope: Envelope, message: &[u8]) -> bool {
        self.state.peers.send_direct(
            envelope.peer,
            Key::from(&envelope).words(),
            message,
            cost(message.len()),
        )
    }

    #[inline(always)]
    pub(crate) fn send_any(&mut self, transfer: Transfer<Tx>) {
        let (envelope, Some(message)) = (transfer.fresh_envelope(), transfer.bytes()) else {
            return self.send_in_turn(transfer);
        };
        if transfer.mode() != SendMode::Synchronous {
            return if self.send_direct(envelope, message) {
                transfer.sent()
            } else {
                self.send_in_turn(transfer)
            };
        }
        // A busy peer may have yet to be sent the retraction of the last message with that name.
        let (peers, id) = (&mut self.state.peers, envelope.peer);
        if peers.known(id).is_some_and(|peer| peer.lone.is_none() && !peer.is_busy)
            && peers.send_direct(id, Key::from(&envelope).lone_words(), message, sync_cost(message.len()))
        {
            peers.get(id).lone = Some(self.state.pending_sends.push_as(LONE, transfer, None));
        } else {
            self.send_in_turn(transfer);
        }
    }

    #[inline(never)]
    fn send_in_turn(&mut self, mut transfer: Transfer<Tx>) {
        let id = transfer.envelope().peer;
        let mut peer = self.state.peers.get(id);
        let route = self.links.route(id, peer);
        if peer.credit < cost(transfer.size()) && transfer.size() <= route.limits.eager_limit {
            // Credit may have come back unseen, since eager sends make no progress. A burst looks only
            // now and then, so that its transport can still gather it.
            let looks = peer.starved_sends == 0 || transfer.mode() != SendMode::Nonblocking;
            peer.starved_sends = peer.starved_sends.wrapping_add(1);
            if looks {
                self.look_for_credit(id, cost(transfer.size()));
                peer = self.state.peers.get(id);
            }
        }
        if peer.is_clear() {
            let transport = &mut self.links.transports[route.transport];
            let is_exchange = self.state.receives.any_posted();
            let mut lane = Lane { id, peer, route, transport, is_exchange, moved: false };
            match lane.start_message(transfer, &mut self.state.pending_sends) {
                Err(refused) => transfer = refused,
                Ok(()) => {
                    peer.update_direct();
                    if !peer.is_busy && peer.has_work() {
                        self.state.peers.occupy(id);
                    }
                    return;
                }
            }
        }
        Note::Queued.leave_on(&mut transfer);
        peer.queue.push_back(transfer);
        self.serve_later(id);
    }

    /// Credit may lie behind the answers to deferred messages. Were those left unread, more would be deferred,
    /// and it would fall ever further behind.
    #[inline(never)]
    fn look_for_credit(&mut self, id: PeerId, wanted: usize) {
        for _ in 0..POLLS_FOR_CREDIT {
            if !self.links.poll(&mut self.state) || self.state.peers.get(id).credit >= wanted {
                break;
            }
        }
        self.follow_up();
    }

    /// Serves a peer that has been given work, now and whenever there is progress.
    #[inline(never)]
    fn serve_later(&mut self, id: PeerId) {
        self.state.peers.occupy(id);
        self.serve(id);
    }

    #[inline(never)]
    pub(crate) fn do_work(&mut self) -> bool {
        let peers = &mut self.state.peers;
        if let Some(matched) = peers.first_match.take() {
            // Among other replies, the transport may gather it.
            if peers.busy.is_empty()
                && peers.send_direct(matched.peer, Header::Fin { send: matched.send }.words(), &[], 0)
            {
                peers.has_work = false;
                matched.transfer.received(matched.outcome);
                return true;
            }
            peers.queue_fin(matched);
        }
        self.serve_busy_peers()
    }

    #[inline(never)]
    fn serve_busy_peers(&mut self) -> bool {
        let (mut moved, mut index) = (false, 0);
        while let Some(&id) = self.state.peers.busy.get(index) {
            moved |= self.serve(id);
            let peer = self.state.peers.get(id);
            peer.is_busy = peer.has_work();
            if peer.is_busy {
                index += 1;
            } else {
                self.state.peers.busy.swap_remove(index);
            }
        }
        self.state.peers.has_work = index != 0;
        moved
    }

    /// Does as much of one peer's work as its transport has room for.
    fn serve(&mut self, id: PeerId) -> bool {
        let peer = self.state.peers.get(id);
        if peer.health != Health::Alive {
            return self.bury(id);
        }
        let route = self.links.route(id, peer);
        let (is_exchange, mut moved) = (self.state.receives.any_posted(), false);
        while let Some(task) = peer.tasks.pop_front() {
            match task {
                Task::Fetch { receive, transport, ticket } => {
                    let refused =
                        self.state.receives.fetch(receive, &mut self.links.transports[transport], &ticket);
                    peer.tasks.extend(refused.map(|cts| Task::Reply(cts, None)));
                }
                Task::FetchDirect(receive) => {
                    let Some(answer) = self.state.receives.fetched_direct(receive) else {
                        peer.tasks.push_front(task);
                        break;
                    };
                    peer.tasks.push_front(answer);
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
                    // A transport may gather a run of replies.
                    let pace = if matches!(peer.tasks.front(), Some(Task::Reply(..))) {
                        Pace::Burst
                    } else {
                        Pace::Now
                    };
                    let mut lane = Lane {
                        id,
                        peer,
                        route,
                        transport: &mut self.links.transports[route.transport],
                        is_exchange,
                        moved,
                    };
                    let Ok(sent) = lane.send(header, None, pace) else {
                        peer.tasks.push_front(Task::Reply(header, then));
                        peer.update_direct();
                        return moved;
                    };
                    then.into_iter().for_each(|completion| lane.complete_after(sent, completion));
                }
            }
            moved = true;
        }
        let mut lane = Lane {
            id,
            peer,
            route,
            transport: &mut self.links.transports[route.transport],
            is_exchange,
            moved,
        };
        // What a full transport refused stays queued.
        let _ = lane
            .send_messages(&mut self.state.pending_sends)
            .and_then(|()| lane.send_cleared_data(&mut self.state.pending_sends));
        lane.release_held();
        lane.peer.update_direct();
        lane.moved
    }
}

impl Lane<'_> {
    fn send_messages(&mut self, pending_sends: &mut PendingSends) -> Result<(), Full> {
        loop {
            if let Some(stream) = self.peer.begun.take() {
                self.send_rest(stream, pending_sends)?;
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

    /// Sends the further frames of an eager message. What finds no room is left as begun.
    #[inline(never)]
    fn send_rest(&mut self, mut stream: Stream, pending_sends: &mut PendingSends) -> Result<(), Full> {
        loop {
            match self.advance(stream, pending_sends) {
                (Some(rest), Ok(())) => stream = rest,
                (rest, result) => {
                    self.peer.begun = rest;
                    return result;
                }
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
        if self.peer.deferred.len() > 2 * pending_sends.len() {
            self.peer.deferred.retain(|&name| pending_sends.get(name).is_some());
        }
        self.peer.deferred.push_back(send);
        pending_sends.push(transfer, None);
        Ok(())
    }

    fn send_cleared_data(&mut self, pending_sends: &mut PendingSends) -> Result<(), Full> {
        for _ in 0..FRAMES_PER_TURN {
            let Some(stream) = self.peer.streams.pop_front() else { break };
            let (rest, result) = self.advance(stream, pending_sends);
            rest.into_iter().for_each(|stream| self.peer.streams.push_front(stream));
            result?;
        }
        Ok(())
    }

    /// Sends as much of a message as may go unasked, or gives it back if there is no room for its first frame.
    #[inline(always)]
    fn start_message(
        &mut self,
        mut transfer: Transfer<Tx>,
        pending_sends: &mut PendingSends,
    ) -> Result<(), Transfer<Tx>> {
        if transfer.direct_offer().is_some() {
            return self.send_rts_direct(transfer, pending_sends);
        }
        let (key, len, limits) = (Key::from(transfer.envelope()), transfer.size(), self.route.limits);
        let synchronous = transfer.mode() == SendMode::Synchronous;
        let is_one_frame = len + SYNC_LEN <= limits.max_frame;
        if !synchronous && is_one_frame && len <= limits.eager_limit && cost(len) > self.peer.credit {
            return self.defer(transfer, pending_sends);
        }
        let charge = if synchronous { sync_cost(len) } else { cost(len) };
        let eager = len <= limits.eager_limit && charge <= self.peer.credit;
        if !eager {
            return self.send_rts(transfer, pending_sends);
        }
        let is_announced = len >= LEAST_ANNOUNCED && self.peer.announcements != 0;
        let is_whole = !self.route.steps.cut_anyway(&transfer, self.is_exchange);
        let (header, first) = match synchronous {
            _ if is_announced => (Header::Begin { key, len: len as u64 }, 0),
            false if len <= self.route.short_limit && is_whole => (Header::Short { key }, len),
            true if is_one_frame && is_whole => (Header::Sync { key, send: pending_sends.next_name() }, len),
            _ => (Header::Begin { key, len: len as u64 }, self.route.steps.of(len, self.is_exchange)),
        };
        let Ok(sent) = self.send(header, Some((&transfer, 0, first)), pace(&transfer)) else {
            return Err(transfer);
        };
        self.peer.credit -= charge;
        self.peer.announcements -= u8::from(is_announced);
        Note::Committed.leave_on(&mut transfer);
        if first < len {
            let step = if first == 0 { self.route.steps.of(len, self.is_exchange) } else { first };
            let rest = Stream {
                transfer,
                header: Header::More,
                offset: first,
                end: len,
                step,
                is_retracting: false,
            };
            let _ = self.send_rest(rest, pending_sends);
        } else if synchronous {
            pending_sends.push(transfer, None);
        } else {
            self.complete_after(sent, Completion::Sent(transfer));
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

    /// Such a message is never eager, since one copy between devices takes less time than two through the host.
    #[cold]
    fn send_rts_direct(
        &mut self,
        transfer: Transfer<Tx>,
        pending_sends: &mut PendingSends,
    ) -> Result<(), Transfer<Tx>> {
        let (key, send, len) =
            (transfer.envelope().into(), pending_sends.next_name(), transfer.size() as u64);
        let header = Header::RtsDirect { key, send, len }.encode();
        let fits = |offer: &&[u8]| header.bytes().len() + offer.len() <= self.route.limits.max_frame;
        let offer = transfer.direct_offer().filter(fits).unwrap_or_default();
        if self.transport.send(self.id, header.bytes(), offer, pace(&transfer)) == Sent::Busy {
            return Err(transfer);
        }
        self.moved = true;
        pending_sends.push(transfer, None);
        Ok(())
    }

    /// Sends a stream's next frame, and returns what is left of it.
    #[inline(always)]
    fn advance(
        &mut self,
        stream: Stream,
        pending_sends: &mut PendingSends,
    ) -> (Option<Stream>, Result<(), Full>) {
        let Stream { mut header, offset, end, step, .. } = stream;
        let (len, is_eager) = (step.min(end - offset), header == Header::More);
        let awaits_match = is_eager && offset + len == end && stream.transfer.mode() == SendMode::Synchronous;
        if awaits_match {
            header = Header::SyncEnd { send: pending_sends.next_name() };
        }
        let pace = if is_eager { pace(&stream.transfer) } else { Pace::Now };
        match self.send(header, Some((&stream.transfer, offset, len)), pace) {
            Err(full) => return (Some(stream), Err(full)),
            Ok(_) if offset + len < end => return (Some(Stream { offset: offset + len, ..stream }), Ok(())),
            Ok(_) if awaits_match => {
                let index = pending_sends.push(stream.transfer, None);
                if stream.is_retracting {
                    self.peer.tasks.push_back(Task::Reply(pending_sends.retraction(index), None));
                }
            }
            Ok(sent) => self.complete_after(sent, Completion::Sent(stream.transfer)),
        }
        (None, Ok(()))
    }

    #[inline(always)]
    fn send(
        &mut self,
        header: Header,
        part: Option<(&Transfer<Tx>, usize, usize)>,
        pace: Pace,
    ) -> Result<Sent, Full> {
        let header = header.encode();
        let header = header.bytes();
        let sent = match part.map(|(transfer, offset, len)| (transfer, transfer.bytes(), offset, len)) {
            None => self.transport.send(self.id, header, &[], pace),
            #[allow(unsafe_code)]
            // SAFETY: a send completes only once its last frame is done or flushed, its receiver has answered that frame,
            // or its peer is abandoned.
            Some((_, Some(bytes), offset, len)) if len >= LEAST_BORROWED => unsafe {
                self.transport.send_borrowed(self.id, header, &bytes[offset..][..len], pace)
            },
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
        self.moved = true;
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
