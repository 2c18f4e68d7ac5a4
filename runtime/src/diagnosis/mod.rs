//! Telling mpirun what the program does: its long waits and, if asked, its mistakes and its traffic.
//!
//! A rank only gathers facts. mpirun turns addresses into source lines, merges what the ranks say, and
//! finds deadlocks.

mod check;
mod label;
mod profile;
mod site;
mod sweep;
mod vigil;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;

pub(crate) use check::{Checker, CollectiveWatch};
pub(crate) use ferry_control::note::{Awaited, BEAT, Need};
use ferry_control::note::{Call, Mistake, Note, Site};
pub(crate) use label::{Label, Role, title};

use crate::{Collective, Comm, Result, Runtime};

#[derive(Default)]
pub(crate) struct Diagnosis {
    /// Whether there is a checker or a meter.
    watching: Cell<bool>,
    checker: OnceCell<Checker>,
    meter: OnceCell<profile::Meter>,
    sites: site::Sites,
    vigils: vigil::Vigils,
    /// A mistake in a loop is told of once.
    told: RefCell<HashSet<(Mistake, Vec<Option<Site>>)>>,
}

impl Diagnosis {
    /// Whether calls must leave their short paths, so that they can be watched.
    #[inline(always)]
    pub fn is_watching(&self) -> bool {
        self.watching.get()
    }
}

impl Runtime {
    /// Starts what mpirun asked for, once the messaging layer is open.
    pub(crate) fn start_diagnosis(&self) -> Result<()> {
        let (job, diagnosis) = (self.engine.job()?, &self.diagnosis);
        let watch = job.watch();
        diagnosis.watching.set(watch.check || watch.profile);
        if watch.check {
            diagnosis.checker.get_or_init(|| Checker::new(job.size()));
        }
        if watch.profile {
            crate::hand_over();
            diagnosis.meter.get_or_init(profile::Meter::new).attach(self);
        }
        Ok(())
    }

    /// Runs the `meeting` at which every rank finalizes, which says whether any will go on using MPI. If
    /// none will, tells of what the program has left undone.
    pub(crate) fn last_meeting(&self, meeting: impl FnOnce() -> bool) -> Result<bool> {
        let diagnosis = &self.diagnosis;
        diagnosis.meter.get().inspect(|meter| meter.detach(self));
        diagnosis.vigils.finalizing.set(true);
        let staying = meeting();
        diagnosis.vigils.finalizing.set(false);
        if !staying {
            self.tell_of_pending_requests();
            diagnosis.checker.get().map(|checker| checker.audit(self)).transpose()?;
            diagnosis.meter.get().inspect(|meter| self.note(Note::Profile(meter.profile(self))));
            return Ok(false);
        }
        diagnosis.meter.get().inspect(|meter| meter.attach(self));
        Ok(true)
    }

    /// The checker, if there is one and `comm` has only processes of this job, which all have one.
    #[inline]
    pub(crate) fn checker(&self, comm: &Comm) -> Option<&Checker> {
        self.diagnosis.checker.get().filter(|checker| checker.covers(self, comm))
    }

    /// Takes note of a collective call whose arguments are valid. A `blocking` one first meets the other
    /// ranks' calls. What is returned is kept until the call is complete.
    ///
    /// # Safety
    /// As for the call itself.
    #[inline(never)]
    pub(crate) unsafe fn watch_collective(
        &self,
        comm: &std::rc::Rc<Comm>,
        collective: Collective<'_>,
        form: ferry_core::coll::Form,
    ) -> Result<Option<CollectiveWatch>> {
        self.diagnosis.meter.get().inspect(|meter| meter.count_collective(comm));
        // SAFETY: the caller's promise.
        self.checker(comm)
            .map(|checker| unsafe { checker.collective(self, comm, collective, form) })
            .transpose()
    }

    /// Keeps what a report may need of a communicator that is being freed.
    pub(crate) fn remember_comm(&self, comm: &Comm) {
        self.diagnosis.meter.get().inspect(|meter| meter.retire(comm));
        self.checker(comm).inspect(|checker| checker.retire(self, comm));
    }

    fn tell_of_pending_requests(&self) {
        let pending = self.pending_requests();
        let is_heard = self.engine.job().is_ok_and(|job| job.contact().is_some());
        if let Some(first) = pending.first().filter(|_| !is_heard) {
            let warning = format!("MPI_Finalize was called before {} was completed", first.call.text);
            return self.engine.job().map_or((), |job| job.warn(&warning));
        }
        for awaited in pending {
            self.find(Mistake::NeverCompleted, vec![awaited.call]);
        }
    }

    fn find(&self, mistake: Mistake, calls: Vec<Call>) {
        if self.diagnosis.told.borrow_mut().insert((mistake, calls.iter().map(|call| call.site).collect())) {
            self.note(Note::Finding(mistake, calls));
        }
    }

    fn note(&self, note: Note) {
        if let Ok(job) = self.engine.job() {
            job.note(note);
        }
    }

    fn world_rank(&self) -> u32 {
        self.engine.job().map_or(0, |job| job.name().rank)
    }
}
