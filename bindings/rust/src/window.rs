//! One-sided communication.

use std::marker::PhantomData;

use ferry_runtime::constants::{LOCK_EXCLUSIVE, LOCK_SHARED, MODE_NOSUCCEED};
use ferry_runtime::{Handle, Info, LockType, Rma, Target, Win};

use crate::buffer::View;
use crate::error::{bail, narrow};
use crate::library::{call, free_together, without_unwinding};
use crate::op::Operation;
use crate::{Buffer, BufferMut, Comm, Element, Result};

/// An array on each rank, which every rank can read and write. Dropping it is collective.
///
/// Accesses from several ranks that conflict within an epoch leave unspecified, but valid, values.
pub struct Window<T> {
    handle: Handle<Win>,
    own: *mut [T],
    rank: usize,
}

// SAFETY: it owns its memory, and reaches it only through `&mut self`; so below.
unsafe impl<T: Send> Send for Window<T> {}
// SAFETY: see above.
unsafe impl<T: Sync> Sync for Window<T> {}

/// Whether other ranks may hold a lock at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Lock {
    Exclusive = LOCK_EXCLUSIVE as isize,
    Shared = LOCK_SHARED as isize,
}

/// A time during which a window may be accessed. The buffers stay borrowed until it ends, when every
/// access is complete. A panic inside one ends the job.
pub struct Epoch<'env, T> {
    handle: Handle<Win>,
    borrows: PhantomData<(&'env mut &'env (), *mut T)>,
}

impl Comm {
    /// Makes a window in which this rank has `len` copies of `value`.
    pub fn window<T: Element<Scalar = T>>(&self, len: usize, value: T) -> Result<Window<T>> {
        // A size that is too large must fail on every rank, so the runtime is left to refuse it.
        let size = len.saturating_mul(size_of::<T>()).min(isize::MAX as usize) as isize;
        let unit = size_of::<T>() as i64;
        let hints = Info::from_iter([("mpi_minimum_memory_alignment", align_of::<T>().to_string())]);
        let (handle, base) =
            call(|rt| rt.windows.allocate(false, size, unit, &hints, &*rt.comms.get(self.handle)?))?;
        let base = if len == 0 { std::ptr::dangling_mut() } else { base.cast::<T>() };
        let window = Window { handle, own: std::ptr::slice_from_raw_parts_mut(base, len), rank: self.rank() };
        if base.is_aligned() {
            // SAFETY: the memory has room for `len`, and no rank uses it before the fence.
            (0..len).for_each(|index| unsafe { base.add(index).write(value) });
        }
        window.with(|win| win.fence(MODE_NOSUCCEED))?;
        if !base.is_aligned() {
            bail!(Type, "a window cannot align its elements to {} bytes", align_of::<T>());
        }
        Ok(window)
    }
}

impl<T: Element<Scalar = T>> Window<T> {
    /// An epoch that every rank opens together, in which each may access all.
    pub fn fence<'env, R>(&mut self, body: impl FnOnce(&Epoch<'env, T>) -> Result<R>) -> Result<R> {
        self.with(|win| win.fence(0))?;
        self.epoch(body, |win| win.fence(MODE_NOSUCCEED))
    }

    /// An epoch in which this rank may access `rank`, which takes no part.
    pub fn lock<'env, R>(
        &mut self,
        lock: Lock,
        rank: usize,
        body: impl FnOnce(&Epoch<'env, T>) -> Result<R>,
    ) -> Result<R> {
        self.with(|win| win.lock(LockType::from_raw(lock as i32)?, narrow(rank), 0))?;
        self.epoch(body, |win| win.unlock(narrow(rank)))
    }

    /// An epoch with a shared lock on every rank.
    pub fn lock_all<'env, R>(&mut self, body: impl FnOnce(&Epoch<'env, T>) -> Result<R>) -> Result<R> {
        self.with(|win| win.lock_all(0))?;
        self.epoch(body, |win| win.unlock_all())
    }

    /// Lends this rank's own array, while it keeps all other ranks out.
    pub fn local<R>(&mut self, body: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        let own = self.own;
        // SAFETY: the lock excludes other ranks' locks, and they are in a fence only while this rank is.
        self.lock(Lock::Exclusive, self.rank, |_| Ok(body(unsafe { &mut *own })))
    }

    /// As [`Comm::revoke`].
    pub fn revoke(&self) -> Result<()> {
        self.with(Win::revoke)
    }

    /// A call that closes an epoch completes its accesses even if it fails.
    fn epoch<'env, R>(
        &self,
        body: impl FnOnce(&Epoch<'env, T>) -> Result<R>,
        close: impl FnOnce(&Win) -> ferry_runtime::Result<()>,
    ) -> Result<R> {
        let result = without_unwinding(|| body(&Epoch { handle: self.handle, borrows: PhantomData }));
        let closed = self.with(close);
        result.and_then(|value| closed.map(|()| value))
    }

    fn with(&self, action: impl FnOnce(&Win) -> ferry_runtime::Result<()>) -> Result<()> {
        call(|rt| action(&*rt.windows.table.get(self.handle)?))
    }
}

impl<'env, T: Element<Scalar = T>> Epoch<'env, T> {
    /// Writes `data` into the array of `rank`, from `index` on.
    pub fn put(
        &self,
        data: &'env (impl Buffer<Scalar = T> + ?Sized),
        rank: usize,
        index: usize,
    ) -> Result<()> {
        let view = data.view()?;
        self.start(Rma::Put(view.data), target::<T>(view.len, rank, index)?)
    }

    /// Reads the array of `rank`, from `index` on, into `buffer`.
    pub fn get(
        &self,
        buffer: &'env mut (impl BufferMut<Scalar = T> + ?Sized),
        rank: usize,
        index: usize,
    ) -> Result<()> {
        let view = buffer.view_mut()?;
        self.start(Rma::Get(view.data), target::<T>(view.len, rank, index)?)
    }

    /// Combines `data` into the array of `rank`, each element atomically, with a predefined operation.
    pub fn accumulate(
        &self,
        data: &'env (impl Buffer<Scalar = T> + ?Sized),
        op: impl Operation<T>,
        rank: usize,
        index: usize,
    ) -> Result<()> {
        let view = data.view()?;
        let operation = Rma::Accumulate { operand: view.data, result: None, op: op.code().0 };
        self.start(operation, target::<T>(view.len, rank, index)?)
    }

    /// Combines `value` into one element atomically, and returns what was there. It needs a lock.
    pub fn fetch_and_op(&self, value: T, op: impl Operation<T>, rank: usize, index: usize) -> Result<T> {
        let (operand, op) = (value.view()?.data, op.code().0);
        self.fetch(value, rank, index, |old| Rma::Accumulate { operand, result: Some(old.data), op })
    }

    /// Stores `value` in one integer if that is `expected`, and returns what was there. It needs a lock.
    pub fn compare_and_swap(&self, expected: T, value: T, rank: usize, index: usize) -> Result<T> {
        let (new, expected) = (value.view()?.data.base, expected.view()?.data.base);
        self.fetch(value, rank, index, |old| Rma::CompareAndSwap {
            value: new,
            expected,
            result: old.data.base,
        })
    }

    /// Completes the accesses so far at their targets. It needs a lock.
    pub fn flush(&self) -> Result<()> {
        call(|rt| rt.windows.table.get(self.handle)?.flush(None, true))
    }

    fn start(&self, operation: Rma, target: Target) -> Result<()> {
        // SAFETY: each caller borrows its buffer for longer than the epoch, which completes the access.
        call(|rt| unsafe { rt.windows.rma(self.handle, operation, target) })
    }

    fn fetch(&self, mut old: T, rank: usize, index: usize, operation: impl FnOnce(View) -> Rma) -> Result<T> {
        let (operation, target) = (operation(old.view_mut()?), target::<T>(1, rank, index)?);
        call(|rt| {
            // SAFETY: the access is complete before `old` and the caller's operands go.
            let mut request = unsafe { rt.windows.table.get(self.handle)?.start_rma(operation, target) }?;
            rt.requests.wait(&mut request, None)
        })?;
        Ok(old)
    }
}

impl<T> Drop for Window<T> {
    fn drop(&mut self) {
        free_together(|rt| rt.windows.free(self.handle));
    }
}

fn target<T: Element>(len: usize, rank: usize, index: usize) -> Result<Target> {
    let displacement = index.try_into().unwrap_or(isize::MAX);
    Ok(Target { rank: narrow(rank), displacement, count: len as i64, datatype: T::datatype()?.0 })
}
