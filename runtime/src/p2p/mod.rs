//! Sends and receives.
//!
//! Every `unsafe` call here has the standard's own condition: the memory that its [`Data`]
//! describes is valid, and the program leaves it alone, until the operation is complete.
#![allow(clippy::missing_safety_doc)]

mod buffered;
mod exchange;
mod internal;
mod probe;
mod transmission;

use ferry_core::pml::SendMode;

pub(crate) use buffered::Attachment;
pub(crate) use internal::{InFlight, packed_copy};
pub use probe::Message;
use transmission::Kind;
pub(crate) use transmission::{CLAIMED, Transmission};

use crate::{Comm, Datatype, Handle, Request, Result, Runtime, Status};

/// A buffer as a program describes it.
#[derive(Clone, Copy, Debug)]
pub struct Data {
    /// Its address.
    pub base: *mut u8,
    /// The number of elements.
    pub count: i64,
    /// Their type.
    pub datatype: Handle<Datatype>,
}

/// The other end of a message as a program names it.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    /// The destination or the source.
    pub rank: i32,
    /// The tag.
    pub tag: i32,
    /// The communicator.
    pub comm: Handle<Comm>,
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

impl Runtime {
    /// `MPI_Send` and its like.
    #[inline(always)]
    pub unsafe fn send(&self, mode: Mode, data: Data, to: Address) -> Result<()> {
        if mode != Mode::Buffered
            && let Some(send) = self.usual(Kind::Send, data, to, mode.or(SendMode::Blocking))
        {
            // SAFETY: the caller's promise; `send` stays here until it is complete.
            unsafe { send.start(self) };
            if send.is_pending() {
                self.wait_out(&send);
            }
            let (_comm, _datatype) = send.into_owners();
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.send_any(mode, data, to) }
    }

    /// `MPI_Recv`.
    #[inline(always)]
    pub unsafe fn recv(&self, data: Data, from: Address, status: Option<&mut Status>) -> Result<()> {
        let Some(receive) = self.usual(Kind::Receive, data, from, SendMode::Blocking) else {
            // SAFETY: the caller's promise.
            return unsafe { self.recv_any(data, from, status) };
        };
        // SAFETY: the caller's promise; `receive` stays here until it is complete.
        unsafe { receive.start(self) };
        self.wait_on(|| !receive.is_pending(), || vec![receive.label().awaited(self)]);
        let result = receive.report(status);
        let (_comm, _datatype) = receive.into_owners();
        result
    }

    /// `MPI_Isend` and its like.
    #[inline(always)]
    pub unsafe fn isend(&self, mode: Mode, data: Data, to: Address) -> Result<Handle<Request>> {
        if mode != Mode::Buffered
            && let Some(vacancy) = self.vacancy()
            && let Some(send) = self.usual(Kind::Send, data, to, mode.or(SendMode::Nonblocking))
        {
            return Ok(self.fill_request(vacancy, send, false));
        }
        self.add_send(mode, data, to, false)
    }

    /// `MPI_Irecv`.
    #[inline(always)]
    pub unsafe fn irecv(&self, data: Data, from: Address) -> Result<Handle<Request>> {
        if let Some(vacancy) = self.vacancy()
            && let Some(receive) = self.usual(Kind::Receive, data, from, SendMode::Blocking)
        {
            return Ok(self.fill_request(vacancy, receive, false));
        }
        self.add_receive(data, from, false)
    }

    /// `MPI_Send_init` and its like.
    pub unsafe fn send_init(&self, mode: Mode, data: Data, to: Address) -> Result<Handle<Request>> {
        self.add_send(mode, data, to, true)
    }

    /// `MPI_Recv_init`.
    pub unsafe fn recv_init(&self, data: Data, from: Address) -> Result<Handle<Request>> {
        self.add_receive(data, from, true)
    }

    #[inline(never)]
    unsafe fn send_any(&self, mode: Mode, data: Data, to: Address) -> Result<()> {
        let send = self.outgoing(data, to, mode.or(SendMode::Blocking))?;
        // SAFETY: the caller's promise.
        unsafe {
            if mode == Mode::Buffered {
                return self.send_buffered(&send);
            }
            self.carry_out(send, None)
        }
    }

    #[inline(never)]
    unsafe fn recv_any(&self, data: Data, from: Address, status: Option<&mut Status>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.carry_out(self.incoming(data, from)?, status) }
    }

    /// Starts a send or a receive, and waits for it.
    #[inline(always)]
    unsafe fn carry_out(&self, transmission: Transmission, status: Option<&mut Status>) -> Result<()> {
        // SAFETY: the caller's promise; `transmission` stays here until it is complete.
        unsafe {
            if let Some(checker) = self.checker(&transmission.comm) {
                return checker.run(self, vec![transmission], false, status);
            }
            transmission.start(self);
        }
        self.wait_out(&transmission);
        transmission.report(status)
    }

    #[inline(never)]
    fn wait_out(&self, transmission: &Transmission) {
        self.wait_on(|| !transmission.is_pending(), || vec![transmission.label().awaited(self)]);
    }

    #[inline(never)]
    fn add_send(&self, mode: Mode, data: Data, to: Address, persistent: bool) -> Result<Handle<Request>> {
        let send = self.outgoing(data, to, mode.or(SendMode::Nonblocking))?;
        match mode {
            Mode::Buffered => self.ibsend(send, persistent),
            _ => self.add_transmission(send, persistent),
        }
    }

    #[inline(never)]
    fn add_receive(&self, data: Data, from: Address, persistent: bool) -> Result<Handle<Request>> {
        self.add_transmission(self.incoming(data, from)?, persistent)
    }
}
