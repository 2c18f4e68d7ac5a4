//! Windows that are reached by messages.
//!
//! Each operation is an order to the target's server, which carries out one origin's orders in turn.
//! The data of a get or of a long put is a message of its own, straight between the two buffers, so
//! it takes the transport's bulk path: a single copy on one host, and RMA on a network that has it.

mod message;
mod order;
mod origin;
mod pieces;
mod server;

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::ffi::CStr;
use std::rc::Rc;

use ferry_core::osc::{Access, Flavor, ModexEntry, Module, Osc, Refusal, RequestId, Step, Window};
use ferry_core::{Component, Error, Host};

use self::origin::Origin;
use self::server::Server;

/// What [`Step::Close`] gives, which is beyond the origin's own request IDs.
const CLOSING: RequestId = RequestId(u64::MAX);

pub struct P2p(Rc<RefCell<Server>>);

impl Component for P2p {
    const NAME: &'static CStr = c"p2p";
    const ABOUT: &'static CStr =
        c"Messages that the target serves, with long data on the transport's bulk path";
    const PRIORITY: i32 = 10;
    const ALIASES: &'static CStr = c"pt2pt,rdma";

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self(Rc::new(Server::new(host).into())))
    }
}

impl Osc for P2p {
    type Module = Served;

    fn attach(&mut self, window: &Window) -> Result<(Served, ModexEntry), Refusal> {
        if window.flavor() == Flavor::Shared && window.peers().len() > 1 {
            return Err(Refusal::Unsuitable("it shares no memory".into()));
        }
        // SAFETY: the module has two, and takes the server's away when it is dropped.
        let [window, exposed, origin] = [(); 3].map(|()| unsafe { window.keep() });
        let (slot, mut modex) = (self.0.borrow_mut().add(exposed), ModexEntry::default());
        modex.0[..4].copy_from_slice(&(slot as i32).to_le_bytes());
        let (server, origin, base) = (self.0.clone(), Origin::new(origin), window.base());
        Ok((Served { window, server, slot, origin, base, allocation: None }, modex))
    }

    fn progress(&mut self) -> bool {
        self.0.borrow_mut().progress()
    }
}

pub struct Served {
    window: Window,
    server: Rc<RefCell<Server>>,
    /// The server's number for the window, which is the tag of orders to it.
    slot: usize,
    origin: Origin,
    base: *mut u8,
    allocation: Option<Layout>,
}

// SAFETY: the memory is the program's, or an allocation of the extent's size that the module keeps.
unsafe impl Module for Served {
    fn join(&mut self, modex_entries: &[ModexEntry]) -> Result<(), Refusal> {
        self.origin.slots =
            modex_entries.iter().map(|modex| i32::from_le_bytes(modex.0.as_chunks().0[0])).collect();
        if let Flavor::Allocate | Flavor::Shared = self.window.flavor() {
            let size = self.window.extents()[self.window.rank()].size;
            let layout = Layout::from_size_align(size.max(1), self.window.alignment());
            // SAFETY: the size is not zero.
            let block = layout.map(|layout| (unsafe { alloc::alloc(layout) }, Some(layout)));
            let block = block.ok().filter(|(base, _)| !base.is_null());
            (self.base, self.allocation) =
                block.ok_or_else(|| Refusal::NoMemory(format!("cannot allocate {size} bytes")))?;
        }
        Ok(())
    }

    fn memory(&self, rank: usize) -> *mut u8 {
        if rank == self.window.rank() { self.base } else { std::ptr::null_mut() }
    }

    unsafe fn access(&mut self, access: &Access) -> RequestId {
        // SAFETY: the caller's promise. The server's updates are made by the same thread, or under
        // the library's lock.
        unsafe {
            if access.rank as usize != self.window.rank() || self.window.flavor() == Flavor::Dynamic {
                return self.origin.access(access);
            }
            access.perform(self.base);
        }
        RequestId::DONE
    }

    fn synchronize(&mut self, step: Step, rank: Option<usize>) -> RequestId {
        if step == Step::Close { CLOSING } else { self.origin.synchronize(step, rank) }
    }

    fn test(&mut self, id: RequestId, rank: Option<usize>) -> bool {
        self.origin.test(id, rank) && (id != CLOSING || self.server.borrow_mut().is_idle(self.slot))
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.server.borrow_mut().remove(self.slot);
        if let Some(layout) = self.allocation {
            // SAFETY: it was allocated with this layout, and the window is closed or was never open.
            unsafe { alloc::dealloc(self.base, layout) }
        }
    }
}
