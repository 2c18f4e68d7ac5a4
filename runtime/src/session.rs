//! The Sessions model.

use std::cell::Cell;
use std::rc::Rc;

use crate::attachment::Attachment;
use crate::constants;
use crate::engine::Engine;
use crate::errhandler::{Errhandler, HandlerSlot};
use crate::error::{ErrorClass, Result, bail};
use crate::handle::{Object, Table};
use crate::info::{Info, MEMORY_KINDS};
use crate::state::ThreadLevel;

/// The process sets that every session has.
pub(crate) const PROCESS_SETS: [&str; 2] = ["mpi://WORLD", "mpi://SELF"];

/// One use of MPI, by one part of a program.
pub struct Session {
    pub(crate) engine: &'static Engine,
    pub(crate) errhandler: HandlerSlot,
    /// Its buffer for buffered sends.
    pub attachment: Attachment,
    level: ThreadLevel,
    pub(crate) memory_kinds: String,
}

/// The sessions that are open, which decide when the engine stops.
#[derive(Default)]
pub struct Sessions {
    /// The handles.
    pub table: Table<Session>,
    /// Whether the engine is to be stopped when the process exits.
    pub(crate) until_exit: Cell<bool>,
}

impl Object for Session {
    const KIND: u32 = 9;
    const NULL: usize = constants::SESSION_NULL;
    const CLASS: ErrorClass = ErrorClass::Session;
    const NOUN: &'static str = "session";
}

impl Session {
    pub(crate) fn new(
        engine: &'static Engine,
        level: ThreadLevel,
        errhandler: Rc<Errhandler>,
        memory_kinds: String,
    ) -> Self {
        let (errhandler, attachment) = (HandlerSlot::new(errhandler), Attachment::new(engine));
        Self { engine, errhandler, attachment, level, memory_kinds }
    }

    /// `MPI_Session_get_info`.
    pub fn info(&self) -> Info {
        Info::from_iter([("thread_level", self.level.name()), (MEMORY_KINDS, &self.memory_kinds)])
    }

    /// `MPI_Session_get_num_psets`.
    pub fn set_count(&self) -> i32 {
        PROCESS_SETS.len() as i32
    }

    /// `MPI_Session_get_nth_pset`.
    pub fn set_name(&self, n: i32) -> Result<&'static str> {
        match PROCESS_SETS.get(n as usize) {
            Some(name) => Ok(name),
            None => bail!(Arg, "there is no process set number {n}: the session has {}", PROCESS_SETS.len()),
        }
    }
}

impl Sessions {
    pub(crate) fn any_open(&self) -> bool {
        !self.table.handles().is_empty()
    }

    /// Whether the engine is needed after `MPI_Finalize`, as far as this process knows.
    pub(crate) fn need_engine(&self) -> bool {
        self.any_open() || self.until_exit.get()
    }
}
