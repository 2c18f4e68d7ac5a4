//! The processes of a job, and what a launcher does for them.

use std::fmt;

use crate::Error;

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

/// A text for each rank, given only for the ranks at which it changes. Where all agree, there is one.
pub type Runs = Vec<(u32, String)>;

/// Gathers one text for each rank, in order.
pub fn runs<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Runs {
    let mut runs = Runs::new();
    for (rank, text) in (0..).zip(texts) {
        if runs.last().is_none_or(|(_, last)| last != text.as_ref()) {
            runs.push((rank, text.as_ref().into()));
        }
    }
    runs
}

/// A process's link to whatever started it.
pub trait Job: Send + Sync {
    /// This process.
    fn name(&self) -> ProcessName;

    /// The number of ranks.
    fn size(&self) -> u32;

    /// Which of the launcher's programs this process runs, if it had a launcher.
    fn app_number(&self) -> Option<u32>;

    /// Where `rank` runs. This is called for every rank, so it does no I/O.
    fn placement(&self, rank: u32) -> Placement;

    /// The name of a [`Placement::host`].
    fn host_name(&self, host: u32) -> &str;

    /// Whether the ranks on this host outnumber the cores that they may use between them.
    fn crowded(&self) -> bool;

    /// Publishes this process's addresses, and returns once every rank has published its own.
    ///
    /// A card is fetched only by those who need it, but every rank learns what each gave as `transports`.
    fn exchange(&self, card: &[u8], transports: &str) -> Result<Runs, Error>;

    /// What `rank` published. Only members of the job can read it, so it may hold keys.
    fn card(&self, rank: u32) -> Result<Vec<u8>, Error>;

    /// Shows a warning. The same text from many ranks is shown once.
    fn warn(&self, message: &str);

    /// Says whether MPI is in use. A process that exits while it is has failed.
    fn set_active(&self, active: bool);

    /// Ends the whole job with `status`, giving `cause` as the reason.
    fn abort(&self, status: i32, cause: &str) -> !;
}
