//! The processes of other jobs that this one has met. They are numbered after its own job's ranks.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use ferry_core::{Error, PeerId, Placement, ProcessName};
use serde::{Deserialize, Serialize};

/// Who and where a process is, in terms that mean the same to every job.
#[derive(Serialize, Deserialize)]
pub(crate) struct Profile {
    pub job: u64,
    pub rank: u32,
    pub site: Site,
    pub local_rank: u32,
    pub local_size: u32,
}

/// A host, in such terms.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Site {
    /// What its launcher calls it.
    pub name: String,
    /// The [`MACHINE`](crate::modex::MACHINE) of its job's first rank there.
    pub machine: Vec<u8>,
}

pub(crate) struct RemoteProcess {
    pub name: ProcessName,
    pub placement: Placement,
    pub host_name: String,
    /// Nothing from when it is admitted until its first communicator is made.
    pub connection: Option<Weak<()>>,
    /// Whether a transport has given it up, and would drop its messages.
    pub is_forgotten: bool,
}

/// Keeps a remote process from being [forgotten](ferry_core::Host::try_forget). Each communicator that it is in has one.
pub struct Connection {
    _shared: Arc<()>,
}

impl RemoteProcess {
    pub fn connect(&mut self) -> Connection {
        let shared = self.connection.as_ref().and_then(Weak::upgrade).unwrap_or_default();
        self.connection = Some(Arc::downgrade(&shared));
        Connection { _shared: shared }
    }

    pub fn meet_again(&mut self) -> Result<(), Error> {
        if self.is_forgotten {
            let host = &self.host_name;
            return Err(format!(
                "the connection with a process on {host} was lost after it had disconnected"
            )
            .into());
        }
        self.connection.take_if(|connection| connection.strong_count() == 0);
        Ok(())
    }

    pub fn try_forget(&mut self) -> bool {
        self.is_forgotten |=
            self.connection.as_ref().is_some_and(|connection| connection.strong_count() == 0);
        self.is_forgotten
    }
}

#[derive(Default)]
pub(crate) struct RemoteProcesses {
    pub all: Vec<RemoteProcess>,
    pub by_name: HashMap<ProcessName, PeerId>,
    /// The [`Placement::host`] of each host that a remote process runs on.
    pub hosts: HashMap<Site, u32>,
}
