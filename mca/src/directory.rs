//! The processes that this one knows: who and where they are, and the addresses they published.

use std::backtrace::Backtrace;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ferry_core::{Error, PeerId, PeerInfo, Placement, ProcessName, Sleep};
use ferry_sys::{EventFd, machine};

use crate::NodeMap;
use crate::job::{Job, Runs};
use crate::modex::{self, MACHINE, ModexEntry};
use crate::remote::{Connection, Profile, RemoteProcess, RemoteProcesses, Site};

/// The known processes, and the way to wake this one. Any thread may use it.
///
/// Two processes of different jobs meet in two steps. Each [admits](Self::admit) the other's
/// [profile](Self::profile), and starts a transport that reaches it. Then each
/// [stores](Self::store_modex_entry) the other's [modex entry](Self::own_modex_entry).
pub struct Directory {
    job: Arc<dyn Job>,
    own_modex_entry: Mutex<ModexEntry>,
    /// Only the peers that were talked to. No modex entry is ever removed or changed.
    modex_entries: Mutex<HashMap<PeerId, Arc<ModexEntry>>>,
    remotes: Mutex<RemoteProcesses>,
    wakeup: EventFd,
}

impl Directory {
    pub(crate) fn new(job: Arc<dyn Job>) -> Result<Self, Error> {
        let (own_modex_entry, modex_entries, remotes) = Default::default();
        Ok(Self { job, own_modex_entry, modex_entries, remotes, wakeup: EventFd::new()? })
    }

    /// The link to the launcher.
    pub fn job(&self) -> &dyn Job {
        &*self.job
    }

    /// This process.
    pub fn me(&self) -> PeerId {
        PeerId(self.job.name().rank)
    }

    /// How many processes are known.
    pub fn count(&self) -> u32 {
        self.job.size() + lock(&self.remotes).all.len() as u32
    }

    /// Who and where `peer` is.
    pub fn info(&self, peer: PeerId) -> PeerInfo {
        let me = self.job.name();
        let (name, placement) =
            self.remote(peer, |remote| (remote.name, remote.placement)).unwrap_or_else(|| {
                (ProcessName { job: me.job, rank: peer.0 }, self.node_map().placement(peer.0))
            });
        PeerInfo { name, placement, is_local: placement.host == self.node_map().placement(me.rank).host }
    }

    /// The name of the host that runs `peer`, for messages.
    pub fn host_name(&self, peer: PeerId) -> String {
        self.remote(peer, |remote| format!("{} (in another job)", remote.host_name))
            .unwrap_or_else(|| self.node_map().host_name(self.node_map().placement(peer.0).host).into())
    }

    /// The peer that has `name`, if its addresses can be had.
    pub fn find(&self, name: ProcessName) -> Option<PeerId> {
        if name.job == self.job.name().job {
            return (name.rank < self.job.size()).then_some(PeerId(name.rank));
        }
        let peer = *lock(&self.remotes).by_name.get(&name)?;
        lock(&self.modex_entries).contains_key(&peer).then_some(peer)
    }

    /// Publishes the started components' addresses, and waits for every rank to do the same. Returns
    /// what each gave as `transports`. No modex entry may be read until the last such call.
    pub fn exchange(&self, transports: &str) -> Result<Runs, Error> {
        self.publish(MACHINE, &machine::identity());
        self.job.exchange(&self.own_modex_entry(), transports)
    }

    /// Who and where this process is, for another job.
    pub fn profile(&self) -> Vec<u8> {
        let PeerInfo { name, placement: Placement { host, local_rank, local_size }, .. } =
            self.info(self.me());
        let first =
            (0..name.rank).find(|&rank| self.node_map().placement(rank).host == host).unwrap_or(name.rank);
        modex::encode(&Profile {
            job: name.job,
            rank: name.rank,
            site: self.site_of(first),
            local_rank,
            local_size,
        })
    }

    /// Numbers the process that gave `profile`, unless it is known.
    pub fn admit(&self, profile: &[u8]) -> Result<PeerId, Error> {
        let Profile { job, rank, site, local_rank, local_size } =
            modex::decode(profile).ok_or("a process's description is malformed")?;
        let (name, mut remotes) = (ProcessName { job, rank }, lock(&self.remotes));
        if name.job == self.job.name().job {
            return Ok(self.find(name).ok_or("a process claims a rank that this job lacks")?);
        } else if let Some(&peer) = remotes.by_name.get(&name) {
            remotes.all[(peer.0 - self.job.size()) as usize].meet_again()?;
            return Ok(peer);
        }
        let peer = PeerId(self.job.size() + remotes.all.len() as u32);
        // A launcher numbers its hosts from 0, so these count down.
        let unused = u32::MAX - remotes.hosts.len() as u32;
        let host_name = site.name.clone();
        let host =
            *remotes.hosts.entry(site).or_insert_with_key(|site| self.own_host(site).unwrap_or(unused));
        remotes.all.push(RemoteProcess {
            name,
            placement: Placement { host, local_rank, local_size },
            host_name,
            connection: None,
            is_forgotten: false,
        });
        remotes.by_name.insert(name, peer);
        Ok(peer)
    }

    /// Connects those of a new communicator's `peers` that are of other jobs.
    pub fn connect(&self, peers: impl Iterator<Item = PeerId>) -> Box<[Connection]> {
        let mut remotes = lock(&self.remotes);
        if remotes.all.is_empty() {
            return Box::default();
        }
        let indices = peers.filter_map(|peer| peer.0.checked_sub(self.job.size()));
        indices.map(|index| remotes.all[index as usize].connect()).collect()
    }

    /// As [`Host::try_forget`](ferry_core::Host::try_forget).
    pub fn try_forget(&self, peer: PeerId) -> bool {
        let index = peer.0.checked_sub(self.job.size());
        index.is_some_and(|index| lock(&self.remotes).all[index as usize].try_forget())
    }

    /// The addresses of the components that have started so far. They may hold keys.
    pub fn own_modex_entry(&self) -> Vec<u8> {
        modex::encode(&*lock(&self.own_modex_entry))
    }

    /// Keeps the modex entry of a process that was admitted, unless it has one.
    pub fn store_modex_entry(&self, peer: PeerId, modex: &[u8]) -> Result<(), Error> {
        let modex: ModexEntry = modex::decode(modex).ok_or("a process's addresses are malformed")?;
        if peer.0 < self.job.size() {
            return Ok(());
        }
        let kept = lock(&self.modex_entries).entry(peer).or_insert_with(|| Arc::new(modex.clone())).clone();
        if kept.iter().any(|(key, address)| modex.get(key) != Some(address)) {
            return Err("a process has shut MPI down and started it again since it was last connected".into());
        }
        Ok(())
    }

    /// Ends the current or the next sleep that [`arm`](Self::arm) prepared.
    pub fn wake(&self) {
        self.wakeup.notify();
    }

    /// Makes `sleep` end on [`wake`](Self::wake).
    pub fn arm(&self, sleep: &mut Sleep) {
        sleep.until_readable(&self.wakeup);
    }

    /// Forgets past calls to [`wake`](Self::wake). Call it after a sleep and before the next progress.
    pub fn woken(&self) {
        self.wakeup.clear();
    }

    /// Ends the job over something that no caller could handle, naming the MPI call that this thread is in.
    pub fn fail(&self, cause: &str) -> ! {
        let call = current_call().map(|call| format!(" (in {call})")).unwrap_or_default();
        self.job.abort(1, &format!("{cause}{call}"))
    }

    pub(crate) fn publish(&self, key: &str, address: &[u8]) {
        lock(&self.own_modex_entry).insert(key.into(), address.into());
    }

    /// What `peer` published. The modex entry lives as long as the directory.
    pub(crate) fn modex_entry(&self, peer: PeerId) -> Arc<ModexEntry> {
        let mut modex_entries = lock(&self.modex_entries);
        let modex =
            modex_entries.entry(peer).or_insert_with(|| {
                let modex = match peer {
                    _ if peer == self.me() => Ok(lock(&self.own_modex_entry).clone()),
                    _ if peer.0 >= self.job.size() => Err("its job has not finished connecting".into()),
                    _ => self
                        .job
                        .modex_entry(peer.0)
                        .and_then(|bytes| Ok(modex::decode(&bytes).ok_or("they are malformed")?)),
                };
                Arc::new(modex.unwrap_or_else(|error| {
                    self.fail(&format!("cannot get the addresses of {peer}: {error}"))
                }))
            });
        modex.clone()
    }

    fn node_map(&self) -> &NodeMap {
        &self.job.info().node_map
    }

    /// Reads what is known of `peer`, unless it is of this job.
    fn remote<T>(&self, peer: PeerId, read: impl FnOnce(&RemoteProcess) -> T) -> Option<T> {
        let index = peer.0.checked_sub(self.job.size())?;
        let found = lock(&self.remotes).all.get(index as usize).map(read);
        found.or_else(|| self.fail(&format!("a component asked about {peer}, which does not exist")))
    }

    /// This job's number for `site`, if it runs there.
    fn own_host(&self, site: &Site) -> Option<u32> {
        let placements = (0..self.job.size()).map(|rank| (rank, self.node_map().placement(rank)));
        let mut namesakes = placements
            .filter(|(_, at)| at.local_rank == 0 && self.node_map().host_name(at.host) == site.name);
        namesakes.find(|&(first, _)| self.site_of(first) == *site).map(|(_, at)| at.host)
    }

    /// The host on which `first` is this job's first rank.
    fn site_of(&self, first: u32) -> Site {
        let name = self.node_map().host_name(self.node_map().placement(first).host).into();
        Site { name, machine: self.modex_entry(PeerId(first)).get(MACHINE).cloned().unwrap_or_default() }
    }
}

/// Calls record nothing, so this reads the stack. The exported functions jump to private ones, whose
/// names end in theirs.
fn current_call() -> Option<String> {
    let stack = Backtrace::force_capture().to_string();
    let mut functions = stack.lines().filter_map(|line| line.trim_start().split_once(": "));
    functions.find_map(|(_, function)| {
        let name = function.rsplit("::").next()?;
        Some(name[name.find("MPI_")?..].into())
    })
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
