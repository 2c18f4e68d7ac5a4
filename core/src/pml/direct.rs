//! Messages that the library can copy straight from one process's device memory to another's.

use std::ffi::c_void;

use super::{Rx, Transfer, Tx};
use crate::{Layout, PeerId};

/// A layout with a second way to move its stream: `struct ferry_direct`.
#[repr(C)]
pub struct Direct {
    pub layout: Layout,
    pub offer: *const u8,
    pub offer_len: usize,
    pub fetch: unsafe extern "C" fn(*const c_void, PeerId, *const u8, usize, usize) -> bool,
    pub fetched: unsafe extern "C" fn(*const c_void) -> Fetch,
}

/// How far a direct fetch has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Fetch {
    /// Ask again.
    Pending,
    /// The data is in the receive's buffer.
    Done,
    /// The data must come in frames.
    Failed,
}

impl Transfer<Tx> {
    /// A few hundred bytes at most, with which the receiver may be able to [fetch](Transfer::fetch_direct) the
    /// message. They hold until the send is complete.
    #[inline]
    pub fn direct_offer(&self) -> Option<&[u8]> {
        // SAFETY: the library keeps the offer while the operation is pending.
        self.direct().map(|direct| unsafe { std::slice::from_raw_parts(direct.offer, direct.offer_len) })
    }
}

impl Transfer<Rx> {
    /// Starts copying the first `len` bytes of the message that `peer` has offered, and says whether it could.
    pub fn fetch_direct(&mut self, peer: PeerId, offer: &[u8], len: usize) -> bool {
        self.direct().is_some_and(|Direct { layout, fetch, .. }| {
            // SAFETY: the function and the plan belong together, and the buffer has room.
            len <= self.size() && unsafe { fetch(layout.plan, peer, offer.as_ptr(), offer.len(), len) }
        })
    }

    /// How far that has come. It is asked whenever there is progress.
    pub fn fetched_direct(&mut self) -> Fetch {
        // SAFETY: as in `fetch_direct`.
        self.direct().map_or(Fetch::Failed, |direct| unsafe { (direct.fetched)(direct.layout.plan) })
    }
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Direct = ferry_direct { layout, offer, offer_len, fetch, fetched }
    const FERRY_FETCH_DONE = Fetch::Done;
    const FERRY_FETCH_FAILED = Fetch::Failed;
}
