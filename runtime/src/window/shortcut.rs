//! The usual call on a window that is mapped: one block, of the same type on both sides, to a target
//! that is known to be in an epoch. Anything else, and every error, is left to the general path.

use std::slice;

use ferry_core::Buffer;
use ferry_core::osc::{Access, Action, Extent, Kind, RequestId, Step};
use ferry_mca::osc::Attached;

use super::{Rma, Target, Win, Windows, update};
use crate::datatype::Data;
use crate::error::Result;
use crate::handle::Handle;

/// One rank's memory, where loads and stores reach it.
#[derive(Clone, Copy)]
pub(super) struct Mapped {
    memory: *mut u8,
    extent: Extent,
}

impl Mapped {
    /// Every rank's, or none.
    pub fn all(module: &Attached, extents: &[Extent]) -> Box<[Self]> {
        let each =
            extents.iter().enumerate().map(|(rank, &extent)| Self { memory: module.memory(rank), extent });
        let reached = each.map(|it| (it.extent.size == 0 || !it.memory.is_null()).then_some(it));
        reached.collect::<Option<_>>().unwrap_or_default()
    }
}

impl Windows {
    /// `MPI_Put` and the other calls that move data.
    ///
    /// # Safety
    /// The origin's buffers are valid, and the program leaves them alone, until it is complete.
    #[inline(always)]
    pub unsafe fn rma(&self, win: Handle<Win>, operation: Rma, target: Target) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.shortcut(win, operation, target)
                .map_or_else(|| self.rma_generally(win, operation, target), Ok)
        }
    }

    /// `MPI_Win_flush` or, unless `remotely`, `MPI_Win_flush_local`.
    #[inline(always)]
    pub fn flush(&self, handle: Handle<Win>, rank: i32, remotely: bool) -> Result<()> {
        let step = if remotely { Step::Flush } else { Step::FlushLocal };
        // SAFETY: a component makes no progress, so no table changes meanwhile.
        if let Some(win) = unsafe { self.table.peek(handle) }
            && win.open.get().is_locked(rank)
            && win.may_skip_progress()
            && win.module.synchronize(step, Some(rank as usize)) == RequestId::DONE
            && win.exposure.refuser.get().is_none()
        {
            return Ok(());
        }
        self.flush_generally(handle, rank, remotely)
    }

    /// Starts the operation, or does nothing and returns `None`.
    ///
    /// # Safety
    /// As for [`rma`](Self::rma).
    #[inline(always)]
    unsafe fn shortcut(&self, win: Handle<Win>, operation: Rma, target: Target) -> Option<()> {
        // SAFETY: as in `flush`.
        let (win, datatype) = unsafe { (self.table.peek(win)?, self.types.table.peek(target.datatype)?) };
        let Mapped { memory, extent } = *win.mapped.get(target.rank as usize)?;
        let offset = target.displacement.checked_mul(extent.unit)?;
        let there = datatype.contiguous_buffer(memory.wrapping_offset(offset), target.count)?;
        let start = there.base.addr().wrapping_sub(memory.addr());
        let room = extent.size.checked_sub(start)?;
        if offset < 0 || there.len == 0 || there.len > room || !win.open.get().has(target.rank) {
            return None;
        }
        let alike = |data: Data| {
            let is_alike = data.datatype == target.datatype && data.count == target.count;
            datatype.contiguous_buffer(data.base, target.count).filter(|_| is_alike)
        };
        // SAFETY: the caller vouches for the origin's buffers, and the target's is inside the window.
        // All are blocks of the same length.
        unsafe {
            match operation {
                Rma::Put(data) => there.unpack(0, slice::from_raw_parts(alike(data)?.base, there.len)),
                Rma::Get(data) => there.pack(0, slice::from_raw_parts_mut(alike(data)?.base, there.len)),
                Rma::Accumulate { operand, result, op } => {
                    let named = datatype.uniform().filter(|&named| named == target.datatype)?;
                    let update = update::find(op, named, datatype.size())?;
                    let only_fetches = update.action == Action::Keep;
                    let source = if only_fetches { result.and(Some(Buffer::EMPTY)) } else { alike(operand) }?;
                    win.module.access(&Access {
                        kind: Kind::Update,
                        rank: target.rank as u32,
                        offset: start as isize,
                        len: there.len,
                        layout: std::ptr::null(),
                        map: std::ptr::null(),
                        map_len: 0,
                        source,
                        sink: result.map_or(Some(Buffer::EMPTY), alike)?,
                        update,
                    });
                }
                Rma::CompareAndSwap { .. } => return None,
            }
        }
        Some(())
    }

    #[inline(never)]
    fn flush_generally(&self, handle: Handle<Win>, rank: i32, remotely: bool) -> Result<()> {
        self.table.get(handle)?.flush(Some(rank), remotely)
    }

    #[inline(never)]
    unsafe fn rma_generally(&self, win: Handle<Win>, operation: Rma, target: Target) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.table.get(win)?.operate(operation, target) }.map(drop)
    }
}
