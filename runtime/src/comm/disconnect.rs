//! The end of communicators: of one that spans jobs, and of those that are finalized.
//!
//! No process may shut down while another still needs it. So the members of a communicator that spans
//! jobs end it with a barrier, which each enters when it frees or disconnects it, or else at shutdown.
//! They need not all choose the same way, and only `MPI_Comm_disconnect` and shutdown wait for the others.
//! In a job that tolerates failures, the barrier is an agreement.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::agreement::Vote;
use super::{Comm, Comms, Team};
use crate::engine::task::polling_until;
use crate::error::Result;
use crate::handle::Handle;

#[derive(Default)]
pub(super) struct Disconnects {
    /// Those that nobody waits for yet.
    under_way: Cell<usize>,
    /// Set at shutdown, when a receive that is still pending will never matter.
    hurried: Cell<bool>,
    /// How many agreements the whole job has had at its end.
    last_agreements: Cell<u64>,
}

impl Comms {
    /// `MPI_Comm_disconnect`.
    pub fn disconnect(&'static self, handle: Handle<Comm>) -> Result<()> {
        let comm = self.release(handle)?;
        self.forget_if_parent(&comm);
        self.engine.block_on(self.end(&comm, comm.team()?));
        Ok(())
    }

    /// Sees to a communicator that the program has given up.
    pub(super) fn disconnect_later(&'static self, comm: Rc<Comm>) -> Result<()> {
        if comm.spans_jobs() {
            self.forget_if_parent(&comm);
            let team = comm.team()?;
            self.disconnects.under_way.update(|count| count + 1);
            self.engine.spawn(async move {
                self.end(&comm, team).await;
                self.disconnects.under_way.update(|count| count - 1);
            });
        }
        Ok(())
    }

    /// Returns once no process of another job needs this one.
    pub(crate) fn disconnect_all(&'static self) -> Result<()> {
        self.disconnects.hurried.set(true);
        self.engine.begin_finishing();
        for handle in self.table.handles() {
            if self.get(handle)?.spans_jobs() {
                self.disconnect_later(self.table.remove(handle)?)?;
            }
        }
        self.engine.wait_until(|| self.disconnects.under_way.get() == 0);
        self.disconnects.hurried.set(false);
        Ok(())
    }

    /// Waits for the freed sends and receives of the communicators that are `ending`.
    pub(crate) fn finish_orphans(&self, ending: impl Fn(&Comm) -> bool) {
        for orphan in self.engine.requests().orphans(|it| ending(&it.comm())) {
            self.engine.block_on(orphan.ended());
        }
    }

    async fn end(&'static self, comm: &Rc<Comm>, team: Team) {
        let mut pending = Some(0);
        polling_until(|| {
            pending = pending.and_then(|start| self.engine.requests().pending_on(comm, start));
            pending.is_none() || self.disconnects.hurried.get()
        })
        .await;
        self.last_barrier(&team, || comm.next_agreement(), |other| std::ptr::eq(other, &**comm), false).await;
    }

    /// The [last barrier](Self::last_barrier) of a `team` of the whole job.
    pub(crate) fn final_barrier(
        &'static self,
        team: &Team,
        ending: impl Fn(&Comm) -> bool,
        flag: bool,
    ) -> bool {
        let made = &self.disconnects.last_agreements;
        self.engine.block_on(self.last_barrier(team, || made.replace(made.get() + 1), ending, flag))
    }

    /// A barrier of a team that holds all the processes of the communicators that are `ending`. After
    /// it their freed sends and receives use no buffer, even those that nothing matched. It says whether
    /// any member's `flag` is set. `number` counts the team's agreements.
    ///
    /// Only receivers need to wait, since each sender makes progress until they have all done so.
    async fn last_barrier(
        &'static self,
        team: &Team,
        number: impl Fn() -> u64,
        ending: impl Fn(&Comm) -> bool,
        flag: bool,
    ) -> bool {
        const FLAG: i32 = 1;
        const HAS_RECEIVES: i32 = 2;
        // It also says whether every member took part.
        let any = async |flags: i32| {
            if !self.engine.tolerates_failures() {
                let merged = team.combine(vec![flags.into()], |one, other| vec![one[0] | other[0]]).await;
                return (merged.map_or(flags, |merged| merged[0] as i32), true);
            }
            let vote =
                Vote { flags: !flags, acknowledged: Vec::new(), context: team.context(), is_last: true };
            let decision = self.agreements.start(team.clone(), number(), vote).await;
            // Until there is trouble, no member hears that this one shuts down, and it must get the decision.
            polling_until(|| self.agreements.has_sent_all() || self.engine.faults.any()).await;
            (!decision.flags, decision.survivors.len() == team.size() as usize)
        };
        let receives = self.engine.requests().orphans(|it| ending(&it.comm()) && it.message().is_none());
        let (flags, is_whole) =
            any(i32::from(flag) * FLAG + i32::from(!receives.is_empty()) * HAS_RECEIVES).await;
        if flags & HAS_RECEIVES != 0 {
            let mut senders = BTreeSet::new();
            for orphan in &receives {
                orphan.traffic(|it| senders.extend(it.possible_peers()));
            }
            // After a failure, what has not come yet is lost.
            if is_whole {
                let _ = team.flush_from(senders).await;
            }
            for orphan in receives {
                orphan.cancel();
                orphan.ended().await;
            }
            any(0).await;
        }
        flags & FLAG != 0
    }

    fn forget_if_parent(&self, comm: &Comm) {
        if self.parent.get() == comm.handle.get() {
            self.parent.take();
        }
    }
}
