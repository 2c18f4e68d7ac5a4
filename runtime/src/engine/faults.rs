//! Which processes have failed, and which contexts are revoked.
//!
//! A thread hears the launcher's news and takes the lock to act on it, so no call looks for any. It has the messaging
//! layer fail what concerns a dead peer or a revoked context, and wakes every task and sleeper. Any other wait finds
//! out for itself, from [`Faults::any`], whether it can still end.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

use ferry_boot::Listener;
use ferry_control::news::{News, Revocation, Span};
use ferry_core::PeerId;

use super::Engine;
use crate::error::{Result, bail};

#[derive(Default)]
pub(crate) struct Faults {
    /// Counts the news.
    epoch: Cell<u32>,
    /// In the order in which they became known.
    failed: RefCell<Vec<PeerId>>,
    failed_set: RefCell<HashSet<PeerId>>,
    finishing: RefCell<HashSet<PeerId>>,
    /// Whether this process has said that it is.
    is_finishing: Cell<bool>,
    revoked: RefCell<HashSet<u64>>,
    /// How many [`Meeting`]s there are, and the news that has come during them.
    meetings: Cell<usize>,
    recent: RefCell<Vec<News>>,
    dependents: RefCell<Vec<Dependent>>,
    listener: RefCell<Option<Listener>>,
}

/// While there is one, news is kept, since it may concern processes that are not known yet.
pub(crate) struct Meeting<'a>(&'a Engine);

/// The contexts of a group, which are revoked if another context is.
#[derive(Clone)]
struct Dependent {
    on: u64,
    contexts: Vec<u64>,
    members: Members,
}

/// Lists a group, which is rarely needed and may be large.
type Members = Rc<dyn Fn() -> Vec<PeerId>>;

/// Keeps a [`Dependent`], which its first context names.
pub(crate) struct Dependence<'a>(&'a Faults, u64);

impl Faults {
    /// Whether there has been any news.
    #[inline(always)]
    pub fn any(&self) -> bool {
        self.epoch.get() != 0
    }

    /// It changes whenever there is more.
    #[inline(always)]
    pub fn epoch(&self) -> u32 {
        self.epoch.get()
    }

    pub fn has_failed(&self, peer: PeerId) -> bool {
        self.any() && self.failed_set.borrow().contains(&peer)
    }

    /// The failed processes that are `wanted`, in the order in which they became known.
    pub fn failed(&self, wanted: impl Fn(PeerId) -> bool) -> Vec<PeerId> {
        self.failed.borrow().iter().copied().filter(|&peer| wanted(peer)).collect()
    }

    /// The processes that are known to have begun to shut down.
    pub fn finishing(&self) -> Vec<PeerId> {
        self.finishing.borrow().iter().copied().collect()
    }

    pub fn is_finishing(&self) -> bool {
        self.is_finishing.get()
    }

    #[inline]
    pub fn is_revoked(&self, context: u64) -> bool {
        self.any() && self.revoked.borrow().contains(&context)
    }
}

impl Engine {
    /// If the job tolerates failures, a number that it shares with those whose failures it hears of.
    pub(crate) fn tolerance(&self) -> Option<u64> {
        self.job.get()?.tolerance()
    }

    /// The attribute `MPIX_FT`.
    pub fn tolerates_failures(&self) -> bool {
        self.tolerance().is_some()
    }

    pub(super) fn start_listening(&'static self) -> Result<()> {
        if let Some(contact) = self.job()?.contact().filter(|_| self.tolerates_failures()) {
            let shared = self.for_thread();
            shared.prepare();
            let hear = move |news| {
                shared.step_in(|engine| {
                    engine.hear(&news);
                    if engine.faults.meetings.get() != 0 {
                        engine.faults.recent.borrow_mut().push(news);
                    }
                    engine.wake_sleepers();
                })
            };
            self.faults.listener.replace(Some(Listener::start(contact, hear)?));
        }
        Ok(())
    }

    pub(super) fn stop_listening(&self) {
        if let Some(listener) = self.faults.listener.take() {
            self.unlocked(|| drop(listener));
        }
    }

    /// Takes note of a failure that the launcher has told to this process or to another.
    pub(crate) fn note_failure(&self, peer: PeerId) {
        if peer.0 != self.world_rank() && self.faults.failed_set.borrow_mut().insert(peer) {
            self.faults.failed.borrow_mut().push(peer);
            self.tap(|pml| pml.abandon(peer));
            self.alert();
        }
    }

    /// Revokes `contexts` here, and has the launcher tell the other `members`.
    pub(crate) fn revoke(&self, contexts: Vec<u64>, members: impl Iterator<Item = PeerId>) -> Result<()> {
        if !self.tolerates_failures() {
            bail!(
                UnsupportedOperation,
                "nothing can be revoked unless the job runs under mpirun --with-ft ulfm"
            );
        }
        if !contexts.iter().all(|&context| self.faults.is_revoked(context)) {
            let directory = self.directory()?;
            let members = Span::cover(members.map(|peer| directory.info(peer).name));
            self.hear(&News::Revoked(contexts.clone()));
            self.job()?.revoke(Revocation { contexts, members });
        }
        Ok(())
    }

    /// While the result lives, a revocation of the context `on` extends to the `contexts` of the `members`.
    pub(crate) fn depend(&self, on: u64, contexts: Vec<u64>, members: Members) -> Dependence<'_> {
        let dependence = Dependence(&self.faults, contexts[0]);
        self.faults.dependents.borrow_mut().push(Dependent { on, contexts, members });
        self.revoke_dependents();
        dependence
    }

    fn revoke_dependents(&self) {
        for Dependent { on, contexts, members } in self.faults.dependents.clone().into_inner() {
            if self.faults.is_revoked(on) {
                // It fails only where nothing can be revoked.
                let _ = self.revoke(contexts, members().into_iter());
            }
        }
    }

    /// Fails all that is not matched in a context, now and from now on.
    pub(crate) fn close_context(&self, context: u64) {
        self.tap(|pml| pml.close(context));
        self.waiters.wake_soon();
    }

    /// Tells the launcher that this process has begun to shut down.
    pub(crate) fn begin_finishing(&self) {
        if let Some(job) = self.job.get().filter(|job| job.tolerates_failures()) {
            self.faults.is_finishing.set(true);
            job.finishing();
        }
    }

    /// Begins to meet the processes of another job.
    pub(crate) fn meeting(&self) -> Meeting<'_> {
        self.faults.meetings.update(|count| count + 1);
        Meeting(self)
    }

    /// Ends this process as a failure which the others outlive, if they can, and otherwise ends the job.
    #[cold]
    pub(crate) fn fail_alone(&self, status: i32, cause: &str) -> ! {
        let Some(job) = self.job.get().filter(|job| job.tolerates_failures()) else {
            self.abort(status, cause)
        };
        job.warn(cause);
        // SAFETY: null flushes every stream, and `_exit` skips exit handlers, which might call MPI.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(status)
        }
    }

    /// It may be given the same news again.
    fn hear(&self, news: &News) {
        let Ok(directory) = self.directory() else { return };
        let known = |spans: &[Span]| {
            let names = spans.iter().flat_map(|span| span.names());
            names.filter_map(|name| directory.find(name)).collect::<Vec<_>>()
        };
        match news {
            News::Failed(spans) => known(spans).into_iter().for_each(|peer| self.note_failure(peer)),
            News::Finishing(spans) => {
                self.faults.finishing.borrow_mut().extend(known(spans));
                self.alert();
            }
            News::Revoked(contexts) => {
                self.faults.revoked.borrow_mut().extend(contexts);
                contexts.iter().for_each(|&context| self.close_context(context));
                self.alert();
                self.revoke_dependents();
            }
        }
    }

    fn alert(&self) {
        self.faults.epoch.update(|epoch| epoch.checked_add(1).unwrap_or(1));
        self.tasks.wake_all();
        self.waiters.wake_soon();
    }
}

impl Drop for Dependence<'_> {
    fn drop(&mut self) {
        self.0.dependents.borrow_mut().retain(|dependent| dependent.contexts[0] != self.1);
    }
}

impl Drop for Meeting<'_> {
    fn drop(&mut self) {
        let Faults { meetings, recent, .. } = &self.0.faults;
        meetings.update(|count| count - 1);
        let news = if meetings.get() == 0 { recent.take() } else { recent.borrow().clone() };
        news.iter().for_each(|news| self.0.hear(news));
    }
}
