//! Opening and closing epochs.

use std::sync::atomic::{Ordering, fence};

use ferry_core::osc::{Features, Signal, Step};

use super::Win;
use super::epoch::{Access, Open};
use super::signals::{Awaited, Ranks};
use crate::constants::{MODE_NOCHECK, MODE_NOPRECEDE, MODE_NOPUT, MODE_NOSTORE, MODE_NOSUCCEED, PROC_NULL};
use crate::error::{Result, abi_enum, bail};
use crate::group::Group;

abi_enum! {
    /// Whether a lock keeps all others out.
    LockType { Exclusive = LOCK_EXCLUSIVE, Shared = LOCK_SHARED }
    else Locktype, "{} is neither MPI_LOCK_EXCLUSIVE nor MPI_LOCK_SHARED"
}

impl Win {
    /// `MPI_Win_fence`.
    pub fn fence(&self, assertions: i32) -> Result<()> {
        check_assertions(
            assertions,
            MODE_NOSTORE | MODE_NOPUT | MODE_NOPRECEDE | MODE_NOSUCCEED | MODE_NOCHECK,
        )?;
        self.check()?;
        let in_fence = matches!(self.epochs.borrow().access, Access::Fence { .. });
        if !in_fence {
            self.epochs.borrow().check_closed()?;
        }
        let result = if self.features.has(Features::ORDERS_FENCES) {
            let others = (0..self.exposure.extents.len()).filter(|&rank| rank != self.exposure.rank);
            let sends = self.notify(Signal::Fence, others.clone());
            // This comes first, since the last signal lets in operations that may touch these buffers.
            let flushed = self.take_step(Step::FlushLocal, None);
            self.end_step(sends, others.collect())?;
            flushed
        } else {
            let flushed = self.take_step(Step::Flush, None);
            self.barrier()?;
            flushed
        };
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
        self.check()?;
        self.epochs.borrow().check_no_exposure()?;
        let origins = self.ranks_of(origins)?;
        fence(Ordering::SeqCst);
        if assertions & MODE_NOCHECK == 0 {
            // Waiting here could deadlock with a peer that is posting too.
            let sends = self.notify(Signal::Post, origins.iter().copied());
            sends
                .into_iter()
                .filter(|send| send.is_pending())
                .for_each(|send| self.comm.engine.spawn(send.done()));
        }
        self.epochs.borrow_mut().exposure = Some(Awaited::new(Signal::Complete, origins));
        self.comm.engine.progress();
        Ok(())
    }

    /// `MPI_Win_start`. It waits for the targets' posts, as the standard allows.
    pub fn start(&self, targets: &Group, assertions: i32) -> Result<()> {
        check_assertions(assertions, MODE_NOCHECK)?;
        self.check()?;
        self.epochs.borrow().check_no_access()?;
        let targets = self.ranks_of(targets)?;
        if assertions & MODE_NOCHECK == 0 {
            let mut posts = Awaited::new(Signal::Post, Ranks::from_slice(&targets));
            self.await_signals(|sleeps| self.have_come(&mut posts, sleeps))?;
        }
        self.open.set(targets.first().map_or_else(Open::default, |&first| Open::only(first, false)));
        self.epochs.borrow_mut().access = Access::Started(targets);
        Ok(())
    }

    /// `MPI_Win_complete`.
    pub fn complete(&self) -> Result<()> {
        self.check()?;
        let targets = match &self.epochs.borrow().access {
            Access::Started(targets) => Ranks::from_slice(targets),
            _ => bail!(RmaSync, "MPI_Win_start has not been called"),
        };
        let (result, sends) = if self.features.has(Features::ORDERS_COMPLETE) {
            let sends = self.notify(Signal::Complete, targets);
            (self.take_step(Step::FlushLocal, None), sends)
        } else {
            let flushed = self.take_step(Step::Flush, None);
            self.check()?;
            (flushed, self.notify(Signal::Complete, targets))
        };
        self.wait_for_all(sends)?;
        self.set_access(Access::None);
        result
    }

    /// `MPI_Win_wait` if `blocking`, or else `MPI_Win_test`.
    pub fn wait(&self, blocking: bool) -> Result<bool> {
        self.check()?;
        if self.epochs.borrow().exposure.is_none() {
            bail!(RmaSync, "MPI_Win_post has not been called");
        }
        let has_ended =
            |sleeps| self.epochs.borrow_mut().exposure.as_mut().is_none_or(|it| self.have_come(it, sleeps));
        if blocking {
            self.await_signals(has_ended)?;
        }
        let is_over = || (self.comm.check().is_err() || has_ended(false)).then_some(());
        let ended = blocking || self.comm.engine.test_once(is_over).is_some();
        self.check()?;
        if ended {
            fence(Ordering::SeqCst);
            self.epochs.borrow_mut().exposure = None;
        }
        Ok(ended)
    }

    /// `MPI_Win_lock`.
    #[inline(always)]
    pub fn lock(&self, lock_type: LockType, rank: i32, assertions: i32) -> Result<()> {
        let steps = match lock_type {
            LockType::Exclusive => (Step::LockExclusive, Step::UnlockExclusive),
            LockType::Shared => (Step::LockShared, Step::UnlockShared),
        };
        let (first, last) = unless_unchecked(steps, assertions)?;
        let Some(rank) = self.target(rank)? else { return Ok(()) };
        self.check()?;
        self.epochs.borrow_mut().lock(rank, last)?;
        self.await_step(first, Some(rank))?;
        self.open.set(Open::only(rank, true));
        Ok(())
    }

    /// `MPI_Win_unlock`.
    #[inline(always)]
    pub fn unlock(&self, rank: i32) -> Result<()> {
        let Some(rank) = self.target(rank)? else { return Ok(()) };
        self.check()?;
        let last = self.epochs.borrow_mut().unlock(rank)?;
        self.open.take();
        self.take_step(last, Some(rank))
    }

    /// `MPI_Win_lock_all`.
    pub fn lock_all(&self, assertions: i32) -> Result<()> {
        let (first, last) = unless_unchecked((Step::LockShared, Step::UnlockShared), assertions)?;
        self.check()?;
        self.epochs.borrow().check_no_access()?;
        self.set_access(Access::LockedAll(last));
        self.await_step(first, None)
    }

    /// `MPI_Win_unlock_all`.
    pub fn unlock_all(&self) -> Result<()> {
        self.check()?;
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
        self.check()?;
        self.epochs.borrow().check_passive(rank)?;
        self.take_step(if remotely { Step::Flush } else { Step::FlushLocal }, rank)
    }

    /// `MPI_Win_sync`.
    pub fn sync(&self) -> Result<()> {
        // Programs call it in a loop while they wait for another rank's update.
        self.comm.engine.test_once(|| None::<()>);
        fence(Ordering::SeqCst);
        self.check()
    }

    /// The index of `rank`, unless it is `MPI_PROC_NULL`.
    #[inline]
    pub(super) fn target(&self, rank: i32) -> Result<Option<usize>> {
        if rank == PROC_NULL { Ok(None) } else { self.index(rank).map(Some) }
    }

    /// Fails unless an operation may go to `rank`, and remembers that it may.
    pub(super) fn admit(&self, rank: Option<usize>) -> Result<()> {
        self.check()?;
        let mut epochs = self.epochs.borrow_mut();
        epochs.admit(rank)?;
        rank.inspect(|&rank| self.open.set(epochs.open(rank, self.exposure.extents.len())));
        Ok(())
    }

    fn set_access(&self, access: Access) {
        self.open.take();
        self.epochs.borrow_mut().access = access;
    }

    fn ranks_of(&self, group: &Group) -> Result<Ranks> {
        let mut ranks = Ranks::new();
        for peer in group.members() {
            let Some(rank) = self.group().rank_of(peer) else {
                bail!(Group, "the group has a member that the window does not")
            };
            ranks.push(rank as usize);
        }
        ranks.sort_unstable();
        Ok(ranks)
    }
}

/// The steps that begin and end a passive epoch, which under `MPI_MODE_NOCHECK` takes no lock.
#[inline(always)]
fn unless_unchecked(steps: (Step, Step), assertions: i32) -> Result<(Step, Step)> {
    check_assertions(assertions, MODE_NOCHECK)?;
    Ok(if assertions == MODE_NOCHECK { (Step::Flush, Step::Flush) } else { steps })
}

#[inline(always)]
fn check_assertions(assertions: i32, allowed: i32) -> Result<()> {
    if assertions & !allowed != 0 {
        bail!(Assert, "{assertions} is not a set of assertions that this call takes");
    }
    Ok(())
}
