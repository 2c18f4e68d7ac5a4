//! How a sender wakes up a receiver that does not poll its lane, or that sleeps.
//!
//! Both are the same handshake. The receiver raises a flag and then looks for frames; the sender
//! publishes a frame and then looks at the flag. To be sure that one sees the other, each would need
//! a fence between its two steps, and the sender's would wait out a cache miss for every frame.
//! So the sender has none, and the receiver looks once more after [`GRACE`], by when the frame of a
//! sender that missed the flag has long left its store buffer.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::compiler_fence;
use std::time::Duration;

use crate::atomic::{AtomicBool, AtomicU64, fence};

/// Thousands of times longer than a store can stay unseen.
pub const GRACE: Duration = Duration::from_millis(4);

/// Whether a process wants its doorbell rung.
#[derive(Default)]
#[repr(transparent)]
pub struct Sleeper(AtomicBool);

impl Sleeper {
    /// Asks to be woken, and says whether that is new. The caller then looks for work.
    pub fn request_wakeup(&self) -> bool {
        let fresh = !self.0.swap(true, SeqCst);
        fence(SeqCst);
        fresh
    }

    /// Takes the request back.
    pub fn cancel_wakeup(&self) {
        self.0.store(false, Relaxed);
    }

    /// Whether it wants waking, for a caller that has just published work.
    #[inline(always)]
    pub fn wants_wakeup(&self) -> bool {
        compiler_fence(SeqCst);
        self.0.load(Relaxed)
    }

    /// The same, and the caller must then be the one to ring.
    #[inline(always)]
    pub fn needs_waking(&self) -> bool {
        self.wants_wakeup() && self.0.swap(false, AcqRel)
    }
}

/// Whether a lane is polled, or has asked to be.
#[derive(Default)]
#[repr(C)]
pub struct Watch(AtomicBool, std::sync::atomic::AtomicU64);

impl Watch {
    /// An unused word in the same line, which the sender therefore has in its cache after each frame.
    pub fn neighbour(&self) -> &std::sync::atomic::AtomicU64 {
        &self.1
    }

    /// Whether the lane is polled, for a sender that has just published a frame.
    #[inline(always)]
    pub fn is_kept(&self) -> bool {
        compiler_fence(SeqCst);
        self.0.load(Relaxed)
    }

    /// Has the lane polled, likewise.
    pub fn demand(&self, calls: &Calls, lane: u32) {
        if !self.is_kept() {
            self.0.store(true, Release);
            calls.0.fetch_or(1 << (lane % Calls::GROUPS), SeqCst);
        }
    }

    /// Gives notice that polling will stop. It goes on for [`GRACE`].
    pub fn give_notice(&self) {
        self.0.store(false, SeqCst);
    }

    pub fn is_demanded(&self) -> bool {
        self.0.load(Acquire)
    }
}

/// Which groups of lanes have one that asks to be polled.
#[derive(Default)]
#[repr(transparent)]
pub struct Calls(AtomicU64);

impl Calls {
    const GROUPS: u32 = u64::BITS;

    #[inline(always)]
    pub fn any(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    /// Takes the calls, and lists the lanes that may have made them. `count` gives the number of lanes.
    pub fn take<F: FnOnce() -> u32>(&self, count: F) -> impl Iterator<Item = u32> + use<F> {
        let groups = self.0.swap(0, SeqCst);
        let count = count();
        (0..Self::GROUPS)
            .filter(move |group| groups >> group & 1 == 1)
            .flat_map(move |group| (group..count).step_by(Self::GROUPS as usize))
    }
}
