//! Receives, and the messages that wait for them.

mod arrivals;
mod deferred;
mod failing;

use ferry_core::btl::{Region, Ticket, Transport};
use ferry_core::pml::{Envelope, Fetch, Found, Operation, Outcome, Rx, Transfer};
use ferry_core::{FEW_WORDS, Host, PeerId};
use slab::Slab;

use self::deferred::{Deferred, Place};
use crate::Note;
use crate::frame::Header;
use crate::matching::{Backlog, Key, Message, Posted, Receive, Search, Unexpected};
use crate::peer::{Assembly, Completion, Matched, Peers, Task, cost, sync_cost};
use crate::pending::PendingSends;
use crate::pool::{Bytes, Pool};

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
    #[inline(always)]
    pub fn any_posted(&self) -> bool {
        !self.posted.is_empty()
    }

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
