//! Single copy: long messages go straight from one process's memory to another's.
//!
//! The receiver cuts each fetch into pieces and posts them on the lane's board. It claims pieces and
//! reads them; the sender, if it is polling, claims others and writes them. Where the kernel refuses
//! the receiver, the message goes in frames instead, and so do all later ones on that lane.
//!
//! Helping is not always the best use of a sender that waits. Where [`Way`] says so, the message goes in
//! frames, which the two copy at once.

mod board;
mod fetcher;
mod remote;
mod way;

use std::collections::{HashMap, HashSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ferry_core::btl::{Inbox, Region, Ticket};
use ferry_core::{Host, PeerId};
use ferry_sys::doorbell::Doorbell;

use crate::address::Address;
use crate::incoming::Source;
use crate::outgoing::{Outgoing, Outlet};
use crate::settings::Settings;
pub use board::Board;
use fetcher::Fetcher;
use remote::{Remote, Tracer};
use way::Way;

/// This process's side of all its single copies.
pub struct Bulk {
    /// One for each peer from which something is being fetched.
    fetchers: Vec<Fetcher>,
    /// The fetches for which the way is not chosen yet.
    undecided: VecDeque<Fetch>,
    /// The peers that this process would help.
    offers: Vec<Offers>,
    /// How many polls in a row have found no fetch since the last offer.
    idle_polls: u32,
    /// The peers met so far, with `None` for those whose memory is closed to this process.
    remotes: HashMap<PeerId, Option<Remote>>,
    /// The peers whose memory may be read but not written.
    read_only: HashSet<PeerId>,
    tracer: Tracer,
    settings: Settings,
    host: Host,
    bell: Arc<Doorbell>,
}

/// The offers that one peer holds.
struct Offers {
    peer: PeerId,
    count: usize,
    /// That of the last.
    way: Way,
}

struct Fetch {
    source: Rc<Source>,
    remote: Remote,
    start: u64,
    target: Region,
    token: u64,
    way: Way,
    since: Instant,
}

impl Bulk {
    /// A program that only tests once and then computes must not count as waiting.
    const POLLS_OF_A_WAIT: u32 = 4;
    /// A sender's frames go to one peer at a time, about three times as fast as a receiver copies alone. So receivers
    /// beyond this many copy alone.
    const MOST_SERVED: usize = 2;
    /// How long a sender has to say that it waits: about a tenth of the single copy, but at least this.
    const PATIENCE: Duration = Duration::from_nanos(1500);
    const BYTES_PER_NANOSECOND_OF_PATIENCE: u64 = 128;
    /// An offer counts as this many long frames towards measuring the distance again.
    const FRAMES_PER_OFFER: u64 = 8;

    pub fn new(host: Host, settings: Settings, bell: Arc<Doorbell>) -> Self {
        let (fetchers, undecided, offers, idle_polls, remotes, read_only, tracer) = Default::default();
        Self { fetchers, undecided, offers, idle_polls, remotes, read_only, tracer, settings, host, bell }
    }

    pub fn offer(&mut self, peer: PeerId, outlet: &mut Outlet, source: Region) -> Option<Ticket> {
        if !self.settings.single_copy || outlet.lane.board.is_closed() {
            return None;
        }
        self.tracer.admit(self.host, peer, &outlet.address);
        // A helper that loses its core in the middle of a piece holds up the receiver.
        let mut way = Way::Alone;
        if !self.host.crowded() {
            way = Way::new(outlet.producer.distance(Self::FRAMES_PER_OFFER), source);
            let served =
                self.offers.iter().filter(|offers| offers.peer != peer && offers.way.may_use_frames());
            if way.may_use_frames() && served.count() >= Self::MOST_SERVED {
                way = Way::Alone;
            }
            match self.offers.iter_mut().find(|offers| offers.peer == peer) {
                Some(offers) => (offers.count, offers.way) = (offers.count + 1, way),
                None => self.offers.push(Offers { peer, count: 1, way }),
            }
            self.idle_polls = 0;
            outlet.lane.board.set_sender_waits(false);
        }
        Some(Ticket([source.start as u64, source.len as u64, way as u64, 0]))
    }

    pub fn release(&mut self, peer: PeerId, outlet: Option<&Outlet>, &Ticket([start, len, ..]): &Ticket) {
        // If the receiver gave up because of this buffer, copying it into frames would only crash.
        if outlet.is_some_and(|outlet| outlet.lane.board.is_closed())
            && let Some(fault) = (Region { start: start as *mut u8, len: len as usize }).why_unreadable()
        {
            self.host.fail(fault);
        }
        self.offers.retain_mut(|offers| {
            offers.count -= usize::from(offers.peer == peer);
            offers.count > 0
        });
    }

    pub fn fetch(&mut self, source: &Rc<Source>, ticket: &Ticket, target: Region, token: u64) -> bool {
        let Ticket([start, len, way, _]) = *ticket;
        let board = &source.lane.board;
        if !self.settings.single_copy || board.is_closed() || target.len as u64 > len {
            return false;
        }
        let Some(remote) = self.remote(source.peer, &source.address) else {
            board.close();
            return false;
        };
        self.tracer.admit(self.host, source.peer, &source.address);
        // The choice waits for progress, by when this process has made any offers of its own.
        self.undecided.push_back(Fetch {
            source: source.clone(),
            remote,
            start,
            target,
            token,
            way: Way::from_word(way).for_buffer(target, true),
            since: Instant::now(),
        });
        true
    }

    /// Forgets the fetches from `peer`.
    pub fn abandon(&mut self, peer: PeerId) {
        self.fetchers.retain(|fetcher| fetcher.source.peer != peer);
        self.undecided.retain(|fetch| fetch.source.peer != peer);
    }

    fn begin(&mut self, Fetch { source, remote, start, target, token, .. }: Fetch, is_helped: bool) {
        let index = self.fetchers.iter().position(|fetcher| fetcher.source.peer == source.peer);
        let index = index.unwrap_or_else(|| {
            self.fetchers.push(Fetcher::new(self.host, source.clone(), remote, self.settings.chunk));
            self.fetchers.len() - 1
        });
        self.fetchers[index].add(start, target, token, is_helped, &self.bell);
    }

    #[inline(always)]
    pub fn is_active(&self) -> bool {
        (self.fetchers.len() | self.undecided.len() | self.offers.len()) != 0
    }

    /// Copies at most one piece for each lane, and says whether anything happened.
    #[inline(never)]
    pub fn progress(&mut self, outgoing: &Outgoing, inbox: &mut Inbox<'_>) -> bool {
        let mut any = !self.undecided.is_empty() && self.decide(inbox);
        self.fetchers.retain_mut(|fetcher| {
            any |= fetcher.progress(inbox, &self.bell);
            !fetcher.is_done()
        });
        // Its own fetches come first: nobody else need be there to do them.
        if !any {
            self.idle_polls = self.idle_polls.saturating_add(1);
            for index in 0..self.offers.len() {
                let Offers { peer, way, .. } = self.offers[index];
                match outgoing.outlet(peer) {
                    Some(outlet) if way != Way::Helped => {
                        outlet.lane.board.set_sender_waits(self.idle_polls >= Self::POLLS_OF_A_WAIT)
                    }
                    Some(outlet) => any |= self.help(peer, outlet),
                    None => {}
                }
            }
        }
        any
    }

    /// Chooses the way of each fetch, in order, and says whether there was any for which that could be done.
    fn decide(&mut self, inbox: &mut Inbox<'_>) -> bool {
        let before = self.undecided.len();
        while let Some(fetch) = self.undecided.front() {
            let may_use_frames =
                fetch.way == Way::Frames || fetch.way == Way::OneWayFrames && self.offers.is_empty();
            let uses_frames = may_use_frames && fetch.source.lane.board.sender_waits();
            let patience =
                Duration::from_nanos(fetch.target.len as u64 / Self::BYTES_PER_NANOSECOND_OF_PATIENCE);
            if may_use_frames && !uses_frames && fetch.since.elapsed() < patience.max(Self::PATIENCE) {
                break;
            }
            let fetch = self.undecided.pop_front().expect("it was just seen");
            if uses_frames {
                // SAFETY: the fetch was under way, and nothing has touched its target.
                unsafe { inbox.fetched(fetch.token, false) };
            } else {
                // A sender that holds an offer of this process's has its own copying to do.
                let is_busy = self.offers.iter().any(|offers| offers.peer == fetch.source.peer);
                let is_helped = fetch.way == Way::Helped && !is_busy;
                self.begin(fetch, is_helped);
            }
        }
        self.undecided.len() < before
    }

    /// Whether `progress` has a fetch to move on. Helping is never a reason to stay awake.
    pub fn is_ready(&self) -> bool {
        !self.undecided.is_empty() || self.fetchers.iter().any(Fetcher::is_ready)
    }

    /// Asks to be woken when there are pieces to help with, and says whether any of the requests is new.
    pub fn request_wakeup(&self, outgoing: &Outgoing) -> bool {
        let outlets =
            self.offers.iter().filter(|it| it.way == Way::Helped).filter_map(|it| outgoing.outlet(it.peer));
        outlets.fold(false, |fresh, outlet| outlet.lane.sender.request_wakeup() | fresh)
    }

    /// Stops waiting for the pieces of helpers that have died.
    pub fn check_peers(&mut self, own: &Address) {
        for fetcher in &mut self.fetchers {
            let address = &fetcher.source.address;
            if !fetcher.is_ready() && address.can_ring(own) && !self.bell.ring(address.bell) {
                fetcher.take_back_pieces();
            }
        }
    }

    fn help(&mut self, peer: PeerId, outlet: &Outlet) -> bool {
        let board = &outlet.lane.board;
        if !board.has_unclaimed() || self.read_only.contains(&peer) {
            return false;
        }
        let Some(remote) = self.remote(peer, &outlet.address) else { return false };
        let Some((number, piece)) = board.claim() else { return false };
        // SAFETY: the receiver posts only parts of blocks that are on offer, and of targets that it
        // keeps writable until the piece is settled.
        let result = unsafe { remote.write(piece.source as *const u8, piece.target, piece.len as usize) };
        board.settle(number, result.is_ok());
        outlet.announce();
        if let Err(error) = result {
            self.host.log(2, format_args!("no more writing to the memory of {peer}: {error}"));
            self.read_only.insert(peer);
        }
        true
    }

    fn remote(&mut self, peer: PeerId, address: &Address) -> Option<Remote> {
        let report = |error: &_| self.host.log(2, format_args!("no single copy with {peer}: {error}"));
        *self.remotes.entry(peer).or_insert_with(|| remote::verify(address).inspect_err(report).ok())
    }
}
