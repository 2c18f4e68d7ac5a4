//! A send and a receive as one operation.

use std::rc::Rc;

use ferry_control::note::Awaited;
use ferry_core::pml::{Operation, SendMode, State};

use super::Address;
use crate::comm::Comm;
use crate::datatype::Data;
use crate::engine::request::{Activity, PointToPoint, Request};
use crate::engine::task::Waker;
use crate::engine::{Engine, InFlight, packed_copy};
use crate::error::Result;
use crate::handle::Handle;
use crate::status::Status;

/// A shorter message leaves first. A longer one is cut to suit an exchange if the messaging layer already has the receive.
const LEAST_AFTER_RECEIVE: usize = 32 << 10;

struct Exchange {
    engine: &'static Engine,
    receive: PointToPoint,
    send: PointToPoint,
    /// What is sent in place of `send`, whose buffer the receive overwrites.
    copy: Option<InFlight>,
}

impl Comm {
    /// `MPI_Sendrecv`, or with no `into`, `MPI_Sendrecv_replace`.
    pub unsafe fn sendrecv(
        self: &Rc<Self>,
        send: (Data, Address),
        receive: (Option<Data>, Address),
        status: Option<&mut Status>,
    ) -> Result<()> {
        let (mut exchange, replaces) = (self.prepare_exchange(send, receive)?, receive.0.is_none());
        if let Some(checker) = self.checker() {
            return self
                .engine
                .requests()
                .run(checker.wrap(vec![exchange.receive, exchange.send], replaces, true), status);
        }
        // SAFETY: the caller's promise; `exchange` stays here until it is complete.
        unsafe {
            exchange.send_copy_if(replaces)?;
            exchange.begin();
        }
        let is_over = || self.has_ended(&exchange.receive.operation) && exchange.is_complete();
        self.engine.wait_on(is_over, || exchange.awaited().into_iter().collect());
        exchange.result(status)
    }

    /// `MPI_Isendrecv`, or with no `into`, `MPI_Isendrecv_replace`.
    pub unsafe fn isendrecv(
        self: &Rc<Self>,
        send: (Data, Address),
        receive: (Option<Data>, Address),
    ) -> Result<Handle<Request>> {
        let (mut exchange, replaces) = (self.prepare_exchange(send, receive)?, receive.0.is_none());
        if let Some(checker) = self.checker() {
            return self
                .engine
                .requests()
                .launch(checker.wrap(vec![exchange.receive, exchange.send], replaces, false), false);
        }
        // SAFETY: the caller's promise.
        unsafe { exchange.send_copy_if(replaces) }?;
        let exchange = Rc::new(exchange);
        let request = self.engine.requests().add_activity(exchange.clone())?;
        // SAFETY: the caller's promise; the request keeps `exchange` alive.
        unsafe { exchange.begin() };
        Ok(request)
    }

    #[inline]
    fn prepare_exchange(
        self: &Rc<Self>,
        (data, to): (Data, Address),
        (into, from): (Option<Data>, Address),
    ) -> Result<Exchange> {
        let (send, receive) =
            (self.outgoing(data, to, SendMode::Blocking)?, self.incoming(into.unwrap_or(data), from)?);
        Ok(Exchange { engine: self.engine, receive, send, copy: None })
    }
}

impl Exchange {
    /// # Safety
    /// The send's buffer is readable.
    #[inline]
    unsafe fn send_copy_if(&mut self, replaces: bool) -> Result<()> {
        if let Some((envelope, buffer)) = self.send.message().filter(|_| replaces) {
            // SAFETY: the caller's promise.
            self.copy = Some(self.engine.send_bytes(envelope, unsafe { packed_copy(buffer) }?));
        }
        Ok(())
    }

    #[inline]
    fn result(&self, status: Option<&mut Status>) -> Result<()> {
        self.receive.report(status)?;
        match self.outgoing().state() {
            State::Failed => Err(self.send.owner.failure(self.send.operation.envelope())),
            State::Pending => Ok(()),
            _ => self.send.report(None),
        }
    }

    /// What is sent.
    fn outgoing(&self) -> &Operation {
        self.copy.as_ref().map_or(&self.send.operation, InFlight::operation)
    }

    /// # Safety
    /// As for [`PointToPoint::start`].
    #[inline]
    unsafe fn begin(&self) {
        let is_long = self.send.operation.buffer().len >= LEAST_AFTER_RECEIVE;
        // SAFETY: the caller's promise.
        unsafe {
            if is_long {
                self.receive.start(self.engine);
            }
            if self.copy.is_none() {
                self.send.start(self.engine);
            }
            if !is_long {
                self.receive.start(self.engine);
            }
        }
    }
}

impl Activity for Exchange {
    fn is_complete(&self) -> bool {
        !(self.receive.is_pending() || self.outgoing().is_pending())
    }

    fn register(&self, waker: Waker) {
        waker.watch(if self.receive.is_pending() { &self.receive.operation } else { self.outgoing() });
    }

    fn traffic(&self) -> Option<&PointToPoint> {
        Some(&self.receive)
    }

    fn report(&self, status: &mut Status) -> Result<()> {
        self.result(Some(status))
    }

    fn awaited(&self) -> Option<Awaited> {
        Some(if self.receive.is_pending() { &self.receive } else { &self.send }.awaited())
    }

    /// The status tells only of the receive, so the send is withdrawn only if that was.
    fn cancel(&self) -> Result<()> {
        self.receive.cancel(self.engine);
        if self.receive.operation.state() == State::Cancelled {
            self.engine.pml().cancel(self.outgoing());
        }
        Ok(())
    }
}
