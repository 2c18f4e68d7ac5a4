//! Which epochs a window has open at this rank, and which calls that allows.

use ferry_core::osc::Step;

use super::signals::{Awaited, Ranks};
use crate::error::{Error, ErrorClass, Result, bail};

pub(super) struct Epochs {
    pub access: Access,
    /// From `MPI_Win_post` until its wait: the origins' `MPI_Win_complete`.
    pub exposure: Option<Awaited>,
    /// By rank: the step that ends its epoch of `MPI_Win_lock`, if it is in one.
    locks: Box<[Option<Step>]>,
}

pub(super) enum Access {
    None,
    /// After a fence. Until it is `used`, another kind of epoch may take its place.
    Fence {
        used: bool,
    },
    /// From `MPI_Win_start`, with the targets.
    Started(Ranks),
    /// From `MPI_Win_lock`, with the number of targets, which is never 0.
    Locked(usize),
    /// From `MPI_Win_lock_all`, with the step that ends it.
    LockedAll(Step),
}

/// Some of the targets on which an access epoch is open and in use: none, one, or all.
#[derive(Clone, Copy, Default)]
pub(super) struct Open {
    first: u32,
    count: u32,
    is_passive: bool,
}

impl Open {
    #[inline(always)]
    pub fn only(rank: usize, is_passive: bool) -> Self {
        Self { first: rank as u32, count: 1, is_passive }
    }

    #[inline(always)]
    pub fn has(self, rank: i32) -> bool {
        (rank as u32).wrapping_sub(self.first) < self.count
    }

    #[inline(always)]
    pub fn is_locked(self, rank: i32) -> bool {
        self.is_passive && self.has(rank)
    }
}

impl Epochs {
    pub fn new(size: usize) -> Self {
        Self { access: Access::None, exposure: None, locks: vec![None; size].into() }
    }

    /// Begins an epoch on `rank`, which the step `last` is to end.
    #[inline(always)]
    pub fn lock(&mut self, rank: usize, last: Step) -> Result<()> {
        match &mut self.access {
            Access::Locked(_) if self.locks[rank].is_some() => {
                bail!(RmaSync, "rank {rank} is locked already")
            }
            Access::Locked(count) => *count += 1,
            Access::None => self.access = Access::Locked(1),
            _ => self.access = self.check_no_access().map(|()| Access::Locked(1))?,
        }
        self.locks[rank] = Some(last);
        Ok(())
    }

    /// Ends the epoch on `rank`, and returns its last step.
    #[inline(always)]
    pub fn unlock(&mut self, rank: usize) -> Result<Step> {
        let Access::Locked(count) = &mut self.access else {
            bail!(RmaSync, "MPI_Win_lock has not been called")
        };
        let Some(last) = self.locks[rank].take() else { bail!(RmaSync, "rank {rank} is not locked") };
        *count -= 1;
        if *count == 0 {
            self.access = Access::None;
        }
        Ok(last)
    }

    /// What is known once `rank`, of a window of `size` ranks, has been admitted.
    pub fn open(&self, rank: usize, size: usize) -> Open {
        let is_for_all = matches!(self.access, Access::Fence { .. } | Access::LockedAll(_));
        let (first, count) = if is_for_all { (0, size as u32) } else { (rank as u32, 1) };
        Open { first, count, is_passive: matches!(self.access, Access::Locked(_) | Access::LockedAll(_)) }
    }

    /// Fails unless an operation may go to `rank`, or with `None` to nobody.
    #[inline]
    pub fn admit(&mut self, rank: Option<usize>) -> Result<()> {
        let admitted = match &mut self.access {
            Access::LockedAll(_) => true,
            Access::Fence { used } => {
                *used = true;
                true
            }
            Access::Locked(_) => rank.is_none_or(|rank| self.locks[rank].is_some()),
            Access::Started(targets) => rank.is_none_or(|rank| targets.binary_search(&rank).is_ok()),
            // Locking `MPI_PROC_NULL` leaves no trace.
            Access::None => rank.is_none(),
        };
        if admitted { Ok(()) } else { Err(no_epoch()) }
    }

    /// Fails unless `rank`, or with `None` any rank, is locked.
    #[inline]
    pub fn check_passive(&self, rank: Option<usize>) -> Result<()> {
        match &self.access {
            Access::LockedAll(_) => Ok(()),
            Access::Locked(_) if rank.is_none_or(|rank| self.locks[rank].is_some()) => Ok(()),
            _ => bail!(RmaSync, "the target is not locked; call MPI_Win_lock or MPI_Win_lock_all first"),
        }
    }

    /// Fails unless a new access epoch may begin.
    pub fn check_no_access(&self) -> Result<()> {
        let closer = match self.access {
            Access::None | Access::Fence { used: false } => return Ok(()),
            Access::Fence { used: true } => "MPI_Win_fence",
            Access::Started(_) => "MPI_Win_complete",
            Access::Locked(_) => "MPI_Win_unlock",
            Access::LockedAll(_) => "MPI_Win_unlock_all",
        };
        bail!(RmaSync, "an access epoch is open; end it with {closer} first")
    }

    pub fn check_no_exposure(&self) -> Result<()> {
        if self.exposure.is_some() {
            bail!(RmaSync, "an exposure epoch is open; end it with MPI_Win_wait first");
        }
        Ok(())
    }

    pub fn check_closed(&self) -> Result<()> {
        self.check_no_access().and(self.check_no_exposure())
    }
}

#[cold]
fn no_epoch() -> Error {
    Error::new(
        ErrorClass::RmaSync,
        "no access epoch is open on the target; see MPI_Win_fence, MPI_Win_start and MPI_Win_lock",
    )
}
