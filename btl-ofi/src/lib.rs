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

const NOT_STARTED: &str = "a transport is started before it is used";

struct Ofi {
    host: Host,
    cache: Option<CacheShare>,
    started: Option<Started>,
}

ferry_core::component!(btl, Ofi);

impl Component for Ofi {
    const NAME: &CStr = c"ofi";
    const ABOUT: &CStr = c"libfabric; unless asked for, only its hardware providers";
    const PRIORITY: i32 = 30;
    const PARAMS: &[Param] =
        &[LIBRARY, INCLUDE, EXCLUDE, DOMAIN, RAILS, EAGER_LIMIT, PACKET_SIZE, RECEIVES, RMA];

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self { host, cache: None, started: None })
    }
}

impl Btl for Ofi {
    const SURVIVES: bool = true;

    fn limits(&self) -> Limits {
        self.started.as_ref().expect(NOT_STARTED).limits()
    }

    fn reaches(&self, peer: PeerId) -> bool {
        peer != self.host.me()
    }

    fn start(&mut self) -> Result<Vec<u8>, Error> {
        let (address, started) = setup::start(self.host, self.cache.take())?;
        self.started = Some(started);
        Ok(address)
    }

    fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]> {
        self.started().reserve(peer, len)
    }

    #[allow(unsafe_code)]
    unsafe fn send_borrowed(&mut self, peer: PeerId, header: &[u8], payload: Region, pace: Pace) -> Sent {
        // SAFETY: the framework keeps the payload readable for long enough.
        unsafe {
            let sent = self.started().send_borrowed(peer, header, payload, pace);
            sent.unwrap_or_else(|| {
                self.send(peer, header, std::slice::from_raw_parts(payload.start, payload.len), pace)
            })
        }
    }

    fn commit(&mut self, peer: PeerId, pace: Pace) -> Sent {
        self.started().commit(peer, pace)
    }

    fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        self.started().progress(inbox)
    }

    fn flushed(&mut self, peer: PeerId) -> bool {
        self.started().flushed(peer)
    }

    fn arm(&mut self, sleep: &mut Sleep) -> bool {
        self.started().arm(sleep)
    }

    fn finish(&mut self) -> bool {
        self.started().finish()
    }

    #[allow(unsafe_code)]
    unsafe fn offer(&mut self, _peer: PeerId, source: Region) -> Option<Ticket> {
        // SAFETY: the framework keeps the source readable until the release.
        unsafe { self.started().offer(source) }
    }

    #[allow(unsafe_code)]
    unsafe fn fetch(&mut self, peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        // SAFETY: the framework keeps the target writable until the token is reported.
        unsafe { self.started().fetch(peer, ticket, target, token) }
    }

    fn release(&mut self, _peer: PeerId, ticket: &Ticket) {
        self.started().release(ticket)
    }

    fn abandon(&mut self, peer: PeerId) -> bool {
        self.started().abandon(peer)
    }

    fn take_cache(&mut self, share: CacheShare) {
        self.cache = Some(share);
    }

    fn abilities(&self) -> Abilities {
        self.started.as_ref().expect(NOT_STARTED).abilities()
    }

    #[allow(unsafe_code)]
    unsafe fn register(&mut self, memory: Region) -> Result<(LocalId, &[u8]), Error> {
        // SAFETY: the framework keeps the memory valid until it is deregistered.
        unsafe { self.started().register(memory) }
    }

    fn deregister(&mut self, id: LocalId) {
        self.started().deregister(id)
    }

    #[allow(unsafe_code)]
    unsafe fn import(&mut self, peer: PeerId, key: &[u8]) -> RemoteId {
        self.started().import(peer, key)
    }

    fn forget(&mut self, id: RemoteId) {
        self.started().forget(id)
    }

    #[allow(unsafe_code)]
    unsafe fn post(&mut self, operation: &Operation) -> Posted {
        // SAFETY: the framework keeps the local memory valid until the operation is reported.
        unsafe { self.started().post(operation) }
    }
}

impl Ofi {
    fn started(&mut self) -> &mut Started {
        self.started.as_mut().expect(NOT_STARTED)
    }
}
