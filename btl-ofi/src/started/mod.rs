//! The transport once it has an endpoint.

mod bulk;
mod faults;
mod jobs;
mod sending;
mod windows;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ferry_core::btl::{Gatherer, Inbox, Limits};
use ferry_core::{Host, PeerId, Sleep};
use slab::Slab;

use self::jobs::Job;
use self::windows::Windows;
use crate::fabric::{Buffer, Completion, Endpoint, Fault, Registration, Rma, Work};
use crate::lane::Lane;
use crate::rails::Rails;
use crate::sizes::Sizes;
use crate::{probe, wire};

/// The first and the longest sleep while the provider refuses work, since nothing signals that it has room.
/// It does so for as long as a peer computes without having accepted the connection.
const FIRST_RETRY: Duration = Duration::from_micros(200);
const LONGEST_RETRY: Duration = Duration::from_millis(20);
/// The longest sleep with a provider that has nothing to wait on.
const NAP: Duration = Duration::from_millis(1);
/// The same while a block may be moving. `psm3` moves it in steps that need both sides, and reports none of them.
const BULK_NAP: Duration = Duration::from_micros(50);
/// How long shutdown waits for a peer's goodbye, which a peer that has already gone never sends.
const LINGER: Duration = Duration::from_secs(5);
/// While no block moves, the rails beyond the first only make connections, and are polled this seldom.
const IDLE_RAIL_PERIOD: u64 = 256;

/// The rails come last, since registrations must close before their endpoints.
pub struct Started {
    host: Host,
    sizes: Sizes,
    gatherer: Gatherer,
    lanes: Vec<Option<Box<Lane>>>,
    /// The peers whose lanes have a backlog.
    backlogged: Vec<PeerId>,
    /// The length of the frame whose room is lent, and whose packet must therefore stay.
    reserved: Option<usize>,
    /// Whether the provider may have yet to finish a send that the program takes for complete.
    has_lingered: bool,
    spare_sends: Vec<Buffer>,
    spare_receives: Vec<Buffer>,
    /// How many more receives should be posted.
    receives_wanted: usize,
    /// Packets that came before their turn, or before their sender was known.
    early: Vec<Buffer>,
    offers: Slab<Vec<Arc<Registration>>>,
    /// The parts of jobs that the provider has not taken, with their rails.
    waiting: VecDeque<(usize, Rma)>,
    jobs: Slab<Job>,
    windows: Windows,
    /// Whether it has had no room for a window's operation since the last sleep.
    has_refused: bool,
    /// The peers that have died, with when each was last asked about, and for how long it has been.
    abandoned: BTreeMap<PeerId, (Instant, std::time::Duration)>,
    polls: u64,
    tick: u64,
    /// The next such sleep. It grows by an eighth each time, so it adds about that share to a wait.
    retry: Duration,
    finishing_since: Option<Instant>,
    rails: Rails,
}

impl Started {
    pub fn new(host: Host, rails: Rails, sizes: Sizes) -> Result<Self, Fault> {
        let gatherer = if rails.provider.is_sockets() {
            Gatherer::new(ferry_sys::WATCH_DELAY).lingering(!host.tolerates_failures())
        } else {
            // An adapter takes a packet in too little time for the first of a run to gain by waiting.
            Gatherer::without_thread()
        };
        let mut started = Self {
            host,
            sizes,
            gatherer,
            lanes: Vec::new(),
            backlogged: Vec::new(),
            reserved: None,
            has_lingered: false,
            spare_sends: Vec::new(),
            spare_receives: Vec::new(),
            receives_wanted: sizes.receives,
            early: Vec::new(),
            offers: Slab::new(),
            waiting: VecDeque::new(),
            jobs: Slab::new(),
            windows: Windows::default(),
            has_refused: false,
            abandoned: BTreeMap::new(),
            polls: 0,
            tick: 0,
            retry: FIRST_RETRY,
            finishing_since: None,
            rails,
        };
        // A limit on locked memory shows here, while another transport can still take over.
        started.spare_receives =
            (0..sizes.receives).map(|_| started.rails.buffer(sizes.packet)).collect::<Result<_, _>>()?;
        started.post_receives();
        Ok(started)
    }

    pub fn limits(&self) -> Limits {
        self.sizes.limits
    }

    #[inline(always)]
    pub fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        self.polls += 1;
        self.gatherer.progress();
        let has_pushed = !self.backlogged.is_empty() && self.push_backlogs();
        if has_pushed {
            self.gatherer.wrote();
        }
        let mut active = has_pushed | self.post_waiting();
        // Buffers go back only now, so that doing it did not delay what came in them.
        self.post_receives();
        let is_moving = !self.jobs.is_empty() || !self.offers.is_empty();
        let is_due = is_moving || self.polls.is_multiple_of(IDLE_RAIL_PERIOD);
        for rail in 0..if is_due { self.rails.endpoints.len() } else { 1 } {
            match self.rails.endpoints[rail].poll() {
                Err(fault) if rail == 0 => self.trouble(format_args!("{fault}")),
                Err(fault) => self.host.log(1, format_args!("rail {rail}: {fault}")),
                Ok(()) => {}
            }
            while let Some(completion) = self.rails.endpoints[rail].completion() {
                self.complete(rail, completion, inbox);
                active = true;
            }
        }
        while let Some(index) = self.early.iter().position(|packet| self.sender_if_due(packet).is_some()) {
            let packet = self.early.swap_remove(index);
            self.receive(packet, inbox);
            active = true;
        }
        if active {
            self.retry = FIRST_RETRY;
        }
        if self.rails.provider.is_connected() {
            let tick = probe::current_tick();
            if std::mem::replace(&mut self.tick, tick) != tick {
                self.receives_wanted += self.sizes.grow(self.host);
                self.probe();
            }
        }
        active
    }

    pub fn flushed(&self, peer: PeerId) -> bool {
        self.known(peer).is_none_or(Lane::is_flushed)
    }

    pub fn arm(&mut self, sleep: &mut Sleep) -> bool {
        self.post_receives();
        if self.push_backlogs() | self.post_waiting()
            || !self.rails.endpoints.iter_mut().all(Endpoint::may_sleep)
        {
            self.wake_rails();
            return false;
        }
        for endpoint in &self.rails.endpoints {
            match endpoint.wait_fd() {
                Some(fd) => sleep.until_readable(fd),
                None if !self.jobs.is_empty() || !self.offers.is_empty() => sleep.at_most(BULK_NAP),
                None => sleep.at_most(NAP),
            }
        }
        self.wake_rails();
        sleep.at_most(probe::TICK);
        let refused = self.backlogged.iter().any(|&peer| self.known(peer).is_some_and(Lane::can_push));
        if refused | std::mem::take(&mut self.has_refused)
            || !self.waiting.is_empty()
            || self.receives_wanted > 0
        {
            sleep.at_most(self.retry);
            self.retry = LONGEST_RETRY.min(self.retry + self.retry / 8);
        }
        if self.finishing_since.is_some() {
            sleep.at_most(NAP);
        }
        true
    }

    /// Closing a connection that has unread data can destroy what is still on its way out. So two
    /// peers each send a goodbye as their last packet, and close only once they have the other's.
    pub fn finish(&mut self) -> bool {
        let start = *self.finishing_since.get_or_insert_with(Instant::now);
        let peers: Vec<PeerId> = self.lanes.iter().flatten().map(|lane| lane.peer).collect();
        peers.into_iter().for_each(|peer| self.say_goodbye(peer));
        let mut living = self.lanes.iter().flatten().filter(|lane| !self.abandoned.contains_key(&lane.peer));
        let Some(lane) = living.find(|lane| !lane.heard_goodbye || !lane.is_flushed()) else {
            return true;
        };
        let out_of_patience = start.elapsed() > LINGER;
        if out_of_patience {
            self.host.log(1, format_args!("closing without a goodbye from {}", lane.peer));
        }
        out_of_patience
    }

    /// Has the next progress poll every rail.
    fn wake_rails(&mut self) {
        self.polls = IDLE_RAIL_PERIOD - 1;
    }

    fn complete(&mut self, rail: usize, Completion { work, result }: Completion, inbox: &mut Inbox<'_>) {
        match (work, result) {
            (Work::Send(packet, _, peer), result) => {
                self.lane(peer).0.in_flight -= 1;
                if let Err(fault) = result {
                    self.send_failed(peer, &packet, &fault);
                }
                self.spare_sends.push(packet);
            }
            (Work::Receive(packet), result) => {
                self.receives_wanted += 1;
                match result {
                    Ok(()) => return self.receive(packet, inbox),
                    Err(fault) => self.receive_failed(&fault),
                }
                self.spare_receives.push(packet);
            }
            (Work::Rma(part), result) => self.complete_part(rail, part, result, inbox),
        }
    }

    fn receive(&mut self, packet: Buffer, inbox: &mut Inbox<'_>) {
        if wire::parse(&packet).is_none_or(|(prefix, _)| prefix.key != self.rails.modex.key) {
            self.host.log(2, "ignoring a message from outside the job");
            return self.spare_receives.push(packet);
        }
        if !self.abandoned.is_empty()
            && self.sender(&packet).is_some_and(|peer| self.abandoned.contains_key(&peer))
        {
            return self.spare_receives.push(packet);
        }
        let Some(peer) = self.sender_if_due(&packet) else { return self.early.push(packet) };
        if let Some((prefix, frames)) = wire::parse(&packet) {
            let lane = self.lane(peer).0;
            lane.hear(prefix);
            lane.taken = lane.taken.wrapping_add(u32::from(!wire::is_receipt(&packet)));
            for frame in frames {
                if frame.is_empty() {
                    self.lane(peer).0.heard_goodbye = true;
                    self.say_goodbye(peer);
                } else {
                    inbox.deliver(peer, frame);
                }
            }
        }
        self.spare_receives.push(packet);
        if self.lane(peer).0.owes_receipt() {
            self.send_receipt(peer);
        }
    }

    fn sender(&self, packet: &Buffer) -> Option<PeerId> {
        self.host.find_peer(wire::parse(packet)?.0.sender())
    }

    /// A packet's sender, if that is known and the packet need not wait for another.
    fn sender_if_due(&self, packet: &Buffer) -> Option<PeerId> {
        let ((prefix, _), peer) = (wire::parse(packet)?, self.sender(packet)?);
        (wire::is_receipt(packet) || prefix.number == self.known(peer).map_or(0, |lane| lane.taken))
            .then_some(peer)
    }

    fn post_receives(&mut self) {
        while self.receives_wanted > 0 {
            let buffer = self.spare_receives.pop().unwrap_or_else(|| self.new_buffer(self.sizes.packet));
            if let Err(Work::Receive(buffer)) = self.rails.first().post(Work::Receive(buffer)) {
                return self.spare_receives.push(buffer);
            }
            self.receives_wanted -= 1;
        }
    }

    fn new_buffer(&mut self, size: usize) -> Buffer {
        self.rails.buffer(size).unwrap_or_else(|fault| self.fail(fault))
    }

    fn known(&self, peer: PeerId) -> Option<&Lane> {
        self.lanes.get(peer.index())?.as_deref()
    }

    /// The lane to `peer`, which is made on first use, and the endpoint to push it to.
    #[inline]
    fn lane(&mut self, peer: PeerId) -> (&mut Lane, &mut Endpoint) {
        if self.lanes.len() <= peer.index() {
            self.lanes.resize_with(peer.index() + 1, || None);
        }
        let lane = self.lanes[peer.index()].get_or_insert_with(|| new_lane(self.host, &mut self.rails, peer));
        (lane, self.rails.first())
    }
}

#[cold]
fn new_lane(host: Host, rails: &mut Rails, peer: PeerId) -> Box<Lane> {
    let route = rails.route(peer);
    Box::new(Lane::new(peer, route.address, route.key, host.peer(host.me()).name))
}
