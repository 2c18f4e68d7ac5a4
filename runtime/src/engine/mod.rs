//! The engine: the link to the launcher, the messaging layer, requests, tasks and waiting.
//!
//! It knows nothing of MPI's objects. Those that communicate hold a reference to their engine.

pub(crate) mod faults;
mod in_flight;
mod lock;
mod progress_thread;
pub(crate) mod request;
mod service;
mod serving_thread;
pub(crate) mod task;
mod turns;
mod waiting;

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::io::Write;
use std::rc::Rc;
use std::sync::Arc;

use ferry_boot::Member;
use ferry_builtin as _;
use ferry_core::pml::Envelope;
use ferry_core::{Param, PeerId};
use ferry_mca::pml::{DirectSend, Pml};
use ferry_mca::{Catalog, Directory, Mca, Params, Value};
pub(crate) use in_flight::{InFlight, packed_copy};
pub use lock::hand_over;
pub(crate) use lock::{CallTimer, locked, try_locked};
pub(crate) use progress_thread::PROGRESS_THREAD;
pub(crate) use service::{Polling, Service};
pub(crate) use serving_thread::Demand;
pub(crate) use turns::Turns;
pub(crate) use waiting::{LongWait, SPIN_TIME, Watchdog, YIELD_TIME};

use crate::environment;
use crate::error::{Result, bail};
use crate::state::not_running;

/// What moves a process's messages. The world and every session share it.
#[derive(Default)]
pub struct Engine {
    job: OnceCell<Arc<dyn Member>>,
    mca: RefCell<Option<Rc<Mca>>>,
    pml: RefCell<Option<Pml>>,
    direct_send: Cell<DirectSend>,
    may_share_memory: Cell<bool>,
    /// Whether a thread is still waiting for the other ranks' addresses.
    is_alone: Cell<bool>,
    is_watched: Cell<bool>,
    numbers_made: Cell<u64>,
    requests: request::Pool,
    tasks: task::Tasks,
    pub(crate) faults: faults::Faults,
    pub(crate) waiters: waiting::Waiters,
    progress_thread: progress_thread::ProgressThread,
    serving: service::Serving,
    serving_thread: serving_thread::ServingThread,
    pub(crate) watchdog: OnceCell<&'static dyn Watchdog>,
    pub(crate) timer: OnceCell<&'static dyn CallTimer>,
}

impl Engine {
    /// The link to the launcher, made on first use.
    pub(crate) fn job(&self) -> Result<&Arc<dyn Member>> {
        if let Some(job) = self.job.get() {
            return Ok(job);
        }
        let job = ferry_boot::join(&environment::prefix())?;
        Ok(self.job.get_or_init(|| job.into()))
    }

    /// The components, while the engine runs.
    pub(crate) fn mca(&self) -> Result<Rc<Mca>> {
        match &*self.mca.borrow() {
            Some(mca) => Ok(mca.clone()),
            None => Err(not_running()),
        }
    }

    /// The processes that this one knows.
    pub(crate) fn directory(&self) -> Result<Arc<Directory>> {
        Ok(self.mca()?.directory.clone())
    }

    /// The value of a parameter.
    pub(crate) fn setting(&self, param: &Param) -> Result<Value> {
        Ok(self.mca()?.catalog.value(param).map_err(ferry_core::Error::from)?)
    }

    pub(crate) fn world_rank(&self) -> u32 {
        self.job().map_or(0, |job| job.name().rank)
    }

    /// Whether any of `peers` is a remote process: one of another job.
    pub(crate) fn any_remote(&self, mut peers: impl Iterator<Item = PeerId>) -> bool {
        self.mca().is_ok_and(|mca| {
            let own = mca.directory.job().size();
            mca.directory.count() > own && peers.any(|peer| peer.0 >= own)
        })
    }

    /// Whether the user's choice of transports allows shared memory.
    pub(crate) fn may_share_memory(&self) -> bool {
        self.may_share_memory.get()
    }

    pub(crate) fn is_running(&self) -> bool {
        self.mca.borrow().is_some()
    }

    /// The messaging layer, while the engine runs.
    #[inline(always)]
    pub(crate) fn try_pml(&self) -> Option<RefMut<'_, Pml>> {
        RefMut::filter_map(self.pml.borrow_mut(), Option::as_mut).ok()
    }

    /// The messaging layer, for a caller that holds a live communicator or request.
    #[inline(always)]
    pub(crate) fn pml(&self) -> RefMut<'_, Pml> {
        self.try_pml()
            .unwrap_or_else(|| self.abort(1, "a communicator or request was used after MPI_Finalize"))
    }

    /// Sends a message, if that can be complete there and then.
    #[inline(always)]
    pub(crate) fn try_send(&self, envelope: Envelope, message: &[u8]) -> bool {
        // SAFETY: it is the open layer's. Only a tap runs code that could call MPI, and then it sends nothing.
        unsafe { self.direct_send.get().send(envelope, message) }
    }

    /// Changes what stands in front of the messaging layer, if that is open.
    pub(crate) fn tap(&self, change: impl FnOnce(&mut Pml)) {
        if let Some(mut pml) = self.try_pml() {
            change(&mut pml);
            self.direct_send.set(pml.direct_send());
        }
    }

    /// Joins the job and finds the components, with the parameters that a tool has `written`.
    pub(crate) fn open(&self, written: &[(String, String)]) -> Result<Mca> {
        let (job, prefix) = (self.job()?, environment::prefix());
        job.set_active(true);
        let catalog = || -> Result<_, ferry_core::Error> {
            Ok(Catalog::new(Params::load_with(&prefix, written, &[])?, &prefix)?)
        };
        Ok(Mca::new(catalog()?, job.clone())?)
    }

    /// Opens the messaging layer, and warns of settings that are neither a component's nor `general`.
    /// Every rank takes part, but one that is to start `alone` does not wait for the others until it
    /// [needs](Self::await_peers) them.
    pub(crate) fn start(&'static self, mca: Mca, general: &[Param], alone: bool) -> Result<()> {
        let job = self.job()?;
        self.waiters.configure(&mca)?;
        // These open when a program first needs them, which may be hours from now.
        mca.catalog.check_settings(&["attr", "coll", "convertor", "io", "osc"])?;
        // The first batch of requests holds the one that finished sends share.
        self.requests.make_vacancy(self)?;
        let mut pml = Pml::open(&mca)?;
        self.may_share_memory.set(pml.shares_memory());
        for warning in mca.catalog.unknown_settings(general) {
            job.warn(&warning);
        }
        if alone && job.size() > 1 {
            self.exchange_aside(&pml)?;
        } else {
            pml.exchange()?;
        }
        self.tasks.operations_wake.set(pml.wakes());
        self.direct_send.set(pml.direct_send());
        self.serving.is_crowded.set(job.crowded());
        self.pml.replace(Some(pml));
        self.start_progress_thread(&mca)?;
        self.mca.replace(Some(Rc::new(mca)));
        self.start_listening()
    }

    /// Waits until this process can talk to others.
    pub(crate) fn await_peers(&self) {
        self.wait_until(|| !self.is_alone.get());
    }

    fn exchange_aside(&'static self, pml: &Pml) -> Result<(), ferry_core::Error> {
        let (exchange, shared) = (pml.begin_exchange(), self.for_thread());
        ferry_core::spawn_thread("ferry-exchange", move || {
            let runs = exchange();
            shared.enter(|engine| {
                if let Err(error) = runs.and_then(|runs| engine.pml().end_exchange(runs)) {
                    engine.abort(1, &format!("MPI_Session_init: {error}"));
                }
                engine.is_alone.set(false);
            })
        })?;
        self.is_alone.set(true);
        hand_over();
        Ok(())
    }

    /// Waits until all that was sent has left. No peer may still need an answer.
    pub(crate) fn drain(&self) {
        self.wait_polling(|| self.pml().finish());
    }

    /// Closes the messaging layer, and lets go of the components.
    pub(crate) fn stop(&self) {
        self.stop_listening();
        self.direct_send.take();
        self.pml.take();
        self.mca.take();
    }

    /// A number from which a new communicator's context is made, which no process has made before.
    ///
    /// Within a job that is certain: it is the maker's rank and a count. Two jobs that connect
    /// start from different random points of the same 2^62 numbers.
    pub(crate) fn unique_number(&self) -> Result<u64> {
        const COUNT_BITS: u32 = 38;
        let (me, made) = (self.job()?.name(), self.numbers_made.get());
        if made >> COUNT_BITS != 0 {
            bail!(NoMem, "this process has made 2^{COUNT_BITS} communicators, which is the limit");
        }
        self.numbers_made.set(made + 1);
        Ok(me.job.wrapping_add(u64::from(me.rank) << COUNT_BITS | made))
    }

    /// Ends the job.
    #[cold]
    pub(crate) fn abort(&self, status: i32, cause: &str) -> ! {
        // SAFETY: null flushes every stream, so that what the program printed is not lost.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        match self.job.get() {
            Some(job) => job.abort(status, cause),
            None => {
                let _ = writeln!(std::io::stderr(), "ferry: {cause}");
                // SAFETY: `_exit` is always safe. It skips exit handlers, which might call MPI.
                unsafe { libc::_exit(status) }
            }
        }
    }
}
