//! Probes, and the receives of messages that a matched probe took.

use std::rc::Rc;

use ferry_core::pml::Found;

use super::transmission::pattern;
use super::{Address, Data, Transmission};
use crate::diagnosis::{Checker, Label, Role};
use crate::task::polling;
use crate::{ANY_TAG, Comm, ErrorClass, Handle, Object, PROC_NULL, Request, Result, Runtime, Status};

/// A message that a matched probe has taken out of matching.
pub struct Message {
    comm: Rc<Comm>,
    claim: u64,
}

impl Object for Message {
    const KIND: u32 = 6;
    const NULL: u32 = 296;
    const CLASS: ErrorClass = ErrorClass::Arg;
    const NOUN: &'static str = "message";
}

impl Message {
    /// `MPI_MESSAGE_NO_PROC`.
    pub const NO_PROC: Handle<Self> = Handle::from_raw(297);
}

impl Runtime {
    /// `MPI_Probe` if `blocking`, or else `MPI_Iprobe`. Says whether there is a message.
    pub fn probe(&self, from: Address, blocking: bool, status: Option<&mut Status>) -> Result<bool> {
        let comm = self.comm(from.comm)?;
        Ok(self.look(&comm, from, blocking, false, status)?.is_some())
    }

    /// `MPI_Mprobe` if `blocking`, or else `MPI_Improbe`.
    pub fn mprobe(
        &self,
        from: Address,
        blocking: bool,
        status: Option<&mut Status>,
    ) -> Result<Option<Handle<Message>>> {
        let comm = self.comm(from.comm)?;
        let found = self.look(&comm, from, blocking, true, status)?;
        let hold = |found: Found| match from.rank {
            PROC_NULL => Ok(Message::NO_PROC),
            _ => self.messages.insert(Rc::new(Message { comm, claim: found.claim })),
        };
        found.map(hold).transpose()
    }

    /// `MPI_Mrecv`. `message` becomes null once the arguments are found good.
    pub unsafe fn mrecv(
        &self,
        data: Data,
        message: &mut Handle<Message>,
        status: Option<&mut Status>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.carry_out(self.take_message(data, message)?, status) }
    }

    /// `MPI_Imrecv`.
    pub unsafe fn imrecv(&self, data: Data, message: &mut Handle<Message>) -> Result<Handle<Request>> {
        self.add_transmission(self.take_message(data, message)?, false)
    }

    fn look(
        &self,
        comm: &Rc<Comm>,
        from: Address,
        blocking: bool,
        claim: bool,
        status: Option<&mut Status>,
    ) -> Result<Option<Found>> {
        let Some(pattern) = pattern(comm, from)? else {
            Status::FROM_NOBODY.store(status);
            return Ok(Some(Found::default()));
        };
        let attempt = || self.engine.pml().probe(&pattern, claim);
        let label = || Label { comm: comm.clone(), role: Role::Probe(from.rank, from.tag), site: None };
        let mut found = match blocking {
            true => Some(self.block_for(polling(attempt), || vec![label().awaited(self)])),
            false => self.test_once(attempt),
        };
        if let Some(found) = found.as_mut().filter(|_| self.checker(comm).is_some()) {
            found.outcome.len -= Checker::HEADER_LEN;
        }
        Ok(found.inspect(|found| Status::from(found.outcome).store(status)))
    }

    fn take_message(&self, data: Data, handle: &mut Handle<Message>) -> Result<Transmission> {
        let receive = if *handle == Message::NO_PROC {
            self.incoming(data, Address { rank: PROC_NULL, tag: ANY_TAG, comm: Comm::SELF })?
        } else {
            let message = self.messages.get(*handle)?;
            let receive = self.incoming_claimed(data, message.comm.clone(), message.claim);
            let receive = receive.map_err(|error| message.comm.blame(error))?;
            self.messages.remove(*handle)?;
            receive
        };
        *handle = Handle::NULL;
        Ok(receive)
    }
}
