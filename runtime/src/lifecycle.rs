//! Start-up and shutdown of the world model.

use std::rc::Rc;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};

use ferry_core::PeerId;

use crate::comm::{Channel, Context};
use crate::error::bail;
use crate::{Comm, Errhandler, Error, ErrorClass, Group, Result, Runtime};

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
    /// The level that has this value.
    pub fn from_raw(raw: i32) -> Result<Self> {
        let levels = [Self::Single, Self::Funneled, Self::Serialized, Self::Multiple];
        match levels.into_iter().find(|&level| level as i32 == raw) {
            Some(level) => Ok(level),
            None => bail!(Arg, "{raw} is not a level of thread support"),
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
        let shared_with_sessions = self.engine.is_running() && self.is_threaded();
        self.start_engine()?;
        let job = self.engine.job()?;
        let (me, fatal) = (job.name().rank, self.errhandler(Errhandler::FATAL)?);
        let world = (Comm::WORLD, Context::WORLD, Group::range(PeerId(0), job.size()), me);
        let alone = (Comm::SELF, Context::SELF, Group::range(PeerId(me), 1), 0);
        for (handle, context, group, rank) in [world, alone] {
            let comm = Comm::new(context, Rc::new(group), None, rank as i32, fatal.clone());
            comm.handle.set(handle);
            self.comms.define(handle, Some(Rc::new(comm)));
        }
        STARTED.get_or_init(|| (level, thread::current().id()));
        self.set_threaded(level == ThreadLevel::Multiple || shared_with_sessions);
        Ok(level)
    }

    /// `MPI_Finalize`.
    pub fn finalize(&self) -> Result<()> {
        let world = self.comm(Comm::WORLD)?;
        // Past this point every receive has completed, so no peer needs this process any more.
        self.block_on(self.farewell_barrier(&world));
        self.comms.define(Comm::WORLD, None);
        self.comms.define(Comm::SELF, None);
        self.stop_engine()?;
        FINALIZED.store(true, Ordering::Release);
        self.set_threaded(true);
        Ok(())
    }

    /// `MPI_Abort`.
    pub fn abort(&self, code: i32) -> ! {
        // An exit status has eight bits, and an abort with a code must not look like success.
        let status = if code != 0 && code & 0xff == 0 { 1 } else { code & 0xff };
        self.engine.abort(status, &format!("MPI_Abort was called with code {code}"))
    }

    /// A barrier along a binomial tree, so that a job that sent nothing makes few connections.
    async fn farewell_barrier(&self, comm: &Comm) {
        const TAG: i32 = crate::TAG_UB;
        let (rank, size) = (comm.rank() as u32, comm.size() as u32);
        let reach = if rank == 0 { u32::BITS - 1 } else { rank.trailing_zeros() };
        let children = (0..reach).map(|bit| rank + (1 << bit)).take_while(|&child| child < size);
        let tell = |to: u32| self.send_bytes(comm.to(Channel::Internal, to as i32, TAG), Vec::new());
        let hear = |from: u32| self.recv_bytes(comm.from(Channel::Internal, from as i32, TAG));
        for child in children.clone() {
            hear(child).await;
        }
        if rank != 0 {
            let parent = rank & (rank - 1);
            tell(parent).done().await;
            hear(parent).await;
        }
        for send in children.map(tell).collect::<Vec<_>>() {
            send.done().await;
        }
    }
}
