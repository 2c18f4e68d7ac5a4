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
pub(crate) use internal::InFlight;
pub use probe::Message;
pub(crate) use transmission::Transmission;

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
        let send = self.outgoing(data, to, mode.or(SendMode::Blocking))?;
        // SAFETY: the caller's promise; `send` stays here until it is complete.
        unsafe {
            if mode == Mode::Buffered {
                return self.send_buffered(&send);
            }
            send.start(self);
        }
        self.wait_until(|| !send.is_pending());
        Ok(())
    }

    /// `MPI_Recv`.
    #[inline(always)]
    pub unsafe fn recv(&self, data: Data, from: Address, status: Option<&mut Status>) -> Result<()> {
        let receive = self.incoming(data, from)?;
        // SAFETY: the caller's promise; `receive` stays here until it is complete.
        unsafe { receive.start(self) };
        self.wait_until(|| !receive.is_pending());
        receive.report(status)
    }

    /// `MPI_Isend` and its like.
    #[inline(always)]
    pub unsafe fn isend(&self, mode: Mode, data: Data, to: Address) -> Result<Handle<Request>> {
        let send = self.outgoing(data, to, mode.or(SendMode::Nonblocking))?;
        match mode {
            Mode::Buffered => self.ibsend(send, false),
            _ => self.add_transmission(send, false),
        }
    }

    /// `MPI_Irecv`.
    #[inline(always)]
    pub unsafe fn irecv(&self, data: Data, from: Address) -> Result<Handle<Request>> {
        self.add_transmission(self.incoming(data, from)?, false)
    }

    /// `MPI_Send_init` and its like.
    pub unsafe fn send_init(&self, mode: Mode, data: Data, to: Address) -> Result<Handle<Request>> {
        let send = self.outgoing(data, to, mode.or(SendMode::Nonblocking))?;
        match mode {
            Mode::Buffered => self.ibsend(send, true),
            _ => self.add_transmission(send, true),
        }
    }

    /// `MPI_Recv_init`.
    pub unsafe fn recv_init(&self, data: Data, from: Address) -> Result<Handle<Request>> {
        self.add_transmission(self.incoming(data, from)?, true)
    }
}
