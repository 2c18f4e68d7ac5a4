//! The transport once it has an endpoint.

mod bulk;
mod faults;

use std::collections::VecDeque;
use std::fmt::Display;
use std::time::{Duration, Instant};

use ferry_core::btl::{Inbox, Limits, Pace, Sent};
use ferry_core::{Host, PeerId, Sleep};
use slab::Slab;

use crate::fabric::{Buffer, Completion, Endpoint, Fault, Read, Registration, Work};
use crate::lane::{Contact, Lane};
use crate::provider::Candidate;
use crate::sizes::Sizes;
use crate::wire::{self, ModexEntry};
use crate::{adapter, probe};

/// The first and the longest sleep while the provider refuses work, since nothing signals that it has room.
/// It does so for as long as a peer computes without having accepted the connection.
const FIRST_RETRY: Duration = Duration::from_micros(200);
const LONGEST_RETRY: Duration = Duration::from_millis(20);
/// The longest sleep with a provider that has nothing to wait on.
const NAP: Duration = Duration::from_millis(1);
/// The same while a block may be moving. `psm3` moves it in steps that need both sides, and reports none of them.
const BULK_NAP: Duration = Duration::from_micros(50);
/// How long a peer may be out of reach before the user is told.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long shutdown waits for a peer's goodbye, which a peer that has already gone never sends.
const LINGER: Duration = Duration::from_secs(5);

/// The endpoint comes last, since registrations must close before it.
pub struct Started {
    host: Host,
    provider: Candidate,
    modex: ModexEntry,
    sizes: Sizes,
    lanes: Vec<Option<Box<Lane>>>,
    /// The peers whose lanes have a backlog.
    backlogged: Vec<PeerId>,
    spare: Vec<Buffer>,
    /// How many more receives should be posted.
    receives_wanted: usize,
    /// Packets that came before their turn, or before their sender was known.
    early: Vec<Buffer>,
    offers: Slab<Registration>,
    /// Reads that the provider has not taken.
    reads: VecDeque<Read>,
    /// How many fetches are under way.
    fetches: usize,
    polls: u64,
    tick: u64,
    /// The next such sleep. It grows by an eighth each time, so it adds about that share to a wait.
    retry: Duration,
    finishing_since: Option<Instant>,
    endpoint: Endpoint,
}

impl Started {
    pub fn new(
        host: Host,
        provider: Candidate,
        endpoint: Endpoint,
        modex: ModexEntry,
        sizes: Sizes,
    ) -> Result<Self, Fault> {
        let mut started = Self {
            host,
            provider,
            modex,
            sizes,
            lanes: Vec::new(),
            backlogged: Vec::new(),
            spare: Vec::new(),
            receives_wanted: sizes.receives,
            early: Vec::new(),
            offers: Slab::new(),
            reads: VecDeque::new(),
            fetches: 0,
            polls: 0,
            tick: 0,
            retry: FIRST_RETRY,
            finishing_since: None,
            endpoint,
        };
        // A limit on locked memory shows here, while another transport can still take over.
        started.spare =
            (0..sizes.receives).map(|_| started.endpoint.buffer(sizes.packet)).collect::<Result<_, _>>()?;
        started.post_receives();
        Ok(started)
    }

    pub fn limits(&self) -> Limits {
        self.sizes.limits
    }

    pub fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]> {
        let (window, lane) = (self.sizes.window, self.lane(peer).0);
        // A frame that follows the goodbye gets a packet of its own, for `commit` to discard.
        if lane.said_goodbye || !lane.backlog.back().is_some_and(|packet| wire::has_room(packet, len)) {
            if lane.backlog.len() + lane.in_flight >= window {
                return None;
            }
            self.begin_packet(peer);
        }
        Some(wire::append(self.lane(peer).0.backlog.back_mut()?, len))
    }

    pub fn commit(&mut self, peer: PeerId, pace: Pace) -> Sent {
        let polls = self.polls;
        let (lane, endpoint) = self.lane(peer);
        if lane.said_goodbye {
            // The peer has said that it awaits nothing more.
            lane.backlog.pop_back();
            return Sent::Done;
        }
        match pace {
            Pace::Now => _ = lane.push(endpoint, 0),
            Pace::Burst => lane.push_burst(endpoint, polls),
        }
        self.note_backlog(peer);
        // With manual progress, only its completion shows that a message needs this process no more.
        Sent::Queued
    }

    pub fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        self.polls += 1;
        let mut active = self.push_backlogs() | self.post_reads();
        // Buffers go back only now, so that doing it did not delay what came in them.
        self.post_receives();
        if let Err(fault) = self.endpoint.poll() {
            self.trouble(format_args!("{fault}"));
        }
        while let Some(completion) = self.endpoint.completion() {
            self.complete(completion, inbox);
            active = true;
        }
        while let Some(index) = self.early.iter().position(|packet| self.sender_if_due(packet).is_some()) {
            let packet = self.early.swap_remove(index);
            self.receive(packet, inbox);
            active = true;
        }
        if active {
            self.retry = FIRST_RETRY;
        }
        if self.provider.is_connected() {
            let tick = probe::current_tick();
            if std::mem::replace(&mut self.tick, tick) != tick {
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
        if self.push_backlogs() | self.post_reads() || !self.endpoint.may_sleep() {
            return false;
        }
        match self.endpoint.wait_fd() {
            Some(fd) => sleep.until_readable(fd),
            None if self.fetches > 0 || !self.offers.is_empty() => sleep.at_most(BULK_NAP),
            None => sleep.at_most(NAP),
        }
        sleep.at_most(probe::TICK);
        let refused = self.backlogged.iter().any(|&peer| self.known(peer).is_some_and(Lane::can_push));
        if refused || !self.reads.is_empty() || self.receives_wanted > 0 {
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
        let Some(lane) = self.lanes.iter().flatten().find(|lane| !lane.heard_goodbye || !lane.is_flushed())
        else {
            return true;
        };
        let out_of_patience = start.elapsed() > LINGER;
        if out_of_patience {
            self.host.log(1, format_args!("closing without a goodbye from {}", lane.peer));
        }
        out_of_patience
    }

    fn complete(&mut self, Completion { work, result }: Completion, inbox: &mut Inbox<'_>) {
        match (work, result) {
            (Work::Send(packet, _, peer), result) => {
                self.lane(peer).0.in_flight -= 1;
                if let Err(fault) = result {
                    self.send_failed(peer, &packet, &fault);
                }
                self.spare.push(packet);
            }
            (Work::Receive(packet), result) => {
                self.receives_wanted += 1;
                match result {
                    Ok(()) => return self.receive(packet, inbox),
                    Err(fault) => self.receive_failed(&fault),
                }
                self.spare.push(packet);
            }
            (Work::Read(read), result) => self.complete_read(read, result, inbox),
        }
    }

    fn receive(&mut self, packet: Buffer, inbox: &mut Inbox<'_>) {
        if wire::parse(&packet).is_none_or(|(prefix, _)| prefix.key != self.modex.key) {
            self.host.log(2, "ignoring a message from outside the job");
            return self.spare.push(packet);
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
        self.spare.push(packet);
        if self.lane(peer).0.owes_receipt() {
            self.send_receipt(peer);
        }
    }

    fn send_receipt(&mut self, peer: PeerId) {
        let (packet, (lane, endpoint)) = (wire::empty(self.buffer()), self.lane(peer));
        lane.backlog.push_front(packet);
        lane.push(endpoint, 0);
        self.note_backlog(peer);
    }

    /// A packet's sender, if that is known and the packet need not wait for another.
    fn sender_if_due(&self, packet: &Buffer) -> Option<PeerId> {
        let (prefix, _) = wire::parse(packet)?;
        let peer = self.host.find_peer(prefix.sender())?;
        (wire::is_receipt(packet) || prefix.number == self.known(peer).map_or(0, |lane| lane.taken))
            .then_some(peer)
    }

    fn say_goodbye(&mut self, peer: PeerId) {
        if !self.lane(peer).0.said_goodbye {
            wire::append(self.begin_packet(peer), 0);
            let (lane, endpoint) = self.lane(peer);
            lane.said_goodbye = true;
            lane.push(endpoint, 0);
            self.note_backlog(peer);
        }
    }

    fn begin_packet(&mut self, peer: PeerId) -> &mut Buffer {
        let (packet, lane) = (wire::empty(self.buffer()), self.lane(peer).0);
        let index = lane.backlog.len();
        lane.backlog.push_back(packet);
        &mut lane.backlog[index]
    }

    fn note_backlog(&mut self, peer: PeerId) {
        let lane = self.lane(peer).0;
        if !lane.backlog.is_empty() && !std::mem::replace(&mut lane.is_listed, true) {
            self.backlogged.push(peer);
        }
    }

    fn push_backlogs(&mut self) -> bool {
        let (host, mut active) = (self.host, false);
        self.backlogged.retain(|&peer| {
            let Some(lane) = &mut self.lanes[peer.index()] else { return false };
            active |= lane.push(&mut self.endpoint, 0);
            if matches!(lane.contact, Contact::AwaitedSince(start) if start.elapsed() > PATIENCE) {
                lane.contact = Contact::Settled;
                host.warn(format_args!(
                    "no connection to {peer} on {} after {} s; unless it is computing, check btl_ofi_domain and the firewall{}",
                    host.host_name(peer),
                    PATIENCE.as_secs(),
adapter::locked_memory_note(&self.provider)
                ));
            }
            lane.is_listed = !lane.backlog.is_empty();
            lane.is_listed
        });
        active
    }

    fn post_receives(&mut self) {
        while self.receives_wanted > 0 {
            let buffer = self.buffer();
            if let Err(Work::Receive(buffer)) = self.endpoint.post(Work::Receive(buffer)) {
                return self.spare.push(buffer);
            }
            self.receives_wanted -= 1;
        }
    }

    fn buffer(&mut self) -> Buffer {
        self.spare.pop().unwrap_or_else(|| {
            let new = self.endpoint.buffer(self.sizes.packet);
            new.unwrap_or_else(|fault| self.fail(fault))
        })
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
        let lane = self.lanes[peer.index()]
            .get_or_insert_with(|| meet(self.host, &self.provider, &self.modex, &mut self.endpoint, peer));
        (lane, &mut self.endpoint)
    }
}

#[cold]
fn meet(
    host: Host,
    provider: &Candidate,
    own: &ModexEntry,
    endpoint: &mut Endpoint,
    peer: PeerId,
) -> Box<Lane> {
    let fail = |why: &dyn Display| -> ! {
        host.fail(format_args!("cannot reach {peer} on {}: {why}", host.host_name(peer)))
    };
    let modex = host
        .address(peer)
        .and_then(|bytes| ModexEntry::decode(&bytes))
        .unwrap_or_else(|| fail(&"it has no address"));
    if modex.terms != own.terms {
        fail(&format_args!("it uses {}, and this rank {}", modex.terms, own.terms));
    }
    if provider.is_local() && !host.peer(peer).is_local {
        fail(&format_args!("the provider {provider} reaches only this host"));
    }
    let address = endpoint.insert(&modex.name).unwrap_or_else(|fault| fail(&fault));
    Box::new(Lane::new(peer, address, modex.key, host.peer(host.me()).name))
}
