//! The usual send or receive: valid, contiguous, and with a named peer and tag. It borrows its communicator
//! and its datatype from their tables. Anything else, and every error, is left to the general path.

use std::rc::Rc;

use ferry_core::pml::{Operation, SendMode};

use super::arguments::exists;
use super::{Address, Mode};
use crate::comm::{Channel, Comm, Comms};
use crate::datatype::Data;
use crate::engine::request::{Kind, Owner, PointToPoint, Request};
use crate::error::Result;
use crate::handle::Handle;
use crate::status::Status;

impl Comms {
    /// `MPI_Send` and its like.
    #[inline(always)]
    pub unsafe fn send(&self, mode: Mode, data: Data, to: Address, comm: Handle<Comm>) -> Result<()> {
        // SAFETY: the caller's promise; `send` stays here until it is complete, and starting it changes no table.
        unsafe {
            if mode != Mode::Buffered
                && let Some((comm, send)) =
                    self.usual(Kind::Send, data, to, comm, mode.or(SendMode::Blocking))
            {
                comm.engine.pml().send(send.start());
                if send.is_pending() {
                    wait_for_send(comm.clone(), &send);
                }
                return Ok(());
            }
            self.generally(comm, move |comm| comm.send(mode, data, to))
        }
    }

    /// `MPI_Recv`.
    #[inline(always)]
    pub unsafe fn recv(
        &self,
        data: Data,
        from: Address,
        comm: Handle<Comm>,
        status: Option<&mut Status>,
    ) -> Result<()> {
        // SAFETY: the caller's promise; `receive` stays here until it is complete, and holds the communicator.
        unsafe {
            let Some((comm, operation)) = self.usual(Kind::Receive, data, from, comm, SendMode::Blocking)
            else {
                return self.generally(comm, move |comm| comm.recv(data, from, status));
            };
            let (engine, receive) = (comm.engine, contiguous(comm, Kind::Receive, operation));
            receive.start(engine);
            engine.wait_on(|| !receive.is_pending(), || vec![receive.awaited()]);
            let result = receive.report(status);
            let (_comm, _datatype) = receive.into_owners();
            result
        }
    }

    /// `MPI_Isend` and its like.
    #[inline(always)]
    pub unsafe fn isend(
        &self,
        mode: Mode,
        data: Data,
        to: Address,
        comm: Handle<Comm>,
    ) -> Result<Handle<Request>> {
        // SAFETY: nothing here changes a table.
        let usual = unsafe { self.usual(Kind::Send, data, to, comm, mode.or(SendMode::Nonblocking)) };
        if let Some((comm, send)) = usual.filter(|_| mode != Mode::Buffered)
            && let Some(vacancy) = comm.engine.requests().vacancy()
        {
            return Ok(comm.engine.requests().fill(vacancy, contiguous(comm, Kind::Send, send), false));
        }
        self.generally(comm, move |comm| comm.add_send(mode, data, to, false))
    }

    /// `MPI_Irecv`.
    #[inline(always)]
    pub unsafe fn irecv(&self, data: Data, from: Address, comm: Handle<Comm>) -> Result<Handle<Request>> {
        // SAFETY: nothing here changes a table.
        let usual = unsafe { self.usual(Kind::Receive, data, from, comm, SendMode::Blocking) };
        if let Some((comm, receive)) = usual
            && let Some(vacancy) = comm.engine.requests().vacancy()
        {
            return Ok(comm.engine.requests().fill(vacancy, contiguous(comm, Kind::Receive, receive), false));
        }
        self.generally(comm, move |comm| comm.add(comm.incoming(data, from)?, false))
    }

    /// This calls nothing, so that its caller stays in registers.
    ///
    /// # Safety
    /// The table does not change while the communicator is in use.
    #[inline(always)]
    unsafe fn usual(
        &self,
        kind: Kind,
        data: Data,
        at: Address,
        comm: Handle<Comm>,
        mode: SendMode,
    ) -> Option<(&Rc<Comm>, Operation)> {
        // SAFETY: the caller's promise, and nothing here changes a table.
        let (comm, datatype) = unsafe { (self.table.peek(comm)?, self.types.table.peek(data.datatype)?) };
        let buffer = datatype.contiguous_buffer(data.base, data.count)?;
        if at.tag < 0 || !exists(comm, at.rank) || self.checker.get().is_some() {
            return None;
        }
        let envelope = match kind {
            Kind::Send => comm.to(Channel::PointToPoint, at.rank, at.tag),
            _ => comm.from(Channel::PointToPoint, at.rank, at.tag),
        };
        Some((comm, Operation::new(envelope, buffer, mode)))
    }

    #[inline(never)]
    fn generally<T>(&self, comm: Handle<Comm>, call: impl FnOnce(&Rc<Comm>) -> Result<T>) -> Result<T> {
        call(&self.get(comm)?)
    }
}

#[inline(always)]
fn contiguous(comm: &Rc<Comm>, kind: Kind, operation: Operation) -> PointToPoint {
    PointToPoint { operation, kind, owner: comm.clone(), layout: None }
}

#[inline(never)]
fn wait_for_send(comm: Rc<Comm>, send: &Operation) {
    comm.engine.wait_on(|| !send.is_pending(), || vec![comm.clone().awaited(Kind::Send, send.envelope())]);
}
