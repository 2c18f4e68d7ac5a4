//! Sends and receives.
//!
//! Every `unsafe` call here has the standard's own condition: the memory that its [`Data`]
//! describes is valid, and the program leaves it alone, until the operation is complete.
#![allow(clippy::missing_safety_doc)]

mod arguments;
mod buffered;
mod exchange;
mod probe;
mod shortcut;

use std::rc::Rc;

use buffered::BufferedSend;
use ferry_core::pml::SendMode;
pub use probe::{Message, Messages};

use crate::comm::Comm;
use crate::datatype::Data;
use crate::engine::request::{PointToPoint, Request};
use crate::error::Result;
use crate::handle::Handle;
use crate::status::Status;

/// The other end of a message as a program names it, within a communicator.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    /// The destination or the source.
    pub rank: i32,
    /// The tag.
    pub tag: i32,
}

/// The four send modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Mode {
    Standard,
    Buffered,
    Synchronous,
    /// Sent as a standard send, which the standard allows.
    Ready,
}

impl Mode {
    #[inline]
    fn or(self, standard: SendMode) -> SendMode {
        if self == Self::Synchronous { SendMode::Synchronous } else { standard }
    }
}

impl Comm {
    /// `MPI_Send_init` and its like.
    pub unsafe fn send_init(self: &Rc<Self>, mode: Mode, data: Data, to: Address) -> Result<Handle<Request>> {
        self.add_send(mode, data, to, true)
    }

    /// `MPI_Recv_init`.
    pub unsafe fn recv_init(self: &Rc<Self>, data: Data, from: Address) -> Result<Handle<Request>> {
        self.add(self.incoming(data, from)?, true)
    }

    /// `MPI_Isend` and its like.
    #[inline(always)]
    pub unsafe fn isend(self: &Rc<Self>, mode: Mode, data: Data, to: Address) -> Result<Handle<Request>> {
        self.add_send(mode, data, to, false)
    }

    /// `MPI_Send` and its like.
    #[inline(always)]
    pub unsafe fn send(self: &Rc<Self>, mode: Mode, data: Data, to: Address) -> Result<()> {
        let send = self.outgoing(data, to, mode.or(SendMode::Blocking))?;
        // SAFETY: the caller's promise.
        unsafe {
            if mode == Mode::Buffered {
                self.copy_and_send(&send).map(drop)
            } else {
                self.carry_out(send, None)
            }
        }
    }

    #[inline]
    unsafe fn recv(self: &Rc<Self>, data: Data, from: Address, status: Option<&mut Status>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.carry_out(self.incoming(data, from)?, status) }
    }

    /// Starts a send or a receive, and waits for it.
    #[inline(always)]
    unsafe fn carry_out(&self, p2p: PointToPoint, status: Option<&mut Status>) -> Result<()> {
        if let Some(checker) = self.checker() {
            return self.engine.requests().run(checker.wrap(vec![p2p], false, true), status);
        }
        // SAFETY: the caller's promise; `p2p` stays here until it is complete.
        unsafe { p2p.start(self.engine) };
        self.wait_out(&p2p);
        p2p.report(status)
    }

    #[inline(never)]
    fn wait_out(&self, p2p: &PointToPoint) {
        self.engine.wait_on(|| self.has_ended(&p2p.operation), || vec![p2p.awaited()]);
    }

    #[inline(always)]
    fn add_send(
        self: &Rc<Self>,
        mode: Mode,
        data: Data,
        to: Address,
        persistent: bool,
    ) -> Result<Handle<Request>> {
        let send = self.outgoing(data, to, mode.or(SendMode::Nonblocking))?;
        match mode {
            Mode::Buffered => {
                self.engine.requests().launch(BufferedSend::new(self.clone(), send), persistent)
            }
            _ => self.add(send, persistent),
        }
    }

    /// Makes a request, and starts it unless it is persistent.
    #[inline(always)]
    fn add(&self, p2p: PointToPoint, persistent: bool) -> Result<Handle<Request>> {
        match self.checker() {
            Some(checker) => self.engine.requests().launch(checker.wrap(vec![p2p], false, false), persistent),
            None => self.engine.requests().add(p2p, persistent),
        }
    }
}
