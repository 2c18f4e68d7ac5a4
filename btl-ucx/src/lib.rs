//! The transport over UCX.
//!
//! Frames travel in active messages, and large blocks by UCX's own rendezvous. Windows are reached by its puts, gets
//! and atomics. UCX keeps its own cache of registrations, and chooses among a host's adapters itself.
#![deny(unsafe_code)]

mod engine;
mod inbound;
mod setup;
mod ucp;
mod wire;

use std::ffi::CStr;

use ferry_core::btl::{
    Abilities, Btl, CacheShare, Inbox, Limits, LocalId, Operation, Pace, Posted, Region, RemoteId, Sent,
    Ticket,
};
use ferry_core::{Component, Error, Host, Param, PeerId, Sleep};
use ferry_sys::Watched;

use crate::engine::Engine;

struct Ucx {
    host: Host,
    cache: Option<CacheShare>,
    started: Option<Watched<Engine>>,
    /// What has been lent: a frame's room, or a key.
    lent: Vec<u8>,
}

ferry_core::component!(btl, Ucx);

impl Component for Ucx {
    const NAME: &CStr = c"ucx";
    const ABOUT: &CStr = c"UCX; unless asked for, only on an RDMA adapter";
    const PRIORITY: i32 = 35;
    const PARAMS: &[Param] = setup::PARAMS;

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self { host, cache: None, started: None, lent: Vec::new() })
    }
}

#[allow(unsafe_code)]
impl Btl for Ucx {
    const SURVIVES: bool = true;

    fn limits(&self) -> Limits {
        self.started().lock().settings.limits
    }

    fn reaches(&self, peer: PeerId) -> bool {
        peer != self.host.me()
    }

    fn start(&mut self) -> Result<Vec<u8>, Error> {
        let (address, started) = setup::start(self.host, self.cache.take())?;
        self.started = Some(started);
        Ok(address)
    }

    fn send(&mut self, peer: PeerId, header: &[u8], payload: &[u8], pace: Pace) -> Sent {
        self.started().lock_for_sending().send(peer, header, payload, pace)
    }

    #[inline(always)]
    fn try_send(&mut self, peer: PeerId, header: [u64; 2], payload: &[u8]) -> bool {
        let Some(started) = &self.started else { return false };
        started.if_at_hand(|engine| engine.send_compact(peer, header, payload))
            || try_send_any(started, payload, peer, header[0], header[1])
    }

    fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]> {
        self.started().lock().has_room(peer, len).then_some(())?;
        self.lent.resize(len, 0);
        Some(&mut self.lent)
    }

    fn commit(&mut self, peer: PeerId, pace: Pace) -> Sent {
        self.started().lock_for_sending().commit(peer, &[], &self.lent, pace)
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

    unsafe fn offer(&mut self, peer: PeerId, source: Region) -> Option<Ticket> {
        // SAFETY: the framework keeps the source readable until the release.
        unsafe { self.started().lock_for_sending().offer(peer, source) }
    }

    unsafe fn fetch(&mut self, peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        // SAFETY: the framework keeps the target writable until the token is reported.
        unsafe { self.started().lock_for_sending().fetch(peer, ticket, target, token) }
    }

    fn release(&mut self, peer: PeerId, ticket: &Ticket) {
        self.started().lock().release(peer, ticket)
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

    unsafe fn register(&mut self, memory: Region) -> Result<(LocalId, &[u8]), Error> {
        // SAFETY: the framework keeps the memory valid until it is deregistered.
        let (id, key) = unsafe { self.started().lock().register(memory) }?;
        self.lent = key;
        Ok((id, &self.lent))
    }

    fn deregister(&mut self, id: LocalId) {
        self.started().lock().deregister(id)
    }

    unsafe fn import(&mut self, peer: PeerId, key: &[u8]) -> RemoteId {
        // SAFETY: the framework passes the key on unchanged.
        unsafe { self.started().lock().import(peer, key) }
    }

    fn forget(&mut self, id: RemoteId) {
        self.started().lock().forget(id)
    }

    unsafe fn post(&mut self, operation: &Operation) -> Posted {
        // SAFETY: the framework keeps the local memory valid until the operation is reported.
        unsafe { self.started().lock_for_sending().post(operation) }
    }
}

/// It cannot unwind, so that its caller jumps to it.
#[inline(never)]
#[allow(improper_ctypes_definitions)]
extern "C" fn try_send_any(
    started: &Watched<Engine>,
    payload: &[u8],
    peer: PeerId,
    first: u64,
    second: u64,
) -> bool {
    started.lock_for_sending().try_send(peer, [first, second], payload)
}

impl Ucx {
    #[inline(always)]
    fn started(&self) -> &Watched<Engine> {
        self.started.as_ref().expect("a transport is started before it is used")
    }
}
