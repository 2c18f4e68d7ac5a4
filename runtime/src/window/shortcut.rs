//! The usual call: one block, of the same type on both sides, to a target that is known to be in an epoch.
//! Anything else, and every error, is left to the general path.

use std::rc::Rc;
use std::slice;
use std::sync::atomic::{Ordering, fence};

use ferry_core::Buffer;
use ferry_core::osc::{Access, Action, Extent, Kind, RequestId, Step};
use ferry_mca::osc::Attached;

use super::update::{self, Known};
use super::{Rma, Target, Win, Windows};
use crate::datatype::{Data, LOWEST_ADDRESS};
use crate::error::Result;
use crate::handle::Handle;

/// Stands for the base of a target's buffer, which may have no address in this process.
const SOMEWHERE: *mut u8 = std::ptr::without_provenance_mut(1 << 30);

/// One rank's memory, which is null unless loads and stores reach it.
#[derive(Clone, Copy)]
pub(super) struct Mapped {
    memory: *mut u8,
    extent: Extent,
}

impl Mapped {
    pub fn all(module: &Attached, extents: &[Extent]) -> Box<[Self]> {
        extents
            .iter()
            .enumerate()
            .map(|(rank, &extent)| Self { memory: module.memory(rank), extent })
            .collect()
    }

    pub fn is_reached(&self) -> bool {
        self.extent.size == 0 || !self.memory.is_null()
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
        {
            if win.is_coherent.get() {
                fence(if remotely { Ordering::SeqCst } else { Ordering::Acquire });
                return Ok(());
            }
            let id = win.module.synchronize(step, Some(rank as usize));
            if id == RequestId::DONE && win.exposure.refuser.get().is_none() {
                return Ok(());
            }
            return win.clone().finish(id, rank as usize);
        }
        self.flush_generally(handle, rank, remotely)
    }

    /// Starts the operation, or does nothing and returns `None`.
    ///
    /// # Safety
    /// As for [`rma`](Self::rma).
    #[inline(always)]
    unsafe fn shortcut(&self, win: Handle<Win>, operation: Rma, target: Target) -> Option<()> {
        if self.types.devices.may_be_used() {
            return None;
        }
        // SAFETY: as in `flush`.
        let (win, datatype) = unsafe { (self.table.peek(win)?, self.types.table.peek(target.datatype)?) };
        let Mapped { memory, extent } = *win.mapped.get(target.rank as usize)?;
        let offset = target.displacement.checked_mul(extent.unit)?;
        let Buffer { base, len, .. } = datatype.contiguous_buffer(SOMEWHERE, target.count)?;
        let start = base.addr().wrapping_sub(SOMEWHERE.addr()).wrapping_add_signed(offset);
        if offset < 0 || len == 0 || len > extent.size.checked_sub(start)? || !win.open.get().has(target.rank)
        {
            return None;
        }
        let low = base.addr().wrapping_sub(SOMEWHERE.addr());
        let block = |base: *const u8| {
            (base.addr() >= LOWEST_ADDRESS)
                .then_some(Buffer::contiguous(base.cast_mut().wrapping_add(low), len))
        };
        let alike = |data: Data| {
            block(data.base).filter(|_| data.datatype == target.datatype && data.count == target.count)
        };
        let (there, mut pair) =
            (Buffer::contiguous(memory.wrapping_add(start), len), [0; 2 * size_of::<u64>()]);
        let (kind, source, sink, Known { update, adds_integers }) = match operation {
            Rma::Put(data) if !memory.is_null() => {
                // SAFETY: the caller vouches for the origin's buffers, and the target's is inside the window.
                // All are blocks of the same length; so below.
                return alike(data)
                    .map(|data| unsafe { there.unpack(0, slice::from_raw_parts(data.base, len)) });
            }
            Rma::Get(data) if !memory.is_null() => {
                // SAFETY: see above.
                return alike(data)
                    .map(|data| unsafe { data.unpack(0, slice::from_raw_parts(there.base, len)) });
            }
            Rma::Put(data) => (Kind::Put, alike(data)?, Buffer::EMPTY, Known::default()),
            Rma::Get(data) => (Kind::Get, Buffer::EMPTY, alike(data)?, Known::default()),
            Rma::Accumulate { operand, result, op } => {
                let known = win.known(update::code(Some(op), target.datatype))?;
                let source = match known.update.action {
                    Action::Keep => result.and(Some(Buffer::EMPTY)),
                    // Only an invalid operation has that code.
                    Action::Swap => None,
                    _ => alike(operand),
                }?;
                (Kind::Update, source, result.map_or(Some(Buffer::EMPTY), alike)?, known)
            }
            Rma::CompareAndSwap { value, expected, result } => {
                let known = win.known(update::code(None, target.datatype))?;
                let both = Buffer::contiguous(pair.get_mut(..2 * len)?.as_mut_ptr(), 2 * len);
                // SAFETY: see above.
                unsafe {
                    both.unpack(0, slice::from_raw_parts(block(value)?.base, len));
                    both.unpack(len, slice::from_raw_parts(block(expected)?.base, len));
                }
                (Kind::Update, both, block(result)?, known)
            }
        };
        if memory.is_null() && !win.may_run_ahead() {
            return None;
        }
        let (rank, offset, layout, map) =
            (target.rank as u32, start as isize, std::ptr::null(), std::ptr::null());
        let access =
            Access { kind, rank, offset, len, layout, map, map_len: 0, source, sink, update, adds_integers };
        // SAFETY: see above.
        let id = unsafe { win.module.access(&access) };
        if id != RequestId::DONE && !memory.is_null() {
            // Another rank's update is in the way, and this one has not been counted.
            // If the window breaks meanwhile, the call that ends the epoch says so.
            let _ = win.clone().await_request(id, Some(rank as usize));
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

impl Win {
    /// The update that has `code`, if there is one and its type is a named one.
    #[inline(always)]
    fn known(&self, code: u64) -> Option<Known> {
        if self.last_update.get().update.code != code {
            self.learn(code)?;
        }
        Some(self.last_update.get())
    }

    #[inline(never)]
    fn learn(&self, code: u64) -> Option<()> {
        let (types, element) = (self.registry.types, Handle::from_raw(code as u32 as usize));
        types.table.find(element)?.uniform().filter(|&named| named == element)?;
        let update = update::decode(types, code).ok()?;
        self.last_update.set(Known { update, adds_integers: update::adds_integers(update) });
        Some(())
    }

    #[inline(never)]
    fn finish(self: Rc<Self>, id: RequestId, rank: usize) -> Result<()> {
        self.await_request(id, Some(rank))?;
        self.check_refusals()
    }
}
