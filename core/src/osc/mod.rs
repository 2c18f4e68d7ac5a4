//! One-sided communication: components that reach the memory of a window's ranks.
//!
//! The library checks arguments, ranges and epochs, and builds fences and `MPI_Win_post` epochs from
//! flushes and [signals](Signal). A component only moves data, flushes and locks. It may carry the signals
//! too, which are otherwise the library's own messages.
//!
//! A new window is offered to the components in order of priority, and goes to the first that every
//! rank can both [attach](Osc::attach) and [join](Module::join).

mod access;
mod regions;
mod signal;
mod table;
mod window;

pub use access::{Access, Action, Kind, Update};
pub use regions::Regions;
pub use signal::{Features, Notice, Signal};
pub use window::{Extent, Flavor, Reach, Window};
#[doc(hidden)]
pub use {
    table::{Answer, EVERY_RANK, Table},
    window::{Services, Shape},
};

use crate::{Component, Sleep};

/// A way to reach windows.
///
/// The component and its modules are called by one thread at a time, but not always the same one,
/// so they keep nothing in thread-local storage. No call blocks.
pub trait Osc: Component {
    /// What it keeps for one window.
    type Module: Module;

    /// Whether its modules can be [abandoned](Module::abandon). A job that tolerates failures passes over the others.
    const SURVIVES: bool = false;

    /// Offers it a window, which the module may [keep](Window::keep). This is local. The other
    /// ranks are given the modex entry.
    fn attach(&mut self, window: &Window) -> Result<(Self::Module, ModexEntry), Refusal>;

    /// Serves other ranks' operations. From when it is given a window, this is called whenever the
    /// library makes progress, until it returns false.
    fn progress(&mut self) -> bool {
        false
    }

    /// Shortens a sleep, if `progress` is waiting for something that no message will end.
    fn arm(&mut self, _sleep: &mut Sleep) {}
}

/// A component's state for one window. A `rank` of `None` stands for every rank.
///
/// # Safety
/// Once it has joined, what [`memory`](Self::memory) returns is null or the start of that rank's whole
/// extent, which may be read and written until the module is dropped.
pub unsafe trait Module: 'static {
    /// Gets ready, given every rank's modex entry. If the flavour says so, it allocates the memory.
    fn join(&mut self, modex_entries: &[ModexEntry]) -> Result<(), Refusal>;

    /// Where loads and stores reach the memory of `rank`, or null. Unless it is empty, this rank's own
    /// is always reached, and so is every rank's in a [`Flavor::Shared`] window. The library may carry
    /// out puts and gets there itself.
    fn memory(&self, rank: usize) -> *mut u8;

    /// Starts an operation, which is done when its source and sink are no longer needed. Updates
    /// from one origin are applied in order, and each element's is atomic.
    ///
    /// # Safety
    /// `access` is valid as its fields say.
    unsafe fn access(&mut self, access: &Access) -> RequestId;

    /// Starts a step.
    fn synchronize(&mut self, step: Step, rank: Option<usize>) -> RequestId;

    /// Whether what was started for `rank` is done. A request ID may be tested again after that, unless
    /// it is a lock's, and an operation's may never be tested.
    ///
    /// A lock is polled. For anything else that no message ends, call [`Host::wake`](crate::Host::wake) or
    /// [shorten](Osc::arm) sleeps.
    fn test(&mut self, id: RequestId, rank: Option<usize>) -> bool;

    /// What it needs and offers. This is asked once [`Step::Open`] is done.
    fn features(&self) -> Features {
        Features::NEEDS_SERVING
    }

    /// Carries a signal to `rank`, or returns false if the library is to send it.
    fn notify(&mut self, _signal: Signal, _rank: usize) -> bool {
        false
    }

    /// Looks for the next signal from `rank`. If the caller `sleeps` until it comes, the answer may be
    /// [`Notice::Pending`] only if a message will bring it.
    fn notified(&mut self, _signal: Signal, _rank: usize, _sleeps: bool) -> Notice {
        Notice::ByMessage
    }

    /// Hears that `len` bytes have been attached to a dynamic window, or with a `len` of 0, detached.
    fn expose(&mut self, _address: usize, _len: usize) {}

    /// What the other ranks need beyond the modex entry, such as an adapter's keys. It may have any length.
    fn key(&self) -> &[u8] {
        &[]
    }

    /// Hears the [key](Self::key) of `rank`, unless every rank's is empty. This comes before [`join`](Self::join).
    fn learn(&mut self, _rank: usize, _key: &[u8]) {}

    /// Drops all that it has started and stops serving, because a rank has failed or the window is revoked. That may be
    /// at any time after `attach`. The window's own [context](Window::context) has been closed, and messages may have
    /// failed before this is called.
    ///
    /// It is polled until it returns true. From then on no process touches the buffers of its operations, or memory
    /// that is the program's own. Only `memory` and `expose` are called before the module is dropped, and other ranks
    /// may go on sending for a while even after that.
    fn abandon(&mut self) -> bool {
        true
    }
}

/// What one rank's module tells the others', such as an address and a key: `struct ferry_card`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct ModexEntry(pub [u8; 32]);

/// A module's own name for something that it has started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct RequestId(pub u64);

impl RequestId {
    /// It is done already.
    pub const DONE: Self = Self(0);
}

/// Why a component does not take a window, in words for the user.
#[derive(Debug)]
pub enum Refusal {
    /// It cannot serve this flavour or these processes.
    Unsuitable(String),
    /// It cannot get the memory.
    NoMemory(String),
}

/// What a module is asked to do between operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Step {
    /// Every rank has joined. This comes first.
    Open,
    /// Finish with the buffers of earlier operations.
    FlushLocal,
    /// Complete earlier operations at the target too.
    Flush,
    /// Take a shared lock. Of every rank's, those whose memory is not reached may be left for later.
    LockShared,
    /// Take the lock of one rank alone.
    LockExclusive,
    /// Flush, and give up what [`LockShared`](Self::LockShared) took.
    UnlockShared,
    /// Flush, and give up what [`LockExclusive`](Self::LockExclusive) took.
    UnlockExclusive,
    /// Every rank has ended its epochs. This comes last.
    Close,
}
