//! Nonblocking collective calls. Their requests own the buffers.

use ferry_runtime::Collective;

use super::{Checked, operands};
use crate::error::narrow;
use crate::library::call;
use crate::op::Operation;
use crate::{Buffer, BufferMut, Comm, Contiguous, Request, Result};

impl Comm {
    /// Starts [`barrier`](Self::barrier).
    pub fn ibarrier(&self) -> Result<Request<()>> {
        self.start((), |()| Ok(Collective::Barrier))
    }

    /// Starts [`broadcast`](Self::broadcast).
    pub fn ibroadcast<B: BufferMut + Send + 'static>(&self, buffer: B, root: usize) -> Result<Request<B>> {
        self.start(buffer, |buffer| Ok(Collective::Bcast(buffer.view_mut()?.data, narrow(root))))
    }

    /// Starts [`gather`](Self::gather).
    pub fn igather<S, R>(&self, data: S, all: R, root: usize) -> Result<Request<(S, R)>>
    where
        S: Buffer + Send + 'static,
        R: BufferMut<Scalar = S::Scalar> + Contiguous + Send + 'static,
    {
        self.start((data, all), |(data, all)| self.gathering(data.view()?, all.view_mut()?, root))
    }

    /// Starts [`scatter`](Self::scatter).
    pub fn iscatter<S, R>(&self, all: S, own: R, root: usize) -> Result<Request<(S, R)>>
    where
        S: Contiguous + Send + 'static,
        R: BufferMut<Scalar = S::Scalar> + Send + 'static,
    {
        self.start((all, own), |(all, own)| self.scattering(all.view()?, own.view_mut()?, root))
    }

    /// Starts [`all_gather`](Self::all_gather).
    pub fn iall_gather<S, R>(&self, data: S, all: R) -> Result<Request<(S, R)>>
    where
        S: Buffer + Send + 'static,
        R: BufferMut<Scalar = S::Scalar> + Contiguous + Send + 'static,
    {
        self.start((data, all), |(data, all)| self.all_gathering(data.view()?, all.view_mut()?))
    }

    /// Starts [`all_to_all`](Self::all_to_all).
    pub fn iall_to_all<S, R>(&self, data: S, into: R) -> Result<Request<(S, R)>>
    where
        S: Contiguous + Send + 'static,
        R: BufferMut<Scalar = S::Scalar> + Contiguous + Send + 'static,
    {
        self.start((data, into), |(data, into)| self.exchanging(data.view()?, into.view_mut()?))
    }

    /// Starts [`reduce`](Self::reduce).
    pub fn ireduce<S, R>(
        &self,
        data: S,
        result: R,
        op: impl Operation<S::Scalar>,
        root: usize,
    ) -> Result<Request<(S, R)>>
    where
        S: Contiguous + Send + 'static,
        R: BufferMut<Scalar = S::Scalar> + Contiguous + Send + 'static,
    {
        self.start((data, result), |(data, result)| {
            self.reducing(data.view()?, result.view_mut()?, op.code(), root)
        })
    }

    /// Starts [`all_reduce`](Self::all_reduce).
    pub fn iall_reduce<S, R>(
        &self,
        data: S,
        result: R,
        op: impl Operation<S::Scalar>,
    ) -> Result<Request<(S, R)>>
    where
        S: Contiguous + Send + 'static,
        R: BufferMut<Scalar = S::Scalar> + Contiguous + Send + 'static,
    {
        self.start((data, result), |(data, result)| {
            Ok(Collective::Allreduce(operands(data.view()?, result.view_mut()?, op.code())?))
        })
    }

    /// `describe` gives a call on the buffers that it is lent, and on no others.
    fn start<B: Send + 'static>(
        &self,
        buffers: B,
        describe: impl FnOnce(&mut B) -> Checked,
    ) -> Result<Request<B>> {
        Request::start(buffers, false, |buffers| {
            let collective = describe(buffers)?;
            // SAFETY: the request keeps the buffers to itself until it is complete.
            call(|rt| unsafe { rt.collectives.start(&rt.comms.get(self.handle)?, collective) })
        })
    }
}
