//! Probes, and the receives of messages that a matched probe took.

use std::rc::Rc;

use ferry_core::pml::Found;

use super::Address;
use super::arguments::pattern;
use crate::comm::{Comm, Comms, Label, Role};
use crate::constants::{self, ANY_TAG, PROC_NULL};
use crate::datatype::Data;
use crate::engine::request::{Owner, PointToPoint, Request};
use crate::error::{ErrorClass, Result};
use crate::handle::{Handle, Object, Table};
use crate::status::Status;

/// A message that a matched probe has taken out of matching.
pub struct Message {
    comm: Rc<Comm>,
    claim: u64,
}

/// The messages that the program holds handles to.
pub struct Messages {
    comms: &'static Comms,
    table: Table<Message>,
}

impl Object for Message {
    const KIND: u32 = 6;
    const NULL: usize = constants::MESSAGE_NULL;
    const CLASS: ErrorClass = ErrorClass::Arg;
    const NOUN: &'static str = "message";
}

impl Message {
    /// `MPI_MESSAGE_NO_PROC`.
    pub const NO_PROC: Handle<Self> = Handle::from_raw(constants::MESSAGE_NO_PROC);
}

impl Comm {
    /// `MPI_Probe` if `blocking`, or else `MPI_Iprobe`. Says whether there is a message.
    #[inline(always)]
    pub fn probe(
        self: &Rc<Self>,
        from: Address,
        blocking: bool,
        status: Option<&mut Status>,
    ) -> Result<bool> {
        Ok(self.look(from, blocking, false, status)?.is_some())
    }

    #[inline(always)]
    fn look(
        self: &Rc<Self>,
        from: Address,
        blocking: bool,
        claim: bool,
        status: Option<&mut Status>,
    ) -> Result<Option<Found>> {
        let Some(pattern) = pattern(self, from)? else {
            Status::FROM_NOBODY.store(status);
            return Ok(Some(Found::default()));
        };
        let attempt = || self.engine.pml().probe(&pattern, claim);
        let label = || Label { comm: self.clone(), role: Role::Probe(from.rank, from.tag), site: None };
        let once_more = || {
            self.engine.progress();
            attempt()
        };
        let mut found = if blocking { attempt().or_else(once_more) } else { self.engine.test_once(attempt) };
        if found.is_none() {
            let mut hope = self.check_sender(&pattern);
            if blocking {
                self.engine.wait_on(
                    #[inline(always)]
                    || {
                        found = attempt();
                        if found.is_none() {
                            hope = self.check_sender(&pattern);
                        }
                        found.is_some() || hope.is_err()
                    },
                    || vec![label().awaited()],
                );
            }
            found.map_or(hope, |_| Ok(()))?;
        }
        if let Some((found, checker)) = found.as_mut().zip(self.checker()) {
            found.outcome.len -= checker.header_len();
        }
        Ok(found.inspect(|found| Status::from(found.outcome).store(status)))
    }
}

impl Messages {
    pub(crate) fn new(comms: &'static Comms) -> Self {
        Self { comms, table: Table::default() }
    }

    /// `MPI_Mprobe` if `blocking`, or else `MPI_Improbe`.
    pub fn probe(
        &self,
        comm: &Rc<Comm>,
        from: Address,
        blocking: bool,
        status: Option<&mut Status>,
    ) -> Result<Option<Handle<Message>>> {
        let hold = |found: Found| match from.rank {
            PROC_NULL => Ok(Message::NO_PROC),
            _ => self.table.insert(Rc::new(Message { comm: comm.clone(), claim: found.claim })),
        };
        comm.look(from, blocking, true, status)?.map(hold).transpose()
    }

    /// `MPI_Mrecv`. `message` becomes null once the arguments are found good.
    pub unsafe fn recv(
        &self,
        data: Data,
        message: &mut Handle<Message>,
        status: Option<&mut Status>,
    ) -> Result<()> {
        let receive = self.take(data, message)?;
        // SAFETY: the caller's promise.
        unsafe { receive.comm().carry_out(receive, status) }
    }

    /// `MPI_Imrecv`.
    pub unsafe fn irecv(&self, data: Data, message: &mut Handle<Message>) -> Result<Handle<Request>> {
        let receive = self.take(data, message)?;
        receive.comm().add(receive, false)
    }

    fn take(&self, data: Data, handle: &mut Handle<Message>) -> Result<PointToPoint> {
        let receive = if *handle == Message::NO_PROC {
            self.comms.get(Comm::SELF)?.incoming(data, Address { rank: PROC_NULL, tag: ANY_TAG })?
        } else {
            let Message { comm, claim } = &*self.table.get(*handle)?;
            let receive = comm.incoming_claimed(data, *claim).map_err(|error| comm.blame(error))?;
            self.table.remove(*handle)?;
            receive
        };
        *handle = Handle::NULL;
        Ok(receive)
    }
}
