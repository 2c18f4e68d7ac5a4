//! A send and a receive as one operation.

use std::rc::Rc;

use ferry_core::pml::{Operation, SendMode, State};

use super::internal::packed_copy;
use super::{Address, Data, InFlight, Transmission};
use crate::diagnosis::Awaited;
use crate::request::Activity;
use crate::task::Waker;
use crate::{Handle, Request, Result, Runtime, Status};

struct Exchange {
    receive: Transmission,
    send: Transmission,
    /// What is sent in place of `send`, whose buffer the receive overwrites.
    copy: Option<InFlight>,
}

impl Runtime {
    /// `MPI_Sendrecv`, or with no `into`, `MPI_Sendrecv_replace`.
    pub unsafe fn sendrecv(
        &self,
        send: (Data, Address),
        receive: (Option<Data>, Address),
        status: Option<&mut Status>,
    ) -> Result<()> {
        let (mut exchange, replaces) = (self.prepare_exchange(send, receive)?, receive.0.is_none());
        // SAFETY: the caller's promise; `exchange` stays here until it is complete.
        unsafe {
            if let Some(checker) = self.checker(&exchange.send.comm) {
                return checker.run(self, vec![exchange.receive, exchange.send], replaces, status);
            }
            exchange.send_copy_if(self, replaces)?;
            exchange.begin(self);
        }
        self.wait_on(|| exchange.is_complete(self), || exchange.awaited(self).into_iter().collect());
        exchange.receive.report(status)
    }

    /// `MPI_Isendrecv`, or with no `into`, `MPI_Isendrecv_replace`.
    pub unsafe fn isendrecv(
        &self,
        send: (Data, Address),
        receive: (Option<Data>, Address),
    ) -> Result<Handle<Request>> {
        let (mut exchange, replaces) = (self.prepare_exchange(send, receive)?, receive.0.is_none());
        if let Some(checker) = self.checker(&exchange.send.comm) {
            return checker.request(self, vec![exchange.receive, exchange.send], replaces, false);
        }
        // SAFETY: the caller's promise.
        unsafe { exchange.send_copy_if(self, replaces) }?;
        let exchange = Rc::new(exchange);
        let request = self.add_activity(exchange.clone())?;
        // SAFETY: the caller's promise; the request keeps `exchange` alive.
        unsafe { exchange.begin(self) };
        Ok(request)
    }

    #[inline]
    fn prepare_exchange(
        &self,
        (data, to): (Data, Address),
        (into, from): (Option<Data>, Address),
    ) -> Result<Exchange> {
        let (send, receive) =
            (self.outgoing(data, to, SendMode::Blocking)?, self.incoming(into.unwrap_or(data), from)?);
        Ok(Exchange { receive, send, copy: None })
    }
}

impl Exchange {
    /// # Safety
    /// The send's buffer is readable.
    #[inline]
    unsafe fn send_copy_if(&mut self, runtime: &Runtime, replaces: bool) -> Result<()> {
        if let Some((envelope, buffer)) = self.send.message().filter(|_| replaces) {
            // SAFETY: the caller's promise.
            self.copy = Some(runtime.send_bytes(envelope, unsafe { packed_copy(buffer) }?));
        }
        Ok(())
    }

    /// What is sent.
    fn outgoing(&self) -> &Operation {
        self.copy.as_ref().map_or(self.send.operation(), InFlight::operation)
    }

    /// # Safety
    /// As for [`Transmission::start`].
    #[inline]
    unsafe fn begin(&self, runtime: &Runtime) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.copy.is_none() {
                self.send.start(runtime);
            }
            self.receive.start(runtime);
        }
    }
}

impl Activity for Exchange {
    fn is_complete(&self, _: &Runtime) -> bool {
        !(self.receive.is_pending() || self.outgoing().is_pending())
    }

    fn register(&self, waker: Waker) {
        waker.watch(if self.receive.is_pending() { self.receive.operation() } else { self.outgoing() });
    }

    fn traffic(&self) -> Option<&Transmission> {
        Some(&self.receive)
    }

    fn report(&self, _: &Runtime, status: &mut Status) -> Result<()> {
        self.receive.report(Some(status))
    }

    fn awaited(&self, runtime: &Runtime) -> Option<Awaited> {
        Some(if self.receive.is_pending() { &self.receive } else { &self.send }.label().awaited(runtime))
    }

    /// The status tells only of the receive, so the send is withdrawn only if that was.
    fn cancel(&self, runtime: &Runtime) -> Result<()> {
        self.receive.cancel(runtime);
        if self.receive.operation().state() == State::Cancelled {
            runtime.engine.pml().cancel(self.outgoing());
        }
        Ok(())
    }
}
