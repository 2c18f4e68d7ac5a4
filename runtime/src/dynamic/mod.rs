//! Dynamic processes: jobs that spawn or connect to each other.
//!
//! Every way of joining two groups ends in the same [handshake](Team::handshake), after which their processes are
//! peers like any others. The ways differ in how the two roots talk until then: through mpirun
//! ([`spawn`]), or over a socket ([`ports`]).

mod names;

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
use ferry_mca::Directory;
use ferry_port::{LivenessMonitor, Port};

pub use spawn::{Program, Spawned};

use crate::comm::{Comm, Comms, Context, Team, UNIVERSE_SIZE};
use crate::engine::Engine;
use crate::environment;
use crate::errhandler::{Errhandler, Errhandlers};
use crate::error::{Error, ErrorClass, Result, bail};

const INITIAL_ERRHANDLER: Param = Param::text(
    c"mpi_initial_errhandler",
    c"mpi_errors_are_fatal",
    c"The error handler that MPI_COMM_WORLD, MPI_COMM_SELF and the parent's communicator start with",
)
.one_of(c"mpi_errors_are_fatal,mpi_errors_abort,mpi_errors_return");

pub(crate) const PARAMS: &[Param] =
    &[UNIVERSE_SIZE, INITIAL_ERRHANDLER, ports::CONNECT_TIMEOUT, names::DIRECTORY];

/// This process's dealings with other jobs.
pub struct Dynamic {
    engine: &'static Engine,
    comms: &'static Comms,
    launcher: RefCell<Option<LauncherClient>>,
    /// Whether the parent, if there is one, has been met.
    started: Cell<bool>,

    ports: RefCell<HashMap<String, Arc<Port>>>,
    monitors: RefCell<Vec<Weak<LivenessMonitor>>>,
    name_files: names::Files,
}

impl Dynamic {
    pub(crate) fn new(comms: &'static Comms) -> Self {
        let (launcher, started, ports, monitors, name_files) = Default::default();
        Self { engine: comms.engine, comms, launcher, started, ports, monitors, name_files }
    }

    pub(crate) fn initial_errhandler(&self, handlers: &Errhandlers) -> Result<Rc<Errhandler>> {
        let choice = self.engine.setting(&INITIAL_ERRHANDLER)?.number as usize;
        Ok(handlers.predefined([Errhandler::FATAL, Errhandler::ABORT, Errhandler::RETURN][choice]))
    }

    /// The last step in starting the engine.
    pub(crate) fn start(&self, handlers: &Errhandlers) -> Result<()> {
        PARAMS.iter().try_for_each(|param| self.engine.setting(param).map(drop))?;
        if !self.started.replace(true)
            && let Some(id) = self.engine.job()?.parent()
        {
            // The parent gets the error, so nothing may run on here.
            let parent = self.meet_parent(id, self.initial_errhandler(handlers)?).unwrap_or_else(|error| {
                self.engine.fail_alone(1, &format!("cannot meet its parents: {}", error.cause()))
            });
            self.comms.parent.set(parent);
        }
        Ok(())
    }

    /// Returns once no process of another job needs this one.
    pub(crate) fn disconnect_all(&self) -> Result<()> {
        self.comms.disconnect_all()?;
        self.monitors.take().iter().filter_map(Weak::upgrade).for_each(|liveness| liveness.release());
        Ok(())
    }

    /// The last step in stopping the engine.
    pub(crate) fn stop(&self) {
        self.ports.take();
        self.name_files.withdraw_all();
        if let Some(launcher) = self.launcher.take() {
            self.engine.unlocked(|| launcher.close());
        }
    }

    /// Has mpirun do something. If it cannot, the error is of `class`.
    fn ask_launcher(&self, request: LauncherRequest, class: ErrorClass) -> Result<Vec<u8>> {
        let call = match &mut *self.launcher.borrow_mut() {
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
        let (ended, directory) = (AtomicBool::new(false), self.engine.directory()?);
        std::thread::scope(|scope| {
            let worker = std::thread::Builder::new().spawn_scoped(scope, || {
                let _ending = Ending(&ended, &directory);
                work()
            });
            let worker =
                worker.map_err(|error| Error::new(class, format_args!("cannot start a thread: {error}")))?;
            let _working = self.engine.waiters.background_work();
            self.engine.wait_until(|| ended.load(Ordering::Acquire));
            let result = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            result.map_err(|error| Error::new(class, error))
        })
    }
}

/// The team of a call in which only `root` deals with the other side.
fn rooted(comm: &Comm, root: i32) -> Result<Team> {
    comm.check_intra()?;
    if !(0..comm.size()).contains(&root) {
        bail!(Root, "there is no root {root}: the communicator has ranks 0 to {}", comm.size() - 1);
    }
    comm.team()
}

/// The intercommunicator between the group of `comm` and the one that it has had a handshake with.
fn joined(comm: &Comm, (context, remote): (Context, Vec<PeerId>)) -> Comm {
    comm.child(context, comm.group().clone(), Some(comm.group().derive(remote)), comm.rank())
}
