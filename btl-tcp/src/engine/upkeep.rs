//! The engine's slow work: links that come and go, their health, and output that was left behind.

use std::fmt::Display;
use std::mem;
use std::time::{Duration, Instant};

use ferry_core::PeerId;
use ferry_core::btl::Inbox;
use rustix::event::epoll::EventFlags;

use super::Engine;
use super::peer::{Connection, State};
use super::poller::LinkId;
use crate::connection_manager::{Command, Event};
use crate::helper::Mailbox;
use crate::protocol::{Fault, MAIN_LANE, Session, Sink, Violation};
use crate::settings::Settings;
use crate::socket::Health;

/// How long output waits for the program before the helper thread writes it. Each wake-up takes
/// some tens of microseconds from a program that is sending all the time.
pub const HOLD: Duration = Duration::from_millis(4);

/// How long a lane that could not be linked is left alone.
const REST: Duration = Duration::from_secs(60);

/// This many stalls in a row, of a third of the time-out each, lose the peer.
const MAX_STALLS: u32 = 3;

/// When the engine is next to be tended, and why.
pub struct Upkeep {
    is_alarm_set: bool,
    /// The wait before full sockets are tried again. It grows while their peers do not read.
    pause: Duration,
    /// The links that have been full since the last tending.
    full: hashbrown::HashSet<(PeerId, usize)>,
    last_check: Instant,
    check_interval: Duration,
    stall_limit: Duration,
}

/// Something for the program's next progress.
pub enum Arrival {
    Frame(Vec<u8>),
    Fetched(u64),
    /// The kernel could not copy one of the buffers that are lent for this peer.
    BadBuffer,
}

struct Stash<'a>(&'a mut Vec<(PeerId, Arrival)>, PeerId);

impl Upkeep {
    pub fn new(settings: &Settings) -> Self {
        Self {
            is_alarm_set: false,
            pause: HOLD,
            full: Default::default(),
            last_check: Instant::now(),
            check_interval: settings.check_interval(),
            stall_limit: settings.stall_limit,
        }
    }

    /// Makes sure that the engine is tended soon.
    #[inline]
    pub fn remind(&mut self, mailbox: &Mailbox) {
        if !mem::replace(&mut self.is_alarm_set, true) {
            mailbox.set_alarm(HOLD);
        }
    }

    pub fn note_full(&mut self, id: LinkId, mailbox: &Mailbox) {
        self.full.insert((id.peer, id.lane));
        self.remind(mailbox);
    }
}

impl Engine {
    /// Does what must not wait for the program. Returns whether a sleeping one should look again.
    #[cold]
    pub fn tend(&mut self) -> bool {
        let now = Instant::now();
        let events = self.mailbox.collect();
        self.upkeep.is_alarm_set = false;
        let mut changed = !events.is_empty();
        for (peer, events) in events {
            self.learn(peer, events, now);
        }
        if now - self.upkeep.last_check >= self.upkeep.check_interval / 2 {
            self.upkeep.last_check = now;
            for peer in self.peers.ids() {
                changed |= self.check(peer, now);
            }
        }
        changed |= self.flush_pending();
        changed | self.retry_full()
    }

    pub(super) fn dial(&mut self, id: LinkId) {
        let lane = &mut self.peers.get(id.peer).lanes[id.lane];
        lane.state = State::Dialing;
        self.mailbox.command(Command::Dial { peer: id.peer, lane: id.lane, lost: lane.generation });
    }

    /// Asks for a link in each lane that could carry bulk data from `id` and has none.
    pub(super) fn open_lanes(&mut self, id: PeerId) {
        if !mem::replace(&mut self.peers.get(id).is_surveyed, true) {
            return self.mailbox.command(Command::Survey { peer: id });
        }
        for lane in MAIN_LANE + 1..self.peers.get(id).lanes.len() {
            match self.peers.get(id).lanes[lane].state {
                State::Resting(until) if Instant::now() < until => {}
                State::Idle | State::Resting(_) => self.dial(LinkId { peer: id, lane }),
                State::Dialing | State::Up(_) => {}
            }
        }
    }

    /// Reads what a dying link still holds, which may be the peer's goodbye.
    pub(super) fn salvage(&mut self, id: LinkId) {
        let peer = self.peers.get(id.peer);
        let Some(link) = peer.lanes[id.lane].connection() else { return };
        let mut sink = Stash(&mut self.stash, id.peer);
        loop {
            match peer.session.read(id.lane, &mut self.pool, &mut sink, |slices| link.socket.read(slices)) {
                Ok(_) => {}
                Err(Fault::Io(_)) => return,
                Err(Fault::Violation(violation)) => self.condemn(id.peer, &violation),
            }
        }
    }

    /// Drops a link. The main one is replaced at once, and another when it is next wanted.
    #[cold]
    pub(super) fn lose(&mut self, id: LinkId, why: impl Display) {
        self.close(id);
        let peer = self.peers.get(id.peer);
        peer.session.link_down(id.lane);
        if peer.session.peer_has_left() {
            peer.is_gone |= id.lane == MAIN_LANE;
            return peer.session.shed(&mut self.pool);
        }
        self.host.log(1, format_args!("link {} with {} is down: {why}", id.lane, id.peer));
        if id.lane == MAIN_LANE {
            self.dial(id);
        }
        self.postpone(id.peer);
    }

    /// Closes the links of a peer that has failed, and forgets its frames and the buffers that were lent for it.
    pub fn abandon(&mut self, id: PeerId) {
        (0..self.peers.get(id).lanes.len()).for_each(|lane| self.close(LinkId { peer: id, lane }));
        let peer = self.peers.get(id);
        (peer.session, peer.is_gone, peer.is_abandoned) = (Session::default(), true, true);
        peer.session.widen(peer.lanes.len());
        self.stash.retain(|&(from, _)| from != id);
        self.mailbox.command(Command::Abandon { peer: id });
    }

    /// Has the job ended from the program's own thread, so that the message can name its call.
    #[cold]
    pub(super) fn blame_buffer(&mut self, peer: PeerId) {
        if !matches!(self.stash.last(), Some((_, Arrival::BadBuffer))) {
            self.stash.push((peer, Arrival::BadBuffer));
        }
    }

    #[cold]
    pub(super) fn condemn(&self, peer: PeerId, violation: &Violation) -> ! {
        self.host.fail(format_args!("{peer} on {} sent {violation}", self.host.host_name(peer)))
    }

    #[cold]
    pub(super) fn deliver_stash(&mut self, inbox: &mut Inbox<'_>) {
        for (peer, arrival) in mem::take(&mut self.stash) {
            match arrival {
                Arrival::Frame(frame) => _ = inbox.deliver(peer, &frame),
                #[allow(unsafe_code)]
                // SAFETY: a session reports a fetch once it has dropped the target.
                Arrival::Fetched(token) => unsafe { inbox.fetched(token, true) },
                Arrival::BadBuffer => {
                    self.host.fail(self.peers.get(peer).session.buffer_fault().unwrap_or_else(|| {
                        format!("the buffer of a message to or from {peer} is not all in memory")
                    }))
                }
            }
        }
    }

    fn learn(&mut self, id: PeerId, events: Event, now: Instant) {
        let peer = self.peers.get(id);
        match events {
            _ if peer.is_abandoned => {}
            Event::Linked { lane, generation, socket } => {
                peer.widen(lane + 1);
                self.close(LinkId { peer: id, lane });
                let peer = self.peers.get(id);
                let link = Connection {
                    socket,
                    pipe: None,
                    since: now,
                    is_full: false,
                    watched: EventFlags::empty(),
                };
                (peer.lanes[lane].state, peer.lanes[lane].generation) = (State::Up(link), generation);
                peer.session.link_up(lane);
                self.rewatch(LinkId { peer: id, lane });
                self.flush(id);
            }
            Event::Unlinked { lane } => peer.lanes[lane].state = State::Resting(now + REST),
            Event::Lanes(count) => {
                peer.widen(count);
                self.open_lanes(id);
            }
            Event::Gone => {
                peer.is_gone = true;
                peer.session.shed(&mut self.pool);
            }
        }
    }

    fn close(&mut self, id: LinkId) {
        self.poller.cool(id);
        if let State::Up(link) = mem::take(&mut self.peers.get(id.peer).lanes[id.lane].state) {
            // It fails only for a socket that `epoll` does not hold.
            let _ = self.poller.watch(id, &link.socket, link.watched, EventFlags::empty());
            self.splicer.discard(link.pipe);
        }
    }

    /// Drops the peer's broken links and lets it free its journal. Returns whether any was dropped.
    fn check(&mut self, peer: PeerId, now: Instant) -> bool {
        let mut lost = false;
        for lane in 0..self.peers.get(peer).lanes.len() {
            let id = LinkId { peer, lane };
            let Some(link) = self.peers.get(peer).lanes[lane].connection() else { continue };
            let why = match link.socket.health(self.upkeep.stall_limit) {
                Health::Good => continue,
                Health::Ended => "it was closed or reset",
                Health::Stalled => {
                    self.count_stall(id, now);
                    "its packets go unanswered"
                }
            };
            self.salvage(id);
            self.lose(id, why);
            lost = true;
        }
        self.peers.get(peer).session.acknowledge();
        self.flush(peer);
        // A write may have found another link broken.
        lost || !self.pending.is_empty() || !self.stash.is_empty() || self.is_finishing
    }

    /// A path that passes handshakes and drops data would otherwise be tried for ever.
    fn count_stall(&mut self, id: LinkId, now: Instant) {
        let peer = self.peers.get(id.peer);
        let Some(link) = peer.lanes[id.lane].connection().filter(|_| id.lane == MAIN_LANE) else { return };
        peer.stalls = if now - link.since < 2 * self.upkeep.stall_limit { peer.stalls + 1 } else { 1 };
        if peer.stalls == MAX_STALLS {
            let (name, far_end) = (self.host.host_name(id.peer), link.socket.far_end());
            self.host.lose(id.peer, format_args!(
                "connections with {} on {name} at {} port {} open, but their data is lost; check the MTU and the firewall",
                id.peer,
                far_end.ip(),
                far_end.port()
            ));
        }
    }

    /// Writes to the sockets that were full. Returns whether any took something.
    fn retry_full(&mut self) -> bool {
        let mut moved = false;
        for (peer, lane) in mem::take(&mut self.upkeep.full) {
            let id = LinkId { peer, lane };
            let Some(link) = self.peers.get(peer).lanes[lane].connection().filter(|link| link.is_full) else {
                continue;
            };
            if link.socket.is_writable() {
                self.set_full(id, false);
                self.write(id);
                moved = true;
            } else {
                self.upkeep.full.insert((peer, lane));
            }
        }
        let upkeep = &mut self.upkeep;
        upkeep.pause =
            if moved || upkeep.full.is_empty() { HOLD } else { upkeep.check_interval.min(2 * upkeep.pause) };
        if !upkeep.full.is_empty() && !upkeep.is_alarm_set {
            self.mailbox.set_alarm(upkeep.pause);
        }
        moved
    }
}

impl Sink for Stash<'_> {
    fn frame(&mut self, frame: &[u8]) {
        self.0.push((self.1, Arrival::Frame(frame.into())));
    }

    fn fetched(&mut self, token: u64) {
        self.0.push((self.1, Arrival::Fetched(token)));
    }
}
