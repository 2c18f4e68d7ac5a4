//! Long blocks, which go by UCX's own rendezvous. That chooses the protocol and the adapters, and keeps registrations.
#![allow(unsafe_code)]

use ferry_core::PeerId;
use ferry_core::btl::{Inbox, Region, Ticket};

use super::{Engine, Task, Work};
use crate::setup::Medium;
use crate::ucp::Fault;
use crate::wire::Kind;

/// While a peer prefers frames, one block in this many is offered to see whether it still does. That takes three more messages.
const OFFER_PERIOD: u8 = 8;
/// So many blocks must come alone first, since the first and the last of a burst may look as if they did.
const LONE_BLOCKS: u8 = 4;

impl Engine {
    /// The block is announced by a packet of its own, which comes before the frame that has the ticket.
    ///
    /// # Safety
    /// `source` stays readable until the ticket is released.
    pub unsafe fn offer(&mut self, peer: PeerId, source: Region) -> Option<Ticket> {
        let lane = self.lane(peer);
        lane.unoffered = lane.unoffered.saturating_sub(1);
        (lane.unoffered == 0).then_some(())?;
        // A frame that is refused would only have the offer withdrawn.
        // SAFETY: the caller's promise.
        (self.has_room(peer, self.settings.packet) && unsafe { self.can_register(source) }).then_some(())?;
        let (mut header, lane) = (self.spare.pop().unwrap_or_default(), self.lane(peer));
        let (endpoint, number) = (lane.open_endpoint()?, lane.number);
        lane.sender.begin(&mut header, Kind::Offer);
        let (bytes, task) = (lane.seal(&mut header), Task::Offer { header, number, source });
        // SAFETY: the work keeps the header. UCX reads the block only for a fetch, and none outlasts the release.
        let at_once = unsafe { self.worker.announce(endpoint, bytes, source, Work { peer, task }) };
        if let Some((_, Err(fault))) = at_once {
            self.require_usable(source.why_unreadable());
            self.host.log(1, format_args!("cannot offer {} bytes: {fault}", source.len));
            return None;
        }
        let lane = self.lane(peer);
        lane.number = number.wrapping_add(1);
        lane.offers.insert(number);
        Some(Ticket([number.into(), source.len as u64, 0, 0]))
    }

    /// UCX cannot take only the start of a block.
    ///
    /// # Safety
    /// `target` stays writable until `token` is reported.
    pub unsafe fn fetch(
        &mut self,
        peer: PeerId,
        &Ticket([number, len, ..]): &Ticket,
        target: Region,
        token: u64,
    ) -> bool {
        // SAFETY: the caller's promise.
        let is_possible =
            target.len as u64 == len && !self.prefers_frames(peer) && unsafe { self.can_register(target) };
        let Some(block) = is_possible.then(|| self.inbound.offers.remove(&(peer, number as u32))).flatten()
        else {
            return false;
        };
        ferry_sys::valgrind::mark_written(target.start, target.len);
        self.lane(peer).transfers += 1;
        // SAFETY: the caller's promise.
        let at_once =
            unsafe { self.worker.fetch(block, target, Work { peer, task: Task::Fetch { token, target } }) };
        self.await_event(at_once);
        true
    }

    pub fn release(&mut self, peer: PeerId, ticket: &Ticket) {
        let number = ticket.0[0] as u32;
        if self.lane(peer).offers.remove(&number) {
            self.send_notice(peer, Kind::Withdrawal, &number.to_le_bytes());
            self.lane(peer).unoffered = if self.settings.medium == Medium::Memory { OFFER_PERIOD } else { 0 };
        }
    }

    /// In shared memory a fetch keeps one core busy, and a pipeline of frames both. So frames are quicker for a block that
    /// comes alone: between distant cores, 150 KB that had just been written took 21 µs instead of 36.
    fn prefers_frames(&mut self, peer: PeerId) -> bool {
        let (is_in_memory, has_more) =
            (self.settings.medium == Medium::Memory, self.inbound.offers.len() > 1);
        let lane = self.lane(peer);
        let is_busy = has_more || lane.transfers != 0 || !lane.offers.is_empty();
        lane.lone_blocks = if is_busy { 0 } else { lane.lone_blocks.saturating_add(1) };
        is_in_memory && lane.lone_blocks >= LONE_BLOCKS
    }

    /// A rendezvous whose memory UCX cannot register fails too late for frames to take its place. So where locked memory
    /// is limited, that is tried first. UCX's cache then has the registration.
    ///
    /// # Safety
    /// `block` is valid.
    unsafe fn can_register(&mut self, block: Region) -> bool {
        self.freshen(block);
        // SAFETY: the caller's promise.
        let tried = self.settings.has_locking_limit.then(|| unsafe { self.worker.context.map(block) });
        let Some(Err(fault)) = tried else { return true };
        self.host.log(1, format_args!("cannot register {} bytes: {fault}", block.len));
        false
    }

    pub(super) fn offer_over(
        &mut self,
        peer: PeerId,
        number: u32,
        source: Region,
        result: Result<(), Fault>,
    ) {
        let is_open = self.lane(peer).offers.remove(&number);
        // The peer may never have heard of it, and would then wait for its packet.
        if let Err(fault) = result {
            self.require_usable(is_open.then(|| source.why_unreadable()).flatten());
            self.lose(peer, "send to", fault);
        }
    }

    pub(super) fn fetch_over(
        &mut self,
        peer: PeerId,
        token: u64,
        target: Region,
        result: Result<(), Fault>,
        inbox: &mut Inbox<'_>,
    ) {
        self.lane(peer).transfers -= 1;
        if self.inbound.abandoned.contains(&peer) {
            return;
        }
        if let Err(fault) = result {
            self.require_usable(target.why_unwritable());
            self.host.log(1, format_args!("cannot fetch {} bytes: {fault}", target.len));
        }
        // SAFETY: UCX has finished with the target.
        unsafe { inbox.fetched(token, result.is_ok()) };
    }
}
