//! Dynamic processes: jobs that spawn or connect to each other.
//!
//! Every way of joining two groups ends in the same [`introduction`], after which their processes are
//! peers like any others. The ways differ in how the two roots talk until then: through mpirun
//! ([`spawn`]), or over a socket ([`ports`]).

mod introduction;
mod names;
mod parting;
mod ports;
mod spawn;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ferry_boot::LauncherClient;
use ferry_control::launcher_request::LauncherRequest;
use ferry_core::{Param, PeerId};
use ferry_mca::{Directory, Value};
use ferry_port::{LivenessMonitor, Port};
pub(crate) use introduction::{from_words, to_words};
pub use spawn::{Program, Spawned};

use crate::comm::Team;
use crate::error::bail;
use crate::{Comm, Errhandler, Error, ErrorClass, Handle, Result, Runtime, environment};

const UNIVERSE_SIZE: Param = Param::integer(
    c"mpi_universe_size",
    c"0",
    c"The attribute MPI_UNIVERSE_SIZE; 0 counts the slots on mpirun's hosts",
)
.within(0, i32::MAX as i64);
const INITIAL_ERRHANDLER: Param = Param::text(
    c"mpi_initial_errhandler",
    c"mpi_errors_are_fatal",
    c"The error handler that MPI_COMM_WORLD, MPI_COMM_SELF and the parent's communicator start with",
)
.one_of(c"mpi_errors_are_fatal,mpi_errors_abort,mpi_errors_return");

pub(crate) const PARAMS: &[Param] =
    &[UNIVERSE_SIZE, INITIAL_ERRHANDLER, ports::CONNECT_TIMEOUT, names::DIRECTORY];

#[derive(Default)]
pub(crate) struct Dynamic {
    launcher: RefCell<Option<LauncherClient>>,
    /// Whether the parent, if there is one, has been met.
    started: Cell<bool>,
    parent: Cell<Handle<Comm>>,
    ports: RefCell<HashMap<String, Arc<Port>>>,
    monitors: RefCell<Vec<Weak<LivenessMonitor>>>,
    name_files: names::Files,
    partings: parting::Partings,
}

impl Runtime {
    /// `MPI_Comm_get_parent`.
    pub fn parent(&self) -> Result<Handle<Comm>> {
        self.engine.mca().map(|_| self.dynamic.parent.get())
    }

    /// The attribute `MPI_UNIVERSE_SIZE`.
    pub(crate) fn universe_size(&self) -> Option<i32> {
        match self.setting(&UNIVERSE_SIZE).ok()?.number {
            0 => Some(self.engine.job().ok()?.universe()?.try_into().unwrap_or(i32::MAX)),
            size => Some(size as i32),
        }
    }

    pub(crate) fn initial_errhandler(&self) -> Result<Rc<Errhandler>> {
        let choice = self.setting(&INITIAL_ERRHANDLER)?.number as usize;
        self.errhandler([Errhandler::FATAL, Errhandler::ABORT, Errhandler::RETURN][choice])
    }

    /// Whether any of `peers` is of another job.
    pub(crate) fn has_strangers(&self, mut peers: impl Iterator<Item = PeerId>) -> bool {
        self.engine.mca().is_ok_and(|mca| {
            let own = mca.directory.job().size();
            mca.directory.count() > own && peers.any(|peer| peer.0 >= own)
        })
    }

    /// The last step in starting the engine.
    pub(crate) fn start_dynamic(&self) -> Result<()> {
        PARAMS.iter().try_for_each(|param| self.setting(param).map(drop))?;
        if !self.dynamic.started.replace(true)
            && let Some(meeting) = self.engine.job()?.parent()
        {
            // The parent gets the error, so nothing may run on here.
            let parent =
                self.meet_parent(meeting).unwrap_or_else(|error| self.engine.abort(1, error.cause()));
            self.dynamic.parent.set(parent);
        }
        Ok(())
    }

    /// The last step in stopping it.
    pub(crate) fn stop_dynamic(&self) {
        self.dynamic.ports.take();
        self.dynamic.name_files.withdraw_all();
        if let Some(launcher) = self.dynamic.launcher.take() {
            self.unlocked(|| launcher.close());
        }
    }

    /// The communicator of a call in which only `root` deals with the other side, and its team.
    fn rooted(&self, handle: Handle<Comm>, root: i32) -> Result<(Rc<Comm>, Team)> {
        let comm = self.intracomm(handle)?;
        if !(0..comm.size()).contains(&root) {
            bail!(Root, "there is no root {root}: the communicator has ranks 0 to {}", comm.size() - 1);
        }
        let team = self.team(&comm)?;
        Ok((comm, team))
    }

    fn setting(&self, param: &Param) -> Result<Value> {
        self.engine.mca()?.catalog.value(param).map_err(|error| Error::new(ErrorClass::Other, error))
    }

    /// Has mpirun do something. If it cannot, the error is of `class`.
    fn ask_launcher(&self, request: LauncherRequest, class: ErrorClass) -> Result<Vec<u8>> {
        let call = match &mut *self.dynamic.launcher.borrow_mut() {
            Some(launcher) => launcher.prepare(request),
            none => {
                let opened = LauncherClient::open(&**self.engine.job()?, &environment::prefix());
                none.insert(opened.map_err(|error| Error::new(class, error))?).prepare(request)
            }
        };
        self.aside(class, call)
    }

    /// Runs `work`, which blocks, on a thread of its own, so that messages move meanwhile.
    fn aside<T: Send, E: std::fmt::Display + Send>(
        &self,
        class: ErrorClass,
        work: impl FnOnce() -> Result<T, E> + Send,
    ) -> Result<T> {
        struct Ending<'a>(&'a AtomicBool, &'a Directory);
        impl Drop for Ending<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Release);
                self.1.wake();
            }
        }
        let (ended, directory) = (AtomicBool::new(false), self.engine.mca()?.directory.clone());
        std::thread::scope(|scope| {
            let worker = std::thread::Builder::new().spawn_scoped(scope, || {
                let _ending = Ending(&ended, &directory);
                work()
            });
            let worker =
                worker.map_err(|error| Error::new(class, format_args!("cannot start a thread: {error}")))?;
            let _excuse = self.excuse_waiting();
            self.wait_until(|| ended.load(Ordering::Acquire));
            let result = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            result.map_err(|error| Error::new(class, error))
        })
    }
}
