//! Sending frames, several to a packet when they come in a burst.

use ferry_core::PeerId;
use ferry_core::btl::{Pace, Region, Sent};

use super::{Engine, Lane, Task, Work};
use crate::setup::Medium;
use crate::ucp::{Endpoint, Gather, Worker};
use crate::wire::{self, Kind};

/// How many packets one peer may hold up.
const WINDOW: usize = 8;
/// From this length on, a payload is not copied into its packet first.
const SHORTEST_TAIL: usize = 1 << 10;
/// So many frames to a peer leave by themselves between two calls of `progress`, and may overlap the program's work.
pub(super) const PROMPT_FRAMES: u32 = 4;
/// And so many more after one that cannot wait, since a run of those would only be slowed by asking.
const AWAITED_FRAMES: u32 = 256;
/// Later ones that follow closely are gathered up to this length, unless UCX runs over sockets, where that is half a packet.
const GATHERED: usize = 8 << 10;
/// A longer frame loses more by the further copy than it gains.
const LONGEST_GATHERED: usize = 768;
/// In shared memory the peer gets a burst in parts of this many frames, so that it works while the next are gathered.
const EARLY_FRAMES: u32 = 24;

impl Engine {
    /// Sends a frame in a compact packet if it can leave now, or else does nothing. Its only call is to UCX.
    #[inline(always)]
    pub fn send_compact(&mut self, peer: PeerId, words: [u64; 2], payload: &[u8]) -> bool {
        let Some(Some(lane)) = self.lanes.get_mut(peer.index()) else { return false };
        let (lane, len) = (&mut **lane, payload.len());
        if len > wire::MOST_COMPACT || !lane.is_flushed() || lane.is_in_burst(self.polls) {
            return false;
        }
        let (Some(endpoint), Some(last)) = (lane.open_endpoint(), &mut lane.last_header) else {
            return false;
        };
        let start = lane.sender.compact(&mut self.compact, lane.number, *last, words);
        wire::copy_payload(payload, &mut self.compact[start..][..len]);
        #[allow(unsafe_code)]
        // SAFETY: the endpoint is open.
        let is_sent = unsafe { self.worker.send_at_once(endpoint, &self.compact[..start + len], &[]) };
        if is_sent {
            *last = words;
            lane.count_prompt(self.polls);
            lane.count_packet();
            self.patience.note_frame();
        }
        is_sent
    }

    /// Takes a frame whose pace is not known, if it can leave now or join a burst.
    #[inline(always)]
    pub fn try_send(&mut self, peer: PeerId, words: [u64; 2], payload: &[u8]) -> bool {
        let Some(Some(lane)) = self.lanes.get_mut(peer.index()) else { return false };
        let lane = &mut **lane;
        if lane.open.is_empty() {
            return self.send_alone(peer, words.map(u64::to_le_bytes).as_flattened(), payload);
        }
        // The send that opened the packet is not complete, so the program will come to wait for it. Until then the helper
        // thread must be able to send the packet, and it cannot make room for that.
        if lane.in_flight != 0 || !lane.is_in_burst(self.polls) {
            return false;
        }
        let len = size_of_val(&words) + payload.len();
        lane.joined += 1;
        if (lane.joined > EARLY_FRAMES || !wire::has_room(&lane.open, len, GATHERED))
            && len < LONGEST_GATHERED
        {
            lane.send_early(&mut self.worker);
        }
        let joins = wire::has_room(&lane.open, len, GATHERED);
        if joins {
            wire::begin_headed_frame(&mut lane.open, words, len);
            lane.open.extend_from_slice(payload);
        }
        joins
    }

    /// Sends a frame by itself, unless something is ahead of it or it is better gathered.
    #[inline(always)]
    fn send_alone(&mut self, peer: PeerId, header: &[u8], payload: &[u8]) -> bool {
        let Some(Some(lane)) = self.lanes.get_mut(peer.index()) else { return false };
        let (lane, len) = (&mut **lane, header.len() + payload.len());
        if self.settings.medium == Medium::Sockets
            || !lane.is_flushed()
            || lane.is_in_burst(self.polls) && len < LONGEST_GATHERED
            || len > self.settings.limits.max_frame
        {
            return false;
        }
        lane.count_prompt(self.polls);
        let head = &mut self.outgoing.head;
        lane.sender.begin(head, Kind::Frames);
        wire::begin_frame(head, len);
        head.extend_from_slice(header);
        if let (Some(endpoint), Some(_)) = (lane.open_endpoint(), lane.last_header)
            && payload.len() <= self.longest_at_once
        {
            wire::set_number(head, lane.number);
            #[allow(unsafe_code)]
            // SAFETY: the endpoint is open, and the payload is not too long for a tail.
            if unsafe { self.worker.send_at_once(endpoint, head, payload) } {
                lane.count_packet();
                self.patience.note_frame();
                return true;
            }
        }
        self.send_with_request(peer, payload);
        true
    }

    /// Sends the outgoing packet with `payload` after it. If UCX has to queue that, the helper thread sees it off.
    #[inline(never)]
    fn send_with_request(&mut self, peer: PeerId, payload: &[u8]) {
        let (copied, tail) = payload.split_at(if payload.len() < SHORTEST_TAIL { payload.len() } else { 0 });
        self.outgoing.head.extend_from_slice(copied);
        self.send_outgoing(peer, tail);
    }

    /// Whether a frame of `len` bytes would be taken.
    pub fn has_room(&mut self, peer: PeerId, len: usize) -> bool {
        let (most, lane) = (self.settings.packet, self.lane(peer));
        lane.in_flight < WINDOW || wire::has_room(&lane.open, len + wire::OVERHEAD, most)
    }

    pub fn send(&mut self, peer: PeerId, header: &[u8], payload: &[u8], pace: Pace) -> Sent {
        let (polls, lane) = (self.polls, self.lane(peer));
        if pace == Pace::Now && lane.is_in_burst(polls) {
            lane.prompt.1 = AWAITED_FRAMES;
        }
        if self.send_alone(peer, header, payload) {
            return if self.flushed(peer) { Sent::Done } else { Sent::Queued };
        }
        let has_room = self.has_room(peer, header.len() + payload.len());
        if has_room { self.commit(peer, header, payload, pace) } else { Sent::Busy }
    }

    /// Takes a frame for which there was room.
    pub fn commit(&mut self, peer: PeerId, header: &[u8], payload: &[u8], pace: Pace) -> Sent {
        let (len, most) = (header.len() + payload.len(), self.settings.packet);
        if !wire::has_room(&self.lane(peer).open, len, most) {
            self.send_open(peer);
        }
        let Some(lane) = &mut self.lanes[peer.index()] else { unreachable!("it has been asked for room") };
        let was_open = !lane.open.is_empty();
        if !was_open {
            (lane.open, lane.joined) = (self.spare.pop().unwrap_or_default(), 0);
            lane.sender.begin(&mut lane.open, Kind::Frames);
        }
        wire::begin_frame(&mut lane.open, len);
        lane.open.extend_from_slice(header);
        lane.open.extend_from_slice(payload);
        let may_wait = match self.settings.medium {
            Medium::Sockets => self.gatherer.may_wait(&mut lane.run, pace),
            _ => {
                lane.in_flight != 0
                    || lane.is_in_burst(self.polls)
                        && self.gatherer.may_wait(&mut lane.run, pace)
                        && lane.open.len() < GATHERED
            }
        } && lane.open.len() < most / 2;
        if !may_wait && lane.in_flight < WINDOW {
            self.send_open(peer);
            self.gatherer.wrote();
        } else if !was_open && !self.gathering.contains(&peer) {
            self.gathering.push(peer);
        }
        if self.flushed(peer) { Sent::Done } else { Sent::Queued }
    }

    pub fn flushed(&self, peer: PeerId) -> bool {
        self.lanes.get(peer.index()).and_then(Option::as_deref).is_none_or(Lane::is_flushed)
    }

    /// Says whether any packet left.
    pub(super) fn send_gathered(&mut self) -> bool {
        let (mut peers, mut active) = (std::mem::take(&mut self.gathering), false);
        peers.retain(|&peer| {
            let has_room = self.lane(peer).in_flight < WINDOW;
            active |= has_room && self.send_open(peer);
            !has_room
        });
        self.gathering = peers;
        active
    }

    /// Sends a packet that has no frames, whether or not there is room.
    pub(super) fn send_notice(&mut self, peer: PeerId, kind: Kind, body: &[u8]) {
        let sender = self.lane(peer).sender;
        sender.begin(&mut self.outgoing.head, kind);
        self.outgoing.head.extend_from_slice(body);
        self.send_outgoing(peer, &[]);
    }

    /// Says whether there was one.
    pub(super) fn send_open(&mut self, peer: PeerId) -> bool {
        let packet = std::mem::take(&mut self.lane(peer).open);
        let is_open = !packet.is_empty();
        if is_open {
            self.spare.push(std::mem::replace(&mut self.outgoing.head, packet));
            self.send_outgoing(peer, &[]);
        }
        is_open
    }

    #[inline(always)]
    fn send_outgoing(&mut self, peer: PeerId, tail: &[u8]) {
        let Some(lane) = &mut self.lanes[peer.index()] else { unreachable!("the packet is the lane's") };
        let Some(endpoint) = lane.open_endpoint() else { return };
        lane.seal(&mut self.outgoing.head);
        lane.count_packet();
        let keep = |packet: &mut _| {
            let next = Gather::new(self.spare.pop().unwrap_or_default());
            Work { peer, task: Task::Packet(std::mem::replace(packet, next)) }
        };
        #[allow(unsafe_code)]
        // SAFETY: the endpoint is open, and the work keeps the bytes.
        match unsafe { self.worker.send(endpoint, &mut self.outgoing, tail, keep) } {
            Some(Ok(())) => {}
            Some(Err(fault)) => self.lose(peer, "send to", fault),
            None => (lane.in_flight, self.unfinished) = (lane.in_flight + 1, self.unfinished + 1),
        }
    }
}

impl Lane {
    /// After the goodbyes, the peer awaits nothing.
    #[inline(always)]
    pub(super) fn open_endpoint(&self) -> Option<Endpoint> {
        self.endpoint.filter(|_| !self.said_goodbye)
    }

    /// Lets the peer start on what has been gathered, if UCX's shared memory takes that at once. The packet stays open.
    #[inline(never)]
    fn send_early(&mut self, worker: &mut Worker<Work>) {
        let Some(endpoint) = self.open_endpoint().filter(|_| self.last_header.is_some()) else { return };
        wire::set_number(&mut self.open, self.number);
        self.joined = 0;
        #[allow(unsafe_code)]
        // SAFETY: the endpoint is open.
        if unsafe { worker.send_at_once(endpoint, &self.open, &[]) } {
            self.count_packet();
            self.sender.begin(&mut self.open, Kind::Frames);
        }
    }

    #[inline(always)]
    fn count_prompt(&mut self, polls: u32) {
        let left = if self.prompt.0 == polls { self.prompt.1 } else { PROMPT_FRAMES };
        self.prompt = (polls, left.saturating_sub(1));
    }

    #[inline(always)]
    fn count_packet(&mut self) {
        (self.number, self.has_talked) = (self.number.wrapping_add(1), true);
    }

    #[inline(always)]
    fn is_in_burst(&self, polls: u32) -> bool {
        self.prompt == (polls, 0)
    }

    #[inline(always)]
    pub(super) fn is_flushed(&self) -> bool {
        self.open.is_empty() && self.in_flight == 0
    }

    /// Gives a packet the next number, and says where its bytes are.
    #[inline(always)]
    pub(super) fn seal(&mut self, packet: &mut [u8]) -> Region {
        self.has_talked = true;
        wire::set_number(packet, self.number);
        Region { start: packet.as_mut_ptr(), len: packet.len() }
    }
}
