//! A window as a component sees it, and what the library does for the component.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::slice;

use ferry_sys::segment::Handle;

use super::{ModexEntry, Update};
use crate::btl::{Rdma, Transport};
use crate::param::static_text;
use crate::pml::{Envelope, Found, Rx, Transfer, Tx};
use crate::{Buffer, PeerId};

type This = *const c_void;

/// A window that is being offered or served: `struct ferry_window`.
#[repr(C)]
pub struct Window {
    shape: Shape,
    common_context: u64,
    services: &'static Services,
    library: This,
}

/// `struct ferry_window_shape`. The fields are explained at the methods of [`Window`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shape {
    pub flavor: Flavor,
    pub rank: u32,
    pub size: u32,
    pub may_share_memory: bool,
    pub adjacent: bool,
    pub alignment: usize,
    pub base: *mut u8,
    pub peers: *const PeerId,
    pub extents: *const Extent,
    pub context: u64,
}

/// How a window is made, with the standard ABI's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Flavor {
    /// From the program's memory.
    Create = 311,
    /// From memory that the component allocates.
    Allocate = 312,
    /// From what the program attaches later. Offsets are addresses.
    Dynamic = 313,
    /// From memory that the component allocates and every rank maps.
    Shared = 314,
}

/// One rank's part of a window.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Extent {
    /// Its length in bytes.
    pub size: usize,
    /// Its displacement unit.
    pub unit: isize,
}

/// Part of this rank's memory in a window.
pub struct Reach {
    buffer: Buffer,
    hold: This,
    release: unsafe extern "C" fn(This),
}

impl Window {
    /// # Safety
    /// The arrays of `shape`, and `library` for the services, are valid until the module is detached.
    #[doc(hidden)]
    pub unsafe fn new(shape: Shape, common_context: u64, services: &'static Services, library: This) -> Self {
        Self { shape, common_context, services, library }
    }

    /// A copy that outlasts [`attach`](super::Osc::attach).
    ///
    /// # Safety
    /// It is not used after the window is refused or its module is dropped.
    pub unsafe fn keep(&self) -> Self {
        Self { ..*self }
    }

    /// How it is made.
    pub fn flavor(&self) -> Flavor {
        self.shape.flavor
    }

    /// This process's rank.
    pub fn rank(&self) -> usize {
        self.shape.rank as usize
    }

    /// Each rank's process.
    pub fn peers(&self) -> &[PeerId] {
        // SAFETY: there is one for each rank while the window is valid.
        unsafe { slice::from_raw_parts(self.shape.peers, self.shape.size as usize) }
    }

    /// Each rank's part.
    pub fn extents(&self) -> &[Extent] {
        // SAFETY: as in `peers`.
        unsafe { slice::from_raw_parts(self.shape.extents, self.shape.size as usize) }
    }

    /// The program's memory, for [`Flavor::Create`].
    pub fn base(&self) -> *mut u8 {
        self.shape.base
    }

    /// Whether the user's choice of transports allows shared memory.
    pub fn may_share_memory(&self) -> bool {
        self.shape.may_share_memory
    }

    /// Whether each rank's memory must start where the last one's ends.
    pub fn adjacent(&self) -> bool {
        self.shape.adjacent
    }

    /// The power of two to which allocated memory is aligned: each rank's, or the first's if they are adjacent.
    /// It is the same on every rank.
    pub fn alignment(&self) -> usize {
        self.shape.alignment
    }

    /// A context for this window's messages.
    pub fn context(&self) -> u64 {
        self.shape.context
    }

    /// A context that all of this component's windows share, so that it has one thing to poll.
    pub fn common_context(&self) -> u64 {
        self.common_context
    }

    /// See [`Pml::send`](crate::pml::Pml::send).
    pub fn send(&self, transfer: Transfer<Tx>) {
        // SAFETY: the services are the library's own, and the window is valid; so below.
        unsafe { (self.services.send)(self.library, transfer) }
    }

    /// See [`Pml::recv`](crate::pml::Pml::recv).
    pub fn recv(&self, transfer: Transfer<Rx>) {
        // SAFETY: see `send`.
        unsafe { (self.services.recv)(self.library, transfer) }
    }

    /// Takes a message out of matching, as [`Pml::probe`](crate::pml::Pml::probe) can.
    pub fn claim(&self, pattern: &Envelope) -> Option<Found> {
        let mut found = Found::default();
        // SAFETY: see `send`.
        unsafe { (self.services.claim)(self.library, pattern, &mut found) }.then_some(found)
    }

    /// See [`Pml::recv_claimed`](crate::pml::Pml::recv_claimed).
    pub fn recv_claimed(&self, claim: u64, transfer: Transfer<Rx>) {
        // SAFETY: see `send`.
        unsafe { (self.services.recv_claimed)(self.library, claim, transfer) }
    }

    /// The update that has `code`.
    pub fn update(&self, code: u64) -> Option<Update> {
        let mut update = Update::NONE;
        // SAFETY: see `send`.
        unsafe { (self.services.update)(self.library, code, &mut update) }.then_some(update)
    }

    /// What an [`Access`](super::Access) to this rank names, if all of it is in the window.
    pub fn reach(&self, offset: isize, len: usize, map: &[u8]) -> Option<Reach> {
        let (mut buffer, mut hold, Services { reach, release, .. }) =
            (Buffer::EMPTY, std::ptr::null(), *self.services);
        // SAFETY: see `send`.
        unsafe { reach(self.library, offset, len, map.as_ptr(), map.len(), &mut buffer, &mut hold) }
            .then(|| Reach { buffer, hold, release })
    }

    /// Reports that an operation of this rank's was outside the memory that `rank` has attached.
    pub fn strayed(&self, rank: usize) {
        // SAFETY: see `send`.
        unsafe { (self.services.strayed)(self.library, rank as u32) }
    }

    /// Says that the component has served something, or has new work. Its [`progress`](super::Osc::progress)
    /// is then called often for a while, even if it has returned false. This needs
    /// [`Features::WAKES`](super::Features::WAKES), and is only for the library's own calls.
    pub fn wake(&self) {
        // SAFETY: see `send`.
        unsafe { (self.services.wake)(self.library) }
    }

    /// The segment and the offset at which the host's other processes can map some of this one's memory.
    /// That is so for most of what `MPI_Alloc_mem` gives.
    pub fn locate(&self, address: usize, len: usize) -> Option<(Handle, u64)> {
        let (mut segment, mut offset) = (ModexEntry::default(), 0);
        // SAFETY: see `send`.
        unsafe { (self.services.locate)(self.library, address, len, &mut segment, &mut offset) }
            .then(|| (Handle::from_bytes(segment.0), offset))
    }

    /// The best started transport that reaches registered memory and may be used for every other rank, with its
    /// name. Ranks may differ in that.
    ///
    /// # Safety
    /// It is used only in the library's own calls, and not after the window is refused or its module is dropped.
    pub unsafe fn transport(&self) -> Option<(Rdma, &'static str)> {
        let (mut transport, mut name) = (MaybeUninit::uninit(), std::ptr::null());
        // SAFETY: see `send`. With true, both are filled in, and the name is never freed.
        unsafe {
            (self.services.transport)(self.library, transport.as_mut_ptr(), &mut name)
                .then(|| (Rdma::new(transport.assume_init()), static_text(name)))
        }
    }
}

impl Reach {
    /// The memory, whose layout is valid while `self` is.
    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }
}

impl Drop for Reach {
    fn drop(&mut self) {
        // SAFETY: the hold came from `reach`, and is released once.
        unsafe { (self.release)(self.hold) }
    }
}

/// `struct ferry_window_services`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Services {
    pub size: usize,
    pub send: unsafe extern "C" fn(This, Transfer<Tx>),
    pub recv: unsafe extern "C" fn(This, Transfer<Rx>),
    pub claim: unsafe extern "C" fn(This, &Envelope, &mut Found) -> bool,
    pub recv_claimed: unsafe extern "C" fn(This, u64, Transfer<Rx>),
    pub update: unsafe extern "C" fn(This, u64, &mut Update) -> bool,
    pub reach: unsafe extern "C" fn(This, isize, usize, *const u8, usize, &mut Buffer, &mut This) -> bool,
    pub strayed: unsafe extern "C" fn(This, u32),
    pub release: unsafe extern "C" fn(This),
    pub wake: unsafe extern "C" fn(This),
    pub locate: unsafe extern "C" fn(This, usize, usize, &mut ModexEntry, &mut u64) -> bool,
    pub transport: unsafe extern "C" fn(This, *mut Transport, &mut *const c_char) -> bool,
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Window = ferry_window { shape, common_context, services, library }
    struct Shape = ferry_window_shape {
        flavor, rank, size, may_share_memory, adjacent, alignment, base, peers, extents, context
    }
    struct Extent = ferry_extent { size, unit }
    struct Services = ferry_window_services {
        size, send, recv, claim, recv_claimed, update, reach, strayed, release, wake, locate, transport
    }
    const FERRY_FLAVOR_CREATE = Flavor::Create;
    const FERRY_FLAVOR_SHARED = Flavor::Shared;
}
