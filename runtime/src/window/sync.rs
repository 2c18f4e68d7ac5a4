//! Opening and closing epochs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{Ordering, fence};

use ferry_core::osc::Step;

use super::Win;
use super::epoch::Access;
use crate::comm::Channel;
use crate::constants::{MODE_NOCHECK, MODE_NOPRECEDE, MODE_NOPUT, MODE_NOSTORE, MODE_NOSUCCEED, PROC_NULL};
use crate::engine::InFlight;
use crate::error::{Result, abi_enum, bail};
use crate::group::Group;

abi_enum! {
    /// Whether a lock keeps all others out.
    LockType { Exclusive = LOCK_EXCLUSIVE, Shared = LOCK_SHARED }
    else Locktype, "{} is neither MPI_LOCK_EXCLUSIVE nor MPI_LOCK_SHARED"
}

const POST_TAG: i32 = 0;
const COMPLETE_TAG: i32 = 1;

impl Win {
    /// `MPI_Win_fence`.
    pub fn fence(&self, assertions: i32) -> Result<()> {
        check_assertions(
            assertions,
            MODE_NOSTORE | MODE_NOPUT | MODE_NOPRECEDE | MODE_NOSUCCEED | MODE_NOCHECK,
        )?;
        let in_fence = matches!(self.epochs.borrow().access, Access::Fence { .. });
        if !in_fence {
            self.epochs.borrow().check_closed()?;
        }
        let result = self.take_step(Step::Flush, None);
        self.barrier()?;
        self.set_access(if assertions & MODE_NOSUCCEED == 0 {
            Access::Fence { used: false }
        } else {
            Access::None
        });
        result
    }

    /// `MPI_Win_post`.
    pub fn post(&self, origins: &Group, assertions: i32) -> Result<()> {
        check_assertions(assertions, MODE_NOCHECK | MODE_NOSTORE | MODE_NOPUT)?;
        self.epochs.borrow().check_no_exposure()?;
        let origins = self.ranks_of(origins)?;
        fence(Ordering::SeqCst);
        if assertions & MODE_NOCHECK == 0 {
            // Waiting here could deadlock with a peer that is posting too.
            for &origin in &origins {
                self.comm
                    .engine
                    .send_detached(self.comm.to(Channel::PointToPoint, origin as i32, POST_TAG), Vec::new());
            }
        }
        self.epochs.borrow_mut().exposure = Some(self.expect(&origins, COMPLETE_TAG));
        self.comm.engine.progress();
        Ok(())
    }

    /// `MPI_Win_start`. It waits for the targets' posts, as the standard allows.
    pub fn start(&self, targets: &Group, assertions: i32) -> Result<()> {
        check_assertions(assertions, MODE_NOCHECK)?;
        self.epochs.borrow().check_no_access()?;
        let targets = self.ranks_of(targets)?;
        if assertions & MODE_NOCHECK == 0 {
            self.comm.engine.wait_for_all(&self.expect(&targets, POST_TAG));
        }
        self.set_access(Access::Started(targets));
        Ok(())
    }

    /// `MPI_Win_complete`.
    pub fn complete(&self) -> Result<()> {
        let targets = match &self.epochs.borrow().access {
            Access::Started(targets) => targets.clone(),
            _ => bail!(RmaSync, "MPI_Win_start has not been called"),
        };
        let result = self.take_step(Step::Flush, None);
        self.comm.engine.wait_for_all(&self.signal(&targets, COMPLETE_TAG));
        self.set_access(Access::None);
        result
    }

    /// `MPI_Win_wait` if `blocking`, or else `MPI_Win_test`.
    pub fn wait(&self, blocking: bool) -> Result<bool> {
        let Some(completions) = self.epochs.borrow().exposure.clone() else {
            bail!(RmaSync, "MPI_Win_post has not been called")
        };
        if blocking {
            self.comm.engine.wait_for_all(&completions);
        }
        let ended = self
            .comm
            .engine
            .test_once(|| (!completions.iter().any(InFlight::is_pending)).then_some(()))
            .is_some();
        if ended {
            fence(Ordering::SeqCst);
            self.epochs.borrow_mut().exposure = None;
        }
        Ok(ended)
    }

    /// `MPI_Win_lock`.
    pub fn lock(&self, lock_type: LockType, rank: i32, assertions: i32) -> Result<()> {
        let steps = match lock_type {
            LockType::Exclusive => (Step::LockExclusive, Step::UnlockExclusive),
            LockType::Shared => (Step::LockShared, Step::UnlockShared),
        };
        let (first, last) = unless_unchecked(steps, assertions)?;
        let Some(rank) = self.target(rank)? else { return Ok(()) };
        {
            let mut epochs = self.epochs.borrow_mut();
            match &mut epochs.access {
                Access::Locked(targets) if targets.contains_key(&rank) => {
                    bail!(RmaSync, "rank {rank} is locked already")
                }
                Access::Locked(targets) => drop(targets.insert(rank, last)),
                _ => {
                    epochs.check_no_access()?;
                    epochs.access = Access::Locked(BTreeMap::from([(rank, last)]));
                }
            }
        }
        self.await_step(first, Some(rank));
        self.admit(Some(rank))
    }

    /// `MPI_Win_unlock`.
    pub fn unlock(&self, rank: i32) -> Result<()> {
        let Some(rank) = self.target(rank)? else { return Ok(()) };
        let last = {
            let access = &mut self.epochs.borrow_mut().access;
            let Access::Locked(targets) = access else { bail!(RmaSync, "MPI_Win_lock has not been called") };
            let Some(last) = targets.remove(&rank) else { bail!(RmaSync, "rank {rank} is not locked") };
            if targets.is_empty() {
                *access = Access::None;
            }
            last
        };
        self.open.take();
        self.take_step(last, Some(rank))
    }

    /// `MPI_Win_lock_all`.
    pub fn lock_all(&self, assertions: i32) -> Result<()> {
        let (first, last) = unless_unchecked((Step::LockShared, Step::UnlockShared), assertions)?;
        self.epochs.borrow().check_no_access()?;
        self.set_access(Access::LockedAll(last));
        self.await_step(first, None);
        Ok(())
    }

    /// `MPI_Win_unlock_all`.
    pub fn unlock_all(&self) -> Result<()> {
        let Access::LockedAll(last) = self.epochs.borrow().access else {
            bail!(RmaSync, "MPI_Win_lock_all has not been called")
        };
        self.set_access(Access::None);
        self.take_step(last, None)
    }

    /// `MPI_Win_flush` or, with no `rank`, `MPI_Win_flush_all`. Unless `remotely`, their local forms.
    pub fn flush(&self, rank: Option<i32>, remotely: bool) -> Result<()> {
        if rank == Some(PROC_NULL) {
            return Ok(());
        }
        let rank = rank.map(|rank| self.index(rank)).transpose()?;
        self.epochs.borrow().check_passive(rank)?;
        self.take_step(if remotely { Step::Flush } else { Step::FlushLocal }, rank)
    }

    /// `MPI_Win_sync`.
    pub fn sync(&self) {
        // Programs call it in a loop while they wait for another rank's update.
        self.comm.engine.test_once(|| None::<()>);
        fence(Ordering::SeqCst);
    }

    /// The index of `rank`, unless it is `MPI_PROC_NULL`.
    #[inline]
    pub(super) fn target(&self, rank: i32) -> Result<Option<usize>> {
        if rank == PROC_NULL { Ok(None) } else { self.index(rank).map(Some) }
    }

    /// Fails unless an operation may go to `rank`, and remembers that it may.
    pub(super) fn admit(&self, rank: Option<usize>) -> Result<()> {
        let mut epochs = self.epochs.borrow_mut();
        epochs.admit(rank)?;
        rank.inspect(|&rank| self.open.set(epochs.open(rank, self.exposure.extents.len())));
        Ok(())
    }

    fn set_access(&self, access: Access) {
        self.open.take();
        self.epochs.borrow_mut().access = access;
    }

    fn ranks_of(&self, group: &Group) -> Result<BTreeSet<usize>> {
        match group.members().map(|peer| Some(self.group().rank_of(peer)? as usize)).collect() {
            Some(ranks) => Ok(ranks),
            None => bail!(Group, "the group has a member that the window does not"),
        }
    }

    fn signal(&self, ranks: &BTreeSet<usize>, tag: i32) -> Vec<InFlight> {
        ranks
            .iter()
            .map(|&rank| {
                self.comm.engine.send_bytes(self.comm.to(Channel::PointToPoint, rank as i32, tag), Vec::new())
            })
            .collect()
    }

    fn expect(&self, ranks: &BTreeSet<usize>, tag: i32) -> Vec<InFlight> {
        ranks
            .iter()
            .map(|&rank| {
                self.comm.engine.post_bytes(self.comm.from(Channel::PointToPoint, rank as i32, tag), 0)
            })
            .collect()
    }
}

/// The steps that begin and end a passive epoch, which under `MPI_MODE_NOCHECK` takes no lock.
fn unless_unchecked(steps: (Step, Step), assertions: i32) -> Result<(Step, Step)> {
    check_assertions(assertions, MODE_NOCHECK)?;
    Ok(if assertions == MODE_NOCHECK { (Step::Flush, Step::Flush) } else { steps })
}

fn check_assertions(assertions: i32, allowed: i32) -> Result<()> {
    if assertions & !allowed != 0 {
        bail!(Assert, "{assertions} is not a set of assertions that this call takes");
    }
    Ok(())
}
