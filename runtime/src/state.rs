//! Everything that the library knows.

use crate::attr::Attributes;
use crate::datatype::{Convertors, FortranKinds};
use crate::engine::Engine;
use crate::generalized::Unfinished;
use crate::handle::Table;
use crate::memory::Allocations;
use crate::p2p::Attachment;
use crate::request::Requests;
use crate::session::Tenancy;
use crate::task::Tasks;
use crate::waiting::Waiters;
use crate::{Comm, Datatype, Errhandler, Group, Message, Session};

/// The library's state. Each chapter of MPI adds its methods in its own module.
#[derive(Default)]
pub struct Runtime {
    pub(crate) engine: Engine,
    pub(crate) dynamic: crate::dynamic::Dynamic,
    pub(crate) allocations: Allocations,
    pub(crate) tasks: Tasks,
    pub(crate) tool: crate::tool::Tool,
    pub(crate) diagnosis: crate::diagnosis::Diagnosis,
    pub(crate) waiters: Waiters,
    pub(crate) requests: Requests,
    pub(crate) orphans: crate::request::Orphans,
    pub(crate) unfinished: Unfinished,
    pub(crate) sessions: Table<Session>,
    pub(crate) tenancy: Tenancy,
    pub(crate) groups: Table<Group>,
    pub(crate) comms: Table<Comm>,
    pub(crate) attributes: Attributes,
    pub(crate) datatypes: Table<Datatype>,
    pub(crate) collectives: crate::coll::Collectives,
    pub(crate) ops: Table<crate::Op>,
    pub(crate) convertors: Convertors,
    pub(crate) fortran_kinds: FortranKinds,
    pub(crate) recent_sections: crate::datatype::Recent,
    pub(crate) errhandlers: Table<Errhandler>,
    pub(crate) messages: Table<Message>,
    pub(crate) open_files: Table<crate::File>,
    pub(crate) files: crate::file::Files,
    pub(crate) windows: Table<crate::Win>,
    pub(crate) osc: crate::window::Providers,
    pub(crate) progress_thread: crate::progress_thread::ProgressThread,
    /// The process's buffer for buffered sends.
    pub(crate) attachment: Attachment,
}
