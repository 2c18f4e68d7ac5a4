//! Everything that a transport hands over, and the receives that it is matched with.

use ferry_core::btl::{Receiver, Region, Ticket, Transport};
use ferry_core::pml::{Envelope, Found, Operation, Outcome, Rx, Transfer, Tx};
use ferry_core::{Host, PeerId};
use hashbrown::HashMap;
use slab::Slab;
use smallvec::SmallVec;

use crate::Note;
use crate::frame::Header;
use crate::matching::{Key, Posted, Receive, Unexpected};
use crate::peer::{Assembly, Completion, Peers, RECORD_DATA, Stream, Task, cost, sync_cost};
use crate::sending::{PendingSend, PendingSends};

#[derive(Default)]
pub struct Receives {
    posted: Posted<Transfer<Rx>>,
    unexpected: Unexpected<Waiting>,
    rendezvous: Slab<Rendezvous>,
    /// Where the deferred messages that are not complete are, by their senders' names for them.
    deferred: HashMap<(PeerId, u64), Place>,
}

#[derive(Clone, Copy)]
enum Place {
    Unexpected(usize),
    Rendezvous(usize),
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
    /// The offer, if there is one, is a transport's number and its ticket.
    Rendezvous {
        send: u64,
        offer: Option<Box<(usize, Ticket)>>,
    },
}

/// An unexpected message, with as much of its data as has come.
struct Waiting {
    arrival: Arrival,
    bytes: SmallVec<[u8; RECORD_DATA]>,
}

/// A receive that has matched an RTS.
struct Rendezvous {
    transfer: Transfer<Rx>,
    peer: PeerId,
    outcome: Outcome,
    send: u64,
    offset: usize,
}

/// Takes frames from the transport numbered `transport`.
pub struct Delivery<'a> {
    pub host: Host,
    pub transport: usize,
    pub peers: &'a mut Peers,
    pub pending_sends: &'a mut PendingSends,
    pub receives: &'a mut Receives,
}

impl Receives {
    /// Says whether the receive matched a message that was waiting.
    #[inline(always)]
    pub fn post(&mut self, mut transfer: Transfer<Rx>, peers: &mut Peers) -> bool {
        if !self.unexpected.is_empty()
            && let Some(id) = self.first_unexpected(&transfer)
        {
            self.take(id, transfer, peers);
            return true;
        }
        Note::Posted(0).leave_on(&mut transfer);
        self.posted.push(transfer);
        false
    }

    #[inline(never)]
    fn first_unexpected(&mut self, transfer: &Transfer<Rx>) -> Option<usize> {
        self.unexpected.first((&transfer.fresh_envelope()).into())
    }

    pub fn probe(&mut self, pattern: &Envelope, claim: bool) -> Option<Found> {
        let id = self.unexpected.first(pattern.into())?;
        if claim {
            self.unexpected.claim(id);
        }
        Some(Found { outcome: self.unexpected.get(id).arrival.outcome, claim: id as u64 })
    }

    /// Gives the unexpected message `id` to a receive.
    #[inline(never)]
    pub fn take(&mut self, id: usize, transfer: Transfer<Rx>, peers: &mut Peers) {
        let Waiting { arrival, bytes } = self.unexpected.remove(id);
        self.join(arrival, &bytes, transfer, peers);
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

    #[inline]
    fn forget_deferred(&mut self, peer: PeerId, send: u64) -> Option<Place> {
        if self.deferred.is_empty() { None } else { self.deferred.remove(&(peer, send)) }
    }

    /// Joins a message, of which `bytes` have come, with the receive that it matched.
    fn join(&mut self, arrival: Arrival, bytes: &[u8], mut transfer: Transfer<Rx>, peers: &mut Peers) {
        let Arrival { peer, outcome, protocol } = arrival;
        Note::Committed.leave_on(&mut transfer);
        transfer.unpack(0, bytes);
        peers.settle(peer, 0, protocol.cost(outcome.len));
        match protocol {
            Protocol::Deferred { send } if bytes.len() < outcome.len.min(transfer.size()) => {
                let receive = self.rendezvous.insert(Rendezvous { transfer, peer, outcome, send, offset: 0 });
                self.deferred.insert((peer, send), Place::Rendezvous(receive));
                peers.reply(peer, self.rendezvous[receive].cts(receive), None);
            }
            Protocol::Eager if bytes.len() == outcome.len => transfer.received(outcome),
            Protocol::Eager => {
                peers.get(peer).assembly = Some(Assembly::Receive { transfer, outcome, offset: bytes.len() })
            }
            Protocol::Rendezvous { send, offer } if outcome.len.min(transfer.size()) != 0 => {
                let receive = self.rendezvous.insert(Rendezvous { transfer, peer, outcome, send, offset: 0 });
                peers.occupy(peer).tasks.push_back(match offer.as_deref() {
                    Some(&(transport, ticket)) => Task::Fetch { receive, transport, ticket },
                    None => Task::Reply(self.rendezvous[receive].cts(receive), None),
                });
            }
            Protocol::Sync { send } | Protocol::Deferred { send } | Protocol::Rendezvous { send, .. } => {
                self.forget_deferred(peer, send);
                peers.reply(peer, Header::Fin { send }, Some(Completion::Received(transfer, outcome)));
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

impl Receiver for Delivery<'_> {
    #[inline(always)]
    fn deliver(&mut self, peer: PeerId, frame: &[u8]) -> bool {
        if let Some((key, credit, payload)) = Header::decode_short(frame)
            && let Some(sender) = self.peers.owed_little(peer, cost(payload.len()))
            && (credit == 0 || sender.deferred.is_empty())
            && let Some(transfer) = self.receives.posted.take_next(key)
        {
            sender.settle(credit, cost(payload.len()));
            let wants_more = !self.receives.posted.is_empty();
            // The copy of a word or two is inlined, and then nothing here needs to be saved over a call.
            if (8..=16).contains(&payload.len())
                && transfer.region().is_some_and(|room| room.len >= payload.len())
            {
                return fill(transfer, key.source, key.tag, payload, wants_more);
            }
            return fill_any(transfer, key.source, key.tag, payload, wants_more);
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
        self.peers.reply(peer, Header::Fin { send }, Some(Completion::Received(transfer, outcome)));
    }
}

impl Delivery<'_> {
    #[inline(never)]
    fn deliver_out_of_turn(&mut self, peer: PeerId, frame: &[u8]) -> bool {
        if let Some((key, credit, payload)) = Header::decode_short(frame)
            && let Some(transfer) = self.receives.posted.take_match(key)
        {
            self.peers.settle(peer, credit, cost(payload.len()));
            return fill(transfer, key.source, key.tag, payload, !self.receives.posted.is_empty());
        }
        if self.handle(peer, frame).is_none() {
            self.host.fail(format_args!(
                "a frame of {} bytes from {peer} makes no sense; its transport is faulty",
                frame.len()
            ));
        }
        true
    }

    /// Returns `None` for a frame that breaks the protocol.
    #[inline(never)]
    fn handle(&mut self, peer: PeerId, frame: &[u8]) -> Option<()> {
        let (header, credit, payload) = Header::decode(frame)?;
        self.peers.settle(peer, credit, 0);
        let whole = payload.len() as u64;
        match header {
            Header::Short { key } => self.arrive(peer, key, whole, Protocol::Eager, payload),
            Header::Begin { key, len } => self.arrive(peer, key, len, Protocol::Eager, payload),
            Header::Sync { key, send } => self.arrive(peer, key, whole, Protocol::Sync { send }, payload),
            Header::Rts { key, send, len } => {
                self.arrive(peer, key, len, Protocol::Rendezvous { send, offer: None }, &[])
            }
            Header::RtsTicket { key, send, len, ticket } => {
                let offer = Some(Box::new((self.transport, ticket)));
                self.arrive(peer, key, len, Protocol::Rendezvous { send, offer }, &[])
            }
            Header::Deferred { key, send, len } => {
                self.arrive(peer, key, len, Protocol::Deferred { send }, payload)
            }
            Header::Supply { send, len } => self.supplied(peer, send, len as usize, payload),
            Header::More => self.assemble(peer, payload),
            Header::Data { receive } => self.store(peer, receive as usize, payload),
            Header::Cts { send, receive, len } => {
                // It has been supplied if it is gone.
                let Some(PendingSend { transfer, ticket, .. }) = self.pending_sends.answer(send, peer) else {
                    return Some(());
                };
                let end = Some(len as usize).filter(|&end| end <= transfer.size())?;
                let peer = self.peers.occupy(peer);
                peer.tasks.extend(ticket.map(|ticket| Task::Release(ticket, None)));
                peer.streams.push_back(Stream { transfer, header: Header::Data { receive }, offset: 0, end });
                Some(())
            }
            Header::Fin { send } => self.conclude(peer, send, Completion::Sent),
            Header::Retracted { send } => self.conclude(peer, send, Completion::Cancelled),
            Header::Retract { key, send } => {
                self.retract(peer, key, send);
                Some(())
            }
            Header::Credit => Some(()),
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
            self.receives.join(arrival, payload, transfer, self.peers);
            return Some(());
        }
        let mut bytes = SmallVec::new();
        bytes.try_reserve_exact(if is_eager { len } else { payload.len() }).ok()?;
        bytes.extend_from_slice(payload);
        let id = self.receives.unexpected.push(key, Waiting { arrival, bytes });
        self.receives.deferred.extend(deferred.map(|send| ((peer, send), Place::Unexpected(id))));
        if is_eager && payload.len() < len {
            self.peers.get(peer).assembly = Some(Assembly::Unexpected(id));
        }
        Some(())
    }

    /// Makes a deferred message an eager one.
    fn supplied(&mut self, peer: PeerId, send: u64, len: usize, payload: &[u8]) -> Option<()> {
        match self.receives.forget_deferred(peer, send) {
            Some(Place::Unexpected(id)) => {
                let Waiting { arrival, bytes } = self.receives.unexpected.get(id);
                bytes.extend_from_slice(payload);
                arrival.protocol = Protocol::Eager;
                return (bytes.len() == arrival.outcome.len).then_some(());
            }
            Some(Place::Rendezvous(receive)) => {
                let Rendezvous { mut transfer, outcome, .. } = self.receives.rendezvous.remove(receive);
                transfer.unpack(0, payload);
                transfer.received(outcome);
            }
            None => {}
        }
        self.peers.settle(peer, 0, cost(len));
        Some(())
    }

    fn assemble(&mut self, peer: PeerId, payload: &[u8]) -> Option<()> {
        let assembly = &mut self.peers.get(peer).assembly;
        let (got, len) = match assembly.as_mut()? {
            Assembly::Receive { transfer, outcome, offset } => {
                transfer.unpack(*offset, payload);
                *offset += payload.len();
                (*offset, outcome.len)
            }
            Assembly::Unexpected(id) => {
                let Waiting { arrival, bytes } = self.receives.unexpected.get(*id);
                bytes.extend_from_slice(payload);
                (bytes.len(), arrival.outcome.len)
            }
        };
        if let Some(Assembly::Receive { transfer, outcome, .. }) = assembly.take_if(|_| got == len) {
            transfer.received(outcome);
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
            self.receives.forget_deferred(peer, send);
            transfer.received(outcome);
        }
        Some(())
    }

    /// Ends a send whose data is not needed in frames, unless it has been supplied.
    fn conclude(&mut self, peer: PeerId, send: u64, ending: fn(Transfer<Tx>) -> Completion) -> Option<()> {
        let Some(PendingSend { transfer, ticket, .. }) = self.pending_sends.answer(send, peer) else {
            return Some(());
        };
        match ticket {
            Some(ticket) => {
                self.peers.occupy(peer).tasks.push_back(Task::Release(ticket, Some(ending(transfer))))
            }
            None => ending(transfer).complete(),
        }
        Some(())
    }

    /// A message that is matched already gets its usual answer instead.
    fn retract(&mut self, peer: PeerId, key: Key, send: u64) {
        let is_it =
            |waiting: &Waiting| waiting.arrival.peer == peer && waiting.arrival.protocol.send() == Some(send);
        if let Some(id) = self.receives.unexpected.find(key, is_it) {
            let Arrival { outcome, protocol, .. } = self.receives.unexpected.remove(id).arrival;
            self.receives.forget_deferred(peer, send);
            self.peers.reply(peer, Header::Retracted { send }, None);
            self.peers.settle(peer, 0, protocol.cost(outcome.len));
        }
    }
}

/// Completes a receive with a short message, and passes `result` on.
#[inline(always)]
fn fill(mut transfer: Transfer<Rx>, source: i32, tag: i32, payload: &[u8], result: bool) -> bool {
    transfer.unpack(0, payload);
    transfer.received(Outcome { source, tag, len: payload.len() });
    result
}

#[inline(never)]
fn fill_any(transfer: Transfer<Rx>, source: i32, tag: i32, payload: &[u8], result: bool) -> bool {
    fill(transfer, source, tag, payload, result)
}
