//! Requests that the program has freed while they were under way.
//!
//! They still use the program's buffers, which it may reuse once MPI or their session is finalized.

use std::cell::Cell;

use std::rc::Rc;

use super::{Body, PointToPoint, Request, Requests};
use crate::engine::task::{polling_until, when};

/// It holds the request until that is complete.
pub(crate) struct Orphan(Cell<Option<&'static Request>>);

impl Requests {
    /// Keeps a request that has lost its handle until it is complete, and then runs `then`.
    pub(super) fn adopt(self, request: &'static Request, then: impl FnOnce() + 'static) {
        let key = self.pool().orphans.borrow_mut().insert(Rc::new(Orphan(Some(request).into())));
        self.0.spawn(async move {
            when(|waker| request.poll(waker).then_some(())).await;
            self.pool().orphans.borrow_mut().remove(key).0.take();
            // Nobody is left to hear of a failure.
            let _ = request.release();
            then();
        });
    }

    /// The freed sends and receives that are `wanted`.
    pub(crate) fn orphans(self, wanted: impl Fn(&PointToPoint) -> bool) -> Vec<Rc<Orphan>> {
        let all = self.pool().orphans.borrow();
        all.iter().map(|(_, orphan)| orphan).filter(|it| it.traffic(&wanted) == Some(true)).cloned().collect()
    }
}

impl Orphan {
    /// Looks at its receive or, if it has none, its send.
    pub fn traffic<T>(&self, look: impl FnOnce(&PointToPoint) -> T) -> Option<T> {
        match &*self.0.get()?.body.borrow() {
            Body::PointToPoint(p2p) => Some(look(p2p)),
            Body::Activity(activity) => activity.traffic().map(look),
            Body::Free { .. } | Body::Finished => None,
        }
    }

    /// Only a collective refuses. A receive that has matched goes on to its end.
    pub fn cancel(&self) {
        let _ = self.0.get().map(Request::cancel);
    }

    pub async fn ended(&self) {
        polling_until(|| self.0.get().is_none()).await;
    }
}
