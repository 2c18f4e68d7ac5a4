//! Requests that the program has freed while they were under way.
//!
//! They still use the program's buffers, which it may reuse once MPI or their session is finalized.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use slab::Slab;

use super::{Body, Request};
use crate::comm::Team;
use crate::p2p::Transmission;
use crate::task::{polling_until, when};
use crate::{Comm, Runtime};

#[derive(Default)]
pub(crate) struct Orphans(RefCell<Slab<Rc<Orphan>>>);

/// The request, until it is complete.
type Orphan = Cell<Option<&'static Request>>;

impl Runtime {
    /// Keeps a request that has lost its handle until it is complete, and then runs `then`.
    pub(super) fn adopt(&self, request: &'static Request, then: impl FnOnce(&Runtime) + 'static) {
        let key = self.orphans.0.borrow_mut().insert(Rc::new(Cell::new(Some(request))));
        self.spawn(async move |runtime| {
            when(|waker| request.poll(runtime, waker).then_some(())).await;
            runtime.orphans.0.borrow_mut().remove(key).take();
            // Nobody is left to hear of a failure.
            let _ = runtime.release_request(request);
            then(runtime);
        });
    }

    /// Waits for the freed sends and receives of the communicators that are `ending`.
    pub(crate) async fn finish_orphans(&self, ending: impl Fn(&Comm) -> bool) {
        for orphan in self.orphans.find(|it| ending(&it.comm)) {
            polling_until(|| orphan.get().is_none()).await;
        }
    }

    /// A barrier of `team`, which holds all the processes of the communicators that are `ending`. After
    /// it their freed sends and receives use no buffer, even those that nothing matched. It says whether
    /// any member's `flag` is set.
    ///
    /// Only receivers need to wait, since each sender makes progress until they have all done so.
    pub(crate) async fn last_barrier(&self, team: &Team, ending: impl Fn(&Comm) -> bool, flag: bool) -> bool {
        let is_wanted = |it: &Transmission| ending(&it.comm) && it.message().is_none();
        let receives = self.orphans.find(is_wanted);
        let either = |one: Vec<i64>, other: Vec<i64>| vec![one[0] | other[0], one[1] | other[1]];
        let flags = team.combine(self, vec![flag.into(), (!receives.is_empty()).into()], either).await;
        if flags[1] != 0 {
            let mut senders = BTreeSet::new();
            for request in receives.iter().filter_map(|orphan| orphan.get()) {
                request.traffic(|it| senders.extend(it.possible_peers()));
            }
            team.flush_from(self, senders).await;
            for orphan in receives {
                // Only a collective refuses. A receive that has matched goes on to its end.
                let _ = orphan.get().map(|request| request.cancel(self));
                polling_until(|| orphan.get().is_none()).await;
            }
            team.any(self, false).await;
        }
        flags[0] != 0
    }
}

impl Orphans {
    fn find(&self, wanted: impl Fn(&Transmission) -> bool) -> Vec<Rc<Orphan>> {
        let all = self.0.borrow();
        let is_wanted = |orphan: &&Rc<Orphan>| orphan.get().and_then(|it| it.traffic(&wanted)) == Some(true);
        all.iter().map(|(_, orphan)| orphan).filter(is_wanted).cloned().collect()
    }
}

impl Request {
    /// Looks at its receive or, if it has none, its send.
    fn traffic<T>(&self, look: impl FnOnce(&Transmission) -> T) -> Option<T> {
        match &*self.body.borrow() {
            Body::Transmission(transmission) => Some(look(transmission)),
            Body::Activity(activity) => activity.traffic().map(look),
            Body::Free { .. } => None,
        }
    }
}
