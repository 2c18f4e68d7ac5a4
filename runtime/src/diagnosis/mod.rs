//! Telling mpirun what the program does: its long waits and, if asked, its mistakes and its traffic.
//!
//! A rank only gathers facts. mpirun turns addresses into source lines, merges what the ranks say, and
//! finds deadlocks.

mod call_sites;
mod check;
mod profile;
mod reporter;
mod sweep;
mod watchdog;

use std::rc::Rc;

use ferry_control::note::{Mistake, Note};
use ferry_core::coll::Form;

use self::check::Checker;
use self::profile::Meter;
use self::reporter::Reporter;
use self::watchdog::StallWatchdog;
use crate::coll::{Collective, Collectives, Observer, Watch};
use crate::comm::{Comm, Comms};
use crate::error::Result;
use crate::handle::forever;
use crate::session::Sessions;

/// What watches the program. The layers below know it only by the hooks that it sets in them.
pub(crate) struct Diagnosis {
    reporter: &'static Reporter,
    checker: Option<&'static Checker>,
    meter: Option<&'static Meter>,
    watchdog: &'static StallWatchdog,
}

impl Diagnosis {
    /// Sets up what mpirun asked for, for as long as the process lasts.
    pub fn install(
        job: &dyn ferry_boot::Member,
        comms: &'static Comms,

        collectives: &Collectives,
        sessions: &'static Sessions,
    ) -> &'static Self {
        let (engine, watch) = (comms.engine, job.watch());
        let reporter = forever(Reporter::new(engine, comms.types));
        let checker = watch.check.then(|| forever(Checker::new(reporter, comms, job.size())));
        let meter = watch.profile.then(|| forever(Meter::new(comms, reporter)));
        let watchdog = forever(StallWatchdog::new(reporter, checker, sessions));
        let diagnosis = forever(Self { reporter, checker, meter, watchdog });
        engine.watchdog.get_or_init(|| watchdog);
        checker.map(|checker| comms.checker.get_or_init(|| checker));
        meter.map(|meter| engine.timer.get_or_init(|| meter));
        if watch.check || watch.profile {
            engine.favour_nobody();
            collectives.observer.get_or_init(|| diagnosis);
            comms.on_free.get_or_init(|| Box::new(|comm| diagnosis.retire(comm)));
        }
        diagnosis
    }

    /// Starts counting the traffic of a messaging layer that has just opened.
    pub fn attach(&self) {
        self.meter.inspect(|meter| meter.attach());
    }

    /// Runs the `barrier` at which every rank finalizes, which says whether any will go on using MPI. If
    /// none will, tells of what the program has left undone.
    pub fn finalize(&self, barrier: impl FnOnce() -> bool) -> Result<bool> {
        self.meter.inspect(|meter| meter.detach());
        self.watchdog.finalizing.set(true);
        let staying = barrier();
        self.watchdog.finalizing.set(false);
        if !staying {
            self.tell_of_pending_requests()?;
            self.checker.map(Checker::audit).transpose()?;
            self.meter.inspect(|meter| self.reporter.note(Note::Profile(meter.profile())));
            return Ok(false);
        }
        self.meter.inspect(|meter| meter.attach());
        Ok(true)
    }

    /// Keeps what a report may need of a communicator that is being freed.
    fn retire(&self, comm: &Comm) {
        self.meter.inspect(|meter| meter.retire(comm));
        self.checker.filter(|_| !comm.spans_jobs()).inspect(|checker| checker.retire(comm));
    }

    fn tell_of_pending_requests(&self) -> Result<()> {
        let (job, pending) = (self.reporter.engine.job()?, self.reporter.engine.requests().pending());
        match pending.first().filter(|_| job.contact().is_none()) {
            Some(first) => {
                job.warn(&format!("MPI_Finalize was called before {} was completed", first.call.text))
            }
            None => {
                pending.into_iter().for_each(|it| self.reporter.find(Mistake::NeverCompleted, vec![it.call]))
            }
        }
        Ok(())
    }
}

impl Observer for Diagnosis {
    unsafe fn watch(
        &'static self,
        comm: &Rc<Comm>,
        call: Collective<'_>,
        form: Form,
    ) -> Result<Option<Watch>> {
        self.meter.inspect(|meter| meter.count_collective(comm));
        let checker = self.checker.filter(|_| !comm.spans_jobs());
        // SAFETY: the caller's promise.
        checker.map(|checker| unsafe { checker.collective(comm, call, form) }).transpose()
    }
}
