//! The lanes on which this process receives.

use std::collections::{HashMap, HashSet};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ferry_core::btl::Inbox;
use ferry_core::{Host, PeerId};
use ferry_sys::cache::Distance;
use ferry_sys::doorbell::Doorbell;
use ferry_sys::segment::Segment;

use crate::address::Address;
use crate::layout::{self, Header, Lane, Shared};
use crate::rest::Rests;
use crate::ring::{Consumer, Position, SpareTable, Taken};
use crate::settings::Settings;

/// The receiving half of the transport.
pub struct Incoming {
    /// The lanes that are polled.
    hot: Vec<Inlet>,
    /// Where in `hot` the next poll starts. A poll leaves it past the end instead of on a lane that [rests](Rests).
    turn: usize,
    pub header: Shared<Header>,
    /// By number.
    lanes: Vec<Slot>,
    /// The lanes that called before their senders' jobs were known here.
    unknown_senders: Vec<u32>,
    by_peer: HashMap<PeerId, Rc<Source>>,
    /// The peers that have failed, whose lanes are never opened.
    abandoned: HashSet<PeerId>,
    pub segment: Segment,
    host: Host,
    bell: Arc<Doorbell>,
    spares: SpareTable,
    distance: Distance,
}

enum Slot {
    Unopened,
    Hot,
    Cold(Inlet),
    Closed,
}

/// A lane in this process's inbox, and who sends on it.
pub struct Source {
    pub lane: Shared<Lane>,
    pub peer: PeerId,
    pub address: Address,
}

struct Inlet {
    source: Rc<Source>,
    consumer: Consumer,
    peer: PeerId,
    number: u32,
    /// Where the ring was when `cool` last looked.
    seen: Position,
    rests: Box<Rests>,
    reads_ahead: bool,
}

impl Incoming {
    /// Polling this many idle lanes costs less than having one of them call.
    const ALWAYS_HOT: usize = 4;
    /// Bounds what is taken from one lane before the next has its turn.
    const FRAMES_PER_TURN: usize = 128;
    /// A long frame counts as this many.
    const LONG_FRAME: usize = 16;

    pub fn new(host: Host, settings: Settings, bell: Arc<Doorbell>, spares: SpareTable) -> io::Result<Self> {
        let segment = layout::create_inbox()?;
        Ok(Self {
            hot: Vec::new(),
            turn: 0,
            header: Shared::header(&segment)?,
            lanes: Vec::new(),
            unknown_senders: Vec::new(),
            by_peer: HashMap::new(),
            abandoned: HashSet::new(),
            segment,
            host,
            bell,
            spares,
            distance: settings.distance,
        })
    }

    /// Whether `poll` would find anything.
    #[inline(always)]
    pub fn is_ready(&self) -> bool {
        self.hot.iter().any(|inlet| inlet.consumer.is_ready()) || self.header.calls.any()
    }

    /// Delivers a frame from the lane that last had one. `rotate` moves the turn on, so that it starves no other.
    #[inline(always)]
    pub fn take_first(&mut self, inbox: &mut Inbox<'_>) -> Option<Taken> {
        let inlet = self.hot.get_mut(self.turn)?;
        inlet.consumer.take(|frame| inbox.deliver(inlet.peer, frame))
    }

    /// Delivers what else has come, and says whether there was anything at all.
    #[inline(always)]
    pub fn poll_rest(&mut self, first: Option<Taken>, inbox: &mut Inbox<'_>) -> bool {
        match first {
            None if self.hot.len() == 1 && self.turn == 0 && !self.header.calls.any() => false,
            None => self.poll_all(inbox),
            Some(taken) => self.go_on(taken, inbox),
        }
    }

    /// Finishes with the frame that [`take_first`](Self::take_first) has delivered.
    #[inline(always)]
    pub fn settle(&mut self) {
        self.hot[self.turn].settle(&self.bell);
    }

    /// Gives the first turn to another lane, and starts polling those that have asked.
    pub fn rotate(&mut self) {
        if self.header.calls.any() {
            self.take_calls();
        }
        self.turn = if self.turn + 1 < self.hot.len() { self.turn + 1 } else { 0 };
    }

    #[inline(never)]
    fn go_on(&mut self, taken: Taken, inbox: &mut Inbox<'_>) -> bool {
        let inlet = &mut self.hot[self.turn];
        if inlet.drain(Some(taken), inbox, &self.bell) != Some(false)
            && (inlet.rests.has_begun() || self.hot.len() > 1)
        {
            self.poll_all(inbox);
        }
        true
    }

    #[inline(never)]
    fn poll_all(&mut self, inbox: &mut Inbox<'_>) -> bool {
        if self.header.calls.any() {
            self.take_calls();
        }
        let (mut any, count) = (false, self.hot.len());
        for _ in 0..count {
            self.turn = if self.turn + 1 < count { self.turn + 1 } else { 0 };
            let inlet = &mut self.hot[self.turn];
            if inlet.rests.goes_on() {
                // Frames may be waiting, and a caller may take an idle poll to mean that none is.
                any = true;
            } else if inlet.consumer.is_ready() {
                any = true;
                if inlet.drain(None, inbox, &self.bell) == Some(false) {
                    break;
                }
            } else {
                inlet.consumer.expect();
            }
        }
        if self.hot.get(self.turn).is_some_and(|inlet| inlet.rests.has_begun()) {
            self.turn = count;
        }
        any
    }

    /// The lane from `peer`, if a frame has come on it.
    pub fn source(&self, peer: PeerId) -> Option<&Rc<Source>> {
        self.by_peer.get(&peer)
    }

    /// Frees the lane of a peer that has gone, and says whether nothing in it was left to read.
    pub fn close(&mut self, peer: PeerId) -> bool {
        let cold = self
            .lanes
            .iter()
            .filter_map(|slot| if let Slot::Cold(inlet) = slot { Some(inlet) } else { None });
        let Some(inlet) = self.hot.iter().chain(cold).find(|inlet| inlet.source.peer == peer) else {
            return true;
        };
        // Beside the inlet and `by_peer`, only a fetch that is under way holds a source.
        if (inlet.consumer.is_ready() || Rc::strong_count(&inlet.source) > 2)
            && !self.abandoned.contains(&peer)
        {
            return false;
        }
        let number = inlet.number;
        self.hot.retain(|inlet| inlet.number != number);
        self.lanes[number as usize] = Slot::Closed;
        self.by_peer.remove(&peer);
        layout::discard_lane(&self.segment, number);
        true
    }

    /// The same for one that has failed, whatever is left.
    pub fn abandon(&mut self, peer: PeerId) {
        self.abandoned.insert(peer);
        self.close(peer);
    }

    /// Stops polling the lanes that stay idle. Calls are at least `GRACE` apart.
    pub fn cool(&mut self) {
        let crowd = self.hot.len() > Self::ALWAYS_HOT;
        let cold = self.hot.extract_if(.., |inlet| {
            let (lane, count) = (&inlet.source.lane, inlet.consumer.position());
            let idle = std::mem::replace(&mut inlet.seen, count) == count && !inlet.consumer.is_ready();
            if idle && crowd && lane.watch.is_demanded() {
                lane.watch.give_notice();
                return false;
            }
            idle && !lane.watch.is_demanded()
        });
        for inlet in cold {
            let number = inlet.number as usize;
            self.lanes[number] = Slot::Cold(inlet);
        }
    }

    /// Looks again at the lanes whose senders were unknown, and says whether any still is.
    pub fn retry_unknown_senders(&mut self) -> bool {
        for number in std::mem::take(&mut self.unknown_senders) {
            self.warm(number);
        }
        !self.unknown_senders.is_empty()
    }

    /// Starts polling the lanes that have asked.
    #[cold]
    pub fn take_calls(&mut self) {
        let count = || self.header.lanes.load(Relaxed).min(layout::capacity(&self.segment));
        let callers: Vec<u32> = self.header.calls.take(count).collect();
        for number in callers {
            self.warm(number);
        }
    }

    /// Starts polling a lane, if it asks for that.
    fn warm(&mut self, number: u32) {
        let index = number as usize;
        if self.lanes.len() <= index {
            self.lanes.resize_with(index + 1, || Slot::Unopened);
        }
        self.lanes[index] = match std::mem::replace(&mut self.lanes[index], Slot::Hot) {
            Slot::Cold(inlet) if inlet.source.lane.watch.is_demanded() => self.heat(inlet),
            Slot::Unopened => self.open(number).map_or(Slot::Unopened, |inlet| self.heat(inlet)),
            unchanged => unchanged,
        };
    }

    fn heat(&mut self, inlet: Inlet) -> Slot {
        self.hot.push(inlet);
        Slot::Hot
    }

    fn open(&mut self, number: u32) -> Option<Inlet> {
        let lane = Shared::lane(&self.segment, number)
            .unwrap_or_else(|error| self.host.fail(format_args!("cannot map shared memory: {error}")));
        if !lane.watch.is_demanded() {
            return None;
        }
        let Some(peer) = self.host.find_peer(lane.signature()) else {
            if !self.unknown_senders.contains(&number) {
                self.unknown_senders.push(number);
            }
            return None;
        };
        if self.abandoned.contains(&peer) {
            return None;
        }
        let source = Rc::new(Source { lane, peer, address: Address::of(self.host, peer) });
        self.by_peer.insert(peer, source.clone());
        let (spares, seen) = (self.spares.of(peer), layout::first_position(self.host, peer, self.host.me()));
        spares.keep(source.lane.mapping());
        // SAFETY: a lane is opened once, and the spares keep it mapped.
        let consumer = unsafe { Consumer::new(&source.lane.ring, seen, spares) };
        let rests = Box::new(Rests::new(if self.host.crowded() { Distance::NEAR } else { self.distance }));
        Some(Inlet {
            source,
            consumer,
            peer,
            number,
            seen,
            rests,
            reads_ahead: !self.distance.prefers_hints(),
        })
    }
}

impl Inlet {
    #[inline(always)]
    fn settle(&mut self, bell: &Doorbell) -> bool {
        let has_reported = self.consumer.settle();
        if has_reported {
            self.after_report(bell);
        }
        has_reported
    }

    #[inline(never)]
    fn after_report(&self, bell: &Doorbell) {
        self.source.wake(bell);
        self.consumer.fetch_from_memory();
    }

    #[inline(never)]
    fn catch_up(&mut self, frames: usize) {
        if !self.consumer.has_taken_long_frame() {
            self.rests.catch_up(frames, self.source.lane.watch.neighbour());
        }
    }

    /// Delivers frames, perhaps after one that has been `taken`. Returns what the inbox last said.
    #[inline(never)]
    fn drain(&mut self, mut taken: Option<Taken>, inbox: &mut Inbox<'_>, bell: &Doorbell) -> Option<bool> {
        let (mut turns, mut frames, peer) = (Incoming::FRAMES_PER_TURN, 0, self.peer);
        loop {
            if let Some(Taken { wants_more, is_settled }) = taken {
                let reported = !is_settled && self.settle(bell);
                turns = turns.saturating_sub(if reported { Incoming::LONG_FRAME } else { 1 });
                frames += 1;
                if !wants_more || turns == 0 {
                    return Some(wants_more);
                }
            }
            if !self.reads_ahead && taken.is_some() {
                self.consumer.hold_back();
            }
            let before = self.consumer.position();
            taken = self.consumer.take(|frame| inbox.deliver(peer, frame));
            if taken.is_none() {
                self.catch_up(frames);
                return None;
            }
            if self.reads_ahead {
                self.consumer.read_ahead(before);
            }
        }
    }
}

impl Source {
    /// Wakes the sender if it waits for what was just published.
    #[inline]
    pub fn wake(&self, bell: &Doorbell) {
        if self.lane.sender.needs_waking() {
            bell.ring(self.address.bell);
        }
    }
}
