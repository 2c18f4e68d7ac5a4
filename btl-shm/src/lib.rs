//! The shared-memory transport.
//!
//! Each process has one sparse [segment](ferry_sys::segment), its inbox. A peer that first sends to
//! it claims a lane there: a `ring` of frames, and a board on which the two share the copying of
//! large blocks (`bulk`). The owner polls only the lanes in use, and sleeps on a doorbell
//! (`wakeup`). `layout` shows all that is shared.

mod address;
mod arena;
mod bulk;
mod cpu;
mod departures;
mod endpoint;
mod incoming;
mod layout;
mod outgoing;
mod rest;
mod ring;
mod settings;
mod wakeup;

#[cfg(feature = "model")]
use loom::sync::atomic;
#[cfg(not(feature = "model"))]
use std::sync::atomic;

use ferry_core::btl::{Btl, Inbox, Limits, Pace, Region, Sent, Ticket};
use ferry_core::{Component, Error, Host, Param, PeerId, Sleep};

use endpoint::Endpoint;
use settings::Settings;

ferry_core::component!(btl, Shm);

/// The `shm` component.
struct Shm {
    host: Host,
    settings: Settings,
    endpoint: Option<Endpoint>,
}

impl Shm {
    #[inline(always)]
    fn endpoint(&mut self) -> &mut Endpoint {
        // SAFETY: only the library can call this private type, and it starts a transport before it uses one.
        unsafe { self.endpoint.as_mut().unwrap_unchecked() }
    }
}

impl Component for Shm {
    const NAME: &'static std::ffi::CStr = c"shm";
    const ABOUT: &'static std::ffi::CStr = c"Shared memory between the processes of one host";
    const PRIORITY: i32 = 50;
    const ALIASES: &'static std::ffi::CStr = c"sm,vader";
    const PARAMS: &'static [Param] = settings::PARAMS;

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self { host, settings: Settings::read(host), endpoint: None })
    }
}

impl Btl for Shm {
    const SHARES_MEMORY: bool = true;
    const SURVIVES: bool = true;

    fn limits(&self) -> Limits {
        self.settings.limits
    }

    fn reaches(&self, peer: PeerId) -> bool {
        peer != self.host.me() && self.host.peer(peer).is_local
    }

    fn start(&mut self) -> Result<Vec<u8>, Error> {
        Ok(self.endpoint.insert(Endpoint::new(self.host, self.settings)?).address().to_vec())
    }

    #[inline]
    fn send(&mut self, peer: PeerId, header: &[u8], payload: &[u8], _: Pace) -> Sent {
        if self.endpoint().outgoing.send(peer, header, payload) { Sent::Done } else { Sent::Busy }
    }

    #[inline(always)]
    fn try_send(&mut self, peer: PeerId, header: [u64; 2], payload: &[u8]) -> bool {
        self.endpoint().outgoing.try_send(peer, header, payload)
    }

    #[inline]
    fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]> {
        self.endpoint().outgoing.reserve(peer, len)
    }

    #[inline]
    fn commit(&mut self, peer: PeerId, _: Pace) -> Sent {
        self.endpoint().outgoing.commit(peer);
        Sent::Done
    }

    #[inline(always)]
    fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        self.endpoint().progress(inbox)
    }

    fn arm(&mut self, sleep: &mut Sleep) -> bool {
        self.endpoint().arm(sleep)
    }

    unsafe fn offer(&mut self, peer: PeerId, source: Region) -> Option<Ticket> {
        self.endpoint().offer(peer, source)
    }

    unsafe fn fetch(&mut self, peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        self.endpoint().fetch(peer, ticket, target, token)
    }

    fn release(&mut self, peer: PeerId, ticket: &Ticket) {
        self.endpoint().release(peer, ticket);
    }

    fn abandon(&mut self, peer: PeerId) -> bool {
        self.endpoint().abandon(peer);
        true
    }
}
