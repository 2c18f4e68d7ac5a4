//! Blocking collective calls in which every rank has as much data.

use ferry_runtime::{Collective, IN_PLACE, Reduce};

use super::{blocks, operands};
use crate::error::narrow;
use crate::op::Operation;
use crate::{Buffer, BufferMut, Comm, Contiguous, Result};

impl Comm {
    /// Returns once every rank has called.
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        // SAFETY: a barrier has no buffers.
        unsafe { self.run(Collective::Barrier) }
    }

    /// Gives every rank what the root's `buffer` holds.
    pub fn broadcast(&self, buffer: &mut (impl BufferMut + ?Sized), root: usize) -> Result<()> {
        let call = Collective::Bcast(buffer.view_mut()?.data, narrow(root));
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(call) }
    }

    /// Puts each rank's `data` into the root's `all`, in rank order. Other ranks' `all` may be empty.
    pub fn gather<T>(
        &self,
        data: &(impl Buffer<Scalar = T> + ?Sized),
        all: &mut (impl BufferMut<Scalar = T> + Contiguous + ?Sized),
        root: usize,
    ) -> Result<()> {
        let call = self.gathering(data.view()?, all.view_mut()?, root)?;
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(call) }
    }

    /// Gives each rank its block of the root's `all`. Other ranks' `all` may be empty.
    pub fn scatter<T>(
        &self,
        all: &(impl Contiguous<Scalar = T> + ?Sized),
        own: &mut (impl BufferMut<Scalar = T> + ?Sized),
        root: usize,
    ) -> Result<()> {
        let call = self.scattering(all.view()?, own.view_mut()?, root)?;
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(call) }
    }

    /// Puts each rank's `data` into every rank's `all`, in rank order.
    pub fn all_gather<T>(
        &self,
        data: &(impl Buffer<Scalar = T> + ?Sized),
        all: &mut (impl BufferMut<Scalar = T> + Contiguous + ?Sized),
    ) -> Result<()> {
        let call = self.all_gathering(data.view()?, all.view_mut()?)?;
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(call) }
    }

    /// Sends a block of `data` to each rank, and receives one from each.
    pub fn all_to_all<T>(
        &self,
        data: &(impl Contiguous<Scalar = T> + ?Sized),
        into: &mut (impl BufferMut<Scalar = T> + Contiguous + ?Sized),
    ) -> Result<()> {
        let call = self.exchanging(data.view()?, into.view_mut()?)?;
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(call) }
    }

    /// Combines the ranks' `data`, scalar by scalar, into the root's `result`. Other ranks' may be empty.
    pub fn reduce<T>(
        &self,
        data: &(impl Contiguous<Scalar = T> + ?Sized),
        result: &mut (impl BufferMut<Scalar = T> + Contiguous + ?Sized),
        op: impl Operation<T>,
        root: usize,
    ) -> Result<()> {
        let call = self.reducing(data.view()?, result.view_mut()?, op.code(), root)?;
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(call) }
    }

    /// Combines the ranks' `data` into every rank's `result`, with the same bits on each.
    #[inline]
    pub fn all_reduce<T>(
        &self,
        data: &(impl Contiguous<Scalar = T> + ?Sized),
        result: &mut (impl BufferMut<Scalar = T> + Contiguous + ?Sized),
        op: impl Operation<T>,
    ) -> Result<()> {
        let call = Collective::Allreduce(operands(data.view()?, result.view_mut()?, op.code())?);
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(call) }
    }

    /// As [`all_reduce`](Self::all_reduce), with the result in place of the operands.
    pub fn all_reduce_in_place<T>(
        &self,
        data: &mut (impl BufferMut<Scalar = T> + Contiguous + ?Sized),
        op: impl Operation<T>,
    ) -> Result<()> {
        let call =
            Collective::Allreduce(Reduce { send: IN_PLACE, recv: data.view_mut()?.data, op: op.code().0 });
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(call) }
    }

    /// Combines the ranks' `data`, and gives each rank its block of the result.
    pub fn reduce_scatter<T>(
        &self,
        data: &(impl Contiguous<Scalar = T> + ?Sized),
        own: &mut (impl BufferMut<Scalar = T> + Contiguous + ?Sized),
        op: impl Operation<T>,
    ) -> Result<()> {
        let (data, own) = (data.view()?, own.view_mut()?);
        blocks(data, Some(self.size()), own.len)?;
        let call =
            Collective::ReduceScatter(Reduce { send: data.data.base, recv: own.data, op: op.code().0 }, None);
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(call) }
    }

    /// Combines the `data` of the ranks up to and including this one.
    pub fn scan<T>(
        &self,
        data: &(impl Contiguous<Scalar = T> + ?Sized),
        result: &mut (impl BufferMut<Scalar = T> + Contiguous + ?Sized),
        op: impl Operation<T>,
    ) -> Result<()> {
        let call = Collective::Scan(operands(data.view()?, result.view_mut()?, op.code())?);
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(call) }
    }

    /// Combines the `data` of the ranks below this one. Rank 0's `result` is left as it is.
    pub fn exclusive_scan<T>(
        &self,
        data: &(impl Contiguous<Scalar = T> + ?Sized),
        result: &mut (impl BufferMut<Scalar = T> + Contiguous + ?Sized),
        op: impl Operation<T>,
    ) -> Result<()> {
        let call = Collective::Exscan(operands(data.view()?, result.view_mut()?, op.code())?);
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(call) }
    }
}
