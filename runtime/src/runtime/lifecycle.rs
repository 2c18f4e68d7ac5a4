//! Start-up and shutdown, of the world model and of sessions.
//!
//! All sessions share one engine with the world model. Once a session has started it, it runs until
//! the process exits, so later sessions start and end without waiting for any other process.

use std::ffi::{c_int, c_void};
use std::rc::Rc;

use ferry_core::PeerId;

use super::{Runtime, enter};
use crate::comm::{Comm, Team};
use crate::diagnosis::Diagnosis;
use crate::engine::hand_over;
use crate::errhandler::{Errhandler, HandlerKind};
use crate::error::{Result, bail};
use crate::group::Group;
use crate::handle::Handle;
use crate::info::{Info, MEMORY_KINDS};
use crate::params::general_params;
use crate::session::Session;
use crate::state::{ThreadLevel, is_finalized, is_initialized, not_running, set_finalized, set_initialized};

impl Runtime {
    /// `MPI_Init_thread`. Every level is provided as asked.
    pub fn init(&self, level: ThreadLevel) -> Result<ThreadLevel> {
        if is_initialized() {
            bail!(Other, "MPI_Init may be called only once, and it has been");
        }
        self.start(false)?;
        self.engine.await_peers();
        self.comms.define_world(self.dynamic.initial_errhandler(&self.errhandlers)?)?;
        Info::note_in_environment("thread_level", level.name())?;
        set_initialized(level);
        Ok(level)
    }

    /// `MPI_Finalize`.
    pub fn finalize(&self) -> Result<()> {
        let (world, comms) = (self.comms.get(Comm::WORLD)?, &self.comms.table);
        self.attributes.delete_all(comms, Comm::SELF)?;
        self.attributes.delete_all(comms, Comm::WORLD)?;
        // Past this point every receive has completed, so no peer needs this process any more.
        let sessions_remain = self.final_barrier(world.group().clone(), self.sessions.need_engine())?;
        comms.define(Comm::WORLD, None);
        comms.define(Comm::SELF, None);
        if sessions_remain {
            // Those with other jobs are left.
            self.comms.finish_orphans(|comm| comm.group().session.is_none() && comm.spans_jobs());
            self.keep_engine_until_exit();
        } else {
            self.stop()?;
        }
        set_finalized();
        self.stop_if_exiting()
    }

    /// Ends the job.
    pub fn abort(&self, code: i32) -> ! {
        self.abort_members(Comm::WORLD, code)
    }

    /// `MPI_Abort`. It ends the job, unless that tolerates failures and `comm` is `MPI_COMM_SELF`.
    pub fn abort_members(&self, comm: Handle<Comm>, code: i32) -> ! {
        let (status, cause) =
            (ferry_control::exit_status(code).into(), format!("MPI_Abort was called with code {code}"));
        if comm == Comm::SELF {
            self.engine.fail_alone(status, &cause)
        } else {
            self.engine.abort(status, &cause)
        }
    }

    /// `MPI_Session_init`.
    pub fn session_init(&self, info: &Info, errhandler: Handle<Errhandler>) -> Result<Handle<Session>> {
        let errhandler = self.errhandlers.given(HandlerKind::Session, errhandler)?;
        let level = info.text("thread_level").map_or(Ok(ThreadLevel::Multiple), ThreadLevel::from_name)?;
        if !self.engine.is_running() {
            self.start(true)?;
            self.keep_engine_until_exit();
        }
        let kinds = self.types.devices.kinds(info.text(MEMORY_KINDS));
        self.sessions.table.insert(Rc::new(Session::new(self.engine, level, errhandler, kinds)))
    }

    /// `MPI_Session_finalize`.
    pub fn session_finalize(&self, handle: Handle<Session>) -> Result<()> {
        let session = self.sessions.table.get(handle)?;
        session.attachment.detach();
        self.comms
            .finish_orphans(|comm| comm.group().session.as_ref().is_some_and(|it| Rc::ptr_eq(it, &session)));
        self.sessions.table.remove(handle)?;
        self.stop_if_exiting()
    }

    /// Joins the job and opens the components, unless that is done. See `Engine::start` for `alone`.
    fn start(&self, alone: bool) -> Result<()> {
        if self.engine.is_running() {
            return Ok(());
        }
        let (mca, job) = (self.engine.open(&self.tool.written.borrow())?, self.engine.job()?);
        self.types.open(&mca)?;
        self.attributes.open(&mca)?;
        Info::note_in_environment("maxprocs", job.size())?;
        self.collectives.open(&mca)?;
        self.engine.start(mca, &general_params(), alone)?;
        self.tool.tap_new_engine();
        let install = || Diagnosis::install(&**job, self.comms, self.collectives, self.sessions);
        self.diagnosis.get_or_init(install).attach();
        self.dynamic.start(&self.errhandlers)
    }

    /// Closes the components once all that was sent has left. No peer may still need an answer.
    fn stop(&self) -> Result<()> {
        self.dynamic.disconnect_all()?;
        self.engine.stop_progress_thread();
        self.files.stop();
        self.engine.drain();
        self.collectives.close();
        self.windows.close();
        self.attributes.close();
        self.engine.stop();
        self.dynamic.stop();
        self.engine.job()?.set_active(false);
        Ok(())
    }

    /// Waits for `everyone` to get here, and says whether any of them is `staying`.
    fn final_barrier(&self, everyone: Rc<Group>, staying: bool) -> Result<bool> {
        let team = Team::of_group(self.engine, everyone, b"finalize")?;
        let is_ending = |comm: &Comm| comm.group().session.is_none() && !comm.spans_jobs();
        let barrier = || team.is_some_and(|team| self.comms.final_barrier(&team, is_ending, staying));
        self.diagnosis.get().ok_or_else(not_running)?.finalize(barrier)
    }

    /// Puts off stopping the engine, which every process of the job must do together.
    fn keep_engine_until_exit(&self) {
        unsafe extern "C" {
            fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
        }
        if !self.sessions.until_exit.replace(true) {
            // SAFETY: the handler takes the argument as a number.
            unsafe { on_exit(at_exit, std::ptr::without_provenance_mut(std::process::id() as usize)) };
        }
    }

    /// A later exit handler may still end a session or the world model, so each of those asks again.
    fn stop_if_exiting(&self) -> Result<()> {
        let in_use = || self.sessions.any_open() || (is_initialized() && !is_finalized());
        if !self.is_exiting.get() || in_use() || !self.engine.is_running() {
            return Ok(());
        }
        self.final_barrier(Rc::new(Group::range(PeerId(0), self.engine.job()?.size())), false)?;
        self.stop()
    }
}

extern "C" fn at_exit(status: c_int, process: *mut c_void) {
    // A process that fails waits for nobody, and a forked child is no part of the job.
    if status == 0 && process.addr() == std::process::id() as usize {
        hand_over();
        // This thread's locals have been destroyed by now, and a transport may need its own.
        match std::thread::Builder::new().spawn(shut_down) {
            Ok(thread) => drop(thread.join()),
            Err(_) => shut_down(),
        }
    }
}

fn shut_down() {
    enter(|runtime| {
        runtime.is_exiting.set(true);
        if let Err(error) = runtime.stop_if_exiting() {
            runtime.engine.abort(1, &format!("shutting down at exit: {error}"));
        }
    });
}
