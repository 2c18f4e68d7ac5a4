//! What is kept for each process that has been talked to: credit, and work that is waiting.

use std::collections::VecDeque;

use ferry_core::PeerId;
use ferry_core::btl::{Limits, Ticket};
use ferry_core::pml::{Operation, Outcome, Rx, Transfer, Tx};

use crate::frame::Header;

/// About what the receiver's record of an unexpected message takes, beyond its data.
const RECORD_BYTES: usize = 128;

/// The most data that such a record holds in itself. This much costs the receiver no more than an
/// RTS does, so a message whose sender waits for the match carries it without credit.
pub const RECORD_DATA: usize = 32;

/// The credit that sending `len` bytes eagerly takes.
#[inline]
pub fn cost(len: usize) -> usize {
    len + RECORD_BYTES
}

/// The same for a message whose sender waits for the match.
#[inline]
pub fn sync_cost(len: usize) -> usize {
    if len <= RECORD_DATA { 0 } else { cost(len) }
}

pub struct Peers {
    all: Vec<Option<Box<Peer>>>,
    /// Those with work waiting.
    pub busy: Vec<PeerId>,
    /// The credit that each sender starts with.
    window: usize,
}

#[derive(Default)]
pub struct Peer {
    /// Chosen when the first frame is sent.
    pub route: Option<Route>,
    /// What may still be sent eagerly.
    pub credit: usize,
    /// Credit that the peer has earned back, and that the next frame will carry.
    pub owed: u32,
    /// Whether the last message that wanted credit found none, even after a look for more.
    pub is_starved: bool,
    pub is_busy: bool,
    /// What arrivals have asked for. It goes before any message.
    pub tasks: VecDeque<Task>,
    /// The eager message that is partly sent.
    pub begun: Option<Stream>,
    /// Messages of which no frame is sent yet, in order.
    pub queue: VecDeque<Transfer<Tx>>,
    /// The names of the messages that were deferred, oldest first. Some may have been answered.
    pub deferred: VecDeque<u64>,
    /// Whether the transport had no room for one of those that there was credit for.
    pub is_supplying: bool,
    /// Data that a CTS has asked for. It goes after every message.
    pub streams: VecDeque<Stream>,
    /// Operations that complete when the transport has flushed.
    pub held: Vec<Completion>,
    /// Where the rest of the eager message that is partly received goes.
    pub assembly: Option<Assembly>,
}

#[derive(Clone, Copy)]
pub struct Route {
    pub transport: usize,
    pub limits: Limits,
    /// The longest message that is one eager frame.
    pub short_limit: usize,
}

pub enum Task {
    /// A frame with no payload, and the operation that completes once it has left.
    Reply(Header, Option<Completion>),
    Fetch {
        receive: usize,
        transport: usize,
        ticket: Ticket,
    },
    /// Ends an offer, before the operation that made it completes.
    Release(Ticket, Option<Completion>),
}

/// A send whose bytes from `offset` to `end` are still to go in frames like `header`.
pub struct Stream {
    pub transfer: Transfer<Tx>,
    pub header: Header,
    pub offset: usize,
    pub end: usize,
}

pub enum Completion {
    Sent(Transfer<Tx>),
    Received(Transfer<Rx>, Outcome),
    Cancelled(Transfer<Tx>),
}

pub enum Assembly {
    Receive { transfer: Transfer<Rx>, outcome: Outcome, offset: usize },
    Unexpected(usize),
}

impl Peers {
    pub fn new(window: usize) -> Self {
        Self { all: Vec::new(), busy: Vec::new(), window }
    }

    #[inline]
    pub fn any_busy(&self) -> bool {
        !self.busy.is_empty()
    }

    #[inline(always)]
    pub fn known(&mut self, id: PeerId) -> Option<&mut Peer> {
        self.all.get_mut(id.index())?.as_deref_mut()
    }

    #[inline]
    pub fn get(&mut self, id: PeerId) -> &mut Peer {
        if id.index() >= self.all.len() {
            self.grow(id);
        }
        self.all[id.index()].get_or_insert_with(|| Peer::new(self.window))
    }

    /// The peer, for a caller that is about to give it work.
    pub fn occupy(&mut self, id: PeerId) -> &mut Peer {
        if !std::mem::replace(&mut self.get(id).is_busy, true) {
            self.busy.push(id);
        }
        self.get(id)
    }

    pub fn reply(&mut self, id: PeerId, header: Header, then: Option<Completion>) {
        self.occupy(id).tasks.push_back(Task::Reply(header, then));
    }

    /// Takes in the credit that a frame carried, and returns `freed` credit to its sender. That
    /// rides on other frames, unless a quarter of the window has built up.
    #[inline(always)]
    pub fn settle(&mut self, id: PeerId, carried: u32, freed: usize) {
        match self.owed_little(id, freed) {
            Some(peer) if carried == 0 => peer.settle(carried, freed),
            _ => self.settle_much(id, carried, freed),
        }
    }

    /// The peer, if `freed` more credit is too little to send a frame for.
    #[inline(always)]
    pub fn owed_little(&mut self, id: PeerId, freed: usize) -> Option<&mut Peer> {
        let threshold = self.window / 4;
        self.known(id).filter(|peer| peer.owed as usize + freed <= threshold)
    }

    #[inline(never)]
    fn settle_much(&mut self, id: PeerId, carried: u32, freed: usize) {
        let threshold = (self.window / 4) as u32;
        let peer = self.get(id);
        let before = peer.owed;
        peer.settle(carried, freed);
        if peer.owed > threshold && before <= threshold {
            self.reply(id, Header::Credit, None);
        } else if carried != 0 && !peer.deferred.is_empty() {
            self.occupy(id);
        }
    }

    #[cold]
    fn grow(&mut self, id: PeerId) {
        self.all.resize_with(id.index() + 1, || None);
    }
}

impl Peer {
    #[cold]
    fn new(credit: usize) -> Box<Self> {
        Box::new(Self { credit, ..Self::default() })
    }

    #[inline(always)]
    pub fn settle(&mut self, carried: u32, freed: usize) {
        if carried != 0 {
            (self.credit, self.is_starved) = (self.credit + carried as usize, false);
        }
        self.owed += freed as u32;
    }

    /// Whether a new message may skip the queues.
    #[inline(always)]
    pub fn is_clear(&self) -> bool {
        !self.is_busy || (self.queue.is_empty() && self.begun.is_none())
    }

    pub fn has_work(&self) -> bool {
        self.is_supplying
            || !(self.is_clear() && self.tasks.is_empty() && self.streams.is_empty() && self.held.is_empty())
    }

    /// Cancels a send that is still in the queue, looking from both ends.
    pub fn withdraw(&mut self, operation: &Operation) {
        let len = self.queue.len();
        let mut places = (0..len).flat_map(|index| [index, len - 1 - index]);
        let place = places.find(|&index| std::ptr::eq(&*self.queue[index], operation));
        if let Some(transfer) = place.and_then(|index| self.queue.remove(index)) {
            transfer.cancelled();
        }
    }
}

impl Completion {
    #[inline]
    pub fn complete(self) {
        match self {
            Self::Sent(transfer) => transfer.sent(),
            Self::Received(transfer, outcome) => transfer.received(outcome),
            Self::Cancelled(transfer) => transfer.cancelled(),
        }
    }
}
