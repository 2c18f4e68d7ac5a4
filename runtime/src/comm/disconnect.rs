//! The end of communicators: of one that spans jobs, and of those that are finalized.
//!
//! No process may shut down while another still needs it. So the members of a communicator that spans
//! jobs end it with a barrier, which each enters when it frees or disconnects it, or else at shutdown.
//! They need not all choose the same way, and only `MPI_Comm_disconnect` and shutdown wait for the others.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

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
}

impl Comms {
    /// `MPI_Comm_disconnect`.
    pub fn disconnect(&self, handle: Handle<Comm>) -> Result<()> {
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

    async fn end(&self, comm: &Rc<Comm>, team: Team) {
        let mut pending = Some(0);
        polling_until(|| {
            pending = pending.and_then(|start| self.engine.requests().pending_on(comm, start));
            pending.is_none() || self.disconnects.hurried.get()
        })
        .await;
        team.last_barrier(|other| std::ptr::eq(other, &**comm), false).await;
    }

    fn forget_if_parent(&self, comm: &Comm) {
        if self.parent.get() == comm.handle.get() {
            self.parent.take();
        }
    }
}

impl Team {
    /// A barrier of a team that holds all the processes of the communicators that are `ending`. After
    /// it their freed sends and receives use no buffer, even those that nothing matched. It says whether
    /// any member's `flag` is set.
    ///
    /// Only receivers need to wait, since each sender makes progress until they have all done so.
    pub async fn last_barrier(&self, ending: impl Fn(&Comm) -> bool, flag: bool) -> bool {
        let receives = self.engine.requests().orphans(|it| ending(&it.comm()) && it.message().is_none());
        let either = |one: Vec<i64>, other: Vec<i64>| vec![one[0] | other[0], one[1] | other[1]];
        let flags = self.combine(vec![flag.into(), (!receives.is_empty()).into()], either).await;
        if flags[1] != 0 {
            let mut senders = BTreeSet::new();
            for orphan in &receives {
                orphan.traffic(|it| senders.extend(it.possible_peers()));
            }
            self.flush_from(senders).await;
            for orphan in receives {
                orphan.cancel();
                orphan.ended().await;
            }
            self.any(false).await;
        }
        flags[0] != 0
    }
}
