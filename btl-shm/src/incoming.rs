//! The lanes on which this process receives.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ferry_core::btl::Inbox;
use ferry_core::{Host, PeerId};
use ferry_sys::doorbell::Doorbell;
use ferry_sys::segment::Segment;

use crate::address::Address;
use crate::layout::{self, Header, Lane, Shared};
use crate::ring::Consumer;

/// The receiving half of the transport.
pub struct Incoming {
    /// The lanes that are polled.
    hot: Vec<Inlet>,
    /// Where in `hot` the next poll starts.
    turn: usize,
    pub header: Shared<Header>,
    /// By number.
    lanes: Vec<Slot>,
    /// The lanes that called before their senders' jobs were known here.
    unknown_senders: Vec<u32>,
    by_peer: HashMap<PeerId, Arc<Source>>,
    pub segment: Segment,
    host: Host,
    bell: Arc<Doorbell>,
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
    source: Arc<Source>,
    consumer: Consumer,
    number: u32,
    /// The count of frames when `cool` last looked.
    seen: u64,
}

impl Incoming {
    /// Polling this many idle lanes costs less than having one of them call.
    const ALWAYS_HOT: usize = 4;
    /// Bounds what is taken from one lane before the next has its turn.
    const TAKES_PER_TURN: usize = 8;

    pub fn new(host: Host, bell: Arc<Doorbell>) -> io::Result<Self> {
        let segment = layout::create_inbox()?;
        Ok(Self {
            hot: Vec::new(),
            turn: 0,
            header: Shared::header(&segment)?,
            lanes: Vec::new(),
            unknown_senders: Vec::new(),
            by_peer: HashMap::new(),
            segment,
            host,
            bell,
        })
    }

    /// Whether `poll` would find anything.
    #[inline(always)]
    pub fn is_ready(&self) -> bool {
        self.hot.iter().any(|inlet| inlet.consumer.is_ready(&inlet.source.lane.ring))
            || self.header.calls.any()
    }

    /// Delivers what has come, and says whether there was any.
    #[inline(always)]
    pub fn poll(&mut self, inbox: &mut Inbox<'_>) -> bool {
        if self.header.calls.any() {
            self.take_calls();
        }
        let mut any = false;
        let count = self.hot.len();
        for _ in 0..count {
            // The turn moves on even when the caller is content, so a busy lane starves no other.
            self.turn = if self.turn + 1 < count { self.turn + 1 } else { 0 };
            let Inlet { source, consumer, .. } = &mut self.hot[self.turn];
            let (ring, peer) = (&source.lane.ring, source.peer);
            let mut turns = Self::TAKES_PER_TURN;
            while turns > 0 && consumer.is_ready(ring) {
                let taken = consumer.take(ring, |frame| inbox.deliver(peer, frame));
                if taken.reported {
                    source.wake(&self.bell);
                }
                if !taken.wants_more {
                    return true;
                }
                (any, turns) = (true, turns - 1);
            }
        }
        any
    }

    /// The lane from `peer`, if a frame has come on it.
    pub fn source(&self, peer: PeerId) -> Option<&Arc<Source>> {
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
        if inlet.consumer.is_ready(&inlet.source.lane.ring) || Arc::strong_count(&inlet.source) > 2 {
            return false;
        }
        let number = inlet.number;
        self.hot.retain(|inlet| inlet.number != number);
        self.lanes[number as usize] = Slot::Closed;
        self.by_peer.remove(&peer);
        layout::discard_lane(&self.segment, number);
        true
    }

    /// Stops polling the lanes that stay idle. Calls are at least `GRACE` apart.
    pub fn cool(&mut self) {
        let crowd = self.hot.len() > Self::ALWAYS_HOT;
        let cold = self.hot.extract_if(.., |inlet| {
            let (lane, count) = (&inlet.source.lane, inlet.consumer.count());
            let idle =
                std::mem::replace(&mut inlet.seen, count) == count && !inlet.consumer.is_ready(&lane.ring);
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

    #[cold]
    fn take_calls(&mut self) {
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
        let source = Arc::new(Source { lane, peer, address: Address::of(self.host, peer) });
        self.by_peer.insert(peer, source.clone());
        Some(Inlet { source, consumer: Consumer::default(), number, seen: 0 })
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
