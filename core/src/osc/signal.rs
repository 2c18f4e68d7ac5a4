//! What a module may do beyond moving data, flushing and locking.

use std::ops::BitOr;

/// What a module says of itself, once it is open. Those of a window say the same, but for
/// [`NEEDS_SERVING`](Self::NEEDS_SERVING).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Features(pub u32);

impl Features {
    /// None of them.
    pub const NONE: Self = Self(0);
    /// Other ranks' passive epochs end only if this rank's [`progress`](super::Osc::progress) is called.
    /// While the program computes, a thread of the library's does that.
    pub const NEEDS_SERVING: Self = Self(1);
    /// The component calls [`Window::wake`](super::Window::wake). While it does not, its `progress` is
    /// called only now and then, and before each sleep.
    pub const WAKES: Self = Self(2);
    /// Fences are to be built from [`Signal::Fence`], and not from the communicator's barrier.
    pub const FENCES: Self = Self(4);
    /// [`Signal::Complete`] arrives only when earlier operations are complete there, so it needs no flush.
    pub const ORDERS_COMPLETE: Self = Self(8);
    /// Where a rank's [`memory`](super::Module::memory) is mapped, the processor's fence completes stores to it and
    /// operations that are done. So the library may leave out a flush.
    pub const COHERENT: Self = Self(16);
    /// [`Signal::Fence`] arrives only when earlier operations are complete there, and holds back later ones until that
    /// rank has taken one from every other. So a fence is one such signal to each rank, with no flush.
    pub const ORDERS_FENCES: Self = Self(32);

    /// Whether `feature` is one of them.
    #[inline]
    pub fn has(self, feature: Self) -> bool {
        self.0 & feature.0 != 0
    }

    /// The same, or none.
    pub fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }
}

impl BitOr for Features {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What one rank tells another to open or close an active epoch. Each is counted for each pair of ranks,
/// and at most two are on their way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Signal {
    /// From a target's `MPI_Win_post` to an origin.
    Post,
    /// From an origin's `MPI_Win_complete` to a target.
    Complete,
    /// One step of a barrier.
    Fence,
}

/// Where the next signal of one kind from one rank is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Notice {
    /// It is, or will be, a message of the library's.
    ByMessage,
    /// It has not come.
    Pending,
    /// It has come, and is now taken.
    Came,
}
