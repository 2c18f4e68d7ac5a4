//! Windows that are reached only by messages. A request ID counts the operations and steps so far.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::CStr;
use std::rc::Rc;

use ferry_core::osc::{
    Access, Features, Flavor, ModexEntry, Module, Notice, Osc, Refusal, RequestId, Signal, Step, Window,
};
use ferry_core::{Component, Error, Host, Sleep};

use crate::agenda::{Agenda, Item};
use crate::allocation::Memory;
use crate::messages::{Origin, Registration, Server};

/// What [`Step::Close`] gives, which is beyond all other request IDs.
const CLOSING: RequestId = RequestId(u64::MAX);
/// Up to this many ranks, a message to each other one is no more work than a barrier and one flush.
const MOST_FOR_DIRECT_FENCE: usize = 4;

pub struct P2p {
    server: Rc<RefCell<Server>>,
    agenda: Agenda,
}

impl Component for P2p {
    const NAME: &'static CStr = c"p2p";
    const ABOUT: &'static CStr =
        c"Messages that the target serves, with long data on the transport's bulk path";
    const PRIORITY: i32 = 10;
    const ALIASES: &'static CStr = c"pt2pt,rdma";

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self { server: Server::new(host), agenda: Agenda::default() })
    }
}

impl Osc for P2p {
    type Module = Served;

    const SURVIVES: bool = true;

    fn attach(&mut self, window: &Window) -> Result<(Served, ModexEntry), Refusal> {
        if window.flavor() == Flavor::Shared && window.peers().len() > 1 {
            return Err(Refusal::Unsuitable("it shares no memory".into()));
        }
        let memory = Memory::new(window)?;
        // SAFETY: only the module has them.
        let (registration, origin, window) =
            unsafe { (Registration::new(&self.server, window, None), window.keep(), window.keep()) };
        let mut modex = ModexEntry::default();
        modex.0[..4].copy_from_slice(&registration.slot().to_le_bytes());
        let (origin, agenda) = (Item::new(Origin::new(origin)), self.agenda.clone());
        Ok((Served { window, registration, origin, agenda, count: 0, locked: None, memory }, modex))
    }

    fn progress(&mut self) -> bool {
        self.agenda.run() | self.server.borrow_mut().progress()
    }

    fn arm(&mut self, sleep: &mut Sleep) {
        self.server.borrow().arm(sleep);
    }
}

pub struct Served {
    window: Window,
    registration: Registration,
    origin: Rc<Item<Origin>>,
    agenda: Agenda,
    count: u64,
    /// Under a lock of every rank: those that have been asked for theirs.
    locked: Option<BTreeSet<usize>>,
    memory: Memory,
}

// SAFETY: the memory is the program's, or an allocation of the extent's size that the module keeps.
unsafe impl Module for Served {
    fn join(&mut self, modex_entries: &[ModexEntry]) -> Result<(), Refusal> {
        let slots = modex_entries.iter().map(|modex| i32::from_le_bytes(modex.0.as_chunks().0[0]));
        self.origin.state.borrow_mut().meet(slots.collect());
        Ok(())
    }

    fn memory(&self, rank: usize) -> *mut u8 {
        if rank == self.window.rank() { self.memory.base } else { std::ptr::null_mut() }
    }

    unsafe fn access(&mut self, access: &Access) -> RequestId {
        let rank = access.rank as usize;
        if rank == self.window.rank() && self.window.flavor() != Flavor::Dynamic {
            // SAFETY: the caller's promise. The server's updates are made under the library's lock too.
            unsafe { access.perform(self.memory.base) };
            return RequestId::DONE;
        }
        let (id, origin) = (self.next_id(), &mut *self.origin.state.borrow_mut());
        if self.locked.as_mut().is_some_and(|locked| locked.insert(rank)) {
            origin.lock(id, rank, false, false);
        }
        // SAFETY: the caller's promise.
        let holds_buffers = unsafe { origin.access(id, access) };
        self.agenda.add(&self.origin, &self.window);
        if holds_buffers { RequestId(id) } else { RequestId::DONE }
    }

    fn synchronize(&mut self, step: Step, rank: Option<usize>) -> RequestId {
        let (id, origin) = (self.next_id(), &mut *self.origin.state.borrow_mut());
        match (step, rank) {
            (Step::Close, _) => return CLOSING,
            (Step::Open | Step::FlushLocal, _) => {}
            (Step::Flush, _) => origin.flush(id, rank),
            (Step::LockShared | Step::LockExclusive, _) => {
                if rank.is_none() {
                    self.locked = Some(BTreeSet::from([self.window.rank()]));
                }
                origin.lock(id, rank.unwrap_or(self.window.rank()), step == Step::LockExclusive, true);
            }
            (_, Some(rank)) => origin.unlock(id, rank),
            (_, None) => self.locked.take().into_iter().flatten().for_each(|rank| origin.unlock(id, rank)),
        }
        if origin.test(id, rank) { RequestId::DONE } else { RequestId(id) }
    }

    fn test(&mut self, id: RequestId, rank: Option<usize>) -> bool {
        self.origin.state.borrow_mut().test(id.0, rank) && (id != CLOSING || self.registration.is_idle())
    }

    fn features(&self) -> Features {
        Features::WAKES
            | Features::NEEDS_SERVING.only_if(self.window.peers().len() > 1)
            | Features::ORDERS_COMPLETE.only_if(self.carries(Signal::Complete))
            | Features::ORDERS_FENCES.only_if(self.carries(Signal::Fence))
    }

    fn notify(&mut self, signal: Signal, rank: usize) -> bool {
        if self.carries(signal) {
            let (id, origin) = (self.next_id(), &mut *self.origin.state.borrow_mut());
            if signal == Signal::Fence { origin.fence(id, rank) } else { origin.complete(id, rank) }
        }
        self.carries(signal)
    }

    fn notified(&mut self, signal: Signal, rank: usize, _: bool) -> Notice {
        let has_come = match signal {
            _ if !self.carries(signal) => return Notice::ByMessage,
            Signal::Fence => self.registration.take_fence(rank),
            _ => self.registration.take_complete(rank),
        };
        if has_come { Notice::Came } else { Notice::Pending }
    }

    fn abandon(&mut self) -> bool {
        self.registration.abandon(&mut self.origin.state.borrow_mut())
    }
}

impl Served {
    fn next_id(&mut self) -> u64 {
        self.count += 1;
        self.count
    }

    /// An origin learns that it was outside a dynamic window only from the answer to a flush.
    fn carries(&self, signal: Signal) -> bool {
        self.window.flavor() != Flavor::Dynamic
            && match signal {
                Signal::Post => false,
                Signal::Complete => true,
                Signal::Fence => self.window.peers().len() <= MOST_FOR_DIRECT_FENCE,
            }
    }
}
