//! A place in shared memory where an origin leaves orders for a target that is inside MPI.
//!
//! That is quicker than a system call, and lets two cores share a long copy. But the origin never depends on
//! it: orders that lie too long it withdraws, and carries out itself. The state, a short order and its answer
//! share one cache line.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ferry_sys::cache::{self, Distance};

/// `process_vm_writev` takes 3 µs for this much. A lane takes about a quarter more between distant cores, and a
/// third less between near ones.
pub const ROOM: usize = (16 << 10) + 120;

const IDLE: u32 = 0;
const POSTED: u32 = 1;
const TAKEN: u32 = 2;
/// The rest of the state of posted orders is the origin's rank.
const STAGE_BITS: u32 = 2;

#[repr(C, align(128))]
pub struct Lane {
    lease: Lease,
    state: AtomicU32,
    contents: UnsafeCell<Contents>,
    body: UnsafeCell<[u8; ROOM]>,
}

/// The rank that is using the lane, plus one, or 0. The target never reads this line.
#[repr(C, align(128))]
struct Lease(AtomicU32);

/// What the body holds.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Contents {
    /// How many [`Short`] orders, or 0 for a [`Long`] one.
    pub count: u16,
    /// Whether they need the target's update lock.
    pub updates: bool,
}

/// An order that is followed by its type map, its operand and room for what it fetches.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Short {
    pub offset: isize,
    /// An update's, or [`COPY`].
    pub code: u64,
    pub len: u16,
    pub operand_len: u16,
    pub map_len: u16,
    pub fetches: bool,
    /// Set by the target.
    pub has_strayed: bool,
}

/// An order for part of an operation, whose type map and data stay in the origin's memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Long {
    pub offset: isize,
    pub code: u64,
    /// Of the whole operation, like the next.
    pub len: usize,
    pub operand_len: usize,
    pub map: u64,
    pub map_len: usize,
    /// The part of the stream. The target moves `start` past what it has done.
    pub start: usize,
    pub end: usize,
    /// Where the operand and the result have the byte `start`, or 0.
    pub source: u64,
    pub sink: u64,
    /// With this, the data passes through the target's [stream](super::stream) instead, which says how much was done.
    pub streamed: Option<Distance>,
    /// Set by the target.
    pub has_strayed: bool,
}

/// The code of a put or a get.
pub const COPY: u64 = 0;

impl Short {
    /// With what follows it.
    #[inline]
    pub fn size(&self) -> usize {
        self.result_at() + if self.fetches { self.len.into() } else { 0 }
    }

    #[inline]
    pub fn operand_at(&self) -> usize {
        size_of::<Self>() + usize::from(self.map_len)
    }

    #[inline]
    pub fn result_at(&self) -> usize {
        self.operand_at() + usize::from(self.operand_len)
    }
}

/// The origin's side.
impl Lane {
    #[inline]
    pub fn lease(&self, rank: usize) -> bool {
        self.lease.0.compare_exchange(0, rank as u32 + 1, Acquire, Relaxed).is_ok()
    }

    /// # Safety
    /// This rank has the lease, and nothing is posted. The body holds what `contents` says.
    #[inline]
    pub unsafe fn post(&self, rank: usize, contents: Contents) {
        // SAFETY: the caller's promise.
        unsafe { self.contents.get().write(contents) };
        self.state.store(POSTED | (rank as u32) << STAGE_BITS, Release);
    }

    #[inline]
    pub fn is_answered(&self) -> bool {
        self.state.load(Acquire) == IDLE
    }

    /// Whether the orders are still lying.
    pub fn is_posted(&self) -> bool {
        self.state.load(Relaxed) & POSTED != 0
    }

    /// It fails if the target has taken the orders.
    pub fn withdraw(&self, rank: usize) -> bool {
        let posted = POSTED | (rank as u32) << STAGE_BITS;
        self.state.load(Relaxed) == posted
            && self.state.compare_exchange(posted, IDLE, Acquire, Relaxed).is_ok()
    }

    #[inline]
    pub fn end_lease(&self) {
        self.lease.0.store(0, Release);
    }

    /// It is the origin's from the lease on, except from when it posts until the answer or its withdrawal.
    #[inline]
    pub fn body(&self) -> *mut u8 {
        self.body.get().cast()
    }
}

/// The target's side.
impl Lane {
    #[inline(always)]
    pub fn has_orders(&self) -> bool {
        // So the next two lines of an order arrive with its first, and not after it.
        [64, 128].into_iter().for_each(|offset| cache::prefetch(self.body().wrapping_add(offset)));
        self.state.load(Relaxed) & POSTED != 0
    }

    /// Takes the orders, and says whose and what they are.
    #[inline]
    pub fn take(&self) -> Option<(usize, Contents)> {
        let take = |state| (state & POSTED != 0).then_some(TAKEN);
        let state = self.state.fetch_update(Acquire, Relaxed, take).ok()?;
        // SAFETY: the origin leaves the lane alone until the answer.
        Some(((state >> STAGE_BITS) as usize, unsafe { self.contents.get().read() }))
    }

    /// Undoes that.
    pub fn put_back(&self, origin: usize) {
        self.state.store(POSTED | (origin as u32) << STAGE_BITS, Release);
    }

    #[inline]
    pub fn answer(&self) {
        self.state.store(IDLE, Release);
    }
}
