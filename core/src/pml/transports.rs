//! How a messaging layer reaches the transports that the user's parameters select.

use std::ffi::c_void;

use crate::PeerId;
use crate::btl::Transport;

/// The selected transports.
#[repr(transparent)]
pub struct Transports(*const TransportsTable);

impl Transports {
    /// # Safety
    /// The table is valid, and stays so until the messaging layer is closed.
    #[doc(hidden)]
    pub unsafe fn new(table: *const TransportsTable) -> Self {
        Self(table)
    }

    /// Starts the best transport for each known peer, and returns those that were not started
    /// before. Over all calls they are numbered from 0, in order. A peer that none reaches ends the job.
    pub fn start(&mut self) -> Vec<Transport> {
        // SAFETY: the table outlives the messaging layer, and `next` fills in `transport` when it
        // returns true.
        unsafe {
            let table = &*self.0;
            (table.start)(table.this);
            std::iter::from_fn(|| {
                let mut transport = std::mem::MaybeUninit::uninit();
                (table.next)(table.this, transport.as_mut_ptr()).then(|| transport.assume_init())
            })
            .collect()
        }
    }

    /// The number of the transport for `peer`, once addresses exist. If the two sides have none in
    /// common, this ends the job.
    pub fn route(&mut self, peer: PeerId) -> usize {
        // SAFETY: the table outlives the messaging layer.
        unsafe { ((*self.0).route)((*self.0).this, peer) }
    }
}

/// `struct ferry_transports`.
#[repr(C)]
pub struct TransportsTable {
    pub this: *const c_void,
    pub start: unsafe extern "C" fn(*const c_void),
    pub next: unsafe extern "C" fn(*const c_void, *mut Transport) -> bool,
    pub route: unsafe extern "C" fn(*const c_void, PeerId) -> usize,
}
