//! Everything that a transport hands over, and the receives that it is matched with.

mod deferred;
mod failing;

use ferry_core::btl::{Receiver, Region, Ticket, Transport};
use ferry_core::pml::{Envelope, Fetch, Found, Operation, Outcome, Rx, Transfer, Tx};
use ferry_core::{FEW_WORDS, Host, PeerId};
use slab::Slab;

use self::deferred::{Deferred, Place};
use crate::Note;
use crate::frame::{Header, LONE};
use crate::matching::{Backlog, Key, Message, Posted, Receive, Search, Unexpected};
use crate::peer::{Assembly, Completion, Matched, Peers, Stream, Task, cost, sync_cost};
use crate::pool::{Bytes, Pool};
use crate::sending::{PendingSend, PendingSends};

#[derive(Default)]
pub struct Receives {
    posted: Posted<Transfer<Rx>>,
    unexpected: Unexpected<Waiting>,
    backlog: Backlog,
    pool: Pool,
    rendezvous: Slab<Rendezvous>,
    deferred: Deferred,
    /// The contexts that are closed, in order.
    closed: Vec<u64>,
    /// The unexpected message that a probe last found.
    probed: Option<usize>,
}

/// Where a message waits.
enum Match {
    Unexpected(usize),
    Backlog(usize),
}

/// A message as its first frame describes it.
struct Arrival {
    peer: PeerId,
    outcome: Outcome,
    protocol: Protocol,
}

enum Protocol {
    Eager,
    Sync {
        send: u64,
    },
    /// It is answered like one of the others, by whether it came whole, unless it is supplied first.
    Deferred {
        send: u64,
    },
    Rendezvous {
        send: u64,
        offer: Option<Box<Offer>>,
    },
}

/// How the data may be had without frames.
enum Offer {
    /// With its transport's number.
    Ticket(usize, Ticket),
    Direct(Vec<u8>),
}

/// An unexpected message, with as much of its data as has come.
struct Waiting {
    arrival: Arrival,
    bytes: Bytes,
}

/// A receive that has matched an RTS.
struct Rendezvous {
    transfer: Transfer<Rx>,
    peer: PeerId,
    outcome: Outcome,
    send: u64,
    offset: usize,
}

/// All that a frame can change, which is everything but the transports.
pub struct State {
    pub host: Host,
    /// The number of the transport that is delivering.
    pub transport: usize,
    pub peers: Peers,
    pub pending_sends: PendingSends,
    pub receives: Receives,
}

impl Receives {
    /// Posts a receive, or gives it back if a message may be waiting for it.
    #[inline(always)]
    pub fn post_unless_waiting(&mut self, transfer: Transfer<Rx>) -> Result<(), Transfer<Rx>> {
        if self.unexpected.count() | self.backlog.count() != 0 {
            return Err(transfer);
        }
        self.push(transfer);
        Ok(())
    }

    /// Gives a receive the oldest message if that is all it takes, or else gives the receive back.
    #[inline(always)]
    pub fn take_next(&mut self, transfer: Transfer<Rx>, peers: &mut Peers) -> Result<(), Transfer<Rx>> {
        let refund = |message: Message<'_>| peers.try_refund(message.peer, cost(message.bytes.len()));
        if self.unexpected.count() == 0
            && let Some(Message { key, bytes, .. }) =
                self.backlog.take_next((&transfer.fresh_envelope()).into(), refund)
        {
            fill(transfer, key.source, key.tag, bytes, true);
            return Ok(());
        }
        Err(transfer)
    }

    #[inline(always)]
    pub fn post(&mut self, transfer: Transfer<Rx>, peers: &mut Peers) {
        match self.find((&transfer.fresh_envelope()).into()) {
            Some(Match::Unexpected(id)) => self.take(id, transfer, peers),
            Some(Match::Backlog(index)) => {
                let Message { key, peer, bytes } = self.backlog.take(index);
                peers.refund(peer, cost(bytes.len()));
                fill(transfer, key.source, key.tag, bytes, true);
            }
            None => self.push(transfer),
        }
    }

    /// The oldest message that `pattern` matches.
    #[inline(always)]
    fn find(&mut self, pattern: Key) -> Option<Match> {
        if self.unexpected.count() != 0
            && let Some(id) = self.unexpected.first(pattern)
        {
            return Some(Match::Unexpected(id));
        }
        match self.backlog.search(pattern) {
            Search::Found(index) => Some(Match::Backlog(index)),
            Search::Absent => None,
            Search::Unknown => self.all_unexpected().first(pattern).map(Match::Unexpected),
        }
    }

    /// Gives the backlog's messages records too.
    #[inline(never)]
    fn all_unexpected(&mut self) -> &mut Unexpected<Waiting> {
        while let Some(message) = self.backlog.take_oldest() {
            let arrival =
                Arrival { peer: message.peer, outcome: message.outcome(), protocol: Protocol::Eager };
            let bytes = self.pool.copy(message.bytes, message.bytes.len()).expect("no memory is left");
            self.unexpected.push(message.key, Waiting { arrival, bytes });
        }
        &mut self.unexpected
    }

    #[inline(always)]
    fn push(&mut self, mut transfer: Transfer<Rx>) {
        Note::Posted(0).leave_on(&mut transfer);
        self.posted.push(transfer);
    }

    #[inline(always)]
    pub fn probe(&mut self, pattern: &Envelope, claim: bool) -> Option<Found> {
        if self.unexpected.count() == 0 {
            if self.backlog.count() == 0 {
                return None;
            } else if !claim && let Some(message) = self.backlog.next_if(pattern.into()) {
                return Some(Found { outcome: message.outcome(), claim: 0 });
            }
        }
        self.search(pattern, claim)
    }

    #[inline(never)]
    fn search(&mut self, pattern: &Envelope, claim: bool) -> Option<Found> {
        if claim && self.backlog.count() != 0 {
            self.all_unexpected();
        }
        let id = match self.find(pattern.into())? {
            Match::Unexpected(id) => id,
            Match::Backlog(index) => {
                return Some(Found { outcome: self.backlog.get(index).outcome(), claim: 0 });
            }
        };
        self.probed = Some(id);
        if claim {
            self.unexpected.claim(id);
        }
        Some(Found { outcome: self.unexpected.get(id).arrival.outcome, claim: id as u64 })
    }

    /// Gives the unexpected message `id` to a receive. No transport is in a call.
    #[inline(never)]
    pub fn take(&mut self, id: usize, transfer: Transfer<Rx>, peers: &mut Peers) {
        let Waiting { arrival, bytes } = self.unexpected.remove(id);
        if self.probed.take() == Some(id) {
            peers.note_probed(arrival.peer, bytes.as_slice().len());
        }
        if matches!(arrival.protocol, Protocol::Eager) && bytes.as_slice().len() == arrival.outcome.len {
            peers.refund(arrival.peer, cost(arrival.outcome.len));
            fill(transfer, arrival.outcome.source, arrival.outcome.tag, bytes.as_slice(), true);
        } else {
            self.join(arrival, bytes.as_slice(), transfer, peers);
        }
        self.pool.release(bytes);
    }

    pub fn cancel(&mut self, operation: &Operation) {
        self.posted.number_all();
        if let Note::Posted(id) = Note::of(operation) {
            self.posted.remove(id).cancelled();
        }
    }

    /// Starts a fetch, or returns the CTS that asks for the data instead.
    pub fn fetch(&mut self, receive: usize, transport: &mut Transport, ticket: &Ticket) -> Option<Header> {
        let rendezvous = &self.rendezvous[receive];
        let target = rendezvous.transfer.region().map(|region| Region { len: rendezvous.wanted(), ..region });
        #[allow(unsafe_code)]
        // SAFETY: the receive completes only after its fetch is reported.
        let started = target.is_some_and(|target| unsafe {
            transport.fetch(rendezvous.peer, ticket, target, receive as u64)
        });
        (!started).then(|| rendezvous.cts(receive))
    }

    /// What to tell the sender, once a direct fetch has ended.
    pub fn fetched_direct(&mut self, receive: usize) -> Option<Task> {
        match self.rendezvous[receive].transfer.fetched_direct() {
            Fetch::Pending => None,
            Fetch::Failed => Some(Task::Reply(self.rendezvous[receive].cts(receive), None)),
            Fetch::Done => {
                let Rendezvous { transfer, outcome, send, .. } = self.rendezvous.remove(receive);
                Some(Task::Reply(Header::Fin { send }, Some(Completion::Received(transfer, outcome))))
            }
        }
    }

    /// Joins a message, of which `bytes` have come, with the receive that it matched.
    fn join(&mut self, arrival: Arrival, bytes: &[u8], mut transfer: Transfer<Rx>, peers: &mut Peers) {
        let Arrival { peer, outcome, protocol } = arrival;
        Note::Committed.leave_on(&mut transfer);
        transfer.unpack(0, bytes);
        peers.refund(peer, protocol.cost(outcome.len));
        match protocol {
            Protocol::Deferred { send } if bytes.len() < outcome.len.min(transfer.size()) => {
                let receive = self.rendezvous.insert(Rendezvous { transfer, peer, outcome, send, offset: 0 });
                self.deferred.set(peer, send, Place::Rendezvous(receive));
                peers.reply(peer, self.rendezvous[receive].cts(receive), None);
            }
            Protocol::Eager if bytes.len() == outcome.len => transfer.received(outcome),
            Protocol::Eager => {
                peers.get(peer).assembly = Some(Assembly::Receive { transfer, outcome, offset: bytes.len() })
            }
            Protocol::Rendezvous { send, offer } if outcome.len.min(transfer.size()) != 0 => {
                let receive = self.rendezvous.insert(Rendezvous { transfer, peer, outcome, send, offset: 0 });
                let rendezvous = &mut self.rendezvous[receive];
                let wanted = rendezvous.wanted();
                peers.occupy(peer).tasks.push_back(match offer.as_deref() {
                    Some(&Offer::Ticket(transport, ticket)) => Task::Fetch { receive, transport, ticket },
                    Some(Offer::Direct(offer)) if rendezvous.transfer.fetch_direct(peer, offer, wanted) => {
                        Task::FetchDirect(receive)
                    }
                    _ => Task::Reply(rendezvous.cts(receive), None),
                });
            }
            Protocol::Sync { send } | Protocol::Deferred { send } | Protocol::Rendezvous { send, .. } => {
                self.deferred.forget(peer, send);
                peers.acknowledge(Matched { peer, send, transfer, outcome });
            }
        }
    }
}

impl Receive for Transfer<Rx> {
    #[inline(always)]
    fn pattern(&self) -> Key {
        self.envelope().into()
    }

    #[inline(always)]
    fn set_number(&mut self, id: usize) {
        Note::Posted(id).leave_on(self);
    }
}

impl Protocol {
    /// The credit that a message of `len` bytes took.
    fn cost(&self, len: usize) -> usize {
        match self {
            Self::Eager => cost(len),
            Self::Sync { .. } => sync_cost(len),
            Self::Deferred { .. } | Self::Rendezvous { .. } => 0,
        }
    }

    fn send(&self) -> Option<u64> {
        match *self {
            Self::Eager => None,
            Self::Sync { send } | Self::Deferred { send } | Self::Rendezvous { send, .. } => Some(send),
        }
    }
}

impl Rendezvous {
    /// What a truncated receive has no room for is never moved.
    fn wanted(&self) -> usize {
        self.outcome.len.min(self.transfer.size())
    }

    fn cts(&self, receive: usize) -> Header {
        Header::Cts { send: self.send, receive: receive as u64, len: self.wanted() as u64 }
    }
}

impl Receiver for State {
    #[inline(always)]
    fn deliver(&mut self, peer: PeerId, frame: &[u8]) -> bool {
        if let Some((key, payload)) = Header::decode_short(frame)
            && let Some(transfer) =
                self.receives.posted.take_next(key, || self.peers.try_refund(peer, cost(payload.len())))
        {
            return fill(transfer, key.source, key.tag, payload, self.receives.posted.has_next());
        }
        self.deliver_out_of_turn(peer, frame)
    }

    fn fetched(&mut self, token: u64, whole: bool) {
        let receive = token as usize;
        let Some(rendezvous) = self.receives.rendezvous.get(receive) else {
            self.host.fail("a transport reported a fetch that was not under way")
        };
        if !whole {
            return self.peers.reply(rendezvous.peer, rendezvous.cts(receive), None);
        }
        let Rendezvous { transfer, peer, outcome, send, .. } = self.receives.rendezvous.remove(receive);
        self.peers.acknowledge(Matched { peer, send, transfer, outcome });
    }
}

impl State {
    /// This, `deliver_any` and `fill_any` cannot unwind, so that their callers jump to them and save no registers.
    #[inline(never)]
    #[allow(improper_ctypes_definitions)]
    extern "C" fn deliver_out_of_turn(&mut self, peer: PeerId, frame: &[u8]) -> bool {
        let Receives { posted, backlog, closed, .. } = &mut self.receives;
        if let Some((key, bytes)) = Header::decode_short(frame)
            && bytes.len() <= FEW_WORDS
            && key.source >= 0
            && closed.is_empty()
            && posted.plainly_lacks(key)
            && backlog.push_in_place(Message { key, peer, bytes })
        {
            return self.wants_more();
        }
        self.deliver_any(peer, frame)
    }

    #[inline(never)]
    #[allow(improper_ctypes_definitions)]
    extern "C" fn deliver_any(&mut self, peer: PeerId, frame: &[u8]) -> bool {
        let handled = match Header::decode_short(frame) {
            Some((key, payload)) => self.arrive_whole(peer, key, payload),
            None if self.match_lone(peer, frame) => Some(()),
            None => self.handle(peer, frame),
        };
        if handled.is_none() {
            self.host.fail(format_args!(
                "a frame of {} bytes from {peer} makes no sense; its transport is faulty",
                frame.len()
            ));
        }
        self.wants_more() || self.peers.known(peer).is_some_and(|peer| peer.assembly.is_some())
    }

    /// Looking for a frame that has not come takes its cache line from its sender. And the one that follows
    /// the end of a send is better left until its receive is posted.
    #[inline(always)]
    fn wants_more(&self) -> bool {
        let Receives { posted, unexpected, backlog, rendezvous, .. } = &self.receives;
        !(posted.is_empty()
            && rendezvous.is_empty()
            && self.pending_sends.is_empty()
            && unexpected.count() + backlog.count() < 2)
    }

    #[inline(always)]
    fn arrive_whole(&mut self, peer: PeerId, key: Key, payload: &[u8]) -> Option<()> {
        if !self.receives.posted.plainly_lacks(key)
            && let Some(transfer) = self.receives.posted.take_match(key)
        {
            self.peers.refund(peer, cost(payload.len()));
            fill(transfer, key.source, key.tag, payload, true);
            return Some(());
        }
        if self.receives.is_closed(key.context) {
            self.peers.refund(peer, cost(payload.len()));
            return Some(());
        }
        let message = (key.source >= 0).then_some(Message { key, peer, bytes: payload })?;
        if self.receives.backlog.push(message) {
            return Some(());
        }
        self.arrive_with_record(peer, key.context, key.source, key.tag, payload)
    }

    /// The key comes in parts, so that the caller keeps it in registers.
    #[inline(never)]
    fn arrive_with_record(
        &mut self,
        peer: PeerId,
        context: u64,
        source: i32,
        tag: i32,
        payload: &[u8],
    ) -> Option<()> {
        self.arrive(peer, Key { context, source, tag }, payload.len() as u64, Protocol::Eager, payload)
    }

    /// Takes a lone synchronous message if its receive is next in turn.
    #[inline(always)]
    fn match_lone(&mut self, peer: PeerId, frame: &[u8]) -> bool {
        let Some((key, payload)) = Header::decode_lone(frame) else { return false };
        let refund = || self.peers.try_refund(peer, sync_cost(payload.len()));
        let Some(mut transfer) = self.receives.posted.take_next(key, refund) else { return false };
        Note::Committed.leave_on(&mut transfer);
        transfer.unpack(0, payload);
        let outcome = Outcome { source: key.source, tag: key.tag, len: payload.len() };
        self.peers.acknowledge(Matched { peer, send: LONE, transfer, outcome });
        true
    }

    /// Returns `None` for a frame that breaks the protocol.
    #[inline(never)]
    fn handle(&mut self, peer: PeerId, frame: &[u8]) -> Option<()> {
        let (header, payload) = Header::decode(frame)?;
        let whole = payload.len() as u64;
        match header {
            Header::Short { key } => self.arrive_whole(peer, key, payload),
            Header::Begin { key, len } => self.arrive(peer, key, len, Protocol::Eager, payload),
            Header::Sync { key, send } => self.arrive(peer, key, whole, Protocol::Sync { send }, payload),
            Header::Rts { key, send, len } => {
                self.arrive(peer, key, len, Protocol::Rendezvous { send, offer: None }, &[])
            }
            Header::RtsTicket { key, send, len, ticket } => {
                let offer = Some(Box::new(Offer::Ticket(self.transport, ticket)));
                self.arrive(peer, key, len, Protocol::Rendezvous { send, offer }, &[])
            }
            Header::RtsDirect { key, send, len } => {
                let offer = Some(Box::new(Offer::Direct(payload.into())));
                self.arrive(peer, key, len, Protocol::Rendezvous { send, offer }, &[])
            }
            Header::Deferred { key, send, len } => {
                self.arrive(peer, key, len, Protocol::Deferred { send }, payload)
            }
            Header::Supply { send, len } => self.supplied(peer, send, len as usize, payload),
            Header::More => self.assemble(peer, payload, None),
            Header::SyncEnd { send } => self.assemble(peer, payload, Some(send)),
            Header::Data { receive } => self.store(peer, receive as usize, payload),
            Header::Cts { send, receive, len } => {
                // It has been supplied if it is gone.
                let Some(PendingSend { transfer, ticket, .. }) = self.pending_sends.answer(send, peer) else {
                    return Some(());
                };
                let end = Some(len as usize).filter(|&end| end <= transfer.size())?;
                let peer = self.peers.occupy(peer);
                peer.tasks.extend(ticket.map(|ticket| Task::Release(ticket, None)));
                let step = peer.route?.step(end);
                peer.streams.push_back(Stream {
                    transfer,
                    header: Header::Data { receive },
                    offset: 0,
                    end,
                    step,
                    is_retracting: false,
                });
                Some(())
            }
            Header::Fin { send } => self.conclude(peer, send, |_, transfer| Completion::Sent(transfer)),
            Header::Retracted { send } => self.conclude(peer, send, Receives::retracted),
            Header::Retract { key, send } => {
                self.retract(peer, key, send);
                Some(())
            }
            Header::Announce { count } => {
                let peer = self.peers.get(peer);
                peer.announcements = count.try_into().ok()?;
                peer.update_direct();
                Some(())
            }
            Header::Credit { amount } => {
                self.peers.credit(peer, amount as usize);
                Some(())
            }
        }
    }

    fn arrive(&mut self, peer: PeerId, key: Key, len: u64, protocol: Protocol, payload: &[u8]) -> Option<()> {
        let len = usize::try_from(len)
            .ok()
            .filter(|&len| len >= payload.len() && key.source >= 0 && key.tag >= 0)?;
        let is_eager = matches!(protocol, Protocol::Eager);
        let deferred = if let Protocol::Deferred { send } = protocol { Some(send) } else { None };
        let arrival = Arrival { peer, outcome: Outcome { source: key.source, tag: key.tag, len }, protocol };
        if let Some(transfer) = self.receives.posted.take_match(key) {
            self.receives.join(arrival, payload, transfer, &mut self.peers);
            return Some(());
        }
        let bytes = self.receives.pool.copy(payload, if is_eager { len } else { payload.len() })?;
        let id = self.receives.all_unexpected().push(key, Waiting { arrival, bytes });
        deferred.inspect(|&send| self.receives.deferred.set(peer, send, Place::Unexpected(id)));
        if is_eager && payload.len() < len {
            self.peers.get(peer).assembly = Some(Assembly::Unexpected(id));
        }
        Some(())
    }

    /// Makes a deferred message an eager one.
    fn supplied(&mut self, peer: PeerId, send: u64, len: usize, payload: &[u8]) -> Option<()> {
        match self.receives.deferred.forget(peer, send) {
            Some(Place::Unexpected(id)) => {
                let Waiting { arrival, bytes } = self.receives.unexpected.get(id);
                if !payload.is_empty() {
                    *bytes = self.receives.pool.copy(payload, payload.len())?;
                }
                arrival.protocol = Protocol::Eager;
                let is_whole = bytes.as_slice().len() == arrival.outcome.len;
                self.receives.discard_if_closed(id, &mut self.peers);
                return is_whole.then_some(());
            }
            Some(Place::Rendezvous(receive)) => {
                let Rendezvous { mut transfer, outcome, .. } = self.receives.rendezvous.remove(receive);
                transfer.unpack(0, payload);
                transfer.received(outcome);
            }
            None => {}
        }
        self.peers.refund(peer, cost(len));
        Some(())
    }

    /// Adds to the eager message that is partly received. A synchronous one ends with its sender's name for it.
    fn assemble(&mut self, peer: PeerId, payload: &[u8], send: Option<u64>) -> Option<()> {
        let assembly = &mut self.peers.get(peer).assembly;
        let (got, len) = match assembly.as_mut()? {
            Assembly::Receive { transfer, outcome, offset } => {
                transfer.unpack(*offset, payload);
                *offset += payload.len();
                (*offset, outcome.len)
            }
            Assembly::Unexpected(id) => {
                let Waiting { arrival, bytes } = self.receives.unexpected.get(*id);
                send.inspect(|&send| arrival.protocol = Protocol::Sync { send });
                (bytes.extend(payload), arrival.outcome.len)
            }
        };
        match (assembly.take_if(|_| got == len), send) {
            (Some(Assembly::Receive { transfer, outcome, .. }), Some(send)) => {
                self.peers.acknowledge(Matched { peer, send, transfer, outcome })
            }
            (Some(Assembly::Receive { transfer, outcome, .. }), None) => transfer.received(outcome),
            (Some(Assembly::Unexpected(id)), _) => self.receives.discard_if_closed(id, &mut self.peers),
            (None, _) => {}
        }
        (got <= len).then_some(())
    }

    fn store(&mut self, peer: PeerId, receive: usize, payload: &[u8]) -> Option<()> {
        let rendezvous =
            self.receives.rendezvous.get_mut(receive).filter(|rendezvous| rendezvous.peer == peer)?;
        rendezvous.transfer.unpack(rendezvous.offset, payload);
        rendezvous.offset += payload.len();
        if rendezvous.wanted().checked_sub(rendezvous.offset)? == 0 {
            let Rendezvous { transfer, outcome, send, .. } = self.receives.rendezvous.remove(receive);
            self.receives.deferred.forget(peer, send);
            transfer.received(outcome);
        }
        Some(())
    }

    /// Ends a send whose data is not needed in frames, unless it has been supplied.
    #[inline(always)]
    fn conclude(
        &mut self,
        peer: PeerId,
        send: u64,
        ending: fn(&Receives, Transfer<Tx>) -> Completion,
    ) -> Option<()> {
        let answered = match send {
            LONE => self.pending_sends.answer_at(self.peers.known(peer)?.lone.take()?, LONE, peer),
            _ => self.pending_sends.answer(send, peer),
        };
        let Some(PendingSend { transfer, ticket, .. }) = answered else { return Some(()) };
        let ending = ending(&self.receives, transfer);
        match ticket {
            Some(ticket) => self.peers.occupy(peer).tasks.push_back(Task::Release(ticket, Some(ending))),
            None => ending.complete(),
        }
        Some(())
    }

    /// A message that is matched already gets its usual answer instead.
    fn retract(&mut self, peer: PeerId, key: Key, send: u64) {
        let is_it =
            |waiting: &Waiting| waiting.arrival.peer == peer && waiting.arrival.protocol.send() == Some(send);
        if let Some(id) = self.receives.unexpected.find(key, is_it) {
            let Waiting { arrival: Arrival { outcome, protocol, .. }, bytes } =
                self.receives.unexpected.remove(id);
            self.receives.pool.release(bytes);
            self.receives.deferred.forget(peer, send);
            self.peers.reply(peer, Header::Retracted { send }, None);
            self.peers.refund(peer, protocol.cost(outcome.len));
        }
    }
}

/// Completes a receive with a short message, and passes `result` on.
#[inline(always)]
fn fill(transfer: Transfer<Rx>, source: i32, tag: i32, payload: &[u8], result: bool) -> bool {
    if payload.len() > FEW_WORDS || transfer.region().is_none_or(|room| room.len < payload.len()) {
        return fill_any(transfer, source, tag, payload, result);
    }
    transfer.receive_whole(source, tag, payload);
    result
}

#[inline(never)]
#[allow(improper_ctypes_definitions)]
extern "C" fn fill_any(transfer: Transfer<Rx>, source: i32, tag: i32, payload: &[u8], result: bool) -> bool {
    transfer.receive_whole(source, tag, payload);
    result
}
