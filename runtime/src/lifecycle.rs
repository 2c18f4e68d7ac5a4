//! Start-up and shutdown of the world model.

use std::rc::Rc;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};

use ferry_core::PeerId;

use crate::comm::Context;
use crate::error::bail;
use crate::{Comm, Error, ErrorClass, Group, Info, Result, Runtime};

/// How a program uses threads, with the standard ABI's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum ThreadLevel {
    Single = 0,
    Funneled = 1024,
    Serialized = 2048,
    Multiple = 4096,
}

impl ThreadLevel {
    const ALL: [Self; 4] = [Self::Single, Self::Funneled, Self::Serialized, Self::Multiple];

    /// The level that has this value.
    pub fn from_raw(raw: i32) -> Result<Self> {
        match Self::ALL.into_iter().find(|&level| level as i32 == raw) {
            Some(level) => Ok(level),
            None => bail!(Arg, "{raw} is not a level of thread support"),
        }
    }

    /// The level that has this name in an info object.
    pub(crate) fn from_name(name: &str) -> Result<Self> {
        match Self::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(name)) {
            Some(level) => Ok(level),
            None => bail!(InfoValue, "\"{name}\" is not one of {}", Self::ALL.map(Self::name).join(", ")),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Single => "MPI_THREAD_SINGLE",
            Self::Funneled => "MPI_THREAD_FUNNELED",
            Self::Serialized => "MPI_THREAD_SERIALIZED",
            Self::Multiple => "MPI_THREAD_MULTIPLE",
        }
    }
}

// These are outside the runtime because any thread may ask about them, whatever the level.
static STARTED: OnceLock<(ThreadLevel, ThreadId)> = OnceLock::new();
static FINALIZED: AtomicBool = AtomicBool::new(false);

/// `MPI_Initialized`.
pub fn is_initialized() -> bool {
    STARTED.get().is_some()
}

/// `MPI_Finalized`.
pub fn is_finalized() -> bool {
    FINALIZED.load(Ordering::Acquire)
}

/// `MPI_Query_thread`.
pub fn query_thread() -> Result<ThreadLevel> {
    Ok(STARTED.get().ok_or_else(not_running)?.0)
}

/// `MPI_Is_thread_main`.
pub fn is_thread_main() -> Result<bool> {
    Ok(STARTED.get().ok_or_else(not_running)?.1 == thread::current().id())
}

/// The error for a call that needs MPI to be running.
#[cold]
pub(crate) fn not_running() -> Error {
    let cause = if is_finalized() { "MPI_Finalize has been called" } else { "MPI_Init has not been called" };
    Error::new(ErrorClass::Other, cause)
}

impl Runtime {
    /// `MPI_Init_thread`. Every level is provided as asked.
    pub fn init(&self, level: ThreadLevel) -> Result<ThreadLevel> {
        if is_initialized() {
            bail!(Other, "MPI_Init may be called only once, and it has been");
        }
        self.start_engine(false)?;
        self.await_peers();
        let job = self.engine.job()?;
        let (me, errhandler) = (job.name().rank, self.initial_errhandler()?);
        let world = (Comm::WORLD, Context::WORLD, Group::range(PeerId(0), job.size()), me, "MPI_COMM_WORLD");
        let alone = (Comm::SELF, Context::SELF, Group::range(PeerId(me), 1), 0, "MPI_COMM_SELF");
        for (handle, context, group, rank, name) in [world, alone] {
            let comm = Comm::new(context, Rc::new(group), None, rank as i32, errhandler.clone());
            comm.handle.set(handle);
            comm.set_name(name.as_bytes());
            self.comms.define(handle, Some(Rc::new(comm)));
        }
        Info::note_in_environment("thread_level", level.name())?;
        STARTED.get_or_init(|| (level, thread::current().id()));
        Ok(level)
    }

    /// `MPI_Finalize`.
    pub fn finalize(&self) -> Result<()> {
        let world = self.comm(Comm::WORLD)?;
        self.delete_attributes(Comm::SELF)?;
        self.delete_attributes(Comm::WORLD)?;
        // Past this point every receive has completed, so no peer needs this process any more.
        let sessions_remain = self.farewell(world.group().clone(), self.sessions_need_engine())?;
        self.comms.define(Comm::WORLD, None);
        self.comms.define(Comm::SELF, None);
        if sessions_remain {
            // Those with other jobs are left.
            let is_ending =
                |comm: &Comm| comm.group().session.is_none() && self.has_strangers(comm.everyone());
            self.block_on(self.finish_orphans(is_ending));
            self.keep_engine_until_exit();
        } else {
            self.stop_engine()?;
        }
        FINALIZED.store(true, Ordering::Release);
        self.stop_engine_if_exiting()
    }

    /// Waits for `everyone` to get here, and says whether any of them is `staying`.
    pub(crate) fn farewell(&self, everyone: Rc<Group>, staying: bool) -> Result<bool> {
        let team = self.meeting(everyone, b"farewell")?;
        let is_ending = |comm: &Comm| comm.group().session.is_none() && !self.has_strangers(comm.everyone());
        self.last_meeting(|| {
            team.is_some_and(|team| self.block_on(self.last_barrier(&team, is_ending, staying)))
        })
    }

    /// Whether the program may have several threads in MPI at once.
    pub(crate) fn is_threaded(&self) -> bool {
        self.sessions_need_engine() || query_thread().is_ok_and(|level| level == ThreadLevel::Multiple)
    }

    /// `MPI_Abort`.
    pub fn abort(&self, code: i32) -> ! {
        // An exit status has eight bits, and an abort with a code must not look like success.
        let status = if code != 0 && code & 0xff == 0 { 1 } else { code & 0xff };
        self.engine.abort(status, &format!("MPI_Abort was called with code {code}"))
    }
}
