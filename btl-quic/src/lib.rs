//! An encrypted transport: QUIC with mutual TLS 1.3, on one UDP port for each rank.
//!
//! The caller's progress drives the protocol. A `helper` thread takes over only while the rank
//! computes, so that acknowledgements, retransmissions and handshakes do not wait for it.

mod assembly;
mod helper;
mod identity;
mod lanes;
mod liveness;
mod modex;
mod records;
mod settings;
mod silence;
mod socket;
mod wire;

use std::ffi::CStr;

use ferry_core::btl::{Btl, Inbox, Limits, Pace, Region, Sent, Ticket};
use ferry_core::{Component, Error, Host, Param, PeerId, Sleep};
use parking_lot::MutexGuard;

use crate::helper::Helper;
use crate::lanes::Lanes;
use crate::settings::Settings;
use crate::wire::Wire;

struct Quic {
    host: Host,
    settings: Settings,
    helper: Option<Helper>,
    /// The reserved frame.
    scratch: Vec<u8>,
}

ferry_core::component!(btl, Quic);

impl Component for Quic {
    const NAME: &'static CStr = c"quic";
    const ABOUT: &'static CStr = c"QUIC over UDP, encrypted and authenticated with TLS 1.3";
    const PRIORITY: i32 = 10;
    const PARAMS: &'static [Param] = settings::PARAMS;

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self { host, settings: Settings::read(host), helper: None, scratch: Vec::new() })
    }
}

impl Btl for Quic {
    const ENCRYPTS: bool = true;
    const SURVIVES: bool = true;

    fn limits(&self) -> Limits {
        Limits {
            max_frame: records::MAX_FRAME,
            eager_limit: self.settings.eager_limit,
            min_bulk: records::MAX_FRAME,
        }
    }

    fn reaches(&self, peer: PeerId) -> bool {
        peer != self.host.me()
    }

    fn start(&mut self) -> Result<Vec<u8>, Error> {
        let (wire, liveness) = Wire::open(self.host, &self.settings)?;
        let address = wire.modex().encode();
        self.helper = Some(Helper::start(self.host, Lanes::new(self.host, wire), liveness)?);
        Ok(address)
    }

    fn send(&mut self, peer: PeerId, header: &[u8], payload: &[u8], pace: Pace) -> Sent {
        let mut lanes = self.lanes();
        if lanes.has_room(peer) { lanes.send(peer, header, payload, pace) } else { Sent::Busy }
    }

    fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]> {
        self.scratch.resize(len, 0);
        let has_room = self.lanes().has_room(peer);
        has_room.then_some(&mut self.scratch)
    }

    fn commit(&mut self, peer: PeerId, pace: Pace) -> Sent {
        self.lanes().send(peer, &self.scratch, &[], pace)
    }

    fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        let mut lanes = self.helper().take_over();
        lanes.note_progress();
        lanes.end_bursts() | lanes.push_bulk() | lanes.drive() | lanes.read(inbox)
    }

    fn flushed(&mut self, peer: PeerId) -> bool {
        self.lanes().is_flushed(peer)
    }

    fn arm(&mut self, sleep: &mut Sleep) -> bool {
        self.lanes().arm(sleep)
    }

    fn finish(&mut self) -> bool {
        self.lanes().finish()
    }

    unsafe fn offer(&mut self, _: PeerId, source: Region) -> Option<Ticket> {
        Some(Ticket([self.lanes().offer(source), 0, 0, 0]))
    }

    unsafe fn fetch(&mut self, peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        self.lanes().fetch(peer, ticket.0[0], target, token);
        true
    }

    fn release(&mut self, _: PeerId, ticket: &Ticket) {
        self.lanes().release(ticket.0[0]);
    }

    fn abandon(&mut self, peer: PeerId) -> bool {
        self.lanes().abandon(peer);
        true
    }
}

impl Quic {
    fn helper(&self) -> &Helper {
        self.helper.as_ref().expect("a transport is started before it is used")
    }

    fn lanes(&self) -> MutexGuard<'_, Lanes> {
        self.helper().lanes()
    }
}
