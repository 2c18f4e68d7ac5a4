//! How processes are named, and where they run.

use std::fmt;

/// This process's number for another process. The ranks of its own job come first, in order, and then
/// the processes of other jobs as it meets them. So only a [`ProcessName`] may be sent to a peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct PeerId(pub u32);

impl PeerId {
    /// The number as an index into a table of peers.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for PeerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {}", self.0)
    }
}

/// A process's name, which unlike a [`PeerId`] means the same to every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct ProcessName {
    /// Tells one job from another.
    pub job: u64,
    /// The rank in that job's `MPI_COMM_WORLD`.
    pub rank: u32,
}

/// Where a process runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Placement {
    /// Equal for the processes of one host.
    pub host: u32,
    /// The process's position among those on its host, in rank order.
    pub local_rank: u32,
    /// How many of the job's processes that host runs.
    pub local_size: u32,
}
