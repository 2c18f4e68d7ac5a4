//! The transport over libfabric's reliable-datagram endpoints.
//!
//! Frames travel in messages, several to one when they come in a burst, and large blocks by RMA read.
//! Windows are reached by RMA reads, writes and atomics.
#![deny(unsafe_code)]

mod adapter;
mod fabric;
mod lane;
mod memory;
mod probe;
mod provider;
mod rails;
mod setup;
mod sizes;
mod started;
mod wire;

use std::ffi::CStr;

use ferry_core::btl::{
    Abilities, Btl, CacheShare, Inbox, Limits, LocalId, Operation, Pace, Posted, Region, RemoteId, Sent,
    Ticket,
};
use ferry_core::{Component, Error, Host, Param, PeerId, Sleep};
use ferry_sys::Watched;

use crate::sizes::{EAGER_LIMIT, PACKET_SIZE, RECEIVES, RMA};
use crate::started::Started;

const LIBRARY: Param =
    Param::text(c"btl_ofi_library", c"libfabric.so.1", c"The libfabric to open: a name or a path");
const INCLUDE: Param = Param::text(
    c"btl_ofi_provider_include",
    c"",
    c"The providers that may be used, such as verbs or tcp;ofi_rxm, separated by commas. Empty means all",
);
const EXCLUDE: Param = Param::text(c"btl_ofi_provider_exclude", c"", c"The providers that may not be used");
const DOMAIN: Param = Param::text(
    c"btl_ofi_domain",
    c"",
    c"The devices or interfaces that may be used, such as mlx5_0 or eth0, separated by commas. Empty means all",
);
const RAILS: Param =
    Param::integer(c"btl_ofi_rails", c"4", c"The most adapters that a rank spreads a long message over")
        .within(1, wire::Offer::MOST_RAILS as i64);

struct Ofi {
    host: Host,
    cache: Option<CacheShare>,
    started: Option<Watched<Started>>,
    /// The last key that was lent.
    key: Vec<u8>,
}

ferry_core::component!(btl, Ofi);

impl Component for Ofi {
    const NAME: &CStr = c"ofi";
    const ABOUT: &CStr = c"libfabric; unless asked for, only its hardware providers";
    const PRIORITY: i32 = 30;
    const PARAMS: &[Param] =
        &[LIBRARY, INCLUDE, EXCLUDE, DOMAIN, RAILS, EAGER_LIMIT, PACKET_SIZE, RECEIVES, RMA];

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self { host, cache: None, started: None, key: Vec::new() })
    }
}

impl Btl for Ofi {
    const SURVIVES: bool = true;

    fn limits(&self) -> Limits {
        self.started().lock().limits()
    }

    fn reaches(&self, peer: PeerId) -> bool {
        peer != self.host.me()
    }

    fn start(&mut self) -> Result<Vec<u8>, Error> {
        let (host, (address, started)) = (self.host, setup::start(self.host, self.cache.take())?);
        self.started =
            Some(Watched::new("ferry-ofi", started, Started::tend, move |cause| host.fail(cause))?);
        Ok(address)
    }

    #[allow(unsafe_code)]
    fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]> {
        let room = std::ptr::from_mut(self.started().lock().reserve(peer, len)?);
        // SAFETY: the thread touches no packet until the commit, and the room keeps `self` borrowed.
        Some(unsafe { &mut *room })
    }

    #[allow(unsafe_code)]
    unsafe fn send_borrowed(&mut self, peer: PeerId, header: &[u8], payload: Region, pace: Pace) -> Sent {
        // SAFETY: the framework keeps the payload readable for long enough.
        unsafe {
            let sent = self.started().lock_for_sending().send_borrowed(peer, header, payload, pace);
            sent.unwrap_or_else(|| {
                self.send(peer, header, std::slice::from_raw_parts(payload.start, payload.len), pace)
            })
        }
    }

    fn commit(&mut self, peer: PeerId, pace: Pace) -> Sent {
        self.started().lock_for_sending().commit(peer, pace)
    }

    #[inline(always)]
    fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        self.started().lock_for_progress().progress(inbox)
    }

    fn flushed(&mut self, peer: PeerId) -> bool {
        self.started().lock().flushed(peer)
    }

    fn arm(&mut self, sleep: &mut Sleep) -> bool {
        self.started().lock().arm(sleep)
    }

    fn finish(&mut self) -> bool {
        self.started().lock().finish()
    }

    #[allow(unsafe_code)]
    unsafe fn offer(&mut self, _peer: PeerId, source: Region) -> Option<Ticket> {
        // SAFETY: the framework keeps the source readable until the release.
        unsafe { self.started().lock().offer(source) }
    }

    #[allow(unsafe_code)]
    unsafe fn fetch(&mut self, peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        // SAFETY: the framework keeps the target writable until the token is reported.
        unsafe { self.started().lock().fetch(peer, ticket, target, token) }
    }

    fn release(&mut self, _peer: PeerId, ticket: &Ticket) {
        self.started().lock().release(ticket)
    }

    fn abandon(&mut self, peer: PeerId) -> bool {
        self.started().lock().abandon(peer)
    }

    fn take_cache(&mut self, share: CacheShare) {
        self.cache = Some(share);
    }

    fn abilities(&self) -> Abilities {
        self.started().lock().abilities()
    }

    #[allow(unsafe_code)]
    unsafe fn register(&mut self, memory: Region) -> Result<(LocalId, &[u8]), Error> {
        // SAFETY: the framework keeps the memory valid until it is deregistered.
        let (id, key) = unsafe { self.started().lock().register(memory) }?;
        self.key = key;
        Ok((id, &self.key))
    }

    fn deregister(&mut self, id: LocalId) {
        self.started().lock().deregister(id)
    }

    #[allow(unsafe_code)]
    unsafe fn import(&mut self, peer: PeerId, key: &[u8]) -> RemoteId {
        self.started().lock().import(peer, key)
    }

    fn forget(&mut self, id: RemoteId) {
        self.started().lock().forget(id)
    }

    #[allow(unsafe_code)]
    unsafe fn post(&mut self, operation: &Operation) -> Posted {
        // SAFETY: the framework keeps the local memory valid until the operation is reported.
        unsafe { self.started().lock().post(operation) }
    }
}

impl Ofi {
    #[inline(always)]
    fn started(&self) -> &Watched<Started> {
        self.started.as_ref().expect("a transport is started before it is used")
    }
}
