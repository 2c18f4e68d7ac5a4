//! Windows whose ranks are on one host, and synchronise through a segment that they all map.
//!
//! Memory that the component allocates lies in that segment. The program's own is mapped too if it is from
//! `MPI_Alloc_mem`. Any other is reached through lanes or by the kernel's copies, and by messages where those
//! are refused.

mod attached;
mod control;
mod copy;
mod lane;
mod node;
mod origin;
mod relay;
mod segments;
mod signals;
mod stream;
mod target;
mod updates;

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::rc::Rc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::Duration;

use ferry_core::osc::{
    Access, Features, Flavor, ModexEntry, Module, Notice, Osc, Refusal, RequestId, Signal, Step, Window,
};
use ferry_core::{Component, Error, Host, Param, Sleep};
use ferry_sys::segment::Handle;
use ferry_sys::valgrind;

use self::attached::Attached;
use self::control::{Card, Control, Geometry};
use self::node::Node;
use self::segments::{Shared, Spares};
use self::signals::Signals;
use self::target::Targets;
use crate::agenda::Agenda;
use crate::direct::Epochs;
use crate::messages::{Registration, Server};

const SINGLE_COPY: Param = Param::flag(
    c"osc_shm_single_copy",
    c"true",
    c"Reach a program's own memory with process_vm_readv and process_vm_writev, and not by messages",
);

/// What [`Step::Open`] and [`Step::Close`] give, which are beyond all other request IDs.
const OPENING: RequestId = RequestId(u64::MAX - 1);
const CLOSING: RequestId = RequestId(u64::MAX);
/// The longest sleep while an operation waits for another rank, which will not wake this one.
const NAP: Duration = Duration::from_micros(200);

pub struct Shm(Rc<Common>);

/// What the component's windows share.
struct Common {
    host: Host,
    agenda: Agenda,
    server: Rc<RefCell<Server>>,
    targets: RefCell<Targets>,
    spares: RefCell<Spares>,
    /// Other ranks read these bytes to be sure of this process's ID.
    proof: Cell<[u8; 16]>,
}

impl Component for Shm {
    const NAME: &'static CStr = c"shm";
    const ABOUT: &'static CStr = c"Shared memory and single copies, for windows on one host";
    const PRIORITY: i32 = 50;
    const ALIASES: &'static CStr = c"sm";
    const PARAMS: &'static [Param] = &[SINGLE_COPY];

    fn open(host: Host) -> Result<Self, Error> {
        let (agenda, targets, spares) = Default::default();
        let proof = ferry_sys::random()?.into();
        Ok(Self(Rc::new(Common { host, agenda, server: Server::new(host), targets, spares, proof })))
    }
}

impl Osc for Shm {
    type Module = Local;

    const SURVIVES: bool = true;

    fn attach(&mut self, window: &Window) -> Result<(Local, ModexEntry), Refusal> {
        if !window.peers().iter().all(|&peer| self.0.host.peer(peer).is_local) {
            return Err(Refusal::Unsuitable("the ranks are not all on one host".into()));
        } else if window.flavor() != Flavor::Shared && !window.may_share_memory() {
            return Err(Refusal::Unsuitable("no selected transport shares memory".into()));
        } else if matches!(window.flavor(), Flavor::Create | Flavor::Dynamic)
            && self.0.host.tolerates_failures()
        {
            return Err(Refusal::Unsuitable(
                "after a failure, other ranks could still write the program's memory".into(),
            ));
        }
        let (geometry, mut modex) = (Geometry::new(window)?, ModexEntry::default());
        let offered =
            (window.rank() == 0).then(|| self.0.spares.borrow_mut().offer(window, &geometry)).transpose()?;
        match &offered {
            Some(shared) => modex.0 = shared.handle.to_bytes(),
            None => modex.0[..4].copy_from_slice(&std::process::id().to_le_bytes()),
        }
        // SAFETY: only the module has it.
        let (window, common) = (unsafe { window.keep() }, self.0.clone());
        Ok((Local { joined: None, window, common, geometry, shared: offered, is_closed: false }, modex))
    }

    fn progress(&mut self) -> bool {
        self.0.targets.borrow_mut().poll();
        self.0.agenda.run() | self.0.server.borrow_mut().progress()
    }

    fn arm(&mut self, sleep: &mut Sleep) {
        self.0.server.borrow().arm(sleep);
        if !self.0.agenda.is_empty() {
            sleep.at_most(NAP);
        }
    }
}

pub struct Local {
    joined: Option<Joined>,
    window: Window,
    common: Rc<Common>,
    geometry: Geometry,
    shared: Option<Shared>,
    is_closed: bool,
}

struct Joined {
    epochs: Epochs<Node>,
    signals: Signals,
    /// If the memory is the program's own.
    exposure: Option<Exposure>,
}

struct Exposure {
    registration: Registration,
    attached: Attached,
    /// By rank, until the window is open.
    pids: Vec<u32>,
}

// SAFETY: each rank's extent lies in the segment or in a mapping of its own, which the module keeps, or is this
// program's memory.
unsafe impl Module for Local {
    fn join(&mut self, modex_entries: &[ModexEntry]) -> Result<(), Refusal> {
        let (handle, window, common) = (Handle::from_bytes(modex_entries[0].0), &self.window, &self.common);
        let accept = || common.spares.borrow_mut().accept(handle, window, &self.geometry);
        let shared = self.shared.take().map_or_else(accept, Ok)?;
        let shared = self.shared.insert(shared);
        shared.prepare_memory(window.rank())?;
        let control = Control::new(shared.mapping.clone(), self.geometry.clone());
        control.header().users.fetch_add(1, AcqRel);
        // SAFETY: the module drops it, and takes it out of the component's list.
        let node = Rc::new(unsafe { Node::new(common.host, window, control) });
        let exposure = matches!(window.flavor(), Flavor::Create | Flavor::Dynamic).then(|| {
            let others = modex_entries[1..].iter().map(|modex| u32::from_le_bytes(modex.0.as_chunks().0[0]));
            common.expose(&node, [handle.pid()].into_iter().chain(others).collect())
        });
        let signals = Signals::new(window.rank(), window.peers().len());
        self.joined = Some(Joined { epochs: Epochs::new(node, common.agenda.clone()), signals, exposure });
        Ok(())
    }

    fn memory(&self, rank: usize) -> *mut u8 {
        self.joined.as_ref().map_or(std::ptr::null_mut(), |joined| joined.epochs.direct.peer(rank).memory)
    }

    #[inline]
    unsafe fn access(&mut self, access: &Access) -> RequestId {
        // SAFETY: the caller's promise.
        unsafe { self.joined().epochs.access(access) }
    }

    #[inline]
    fn synchronize(&mut self, step: Step, rank: Option<usize>) -> RequestId {
        match step {
            Step::Open => self.open(),
            Step::Close => CLOSING,
            _ => self.joined().epochs.synchronize(step, rank),
        }
    }

    fn test(&mut self, id: RequestId, rank: Option<usize>) -> bool {
        let Joined { epochs, exposure, .. } = self.joined();
        match id {
            OPENING => {
                let control = &epochs.direct.control;
                control.header().opened.load(Acquire) as usize == control.ranks()
            }
            CLOSING => {
                self.is_closed =
                    epochs.is_idle() && exposure.as_ref().is_none_or(|it| it.registration.is_idle());
                self.is_closed
            }
            _ => epochs.test(id, rank),
        }
    }

    fn features(&self) -> Features {
        let needs_serving = |node: &Node| node.control.record(node.rank).status.needs_serving.load(Relaxed);
        let needs_serving = self.joined.as_ref().is_some_and(|joined| needs_serving(&joined.epochs.direct));
        Features::WAKES
            | Features::FENCES
            | Features::COHERENT
            | Features::NEEDS_SERVING.only_if(needs_serving)
    }

    #[inline]
    fn notify(&mut self, signal: Signal, rank: usize) -> bool {
        let Joined { epochs, signals, .. } = self.joined();
        signals.send(&epochs.direct.control, signal, rank)
    }

    #[inline]
    fn notified(&mut self, signal: Signal, rank: usize, sleeps: bool) -> Notice {
        let Joined { epochs, signals, .. } = self.joined();
        signals.take(&epochs.direct.control, signal, rank, sleeps)
    }

    fn expose(&mut self, address: usize, len: usize) {
        if let Joined { epochs: Epochs { direct: node, .. }, exposure: Some(exposure), .. } = self.joined() {
            valgrind::mark_written(address as *const u8, len);
            let status = &node.control.record(node.rank).status;
            if node.window.reach(address as isize, len, &[]).is_some_and(|it| !it.buffer().layout.is_null()) {
                status.has_device_memory.store(true, Relaxed);
            }
            exposure.attached.record(&status.attached, [address, len]);
        }
    }

    /// All the memory is mapped, so only this rank's own queues use the program's buffers.
    fn abandon(&mut self) -> bool {
        if let Some(Joined { epochs, .. }) = &mut self.joined {
            *epochs = Epochs::new(epochs.direct.clone(), self.common.agenda.clone());
        }
        true
    }
}

impl Local {
    #[inline(always)]
    fn joined(&mut self) -> &mut Joined {
        self.joined.as_mut().expect("a module joins first")
    }

    /// A rank knows whether it needs serving only when all have tried to reach it.
    #[cold]
    #[inline(never)]
    fn open(&mut self) -> RequestId {
        self.shared.iter_mut().for_each(Shared::close_descriptor);
        let may_copy = self.common.host.flag(&SINGLE_COPY);
        let Joined { epochs, exposure: Some(exposure), .. } = self.joined() else { return RequestId::DONE };
        let (node, mut slots) = (&epochs.direct, Vec::new());
        for (rank, pid) in std::mem::take(&mut exposure.pids).into_iter().enumerate() {
            // SAFETY: every rank has joined, and writes its card no more.
            let card = unsafe { &*node.control.record(rank).status.card.get() };
            slots.push(card.slot);
            if rank != node.rank {
                node.meet(rank, card, may_copy.then_some(pid));
            }
        }
        node.control.header().opened.fetch_add(1, AcqRel);
        epochs.meet(slots);
        OPENING
    }
}

impl Common {
    /// Lets the other ranks reach memory that is this program's own.
    fn expose(&self, node: &Rc<Node>, pids: Vec<u32>) -> Exposure {
        let (host, window) = (self.host, &node.window);
        let job = |peer| host.peer(peer).name.job;
        let colleagues = window.peers().iter().zip(&pids).filter(|&(&peer, _)| job(peer) == job(host.me()));
        if host.flag(&SINGLE_COPY) {
            colleagues.for_each(|(_, &pid)| ferry_sys::remote::admit(pid));
        }
        // SAFETY: the module keeps it.
        let registration = unsafe { Registration::new(&self.server, window, Some(node.clone())) };
        let size = window.extents()[node.rank].size;
        // Other ranks may write any of it unseen.
        valgrind::mark_written(window.base(), size);
        let located = window.locate(window.base().addr(), size);
        let (segment, segment_offset) =
            located.map(|(handle, at)| (handle.to_bytes(), at)).unwrap_or_default();
        let card = Card {
            slot: registration.slot(),
            base: window.base() as u64,
            proof: self.proof.get(),
            proof_address: self.proof.as_ptr() as u64,
            segment,
            segment_offset,
        };
        // SAFETY: no other rank reads it before all have joined.
        unsafe { node.control.record(node.rank).status.card.get().write(card) };
        self.targets.borrow_mut().add(node.clone());
        Exposure { registration, attached: Attached::default(), pids }
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        let Some((joined, shared)) = self.joined.take().zip(self.shared.take()) else { return };
        let mapping = shared.mapping.clone();
        if joined.exposure.is_some() {
            self.common.targets.borrow_mut().remove(&joined.epochs.direct);
        }
        if self.is_closed {
            self.common.spares.borrow_mut().keep(shared);
            Control::header_of(&mapping).users.fetch_sub(1, Release);
        }
    }
}
