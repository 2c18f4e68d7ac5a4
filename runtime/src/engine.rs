//! The link to the launcher and the open components: what the world and every session share.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::io::Write;
use std::rc::Rc;
use std::sync::Arc;

use ferry_boot::Member;
use ferry_builtin as _;
use ferry_core::Param;
use ferry_mca::pml::Pml;
use ferry_mca::{Catalog, Mca, Params};

use crate::error::bail;
use crate::waiting::{Patience, SPIN_TIME, YIELD_TIME};
use crate::{Info, Result, Runtime, environment};

/// The parameters that belong to no component.
pub const PARAMS: &[Param] = &[
    SPIN_TIME,
    YIELD_TIME,
    crate::progress_thread::PROGRESS_THREAD,
    crate::errhandler::COMPAT_MPI3,
    crate::datatype::CHECK_COUNTS,
    crate::datatype::CHECK_TYPES,
    crate::file::SIEVE_WRITES,
];

/// Every parameter that belongs to no component: the runtime's own, and the launcher's.
pub fn general_params() -> Vec<Param> {
    [PARAMS, crate::dynamic::PARAMS, ferry_boot::PARAMS].concat()
}

#[derive(Default)]
pub(crate) struct Engine {
    job: OnceCell<Arc<dyn Member>>,
    mca: RefCell<Option<Rc<Mca>>>,
    pml: RefCell<Option<Pml>>,
    /// Whether a thread is still waiting for the other ranks' addresses.
    pub is_alone: Cell<bool>,
    pub patience: Cell<Patience>,
    contexts_made: Cell<u64>,
}

impl Engine {
    /// The link to the launcher, made on first use.
    pub fn job(&self) -> Result<&Arc<dyn Member>> {
        if let Some(job) = self.job.get() {
            return Ok(job);
        }
        let job = ferry_boot::join(&environment::prefix())?;
        Ok(self.job.get_or_init(|| job.into()))
    }

    /// The components, while the engine runs.
    pub fn mca(&self) -> Result<Rc<Mca>> {
        match &*self.mca.borrow() {
            Some(mca) => Ok(mca.clone()),
            None => Err(crate::lifecycle::not_running()),
        }
    }

    pub fn is_running(&self) -> bool {
        self.mca.borrow().is_some()
    }

    /// The messaging layer, while the engine runs.
    #[inline(always)]
    pub fn try_pml(&self) -> Option<RefMut<'_, Pml>> {
        RefMut::filter_map(self.pml.borrow_mut(), Option::as_mut).ok()
    }

    /// The messaging layer, for a caller that holds a live communicator or request.
    #[inline(always)]
    pub fn pml(&self) -> RefMut<'_, Pml> {
        self.try_pml()
            .unwrap_or_else(|| self.abort(1, "a communicator or request was used after MPI_Finalize"))
    }

    /// Ends the job.
    #[cold]
    pub fn abort(&self, status: i32, cause: &str) -> ! {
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

impl Runtime {
    /// Joins the job and opens the components, unless that is done. Every rank takes part, but one
    /// that is to start `alone` does not wait for the others until it [needs](Self::await_peers) them.
    pub(crate) fn start_engine(&self, alone: bool) -> Result<()> {
        if self.engine.is_running() {
            return Ok(());
        }
        let job = self.engine.job()?;
        job.set_active(true);
        let mca = Rc::new(open_catalog(job, &self.tool.written())?);
        self.engine.patience.set(Patience::read(&mca)?);
        self.define_datatypes(&mca)?;
        self.attributes.open(&mca)?;
        Info::note_in_environment("maxprocs", job.size())?;
        let mut pml = Pml::open(&mca)?;
        self.collectives.open(&mca, pml.shares_memory())?;
        for warning in mca.catalog.unknown_settings(&general_params()) {
            job.warn(&warning);
        }
        if alone && job.size() > 1 {
            self.exchange_aside(&pml)?;
        } else {
            pml.exchange()?;
        }
        self.tasks.operations_wake.set(pml.wakes());
        self.engine.pml.replace(Some(pml));
        self.tap_new_engine();
        self.start_diagnosis()?;
        self.start_progress_thread(&mca)?;
        self.engine.mca.replace(Some(mca));
        self.start_dynamic()
    }

    /// Waits until this process can talk to others.
    pub(crate) fn await_peers(&self) {
        self.wait_until(|| !self.engine.is_alone.get());
    }

    fn exchange_aside(&self, pml: &Pml) -> Result<(), ferry_core::Error> {
        let exchange = pml.begin_exchange();
        ferry_core::spawn_thread("ferry-exchange", || {
            let runs = exchange();
            crate::enter(|runtime| {
                if let Err(error) = runs.and_then(|runs| runtime.engine.pml().end_exchange(runs)) {
                    runtime.engine.abort(1, &format!("MPI_Session_init: {error}"));
                }
                runtime.engine.is_alone.set(false);
            })
        })?;
        self.engine.is_alone.set(true);
        crate::hand_over();
        Ok(())
    }

    /// Closes the components once all that was sent has left. No peer may still need an answer.
    pub(crate) fn stop_engine(&self) -> Result<()> {
        self.part_from_everyone()?;
        self.stop_progress_thread();
        self.files.close();
        self.wait_polling(|| self.engine.pml().finish());
        self.collectives.close();
        self.osc.close();
        self.engine.pml.take();
        self.attributes.close();
        self.engine.mca.take();
        self.stop_dynamic();
        self.engine.job()?.set_active(false);
        Ok(())
    }

    /// A number from which a new communicator's context is made, which no process has made before.
    ///
    /// Within a job that is certain: it is the maker's rank and a count. Two jobs that connect
    /// start from different random points of the same 2^62 numbers.
    pub(crate) fn unique_number(&self) -> Result<u64> {
        const COUNT_BITS: u32 = 38;
        let (me, made) = (self.engine.job()?.name(), self.engine.contexts_made.get());
        if made >> COUNT_BITS != 0 {
            bail!(NoMem, "this process has made 2^{COUNT_BITS} communicators, which is the limit");
        }
        self.engine.contexts_made.set(made + 1);
        Ok(me.job.wrapping_add(u64::from(me.rank) << COUNT_BITS | made))
    }
}

fn open_catalog(job: &Arc<dyn Member>, written: &[(String, String)]) -> Result<Mca, ferry_core::Error> {
    let prefix = environment::prefix();
    Mca::new(Catalog::new(Params::load_with(&prefix, written, &[])?, &prefix)?, job.clone())
}
