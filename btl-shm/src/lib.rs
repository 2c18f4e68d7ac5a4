//! The shared-memory transport.
//!
//! Each process has one sparse [segment](ferry_core::segment), its inbox. A peer that first sends to
//! it claims a lane there: a `ring` of frames, and a board on which the two share the copying of
//! large blocks (`bulk`). The owner polls only the lanes in use, and sleeps on a `doorbell`
//! (`attention`). `layout` shows all that is shared.

mod address;
mod arena;
mod attention;
mod bulk;
mod cpu;
mod departures;
mod doorbell;
mod incoming;
mod layout;
mod outgoing;
mod ring;
mod settings;
mod station;

#[cfg(feature = "model")]
use loom::sync::atomic;
#[cfg(not(feature = "model"))]
use std::sync::atomic;

use ferry_core::btl::{Btl, Inbox, Limits, Pace, Region, Sent, Ticket};
use ferry_core::{Component, Error, Host, Param, PeerId, Sleep};

use settings::Settings;
use station::Station;

ferry_core::component!(btl, Shm);

/// The `shm` component.
pub struct Shm {
    host: Host,
    settings: Settings,
    station: Option<Station>,
}

impl Shm {
    #[inline(always)]
    fn station(&mut self) -> &mut Station {
        self.station.as_mut().expect("the transport is started before it is used")
    }
}

impl Component for Shm {
    const NAME: &'static std::ffi::CStr = c"shm";
    const ABOUT: &'static std::ffi::CStr = c"Shared memory between the processes of one host";
    const PRIORITY: i32 = 50;
    const ALIASES: &'static std::ffi::CStr = c"sm,vader";
    const PARAMS: &'static [Param] = settings::PARAMS;

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self { host, settings: Settings::read(host), station: None })
    }
}

impl Btl for Shm {
    fn limits(&self) -> Limits {
        self.settings.limits
    }

    fn reaches(&self, peer: PeerId) -> bool {
        peer != self.host.me() && self.host.peer(peer).is_local
    }

    fn start(&mut self) -> Result<Vec<u8>, Error> {
        Ok(self.station.insert(Station::new(self.host, self.settings)?).address().to_vec())
    }

    #[inline]
    fn send(&mut self, peer: PeerId, header: &[u8], payload: &[u8], _: Pace) -> Sent {
        self.station().outgoing.send(peer, header, payload)
    }

    #[inline]
    fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]> {
        self.station().outgoing.reserve(peer, len)
    }

    #[inline]
    fn commit(&mut self, peer: PeerId, _: Pace) -> Sent {
        self.station().outgoing.commit(peer);
        Sent::Done
    }

    #[inline]
    fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        self.station().progress(inbox)
    }

    fn arm(&mut self, sleep: &mut Sleep) -> bool {
        self.station().arm(sleep)
    }

    fn offer(&mut self, peer: PeerId, source: Region) -> Option<Ticket> {
        self.station().offer(peer, source)
    }

    fn fetch(&mut self, peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        self.station().fetch(peer, ticket, target, token)
    }

    fn release(&mut self, peer: PeerId, ticket: &Ticket) {
        self.station().release(peer, ticket);
    }
}
