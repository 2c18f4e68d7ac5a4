//! The Sessions model.
//!
//! All sessions share one engine with the world model. Once a session has started it, it runs until
//! the process exits, so later sessions start and end without waiting for any other process.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::rc::Rc;

use ferry_core::PeerId;

use crate::comm::MEMORY_KINDS;
use crate::error::bail;
use crate::p2p::Attachment;
use crate::{
    Errhandler, Error, ErrorClass, Group, Handle, HandlerKind, Info, Object, Request, Result, Runtime, Scope,
    ThreadLevel, is_finalized, is_initialized,
};

/// The process sets that every session has.
const PROCESS_SETS: [&str; 2] = ["mpi://WORLD", "mpi://SELF"];

/// One use of MPI, by one part of a program.
pub struct Session {
    pub(crate) errhandler: RefCell<Rc<Errhandler>>,
    pub(crate) attachment: Attachment,
    level: ThreadLevel,
}

/// What decides when the engine stops.
#[derive(Default)]
pub(crate) struct Tenancy {
    open: Cell<usize>,
    /// Whether the engine is to be stopped when the process exits.
    until_exit: Cell<bool>,
    exiting: Cell<bool>,
}

impl Object for Session {
    const KIND: u32 = 9;
    const NULL: u32 = 288;
    const CLASS: ErrorClass = ErrorClass::Session;
    const NOUN: &'static str = "session";
}

impl Session {
    /// `MPI_Session_get_info`.
    pub fn info(&self) -> Info {
        Info::from_iter([("thread_level", self.level.name()), MEMORY_KINDS])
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

    /// `MPI_Session_attach_buffer`.
    pub fn attach_buffer(&self, address: *mut u8, size: i64) -> Result<()> {
        self.attachment.attach(address, size)
    }

    /// `MPI_Session_detach_buffer`. Returns the buffer's address and size.
    pub fn detach_buffer(&self, runtime: &Runtime) -> (*mut u8, usize) {
        self.attachment.detach(runtime)
    }

    /// `MPI_Session_flush_buffer`.
    pub fn flush_buffer(&self, runtime: &Runtime) {
        runtime.block_on(self.attachment.flush());
    }

    /// `MPI_Session_iflush_buffer`.
    pub fn iflush_buffer(&self, runtime: &Runtime) -> Result<Handle<Request>> {
        self.attachment.iflush(runtime)
    }
}

impl Runtime {
    /// `MPI_Session_init`.
    pub fn session_init(
        &self,
        info: Handle<Info>,
        errhandler: Handle<Errhandler>,
    ) -> Result<Handle<Session>> {
        let errhandler = self.given_errhandler(HandlerKind::Session, errhandler)?;
        let info = Info::hints(info)?;
        let level = info.text("thread_level").map_or(Ok(ThreadLevel::Multiple), ThreadLevel::from_name)?;
        if !self.engine.is_running() {
            self.start_engine(true)?;
            self.keep_engine_until_exit();
        }
        let session = Session { errhandler: errhandler.into(), attachment: Attachment::default(), level };
        self.sessions.insert(Rc::new(session)).inspect(|_| self.tenancy.open.update(|open| open + 1))
    }

    /// `MPI_Session_finalize`.
    pub fn session_finalize(&self, handle: Handle<Session>) -> Result<()> {
        let session = self.session(handle)?;
        session.attachment.detach(self);
        self.block_on(
            self.finish_orphans(|comm| {
                comm.group().session.as_ref().is_some_and(|it| Rc::ptr_eq(it, &session))
            }),
        );
        self.sessions.remove(handle)?;
        self.tenancy.open.update(|open| open - 1);
        self.stop_engine_if_exiting()
    }

    /// The session that `handle` names.
    pub fn session(&self, handle: Handle<Session>) -> Result<Rc<Session>> {
        self.sessions.get(handle)
    }

    /// `MPI_Group_from_session_pset`.
    pub fn group_from_session(&self, handle: Handle<Session>, set: &[u8]) -> Result<Handle<Group>> {
        let (session, mut group) = (self.session(handle)?, self.process_set(set)?);
        group.session = Some(session);
        self.add_group(Rc::new(group))
    }

    /// `MPI_Session_get_pset_info`.
    pub fn process_set_info(&self, handle: Handle<Session>, set: &[u8]) -> Result<Info> {
        self.session(handle)?;
        Ok(Info::from_iter([("mpi_size", self.process_set(set)?.size().to_string())]))
    }

    /// `MPI_Session_set_errhandler`.
    pub fn session_set_errhandler(&self, handle: Handle<Session>, handler: Handle<Errhandler>) -> Result<()> {
        self.session(handle)?.errhandler.replace(self.errhandler_for(HandlerKind::Session, handler)?);
        Ok(())
    }

    /// `MPI_Session_get_errhandler`.
    pub fn session_get_errhandler(&self, handle: Handle<Session>) -> Result<Handle<Errhandler>> {
        self.share_errhandler(&self.session(handle)?.errhandler.borrow())
    }

    /// `MPI_Session_call_errhandler`.
    pub fn session_call_errhandler(&self, handle: Handle<Session>, code: i32) -> Result<()> {
        self.session(handle)?;
        let error = Error::from_code(code, "the program raised an error");
        self.raise(Scope::Session(handle), "MPI_Session_call_errhandler", error);
        Ok(())
    }

    /// The members of the process set called `name`, in any letter case.
    pub(crate) fn process_set(&self, name: &[u8]) -> Result<Group> {
        let job = self.engine.job()?;
        match PROCESS_SETS.map(|set| set.as_bytes().eq_ignore_ascii_case(name)) {
            [true, _] => Ok(Group::range(PeerId(0), job.size())),
            [_, true] => Ok(Group::range(PeerId(job.name().rank), 1)),
            _ => bail!(
                Arg,
                "there is no process set \"{}\", only {}",
                name.escape_ascii(),
                PROCESS_SETS.join(" and ")
            ),
        }
    }

    /// Whether the engine is needed after `MPI_Finalize`, as far as this process knows.
    pub(crate) fn sessions_need_engine(&self) -> bool {
        self.tenancy.open.get() != 0 || self.tenancy.until_exit.get()
    }

    /// Puts off stopping the engine, which every process of the job must do together.
    pub(crate) fn keep_engine_until_exit(&self) {
        unsafe extern "C" {
            fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
        }
        if !self.tenancy.until_exit.replace(true) {
            // SAFETY: the handler takes the argument as a number.
            unsafe { on_exit(at_exit, std::ptr::without_provenance_mut(std::process::id() as usize)) };
        }
    }

    /// A later exit handler may still end a session or the world model, so each of those asks again.
    pub(crate) fn stop_engine_if_exiting(&self) -> Result<()> {
        let in_use = self.tenancy.open.get() != 0 || (is_initialized() && !is_finalized());
        if in_use || !self.tenancy.exiting.get() || !self.engine.is_running() {
            return Ok(());
        }
        self.farewell(Rc::new(self.process_set(PROCESS_SETS[0].as_bytes())?), false)?;
        self.stop_engine()
    }
}

extern "C" fn at_exit(status: c_int, process: *mut c_void) {
    // A process that fails waits for nobody, and a forked child is no part of the job.
    if status == 0 && process.addr() == std::process::id() as usize {
        crate::hand_over();
        // This thread's locals have been destroyed by now, and a transport may need its own.
        match std::thread::Builder::new().spawn(shut_down) {
            Ok(thread) => drop(thread.join()),
            Err(_) => shut_down(),
        }
    }
}

fn shut_down() {
    crate::enter(|runtime| {
        runtime.tenancy.exiting.set(true);
        if let Err(error) = runtime.stop_engine_if_exiting() {
            runtime.engine.abort(1, &format!("shutting down at exit: {error}"));
        }
    });
}
