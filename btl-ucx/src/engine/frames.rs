//! Sending frames, several to a packet when they come in a burst.

use ferry_core::PeerId;
use ferry_core::btl::{Pace, Region, Sent};

use super::{Engine, Lane, Task, Work};
use crate::setup::Medium;
use crate::ucp::Fault;
use crate::wire::{self, Kind};

/// How many packets one peer may hold up.
const WINDOW: usize = 8;

impl Engine {
    /// Sends a frame that is the first for its peer since the last `progress`. Later ones may be gathered.
    #[inline(always)]
    pub fn try_send(&mut self, peer: PeerId, header: [u64; 2], payload: &[u8]) -> bool {
        let Some(Some(lane)) = self.lanes.get_mut(peer.index()) else { return false };
        let is_lone =
            self.settings.medium != Medium::Sockets && lane.last_poll != self.polls && lane.is_flushed();
        if !is_lone || size_of_val(&header) + payload.len() > self.settings.limits.max_frame {
            return false;
        }
        lane.last_poll = self.polls;
        let mut packet = self.spare.pop().unwrap_or_default();
        lane.sender.begin(&mut packet, Kind::Frames);
        wire::append(&mut packet, header.map(u64::to_le_bytes).as_flattened(), payload);
        // If UCX has to queue it, the helper thread sees it off.
        self.send_packet(peer, packet);
        true
    }

    /// Whether a frame of `len` bytes would be taken.
    pub fn has_room(&mut self, peer: PeerId, len: usize) -> bool {
        let (most, lane) = (self.settings.packet, self.lane(peer));
        lane.in_flight < WINDOW || wire::has_room(&lane.open, len + wire::OVERHEAD, most)
    }

    pub fn send(&mut self, peer: PeerId, header: &[u8], payload: &[u8], pace: Pace) -> Sent {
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
            lane.open = self.spare.pop().unwrap_or_default();
            lane.sender.begin(&mut lane.open, Kind::Frames);
        }
        wire::append(&mut lane.open, header, payload);
        let may_wait = self.gatherer.may_wait(&mut lane.run, pace) && lane.open.len() < most / 2;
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
        let mut packet = self.spare.pop().unwrap_or_default();
        self.lane(peer).sender.begin(&mut packet, kind);
        packet.extend_from_slice(body);
        self.send_packet(peer, packet);
    }

    /// Says whether there was one.
    pub(super) fn send_open(&mut self, peer: PeerId) -> bool {
        let packet = std::mem::take(&mut self.lane(peer).open);
        (!packet.is_empty()).then(|| self.send_packet(peer, packet)).is_some()
    }

    #[inline(always)]
    fn send_packet(&mut self, peer: PeerId, mut packet: Vec<u8>) {
        let Some(lane) = &mut self.lanes[peer.index()] else { unreachable!("the packet is the lane's") };
        // After the goodbyes, the peer awaits nothing.
        let Some(endpoint) = lane.endpoint.filter(|_| !lane.said_goodbye) else {
            return self.spare.push(packet);
        };
        let bytes = lane.seal(&mut packet);
        lane.number = lane.number.wrapping_add(1);
        #[allow(unsafe_code)]
        // SAFETY: the endpoint is open, and the work keeps the bytes.
        match unsafe { self.worker.send(endpoint, bytes, Work { peer, task: Task::Packet(packet) }) } {
            Some((Work { task: Task::Packet(packet), .. }, result)) => self.packet_over(peer, packet, result),
            _ => (lane.in_flight, self.unfinished) = (lane.in_flight + 1, self.unfinished + 1),
        }
    }

    #[inline(always)]
    pub(super) fn packet_over(&mut self, peer: PeerId, packet: Vec<u8>, result: Result<(), Fault>) {
        self.spare.push(packet);
        if let Err(fault) = result {
            self.lose(peer, "send to", fault);
        }
    }
}

impl Lane {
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
