//! What a launcher does for the processes of a job.

use ferry_core::{Error, ProcessName};

use crate::NodeMap;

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

/// What a launcher says of a job when a process joins it.
pub struct JobInfo {
    /// This process.
    pub name: ProcessName,
    /// Which of the launcher's programs this process runs, if it had a launcher.
    pub app_number: Option<u32>,
    /// Whether the ranks on this host outnumber the cores that they may use between them.
    pub crowded: bool,
    /// Where every rank runs.
    pub node_map: NodeMap,
}

/// A process's link to whatever started it.
pub trait Job: Send + Sync {
    /// What does not change.
    fn info(&self) -> &JobInfo;

    /// This process.
    fn name(&self) -> ProcessName {
        self.info().name
    }

    /// The number of ranks.
    fn size(&self) -> u32 {
        self.info().node_map.size()
    }

    /// See [`JobInfo::app_number`].
    fn app_number(&self) -> Option<u32> {
        self.info().app_number
    }

    /// See [`JobInfo::crowded`].
    fn crowded(&self) -> bool {
        self.info().crowded
    }

    /// Publishes this process's addresses, and returns once every rank has published its own.
    ///
    /// A modex entry is fetched only by those who need it, but every rank learns what each gave as `transports`.
    fn exchange(&self, modex: &[u8], transports: &str) -> Result<Runs, Error>;

    /// What `rank` published. Only members of the job can read it, so it may hold keys.
    fn modex_entry(&self, rank: u32) -> Result<Vec<u8>, Error>;

    /// Shows a warning. The same text from many ranks is shown once.
    fn warn(&self, message: &str);

    /// Says whether MPI is in use. A process that exits while it is has failed.
    fn set_active(&self, active: bool);

    /// Whether the job goes on when a process fails.
    fn tolerates_failures(&self) -> bool {
        false
    }

    /// Says that a process cannot be reached. A launcher that tolerates failures makes sure that it is dead.
    fn report_loss(&self, _process: ProcessName, cause: &str) {
        self.abort(1, cause)
    }

    /// Ends the whole job with `status`, giving `cause` as the reason.
    fn abort(&self, status: i32, cause: &str) -> !;
}
