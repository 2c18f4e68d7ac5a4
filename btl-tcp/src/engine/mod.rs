//! Moves the sessions' bytes through their sockets.

mod peer;
mod poller;
mod upkeep;

use std::io::{self, ErrorKind};
use std::mem;
use std::sync::Arc;

use ferry_core::btl::{Gatherer, Hold, Inbox, Pace, Sent};
use ferry_core::{Host, PeerId, Sleep};
use rustix::event::epoll::EventFlags;

use self::peer::{Peers, State};
use self::poller::{LinkId, Poller};
use self::upkeep::{Arrival, HOLD, Upkeep};
use crate::connection_manager::Command;
use crate::helper::Mailbox;
use crate::memory::{Source, Target};
use crate::protocol::{Block, Fault, MAIN_LANE, Pool, Sink};
use crate::settings::Settings;
use crate::socket::is_bad_address;
use crate::splice::Splicer;

/// A payload this long is written before it is copied to the journal, which the peer need not wait for.
const MIN_WRITE_THROUGH: usize = 4 << 10;

/// The most bytes to gather. On loopback, a stream of 40 KB messages took a quarter less time than with 64 KiB.
const MAX_GATHERED: usize = 256 << 10;

/// The shortest fetch that makes it worth opening more lanes.
const MIN_STRIPED: usize = 512 << 10;

/// The most reads or writes of one link in a row.
const TURN: usize = 8;

/// The started transport, but for the connection manager.
pub struct Engine {
    host: Host,
    mailbox: Arc<Mailbox>,
    peers: Peers,
    pool: Pool,
    poller: Poller,
    splicer: Splicer,
    gatherer: Gatherer,
    /// The peers with output that a socket might take now.
    pending: Vec<PeerId>,
    /// Kept for its capacity.
    ready: Vec<(LinkId, EventFlags)>,
    /// What was found, as on dying links, while there was no inbox.
    stash: Vec<(PeerId, Arrival)>,
    /// Counts the calls to `progress`.
    round: u64,
    upkeep: Upkeep,
    is_finishing: bool,
}

struct Delivery<'a, 'b> {
    inbox: &'a mut Inbox<'b>,
    peer: PeerId,
}

impl Engine {
    pub fn new(host: Host, settings: &Settings, mailbox: Arc<Mailbox>) -> io::Result<Self> {
        Ok(Self {
            host,
            mailbox,
            peers: Peers::default(),
            pool: Pool::default(),
            poller: Poller::new()?,
            splicer: Splicer::new(settings.zero_copy),
            gatherer: Gatherer::new(HOLD).lingering(!host.tolerates_failures()),
            pending: Vec::new(),
            ready: Vec::new(),
            stash: Vec::new(),
            round: 0,
            upkeep: Upkeep::new(settings),
            is_finishing: false,
        })
    }

    pub fn has_room(&mut self, id: PeerId) -> bool {
        self.peers.get(id).session.has_room()
    }

    #[inline]
    pub fn send(&mut self, id: PeerId, header: &[u8], payload: &[u8], pace: Pace) -> Sent {
        let peer = self.peers.get(id);
        if peer.is_gone {
            return Sent::Done;
        } else if !peer.session.has_room() {
            return Sent::Busy;
        }
        let hold = self.gatherer.hold(&mut peer.run, pace, payload.len());
        let goes_through = hold == Hold::No
            && payload.len() >= MIN_WRITE_THROUGH
            && !self.splicer.wants_frame(payload.len());
        match peer.lanes[MAIN_LANE].connection() {
            Some(link) if goes_through && !link.is_full => {
                let written = peer.session.push_through(header, payload, &mut self.pool, |slices| {
                    self.splicer.copy_frame(&link.socket, slices)
                });
                if let Err(error) = written {
                    self.write_failed(LinkId { peer: id, lane: MAIN_LANE }, &error);
                }
            }
            _ => peer.session.push(header, payload, &mut self.pool),
        }
        self.dispatch(id, hold)
    }

    pub fn commit(&mut self, id: PeerId, draft: &mut Block, pace: Pace) -> Sent {
        let peer = self.peers.get(id);
        if peer.is_gone {
            return Sent::Done;
        }
        let hold = self.gatherer.hold(&mut peer.run, pace, draft.drafted().len());
        peer.session.push_draft(draft, &mut self.pool);
        self.dispatch(id, hold)
    }

    pub fn offer(&mut self, id: PeerId, source: Source) -> u64 {
        self.peers.get(id).session.offer(source)
    }

    pub fn release(&mut self, id: PeerId, offer: u64) {
        self.peers.get(id).session.release(offer);
    }

    pub fn fetch(&mut self, id: PeerId, offer: u64, target: Target, token: u64) {
        if target.len() == 0 {
            return self.stash.push((id, Arrival::Fetched(token)));
        } else if target.len() >= MIN_STRIPED {
            self.open_lanes(id);
        }
        let peer = self.peers.get(id);
        peer.session.fetch(offer, target, token);
        let hold = self.gatherer.hold(&mut peer.run, Pace::Burst, 0);
        self.dispatch(id, hold);
    }

    /// Whether no frame is gathered, or held back by the main socket. The helper thread sees to all other delays.
    pub fn is_flushed(&mut self, id: PeerId) -> bool {
        let peer = self.peers.get(id);
        !peer.is_gathering && peer.lanes[MAIN_LANE].connection().is_none_or(|link| !link.is_full)
    }

    #[inline]
    pub fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        self.round += 1;
        self.gatherer.progress();
        let mut moved = self.mailbox.is_due() && self.tend();
        if !self.stash.is_empty() {
            self.deliver_stash(inbox);
            moved = true;
        }
        if self.flush_pending() {
            self.gatherer.wrote();
            moved = true;
        }
        let mut heard = false;
        for id in self.poller.hot().into_iter().flatten() {
            heard |= self.receive(id, inbox);
        }
        // What a hot link brought is probably awaited, so the others are mostly left for next time.
        if !heard || self.round.is_multiple_of(4) {
            moved |= self.serve_watched(inbox);
        }
        moved || heard
    }

    pub fn arm(&mut self, sleep: &mut Sleep) -> bool {
        if self.mailbox.is_due() || !self.stash.is_empty() || !self.pending.is_empty() {
            return false;
        }
        for id in self.poller.hot().into_iter().flatten() {
            if let Some(link) = self.peers.get(id.peer).lanes[id.lane].connection() {
                sleep.until_readable(&link.socket);
            }
        }
        sleep.until_readable(self.poller.arm());
        true
    }

    pub fn finish(&mut self) -> bool {
        if !mem::replace(&mut self.is_finishing, true) {
            self.mailbox.command(Command::Closing);
        }
        let mut is_done = true;
        for id in self.peers.ids() {
            self.peers.get(id).session.say_bye();
            self.flush(id);
            let peer = self.peers.get(id);
            is_done &= peer.is_gone || peer.session.is_delivered();
        }
        is_done
    }

    /// Sends what was just queued, now or soon.
    #[inline]
    fn dispatch(&mut self, id: PeerId, hold: Hold) -> Sent {
        let peer = self.peers.get(id);
        if matches!(peer.lanes[MAIN_LANE].state, State::Idle) {
            self.dial(LinkId { peer: id, lane: MAIN_LANE });
        } else if hold != Hold::No && peer.session.backlog() < MAX_GATHERED {
            peer.is_gathering |= hold == Hold::UntilProgress;
            self.postpone(id);
        } else {
            self.flush(id);
            self.gatherer.wrote();
        }
        if self.is_flushed(id) { Sent::Done } else { Sent::Queued }
    }

    /// Leaves the peer's output to the next progress or, if the program computes, to the helper thread.
    #[inline]
    fn postpone(&mut self, id: PeerId) {
        if !mem::replace(&mut self.peers.get(id).is_pending, true) {
            self.pending.push(id);
            self.upkeep.remind(&self.mailbox);
        }
    }

    #[inline]
    fn flush_pending(&mut self) -> bool {
        let count = self.pending.len();
        for index in 0..count {
            let id = self.pending[index];
            self.peers.get(id).is_pending = false;
            self.flush(id);
        }
        self.pending.drain(..count);
        count > 0
    }

    #[inline]
    fn flush(&mut self, id: PeerId) {
        self.peers.get(id).is_gathering = false;
        for lane in 0..self.peers.get(id).lanes.len() {
            self.write(LinkId { peer: id, lane });
        }
    }

    #[inline]
    fn write(&mut self, id: LinkId) {
        let peer = self.peers.get(id.peer);
        let Some(link) = peer.lanes[id.lane].connection().filter(|link| !link.is_full) else { return };
        for _ in 0..TURN {
            if !peer.session.has_output(id.lane) {
                return;
            }
            let is_lasting = peer.session.is_lasting(id.lane);
            if let Err(error) = peer.session.write(id.lane, &mut self.pool, |slices| {
                self.splicer.write(&link.socket, &mut link.pipe, slices, is_lasting)
            }) {
                return self.write_failed(id, &error);
            }
        }
        self.postpone(id.peer);
    }

    fn write_failed(&mut self, id: LinkId, error: &io::Error) {
        if error.kind() == ErrorKind::WouldBlock {
            self.set_full(id, true);
        } else if is_bad_address(error) {
            self.blame_buffer(id.peer);
        } else {
            self.salvage(id);
            self.lose(id, error);
        }
    }

    /// Reads a link and answers what it asked. Returns whether anything happened.
    #[inline]
    fn receive(&mut self, id: LinkId, inbox: &mut Inbox<'_>) -> bool {
        let peer = self.peers.get(id.peer);
        let Some(link) = peer.lanes[id.lane].connection() else { return false };
        let (mut sink, mut heard) = (Delivery { inbox, peer: id.peer }, false);
        for _ in 0..TURN {
            match peer.session.read(id.lane, &mut self.pool, &mut sink, |slices| link.socket.read(slices)) {
                Ok(more) => {
                    heard = true;
                    if !more {
                        break;
                    }
                }
                Err(Fault::Io(error)) if error.kind() == ErrorKind::WouldBlock => break,
                Err(Fault::Io(error)) if is_bad_address(&error) => {
                    self.blame_buffer(id.peer);
                    return true;
                }
                Err(Fault::Io(error)) => {
                    self.lose(id, &error);
                    return true;
                }
                Err(Fault::Violation(violation)) => self.condemn(id.peer, &violation),
            }
        }
        if self.poller.note_read(id, heard) {
            self.rewatch(id);
        }
        if heard {
            self.peers.get(id.peer).run.heard();
            self.flush(id.peer);
        }
        heard
    }

    #[inline]
    fn serve_watched(&mut self, inbox: &mut Inbox<'_>) -> bool {
        self.poller.look(&mut self.ready);
        let any = !self.ready.is_empty();
        while let Some((id, events)) = self.ready.pop() {
            if events != EventFlags::OUT {
                self.receive(id, inbox);
            }
            if events.contains(EventFlags::OUT) {
                self.set_full(id, false);
                self.write(id);
            }
        }
        any
    }

    fn set_full(&mut self, id: LinkId, is_full: bool) {
        if let Some(link) = self.peers.get(id.peer).lanes[id.lane].connection() {
            link.is_full = is_full;
            self.rewatch(id);
        }
        if is_full {
            self.upkeep.note_full(id, &self.mailbox);
        }
    }

    /// Makes `epoll` report what the link now waits for.
    fn rewatch(&mut self, id: LinkId) {
        let Some(link) = self.peers.get(id.peer).lanes[id.lane].connection() else { return };
        let mut wanted = EventFlags::empty();
        wanted.set(EventFlags::IN, !self.poller.is_hot(id));
        wanted.set(EventFlags::OUT, link.is_full);
        if let Err(error) =
            self.poller.watch(id, &link.socket, mem::replace(&mut link.watched, wanted), wanted)
        {
            self.host.fail(format_args!("cannot watch the connection with {}: {error}", id.peer));
        }
    }
}

impl Sink for Delivery<'_, '_> {
    #[inline]
    fn frame(&mut self, frame: &[u8]) {
        self.inbox.deliver(self.peer, frame);
    }

    #[allow(unsafe_code)]
    fn fetched(&mut self, token: u64) {
        // SAFETY: a session reports a fetch once it has dropped the target.
        unsafe { self.inbox.fetched(token, true) };
    }
}
