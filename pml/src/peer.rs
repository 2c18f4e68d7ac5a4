//! What is kept for each process that has been talked to: credit, and work that is waiting.

use std::collections::VecDeque;

use ferry_core::PeerId;
use ferry_core::btl::{DirectSend, Limits, Ticket};
use ferry_core::pml::{Operation, Outcome, Rx, Transfer, Tx};

use crate::frame::Header;
use crate::steps::Steps;

/// About what the receiver's record of an unexpected message takes, beyond its data.
const RECORD_BYTES: usize = 128;

/// The most data that such a record holds in itself. This much costs the receiver no more than an
/// RTS does, so a message whose sender waits for the match carries it without credit.
pub const RECORD_DATA: usize = crate::pool::INLINE;

/// The shortest message that is [announced](Header::Announce). Copying one aside takes about as long as a further frame.
pub const LEAST_ANNOUNCED: usize = 12 << 10;
/// How many are asked for at a time. A program that has stopped probing pays for no more.
const ANNOUNCEMENTS: u8 = 64;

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
    /// For each, how much more credit it may earn back before a frame returns that.
    slack: Vec<u32>,
    /// Those with work waiting.
    pub busy: Vec<PeerId>,
    /// The answer to a message that was matched while there was no other work. It passes by the queues.
    pub first_match: Option<Matched>,
    /// Whether there is either kind of work.
    pub has_work: bool,
    /// The credit that each sender starts with.
    window: usize,
}

#[derive(Default)]
pub struct Peer {
    /// Chosen when the first frame is sent.
    pub route: Option<Route>,
    /// What may still be sent eagerly.
    pub credit: usize,
    /// A message that is shorter than this may go straight to `direct`. It is 0 while another is ahead.
    pub direct_below: usize,
    pub direct: Option<DirectSend>,
    /// What a refusal by that restores. A register would cost more, since it must be saved over the call.
    pub credit_before: usize,
    /// Where the pending send lies that has the name [`LONE`](crate::frame::LONE).
    pub lone: Option<usize>,
    /// Counts the messages that have found too little since credit last came. It wraps, for another look.
    pub starved_sends: u8,
    /// How many more long messages it wants announced.
    pub announcements: u8,
    pub is_busy: bool,
    pub health: Health,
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

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Health {
    #[default]
    Alive,
    /// It has failed, but a transport has yet to let go of it.
    Failing,
    Failed,
}

#[derive(Clone, Copy)]
pub struct Route {
    pub transport: usize,
    pub limits: Limits,
    /// The longest message that is one eager frame.
    pub short_limit: usize,
    pub steps: Steps,
}

pub enum Task {
    /// A frame with no payload, and the operation that completes once it has left.
    Reply(Header, Option<Completion>),
    Fetch {
        receive: usize,
        transport: usize,
        ticket: Ticket,
    },
    /// Waits for a copy from the sender's device memory, and then answers.
    FetchDirect(usize),
    /// Ends an offer, before the operation that made it completes.
    Release(Ticket, Option<Completion>),
}

/// A send whose bytes from `offset` to `end` are still to go in frames like `header`.
pub struct Stream {
    pub transfer: Transfer<Tx>,
    pub header: Header,
    pub offset: usize,
    pub end: usize,
    /// The most that one frame takes of it.
    pub step: usize,
    /// Whether a synchronous send was cancelled before its last frame.
    pub is_retracting: bool,
}

/// A receive that has its data, and is complete once its sender has been told.
pub struct Matched {
    pub peer: PeerId,
    pub send: u64,
    pub transfer: Transfer<Rx>,
    pub outcome: Outcome,
}

pub enum Completion {
    Sent(Transfer<Tx>),
    Received(Transfer<Rx>, Outcome),
    Cancelled(Transfer<Tx>),
    Failed(Transfer<Tx>),
}

pub enum Assembly {
    Receive { transfer: Transfer<Rx>, outcome: Outcome, offset: usize },
    Unexpected(usize),
}

impl Peers {
    pub fn new(window: usize) -> Self {
        Self {
            all: Vec::new(),
            slack: Vec::new(),
            busy: Vec::new(),
            first_match: None,
            has_work: false,
            window,
        }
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

    /// Those that have been talked to.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Peer> {
        self.all.iter_mut().flatten().map(Box::as_mut)
    }

    /// The peer, for a caller that is about to give it work.
    pub fn occupy(&mut self, id: PeerId) -> &mut Peer {
        if !std::mem::replace(&mut self.get(id).is_busy, true) {
            self.busy.push(id);
            self.has_work = true;
        }
        self.get(id)
    }

    pub fn reply(&mut self, id: PeerId, header: Header, then: Option<Completion>) {
        self.occupy(id).tasks.push_back(Task::Reply(header, then));
    }

    /// Sends two words and `payload` for so much `credit`, if nothing is ahead and the transport takes them there and then.
    #[inline(always)]
    pub fn send_direct(&mut self, id: PeerId, words: [u64; 2], payload: &[u8], credit: usize) -> bool {
        let Some(peer) = self.known(id) else { return false };
        let Some(left) = peer.credit.checked_sub(credit) else { return false };
        if payload.len() >= peer.direct_below {
            return false;
        }
        peer.credit_before = std::mem::replace(&mut peer.credit, left);
        #[allow(unsafe_code)]
        // SAFETY: the limit is 0 unless there is a way. Its transport is this layer's, and is in no call.
        let is_sent = unsafe { peer.direct.unwrap_unchecked().send(id, words, payload) };
        if !is_sent {
            peer.credit = peer.credit_before;
        }
        is_sent
    }

    /// Hears that so many `bytes` of a message were copied aside before a probe found it. Only a transport that takes a frame
    /// at once is quick enough to gain by announcements.
    pub fn note_probed(&mut self, id: PeerId, bytes: usize) {
        if bytes >= LEAST_ANNOUNCED {
            self.send_direct(id, Header::Announce { count: ANNOUNCEMENTS.into() }.words(), &[], 0);
        }
    }

    /// Has the sender told of a match.
    #[inline(always)]
    pub fn acknowledge(&mut self, matched: Matched) {
        if self.has_work {
            self.queue_fin(matched)
        } else {
            (self.first_match, self.has_work) = (Some(matched), true);
        }
    }

    #[inline(never)]
    pub fn queue_fin(&mut self, Matched { peer, send, transfer, outcome }: Matched) {
        self.reply(peer, Header::Fin { send }, Some(Completion::Received(transfer, outcome)));
    }

    /// Returns `freed` credit to its sender, once a quarter of the window has built up.
    #[inline(always)]
    pub fn refund(&mut self, id: PeerId, freed: usize) {
        if !self.try_refund(id, freed) {
            self.refund_now(id, freed);
        }
    }

    /// The same, unless that takes a frame.
    #[inline(always)]
    pub fn try_refund(&mut self, id: PeerId, freed: usize) -> bool {
        let Some(slack) = self.slack.get_mut(id.index()) else { return false };
        (*slack as usize).checked_sub(freed).map(|left| *slack = left as u32).is_some()
    }

    #[inline(never)]
    fn refund_now(&mut self, id: PeerId, freed: usize) {
        let quarter = self.window / 4;
        self.slack.resize(self.slack.len().max(id.index() + 1), quarter as u32);
        if !self.try_refund(id, freed) {
            let slack = std::mem::replace(&mut self.slack[id.index()], quarter as u32);
            self.reply(id, Header::Credit { amount: (quarter - slack as usize + freed) as u64 }, None);
        }
    }

    /// Takes in the credit that the peer has returned.
    pub fn credit(&mut self, id: PeerId, amount: usize) {
        let peer = self.get(id);
        (peer.credit, peer.starved_sends) = (peer.credit + amount, 0);
        if !peer.deferred.is_empty() {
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

    /// Whether a new message may skip the queues.
    #[inline(always)]
    pub fn is_clear(&self) -> bool {
        self.queue.is_empty() && self.begun.is_none()
    }

    /// Called whenever [`is_clear`](Self::is_clear) may have changed.
    #[inline(always)]
    pub fn update_direct(&mut self) {
        let route = self
            .route
            .as_ref()
            .filter(|_| self.direct.is_some() && self.is_clear() && self.health == Health::Alive);
        let bound = if self.announcements == 0 { usize::MAX } else { LEAST_ANNOUNCED };
        self.direct_below = route.map_or(0, |route| bound.min(route.short_limit + 1));
    }

    pub fn has_work(&self) -> bool {
        self.is_supplying
            || self.health == Health::Failing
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
            Self::Failed(transfer) => transfer.failed(),
        }
    }
}
