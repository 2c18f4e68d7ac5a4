//! A window's registered memory, and the transfers that reach the other ranks'.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::rc::Rc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, fence};

use ferry_core::Host;
use ferry_core::btl::{Abilities, Completion, LocalId, Operation, Posted, Rdma, Region, RemoteId, Verb};
use ferry_core::osc::{Refusal, Window};
use hashbrown::HashMap;

use crate::allocation::Memory;

/// A rank's control memory has these rows, each with a byte for every rank, and then the byte of [`Place::Closed`].
#[derive(Clone, Copy)]
pub enum Row {
    /// What each wants of this rank's lock.
    Lock,
    /// Whether each may use atomics here.
    User,
    /// Whether this rank must stop using atomics at each.
    Stop,
    /// Whether it has one under way at each.
    Busy,
}

const ROWS: usize = 4;

/// Where a transfer goes, at its target.
#[derive(Clone, Copy)]
pub enum Place {
    Memory(usize),
    /// The byte for a rank.
    Control(Row, usize),
    /// Whether the target allows no more atomics.
    Closed,
}

pub struct Link {
    pub host: Host,
    pub window: Window,
    pub abilities: Abilities,
    rdma: RefCell<Rdma>,
    registered: Vec<LocalId>,
    /// By rank: the length of the key of its control memory, that key, and the key of its window's memory.
    keys: RefCell<Vec<Box<[u8]>>>,
    /// By rank, and whether it is the control memory.
    imported: RefCell<HashMap<(usize, bool), RemoteId>>,
    control: Box<[AtomicU8]>,
    pub memory: Memory,
}

/// An operation, which is posted as soon as the transport has room.
pub struct Transfer(Rc<State>);

/// The transport has a reference while it has the operation.
struct State {
    rank: usize,
    verb: Verb,
    place: Place,
    operands: [u64; 2],
    local: Region,
    /// What `local` points to, unless that is the program's.
    bytes: Vec<u8>,
    status: Cell<Status>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Unposted,
    Started,
    Done,
    Declined,
    Failed,
}

impl Link {
    /// Registers this rank's memory, and returns its key too.
    ///
    /// # Safety
    /// The result is dropped with the window's module.
    pub unsafe fn new(host: Host, window: &Window, rdma: Rdma) -> Result<(Self, Vec<u8>), Refusal> {
        let (ranks, memory) = (window.peers().len(), Memory::new(window)?);
        let control: Box<[AtomicU8]> = (0..ROWS * ranks + 1).map(|_| AtomicU8::new(0)).collect();
        let regions = [
            Region { start: control.as_ptr().cast_mut().cast(), len: control.len() },
            Region { start: memory.base, len: window.extents()[window.rank()].size },
        ];
        // SAFETY: the caller's promise.
        let (window, abilities, keys) =
            (unsafe { window.keep() }, rdma.abilities(), vec![Box::default(); ranks].into());
        let (registered, imported) = Default::default();
        let mut link =
            Self { host, window, abilities, rdma: rdma.into(), registered, keys, imported, control, memory };
        let mut keys = [Vec::new(), Vec::new()];
        for (region, key) in regions.into_iter().zip(&mut keys).filter(|(region, _)| region.len != 0) {
            // SAFETY: the link keeps the memory, or the program does, until it is deregistered.
            let made = unsafe { link.rdma.get_mut().register(region) };
            let (id, bytes) =
                made.ok_or_else(|| Refusal::Unsuitable("its memory cannot be registered".into()))?;
            // Other ranks may write any of it unseen.
            ferry_sys::valgrind::mark_written(region.start, region.len);
            link.registered.push(id);
            *key = bytes;
        }
        Ok((link, [&(keys[0].len() as u32).to_le_bytes()[..], &keys[0], &keys[1]].concat()))
    }

    pub fn learn(&self, rank: usize, key: &[u8]) {
        self.keys.borrow_mut()[rank] = key.into();
    }

    pub fn me(&self) -> usize {
        self.window.rank()
    }

    pub fn ranks(&self) -> usize {
        self.window.peers().len()
    }

    /// A byte of this rank's own control memory.
    pub fn byte(&self, place: Place) -> &AtomicU8 {
        &self.control[self.offset(place)]
    }

    fn offset(&self, place: Place) -> usize {
        match place {
            Place::Memory(offset) => offset,
            Place::Control(row, rank) => row as usize * self.ranks() + rank,
            Place::Closed => ROWS * self.ranks(),
        }
    }

    fn post(&self, state: &Rc<State>) -> Status {
        let State { rank, verb, place, operands: [operand, expected], local, .. } = **state;
        let (is_control, offset) = (!matches!(place, Place::Memory(_)), self.offset(place));
        if is_control && rank == self.me() {
            // SAFETY: such a transfer owns its bytes.
            let bytes = unsafe { std::slice::from_raw_parts_mut(local.start, local.len) };
            for (byte, control) in bytes.iter_mut().zip(&self.control[offset..]) {
                if verb == Verb::Put { control.store(*byte, SeqCst) } else { *byte = control.load(SeqCst) }
            }
            return Status::Done;
        }
        let (peer, rdma) = (self.window.peers()[rank], &mut *self.rdma.borrow_mut());
        let remote = *self.imported.borrow_mut().entry((rank, is_control)).or_insert_with(|| {
            let all = self.keys.borrow();
            let (len, both) = all[rank].split_first_chunk().expect("every rank has a key");
            let (control, memory) = both.split_at(u32::from_le_bytes(*len) as usize);
            // SAFETY: that rank deregisters only when the window is closed.
            unsafe { rdma.import(peer, if is_control { control } else { memory }) }
        });
        let completion = Completion { call: report, context: Rc::as_ptr(state).cast_mut().cast() };
        let mut operation = Operation::new(verb, peer, remote, offset, local, completion);
        (operation.operand, operation.expected) = (operand, expected);
        // What this rank has stored must be there for whoever sees the operation.
        fence(SeqCst);
        // SAFETY: the state keeps its bytes until the report, and the library has checked the target's range.
        match unsafe { rdma.post(&operation) } {
            Posted::Done => Status::Done,
            Posted::Started => {
                std::mem::forget(state.clone());
                Status::Started
            }
            Posted::Busy => Status::Unposted,
            Posted::Declined => Status::Declined,
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let rdma = self.rdma.get_mut();
        // SAFETY: the window is closed or was never open, so no rank has an operation under way.
        unsafe {
            self.imported.get_mut().drain().for_each(|(_, id)| rdma.forget(id));
            self.registered.drain(..).for_each(|id| rdma.deregister(id));
        }
    }
}

unsafe extern "C" fn report(state: *mut c_void, succeeded: bool) {
    // SAFETY: `post` left the transport a reference.
    let state = unsafe { Rc::from_raw(state.cast::<State>()) };
    state.status.set(if succeeded { Status::Done } else { Status::Failed });
}

impl Transfer {
    /// One to or from bytes of its own.
    pub fn owning(rank: usize, verb: Verb, place: Place, mut bytes: Vec<u8>, operands: [u64; 2]) -> Self {
        let (local, status) =
            (Region { start: bytes.as_mut_ptr(), len: bytes.len() }, Status::Unposted.into());
        Self(State { rank, verb, place, operands, local, bytes, status }.into())
    }

    /// # Safety
    /// `local` stays valid until the transfer is over.
    pub unsafe fn borrowing(rank: usize, verb: Verb, offset: usize, local: Region) -> Self {
        let (place, status) = (Place::Memory(offset), Status::Unposted.into());
        Self(State { rank, verb, place, operands: [0; 2], local, bytes: Vec::new(), status }.into())
    }

    pub fn write(rank: usize, place: Place, byte: u8) -> Self {
        Self::owning(rank, Verb::Put, place, vec![byte], [0; 2])
    }

    pub fn read(rank: usize, place: Place, len: usize) -> Self {
        Self::owning(rank, Verb::Get, place, vec![0; len], [0; 2])
    }

    pub fn poll(&self, link: &Link) -> Status {
        let State { rank, status, .. } = &*self.0;
        match status.get() {
            Status::Unposted => status.set(link.post(&self.0)),
            Status::Failed => link.host.fail(format_args!("rank {rank} of a window cannot be reached")),
            Status::Done => fence(SeqCst),
            Status::Started | Status::Declined => {}
        }
        status.get()
    }

    /// Polls one that is too short to be declined.
    pub fn is_done(&self, link: &Link) -> bool {
        let status = self.poll(link);
        assert!(status != Status::Declined, "the transport has declined an operation that it must take");
        status == Status::Done
    }

    /// Those of a transfer that owns them, once it is done.
    pub fn bytes(&self) -> &[u8] {
        let State { local, bytes: owned, status, .. } = &*self.0;
        assert!(status.get() == Status::Done && owned.len() == local.len);
        // SAFETY: they are the vector's, and the transport has finished with them.
        unsafe { std::slice::from_raw_parts(local.start, local.len) }
    }
}
