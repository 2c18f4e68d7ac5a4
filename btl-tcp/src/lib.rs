//! The `tcp` transport.
//!
//! `protocol` says what is sent, and does no I/O. `engine` moves its bytes, on the caller's thread.
//! `connection_manager` makes the connections, on the `helper` thread.

#![deny(unsafe_code)]

mod connection_manager;
mod costs;
mod engine;
mod helper;
mod memory;
mod protocol;
mod settings;
mod socket;
mod splice;
mod sys;

use std::ffi::CStr;
use std::sync::Arc;

use ferry_core::btl::{Btl, Inbox, Limits, Pace, Region, Sent, Ticket};
use ferry_core::{Component, Error, Host, Param, PeerId, Sleep};
use ferry_sys::Helper;
use parking_lot::{Mutex, MutexGuard};

use crate::connection_manager::ConnectionManager;
use crate::engine::Engine;
use crate::helper::Mailbox;
use crate::memory::{Source, Target};
use crate::protocol::{Block, MAX_FRAME};
use crate::settings::Settings;
pub use crate::settings::{PORT_MIN_V4, PORT_RANGE_V4};

/// Below this, copying a block through frames costs less than asking for it.
const MIN_BULK: usize = 16 << 10;

/// The component.
pub struct Tcp {
    host: Host,
    settings: Settings,
    started: Option<Started>,
}

struct Started {
    /// First, so that the thread ends before the links close.
    _helper: Helper,
    /// The helper thread takes the lock only when it is free, and seldom.
    engine: Arc<Mutex<Engine>>,
    /// Where a reserved frame is written, outside the lock.
    draft: Block,
}

ferry_core::component!(btl, Tcp);

impl Component for Tcp {
    const NAME: &'static CStr = c"tcp";
    const ABOUT: &'static CStr = c"TCP over IPv4 and IPv6, with striping and recovery from resets";
    const PRIORITY: i32 = 20;
    const PARAMS: &'static [Param] = settings::PARAMS;

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self { host, settings: Settings::read(host), started: None })
    }
}

impl Btl for Tcp {
    const SURVIVES: bool = true;

    fn limits(&self) -> Limits {
        Limits { max_frame: MAX_FRAME, eager_limit: self.settings.eager_limit, min_bulk: MIN_BULK }
    }

    fn reaches(&self, peer: PeerId) -> bool {
        peer != self.host.me()
    }

    fn start(&mut self) -> Result<Vec<u8>, Error> {
        let Self { host, ref settings, .. } = *self;
        let manager = ConnectionManager::open(host, settings)?;
        let address = manager.address();
        let mailbox = Arc::new(Mailbox::new()?);
        let engine = Arc::new(Mutex::new(Engine::new(host, settings, mailbox.clone())?));
        let helper = helper::spawn(host, manager, engine.clone(), mailbox, settings.check_interval())?;
        self.started = Some(Started { _helper: helper, engine, draft: Block::default() });
        Ok(address)
    }

    fn send(&mut self, peer: PeerId, header: &[u8], payload: &[u8], pace: Pace) -> Sent {
        self.engine().send(peer, header, payload, pace)
    }

    fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]> {
        let Started { engine, draft, .. } = self.started();
        engine.lock().has_room(peer).then(|| draft.draft(len))
    }

    fn commit(&mut self, peer: PeerId, pace: Pace) -> Sent {
        let Started { engine, draft, .. } = self.started();
        engine.lock().commit(peer, draft, pace)
    }

    fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        self.engine().progress(inbox)
    }

    fn flushed(&mut self, peer: PeerId) -> bool {
        self.engine().is_flushed(peer)
    }

    fn arm(&mut self, sleep: &mut Sleep) -> bool {
        self.engine().arm(sleep)
    }

    fn finish(&mut self) -> bool {
        self.engine().finish()
    }

    #[allow(unsafe_code)]
    unsafe fn offer(&mut self, peer: PeerId, source: Region) -> Option<Ticket> {
        // SAFETY: the library keeps the region readable until `release`, which drops it.
        let source = unsafe { Source::new(source) };
        Some(Ticket([self.engine().offer(peer, source), 0, 0, 0]))
    }

    #[allow(unsafe_code)]
    unsafe fn fetch(&mut self, peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        // SAFETY: the library lends the region until `token` is reported, before which it is dropped.
        let target = unsafe { Target::new(target) };
        self.engine().fetch(peer, ticket.0[0], target, token);
        true
    }

    fn release(&mut self, peer: PeerId, ticket: &Ticket) {
        self.engine().release(peer, ticket.0[0]);
    }

    fn abandon(&mut self, peer: PeerId) -> bool {
        self.engine().abandon(peer);
        true
    }
}

impl Tcp {
    #[inline]
    fn started(&mut self) -> &mut Started {
        self.started.as_mut().expect("the library starts a transport before it uses it")
    }

    #[inline]
    fn engine(&mut self) -> MutexGuard<'_, Engine> {
        self.started().engine.lock()
    }
}
