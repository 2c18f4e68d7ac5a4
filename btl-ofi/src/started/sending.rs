//! The packets that this process sends, from their first frame until the provider has taken them.

use std::time::Duration;

use ferry_core::PeerId;
use ferry_core::btl::{Hold, Pace, Region, Sent};

use super::Started;
use crate::fabric::Buffer;
use crate::lane::Contact;
use crate::{adapter, wire};

/// How long a peer may be out of reach before the user is told.
const PATIENCE: Duration = Duration::from_secs(30);
/// In a burst, copying a payload of up to this length takes less time than a system call of its own, even while the
/// kernel keeps taking fresh pages.
const LONGEST_GATHERED: usize = 36 << 10;

impl Started {
    pub fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]> {
        let (window, lane) = (self.sizes.window, self.lane(peer).0);
        // A frame that follows the goodbye gets a packet of its own, for `commit` to discard.
        if lane.said_goodbye || !lane.backlog.back().is_some_and(|packet| wire::has_room(packet, len)) {
            if lane.backlog.len() + lane.in_flight >= window {
                return None;
            }
            self.begin_packet(peer);
        }
        self.reserved = Some(len);
        Some(wire::append(self.lane(peer).0.backlog.back_mut()?, len))
    }

    /// Sends a frame in a packet of its own, unless it is better copied to join others.
    ///
    /// # Safety
    /// `payload` stays readable until the frame has arrived, or the lane is flushed.
    #[allow(unsafe_code)]
    pub unsafe fn send_borrowed(
        &mut self,
        peer: PeerId,
        header: &[u8],
        payload: Region,
        pace: Pace,
    ) -> Option<Sent> {
        let (sizes, lane) = (self.sizes, self.lane(peer).0);
        if !sizes.borrows || !lane.is_flushed() && payload.len < LONGEST_GATHERED {
            return None;
        } else if lane.backlog.len() + lane.in_flight >= sizes.window {
            return Some(Sent::Busy);
        }
        // SAFETY: the caller's promise.
        unsafe { self.check_source(payload) };
        wire::append_borrowed(self.begin_packet(peer), header, payload);
        self.reserved = Some(header.len() + payload.len);
        Some(self.commit(peer, pace))
    }

    pub fn commit(&mut self, peer: PeerId, pace: Pace) -> Sent {
        let len = self.reserved.take().expect("a frame is reserved before it is committed");
        self.lane(peer);
        let Some(lane) = &mut self.lanes[peer.index()] else { unreachable!("it has just been made") };
        if lane.said_goodbye {
            // The peer has said that it awaits nothing more, but earlier frames may still borrow from the same send.
            lane.backlog.pop_back();
            return if lane.is_flushed() { Sent::Done } else { Sent::Queued };
        }
        let lingers = lane.push_frame(self.rails.first(), &mut self.gatherer, pace, len) == Hold::Lingering;
        self.has_lingered |= lingers;
        self.note_backlog(peer);
        // With manual progress, only its completion shows that any other message needs this process no more.
        if lingers { Sent::Done } else { Sent::Queued }
    }

    /// Sends what the program has left behind, and says whether anything happened.
    pub fn tend(&mut self) -> bool {
        if self.reserved.is_some() {
            return false;
        }
        let mut active = self.push_backlogs();
        if self.has_lingered {
            let endpoint = self.rails.first();
            let before = endpoint.sends();
            let (result, left) = (endpoint.poll(), endpoint.sends());
            result.unwrap_or_else(|fault| self.trouble(format_args!("{fault}")));
            active |= left < before;
            self.has_lingered = left > 0 || !self.backlogged.is_empty();
            // The program may be asleep on what has just been collected.
            self.host.wake();
        }
        active
    }

    pub(super) fn send_receipt(&mut self, peer: PeerId) {
        let (packet, (lane, endpoint)) = (self.empty_packet(), self.lane(peer));
        lane.backlog.push_front(packet);
        lane.push(endpoint, 0);
        self.note_backlog(peer);
    }

    pub(super) fn say_goodbye(&mut self, peer: PeerId) {
        if !self.lane(peer).0.said_goodbye {
            wire::append(self.begin_packet(peer), 0);
            let (lane, endpoint) = self.lane(peer);
            lane.said_goodbye = true;
            lane.push(endpoint, 0);
            self.note_backlog(peer);
        }
    }

    fn empty_packet(&mut self) -> Buffer {
        wire::empty(self.spare_sends.pop().unwrap_or_else(|| self.new_buffer(self.sizes.sent)))
    }

    fn begin_packet(&mut self, peer: PeerId) -> &mut Buffer {
        let (packet, lane) = (self.empty_packet(), self.lane(peer).0);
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

    pub(super) fn push_backlogs(&mut self) -> bool {
        let (host, mut active) = (self.host, false);
        self.backlogged.retain(|&peer| {
            let Some(lane) = &mut self.lanes[peer.index()] else { return false };
            active |= lane.push(self.rails.first(), 0);
            if matches!(lane.contact, Contact::AwaitedSince(start) if start.elapsed() > PATIENCE) {
                lane.contact = Contact::Overdue;
                host.warn(format_args!(
                    "no connection to {peer} on {} after {} s; unless it is computing, check btl_ofi_domain and the firewall{}",
                    host.host_name(peer),
                    PATIENCE.as_secs(),
                    adapter::locked_memory_note(&self.rails.provider)
                ));
            }
            lane.is_listed = !lane.backlog.is_empty();
            lane.is_listed
        });
        active
    }
}
