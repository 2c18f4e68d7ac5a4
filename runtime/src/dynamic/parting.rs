//! The end of a communicator that spans jobs.
//!
//! No process may shut down while another still needs it. So the members of such a communicator end
//! it with a barrier, which each enters when it frees or disconnects it, or else at shutdown. They
//! need not all choose the same way, and only `MPI_Comm_disconnect` and shutdown wait for the others.

use std::cell::Cell;
use std::rc::{Rc, Weak};

use crate::comm::Team;
use crate::task::polling_until;
use crate::{Comm, Handle, Result, Runtime};

#[derive(Default)]
pub(super) struct Partings {
    /// Those that nobody waits for yet.
    under_way: Cell<usize>,
    /// Set at shutdown, when a receive that is still pending will never matter.
    hurried: Cell<bool>,
}

impl Runtime {
    /// `MPI_Comm_disconnect`.
    pub fn comm_disconnect(&self, handle: Handle<Comm>) -> Result<()> {
        let comm = self.release_comm(handle)?;
        self.forget_if_parent(&comm);
        self.block_on(self.part(&comm, self.team(&comm)?));
        Ok(())
    }

    /// Sees to a communicator that the program has given up.
    pub(crate) fn part_later(&self, comm: Rc<Comm>) -> Result<()> {
        if self.has_strangers(comm.everyone()) {
            self.forget_if_parent(&comm);
            let team = self.team(&comm)?;
            self.dynamic.partings.under_way.update(|count| count + 1);
            self.spawn(async move |runtime| {
                runtime.part(&comm, team).await;
                runtime.dynamic.partings.under_way.update(|count| count - 1);
            });
        }
        Ok(())
    }

    /// Returns once no process of another job needs this one.
    pub(crate) fn part_from_everyone(&self) -> Result<()> {
        let partings = &self.dynamic.partings;
        partings.hurried.set(true);
        for handle in self.comms.handles() {
            if self.has_strangers(self.comm(handle)?.everyone()) {
                self.part_later(self.comms.remove(handle)?)?;
            }
        }
        self.wait_until(|| partings.under_way.get() == 0);
        partings.hurried.set(false);
        self.dynamic.monitors.take().iter().filter_map(Weak::upgrade).for_each(|liveness| liveness.release());
        Ok(())
    }

    async fn part(&self, comm: &Rc<Comm>, team: Team) {
        let mut pending = Some(0);
        polling_until(|| {
            pending = pending.and_then(|start| self.requests.pending_on(comm, start));
            pending.is_none() || self.dynamic.partings.hurried.get()
        })
        .await;
        self.last_barrier(&team, |other| std::ptr::eq(other, &**comm), false).await;
    }

    fn forget_if_parent(&self, comm: &Comm) {
        if self.dynamic.parent.get() == comm.handle.get() {
            self.dynamic.parent.take();
        }
    }
}
