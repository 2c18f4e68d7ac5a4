//! What an inbox holds: a header, and then a lane for each process that has sent to it.

use std::io;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use ferry_core::{Host, PeerId, ProcessName};
use ferry_sys::segment::{Mapping, Segment};

use crate::bulk::Board;
use crate::cpu::Padded;
use crate::ring::{Position, Ring};
use crate::wakeup::{Calls, Sleeper, Watch};

/// The start of an inbox.
#[repr(C)]
pub struct Header {
    pub calls: Padded<Calls>,
    /// The owner, waiting for frames.
    pub owner: Padded<Sleeper>,
    /// How many lanes have been claimed.
    pub lanes: AtomicU32,
    /// Some sender cannot ring the owner's doorbell.
    pub has_silent_sender: AtomicBool,
}

/// All that one sender shares with the owner.
#[repr(C)]
pub struct Lane {
    pub watch: Padded<Watch>,
    /// The sender, waiting for room or for a chance to help with a copy.
    pub sender: Padded<Sleeper>,
    job: AtomicU64,
    rank: AtomicU32,
    pub board: Board,
    pub ring: Ring,
}

impl Lane {
    /// Says who sends on the lane. The first call for attention publishes it.
    pub fn sign(&self, name: ProcessName) {
        self.job.store(name.job, Relaxed);
        self.rank.store(name.rank, Relaxed);
    }

    pub fn signature(&self) -> ProcessName {
        ProcessName { job: self.job.load(Relaxed), rank: self.rank.load(Relaxed) }
    }
}

/// The header or a lane, mapped.
pub struct Shared<T>(*const T, Rc<Mapping>);

impl<T> Shared<T> {
    fn new(mapping: Mapping) -> Self {
        Self(mapping.start().cast(), mapping.into())
    }

    /// What keeps it mapped.
    pub fn mapping(&self) -> Rc<Mapping> {
        self.1.clone()
    }
}

impl Shared<Header> {
    pub fn header(inbox: &Segment) -> io::Result<Self> {
        inbox.map(0, size_of::<Header>()).map(Self::new)
    }
}

impl Shared<Lane> {
    pub fn lane(inbox: &Segment, number: u32) -> io::Result<Self> {
        inbox.map(lane_offset(number), size_of::<Lane>()).map(Self::new)
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the mapping is as long as a `T` and aligned to a page. `Header` and `Lane` hold only
        // atomics and `UnsafeCell`s, are valid when zeroed, and are written only as those types.
        unsafe { &*self.0 }
    }
}

/// Where the ring from one process to another starts.
pub fn first_position(host: Host, from: PeerId, to: PeerId) -> Position {
    let [from, to] = [from, to].map(|peer| host.peer(peer).name).map(|name| (name.job, name.rank));
    Position::first(from < to)
}

/// Makes an inbox with as many lanes as the limit on file sizes allows.
pub fn create_inbox() -> io::Result<Segment> {
    Segment::create(Segment::max_len().clamp(lane_offset(1), lane_offset(MAX_LANES)))
}

/// How many lanes `inbox` has room for.
pub fn capacity(inbox: &Segment) -> u32 {
    (inbox.size().saturating_sub(PAGE) / LANE_STRIDE) as u32
}

/// Gives back the pages of a lane that nobody uses any more.
pub fn discard_lane(inbox: &Segment, number: u32) {
    // At worst they stay until the process ends.
    let _ = inbox.discard(lane_offset(number), LANE_STRIDE);
}

fn lane_offset(number: u32) -> u64 {
    PAGE + u64::from(number) * LANE_STRIDE
}

/// The largest page of any architecture.
const PAGE: u64 = 64 << 10;
const LANE_STRIDE: u64 = (size_of::<Lane>() as u64).next_multiple_of(PAGE);
const MAX_LANES: u32 = 1 << 20;
