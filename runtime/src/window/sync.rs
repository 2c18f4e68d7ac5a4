//! Opening and closing epochs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{Ordering, fence};

use super::epoch::{Access, Lock};
use super::remote::{COMPLETE_TAG, POST_TAG};
use super::{Way, Win};
use crate::comm::Channel;
use crate::error::bail;
use crate::p2p::InFlight;
use crate::{Group, PROC_NULL, Result, Runtime};

const NOCHECK: i32 = 1024;
const NOPRECEDE: i32 = 2048;
const NOPUT: i32 = 4096;
const NOSTORE: i32 = 8192;
const NOSUCCEED: i32 = 16384;

impl Win {
    /// `MPI_Win_fence`.
    pub fn fence(&self, runtime: &Runtime, assertions: i32) -> Result<()> {
        check_assertions(assertions, NOSTORE | NOPUT | NOPRECEDE | NOSUCCEED | NOCHECK)?;
        let in_fence = matches!(self.epochs.borrow().access, Access::Fence { .. });
        if !in_fence {
            self.epochs.borrow().check_closed()?;
        }
        let result = self.settle(runtime, None, true);
        self.barrier(runtime)?;
        self.set_access(if assertions & NOSUCCEED == 0 {
            Access::Fence { used: false }
        } else {
            Access::None
        });
        result
    }

    /// `MPI_Win_post`.
    pub fn post(&self, runtime: &Runtime, origins: &Group, assertions: i32) -> Result<()> {
        check_assertions(assertions, NOCHECK | NOSTORE | NOPUT)?;
        self.epochs.borrow().check_no_exposure()?;
        let origins = self.ranks_of(origins)?;
        fence(Ordering::SeqCst);
        if assertions & NOCHECK == 0 {
            // Waiting here could deadlock with a peer that is posting too.
            for &origin in &origins {
                runtime
                    .send_detached(self.comm.to(Channel::PointToPoint, origin as i32, POST_TAG), Vec::new());
            }
        }
        self.epochs.borrow_mut().exposure = Some(self.expect(runtime, &origins, COMPLETE_TAG));
        runtime.progress();
        Ok(())
    }

    /// `MPI_Win_start`. It waits for the targets' posts, as the standard allows.
    pub fn start(&self, runtime: &Runtime, targets: &Group, assertions: i32) -> Result<()> {
        check_assertions(assertions, NOCHECK)?;
        self.epochs.borrow().check_no_access()?;
        let targets = self.ranks_of(targets)?;
        if assertions & NOCHECK == 0 {
            runtime.wait_for_all(&self.expect(runtime, &targets, POST_TAG));
        }
        self.set_access(Access::Started(targets));
        Ok(())
    }

    /// `MPI_Win_complete`.
    pub fn complete(&self, runtime: &Runtime) -> Result<()> {
        let targets = match &self.epochs.borrow().access {
            Access::Started(targets) => targets.clone(),
            _ => bail!(RmaSync, "MPI_Win_start has not been called"),
        };
        let result = self.settle(runtime, None, true);
        runtime.wait_for_all(&self.signal(runtime, &targets, COMPLETE_TAG));
        self.set_access(Access::None);
        result
    }

    /// `MPI_Win_wait` if `blocking`, or else `MPI_Win_test`.
    pub fn wait(&self, runtime: &Runtime, blocking: bool) -> Result<bool> {
        let Some(completions) = self.epochs.borrow().exposure.clone() else {
            bail!(RmaSync, "MPI_Win_post has not been called")
        };
        if blocking {
            runtime.wait_for_all(&completions);
        }
        let ended =
            runtime.test_once(|| (!completions.iter().any(InFlight::is_pending)).then_some(())).is_some();
        if ended {
            fence(Ordering::SeqCst);
            self.epochs.borrow_mut().exposure = None;
        }
        Ok(ended)
    }

    /// `MPI_Win_lock`.
    pub fn lock(&self, runtime: &Runtime, lock_type: i32, rank: i32, assertions: i32) -> Result<()> {
        let lock = match lock_type {
            301 => Lock::Exclusive,
            302 => Lock::Shared,
            _ => bail!(Locktype, "{lock_type} is neither MPI_LOCK_EXCLUSIVE nor MPI_LOCK_SHARED"),
        };
        check_assertions(assertions, NOCHECK)?;
        let Some(rank) = self.target(rank)? else { return Ok(()) };
        let lock = (assertions & NOCHECK == 0).then_some(lock);
        {
            let mut epochs = self.epochs.borrow_mut();
            match &mut epochs.access {
                Access::Locked(targets) if targets.contains_key(&rank) => {
                    bail!(RmaSync, "rank {rank} is locked already")
                }
                Access::Locked(targets) => drop(targets.insert(rank, lock)),
                _ => {
                    epochs.check_no_access()?;
                    epochs.access = Access::Locked(BTreeMap::from([(rank, lock)]));
                }
            }
        }
        lock.into_iter().for_each(|lock| self.acquire(runtime, rank, lock));
        Ok(())
    }

    /// `MPI_Win_unlock`.
    pub fn unlock(&self, runtime: &Runtime, rank: i32) -> Result<()> {
        let Some(rank) = self.target(rank)? else { return Ok(()) };
        let lock = {
            let access = &mut self.epochs.borrow_mut().access;
            let Access::Locked(targets) = access else { bail!(RmaSync, "MPI_Win_lock has not been called") };
            let Some(lock) = targets.remove(&rank) else { bail!(RmaSync, "rank {rank} is not locked") };
            if targets.is_empty() {
                *access = Access::None;
            }
            lock
        };
        let result = self.settle(runtime, Some(rank), true);
        lock.into_iter().for_each(|lock| self.release(runtime, rank, lock));
        result
    }

    /// `MPI_Win_lock_all`. A lock that needs messages is taken when its target is first used.
    pub fn lock_all(&self, runtime: &Runtime, assertions: i32) -> Result<()> {
        check_assertions(assertions, NOCHECK)?;
        self.epochs.borrow().check_no_access()?;
        self.set_access(Access::LockedAll((assertions & NOCHECK == 0).then(BTreeSet::new)));
        let me = self.comm.rank() as usize;
        let at_once = if matches!(self.way, Way::Shared(_)) { 0..self.extents.len() } else { me..me + 1 };
        at_once.for_each(|rank| self.lock_on_first_use(runtime, rank));
        Ok(())
    }

    /// `MPI_Win_unlock_all`.
    pub fn unlock_all(&self, runtime: &Runtime) -> Result<()> {
        let taken = match &self.epochs.borrow().access {
            Access::LockedAll(taken) => taken.clone(),
            _ => bail!(RmaSync, "MPI_Win_lock_all has not been called"),
        };
        let result = self.settle(runtime, None, true);
        taken.into_iter().flatten().for_each(|rank| self.release(runtime, rank, Lock::Shared));
        self.set_access(Access::None);
        result
    }

    /// `MPI_Win_flush` or, with no `rank`, `MPI_Win_flush_all`. Unless `remotely`, their local forms.
    #[inline]
    pub fn flush(&self, runtime: &Runtime, rank: Option<i32>, remotely: bool) -> Result<()> {
        if rank == Some(PROC_NULL) {
            return Ok(());
        }
        let rank = rank.map(|rank| self.index(rank)).transpose()?;
        self.epochs.borrow().check_passive(rank)?;
        self.settle(runtime, rank, remotely)
    }

    /// `MPI_Win_sync`.
    pub fn sync(&self, runtime: &Runtime) {
        // Programs call it in a loop while they wait for another rank's update.
        runtime.test_once(|| None::<()>);
        fence(Ordering::SeqCst);
    }

    /// Takes the lock that `MPI_Win_lock_all` promised, unless that is done.
    pub(super) fn lock_on_first_use(&self, runtime: &Runtime, rank: usize) {
        let is_first = matches!(&mut self.epochs.borrow_mut().access, Access::LockedAll(Some(taken)) if !taken.contains(&rank));
        if is_first {
            self.acquire(runtime, rank, Lock::Shared);
            let is_only = match &mut self.epochs.borrow_mut().access {
                Access::LockedAll(Some(taken)) => taken.insert(rank),
                _ => false,
            };
            if !is_only {
                // Another thread took it meanwhile.
                self.release(runtime, rank, Lock::Shared);
            }
        }
    }

    /// The index of `rank`, unless it is `MPI_PROC_NULL`.
    #[inline]
    pub(super) fn target(&self, rank: i32) -> Result<Option<usize>> {
        if rank == PROC_NULL { Ok(None) } else { self.index(rank).map(Some) }
    }

    /// Completes the operations on `rank`, or on every rank.
    #[inline]
    fn settle(&self, runtime: &Runtime, rank: Option<usize>, remotely: bool) -> Result<()> {
        match &self.way {
            Way::Shared(shared) => {
                fence(Ordering::SeqCst);
                shared.now_and_then(runtime);
                Ok(())
            }
            Way::Remote(remote) => remote.settle(runtime, self, rank, remotely),
        }
    }

    fn acquire(&self, runtime: &Runtime, rank: usize, lock: Lock) {
        match &self.way {
            Way::Shared(shared) => runtime.wait_polling(|| shared.try_lock(rank, lock)),
            Way::Remote(remote) => remote.lock(runtime, self, rank, lock),
        }
    }

    fn release(&self, runtime: &Runtime, rank: usize, lock: Lock) {
        match &self.way {
            Way::Shared(shared) => shared.unlock(rank, lock),
            Way::Remote(remote) => remote.unlock(runtime, self, rank),
        }
    }

    fn set_access(&self, access: Access) {
        self.epochs.borrow_mut().access = access;
    }

    fn ranks_of(&self, group: &Group) -> Result<BTreeSet<usize>> {
        match group.members().map(|peer| Some(self.group().rank_of(peer)? as usize)).collect() {
            Some(ranks) => Ok(ranks),
            None => bail!(Group, "the group has a member that the window does not"),
        }
    }

    fn signal(&self, runtime: &Runtime, ranks: &BTreeSet<usize>, tag: i32) -> Vec<InFlight> {
        ranks
            .iter()
            .map(|&rank| {
                runtime.send_bytes(self.comm.to(Channel::PointToPoint, rank as i32, tag), Vec::new())
            })
            .collect()
    }

    fn expect(&self, runtime: &Runtime, ranks: &BTreeSet<usize>, tag: i32) -> Vec<InFlight> {
        ranks
            .iter()
            .map(|&rank| runtime.post_bytes(self.comm.from(Channel::PointToPoint, rank as i32, tag), 0))
            .collect()
    }
}

fn check_assertions(assertions: i32, allowed: i32) -> Result<()> {
    if assertions & !allowed != 0 {
        bail!(Assert, "{assertions} is not a set of assertions that this call takes");
    }
    Ok(())
}
