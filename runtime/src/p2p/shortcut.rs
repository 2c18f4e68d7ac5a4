//! The usual send or receive, which is valid, contiguous and in the host's memory. It borrows its communicator and its datatype
//! from their tables. Anything else, and every error, is left to the general path.

use std::rc::Rc;

use ferry_core::Buffer;
use ferry_core::pml::{Envelope, Operation, SendMode, State};

use super::Address;
use crate::comm::{Channel, Comm, Comms};
use crate::constants::{ANY_SOURCE, ANY_TAG};
use crate::datatype::Data;
use crate::engine::request::{Kind, Owner, PointToPoint, Request, failure, truncation};
use crate::error::Result;
use crate::handle::Handle;
use crate::status::Status;

impl Comms {
    /// Sends a message in standard mode if that needs no operation, or else does nothing. It passes by the
    /// checker, of which its callers know that there is none.
    #[inline(always)]
    pub(crate) unsafe fn send_at_once(&self, data: Data, to: Address, comm: Handle<Comm>) -> bool {
        // SAFETY: the caller's promise.
        !self.types.devices.may_be_used() && unsafe { self.send_from_host(data, to, comm) }
    }

    #[inline(always)]
    unsafe fn send_from_host(&self, data: Data, to: Address, comm: Handle<Comm>) -> bool {
        // SAFETY: the caller's promise; sending changes no table.
        unsafe {
            self.usual(data, comm).is_some_and(|(comm, Buffer { base, len, .. })| {
                to.tag >= 0
                    && comm
                        .try_to(Channel::PointToPoint, to.rank, to.tag)
                        .is_some_and(|to| comm.engine.try_send(to, std::slice::from_raw_parts(base, len)))
            })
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
        // SAFETY: the caller's promise.
        unsafe {
            match self.usual_receive(data, from, comm) {
                Some((comm, operation)) => receive_now(comm, operation, status),
                None => self.generally(comm, move |comm| comm.recv(data, from, status)),
            }
        }
    }

    /// `MPI_Irecv`.
    #[inline(always)]
    pub unsafe fn irecv(&self, data: Data, from: Address, comm: Handle<Comm>) -> Result<Handle<Request>> {
        // SAFETY: nothing here changes a table.
        if let Some((comm, receive)) = unsafe { self.usual_receive(data, from, comm) }
            && let Some(vacancy) = comm.engine.requests().vacancy()
        {
            return Ok(comm.engine.requests().fill(vacancy, contiguous(comm, receive), false));
        }
        self.generally(comm, move |comm| comm.add(comm.incoming(data, from)?, false))
    }

    /// `MPI_Sendrecv`.
    #[inline(always)]
    pub unsafe fn sendrecv(
        &self,
        (data, to): (Data, Address),
        (into, from): (Data, Address),
        comm: Handle<Comm>,
        status: Option<&mut Status>,
    ) -> Result<()> {
        // SAFETY: the caller's promise; sending changes no table.
        unsafe {
            match self.usual_receive(into, from, comm) {
                Some((owner, receive)) if self.send_from_host(data, to, comm) => {
                    receive_now(owner, receive, status)
                }
                _ => self.generally(comm, move |comm| comm.sendrecv((data, to), (Some(into), from), status)),
            }
        }
    }

    /// # Safety
    /// As for [`usual`](Self::usual).
    #[inline(always)]
    unsafe fn usual_receive(
        &self,
        data: Data,
        Address { rank, tag }: Address,
        comm: Handle<Comm>,
    ) -> Option<(&Rc<Comm>, Operation)> {
        // SAFETY: the caller's promise.
        let (comm, buffer) = unsafe { self.usual(data, comm) }?;
        if tag < 0 && !is_any_tag(tag) || self.checker.get().is_some() || self.types.devices.may_be_used() {
            return None;
        }
        let pattern = match comm.try_to(Channel::PointToPoint, rank, tag) {
            Some(envelope) => Envelope { source: rank, ..envelope },
            None if rank == ANY_SOURCE => comm.from(Channel::PointToPoint, ANY_SOURCE, tag),
            None => return None,
        };
        Some((comm, Operation::new(pattern, buffer, SendMode::Blocking)))
    }

    /// This calls nothing, so that its caller stays in registers.
    ///
    /// # Safety
    /// The table does not change while the communicator is in use.
    #[inline(always)]
    unsafe fn usual(&self, data: Data, comm: Handle<Comm>) -> Option<(&Rc<Comm>, Buffer)> {
        // SAFETY: the caller's promise, and nothing here changes a table.
        let (comm, datatype) = unsafe { (self.table.peek(comm)?, self.types.table.peek(data.datatype)?) };
        Some((comm, datatype.contiguous_buffer(data.base, data.count)?))
    }

    #[inline(never)]
    fn generally<T>(&self, comm: Handle<Comm>, call: impl FnOnce(&Rc<Comm>) -> Result<T>) -> Result<T> {
        call(&self.get(comm)?)
    }
}

/// The mark keeps the test out of the usual receive.
#[cold]
fn is_any_tag(tag: i32) -> bool {
    tag == ANY_TAG
}

#[inline(always)]
fn contiguous(comm: &Rc<Comm>, operation: Operation) -> PointToPoint {
    PointToPoint { operation, kind: Kind::Receive, owner: comm.clone(), layout: None }
}

#[inline(always)]
unsafe fn receive_now(comm: &Rc<Comm>, receive: Operation, status: Option<&mut Status>) -> Result<()> {
    // SAFETY: the caller's promise; `receive` stays here until it is complete.
    let is_quiet = comm.engine.recv_and_poll(unsafe { receive.start() });
    if !(is_quiet && receive.state() == State::Done) {
        return wait_for_message(comm, &receive, status);
    }
    Status::from(receive.outcome()).store(status);
    Ok(())
}

#[inline(never)]
fn wait_for_message(comm: &Rc<Comm>, receive: &Operation, status: Option<&mut Status>) -> Result<()> {
    let comm = comm.clone();
    comm.engine.wait_after_poll(
        || comm.has_ended(receive),
        || vec![comm.clone().awaited(Kind::Receive, receive.envelope())],
    );
    match receive.state() {
        State::Truncated => return Err(truncation(&*comm, receive.buffer().len, receive.outcome(), status)),
        State::Failed => return Err(failure(&*comm, receive, status)),
        _ => Status::from(receive.outcome()).store(status),
    }
    Ok(())
}
