//! Groups: ordered sets of processes.

use ferry_core::PeerId;

/// An ordered set of processes.
pub struct Group {
    first: PeerId,
    size: u32,
}

impl Group {
    /// The `size` peers from `first` on, in constant memory.
    pub(crate) fn range(first: PeerId, size: u32) -> Self {
        Self { first, size }
    }

    /// The number of members.
    #[inline]
    pub fn size(&self) -> i32 {
        self.size as i32
    }

    /// The member that has `rank`.
    #[inline]
    pub(crate) fn peer(&self, rank: i32) -> Option<PeerId> {
        ((rank as u32) < self.size).then(|| PeerId(self.first.0 + rank as u32))
    }
}
