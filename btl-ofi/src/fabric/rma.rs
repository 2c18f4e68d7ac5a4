//! Operations on a peer's registered memory.

use std::ffi::c_void;

use ferry_core::btl::{Region, Verb};
use libfabric_sys::*;

use super::{Address, Registration, call};

/// How a peer names a place in registered memory.
#[derive(Clone, Copy)]
pub struct Remote {
    pub address: u64,
    pub key: u64,
}

/// What is left of a put, a get or an atomic. One operation moves as much of it as the provider allows.
pub struct Rma {
    /// The caller's own number.
    pub job: usize,
    verb: Verb,
    peer: Address,
    remote: Remote,
    local: Region,
    descriptor: *mut c_void,
}

// SAFETY: the descriptor is only passed back to the provider.
unsafe impl Send for Rma {}

impl Remote {
    pub fn plus(self, offset: usize) -> Self {
        Self { address: self.address + offset as u64, ..self }
    }
}

impl Rma {
    /// How far after an atomic's result its operand lies, and after that the expected value.
    pub const STRIDE: usize = 8;

    /// # Safety
    /// `local`, and an atomic's operands, stay valid and registered as the endpoint needs until this is dropped.
    pub unsafe fn new(
        job: usize,
        verb: Verb,
        (peer, remote): (Address, Remote),
        local: Region,
        registration: Option<&Registration>,
    ) -> Self {
        Self { job, verb, peer, remote, local, descriptor: Registration::descriptor(registration) }
    }

    /// The part that has not moved.
    pub fn rest(&self) -> Region {
        self.local
    }

    pub(super) fn advance(&mut self, most: usize) {
        let len = self.local.len.min(most);
        self.local = Region { start: self.local.start.wrapping_add(len), len: self.local.len - len };
        self.remote = self.remote.plus(len);
    }

    /// Returns the name of the call and its result.
    ///
    /// # Safety
    /// The endpoint is open, and `context` stays put until the operation's completion is read.
    pub(super) unsafe fn start(
        &self,
        endpoint: *mut fid_ep,
        most: usize,
        context: *mut c_void,
    ) -> (&'static str, isize) {
        let Self { peer: Address(peer), remote: Remote { address, key }, mut descriptor, .. } = *self;
        let (start, len) = (self.local.start.cast::<c_void>(), self.local.len.min(most));
        let (operand, expected) =
            (start.wrapping_byte_add(Self::STRIDE), start.wrapping_byte_add(2 * Self::STRIDE));
        // SAFETY: the caller's promise, and the one made to `new`. A message is read only during its call.
        unsafe {
            match self.verb {
                Verb::Get => (
                    "fi_read",
                    call!(endpoint => rma.read(start, len, descriptor, peer, address, key, context)),
                ),
                Verb::Put => {
                    let message = fi_msg_rma {
                        msg_iov: &iovec { iov_base: start, iov_len: len },
                        desc: &mut descriptor,
                        iov_count: 1,
                        addr: peer,
                        rma_iov: &fi_rma_iov { addr: address, len, key },
                        rma_iov_count: 1,
                        context,
                        data: 0,
                    };
                    let flags = u64::from(FI_COMPLETION | FI_DELIVERY_COMPLETE);
                    ("fi_writemsg", call!(endpoint => rma.writemsg(&message, flags)))
                }
                Verb::Add | Verb::Swap => {
                    let op = if self.verb == Verb::Add { FI_SUM } else { FI_ATOMIC_WRITE };
                    let result = call!(endpoint => atomic.readwrite(
                        operand, 1, descriptor, start, descriptor, peer, address, key, word(len), op, context
                    ));
                    ("fi_fetch_atomic", result)
                }
                Verb::CompareSwap => {
                    let result = call!(endpoint => atomic.compwrite(
                        operand, 1, descriptor, expected, descriptor, start, descriptor, peer, address, key, word(len),
                        FI_CSWAP, context
                    ));
                    ("fi_compare_atomic", result)
                }
            }
        }
    }
}

/// Whether an endpoint has every atomic on words of `len` bytes.
///
/// # Safety
/// It is open, and was made with `FI_ATOMIC`.
pub(super) unsafe fn has_atomics(endpoint: *mut fid_ep, len: usize) -> bool {
    let mut count = 0;
    // SAFETY: the caller's promise.
    unsafe {
        [FI_SUM, FI_ATOMIC_WRITE]
            .into_iter()
            .all(|op| call!(endpoint => atomic.readwritevalid(word(len), op, &mut count)) == 0)
            && call!(endpoint => atomic.compwritevalid(word(len), FI_CSWAP, &mut count)) == 0
    }
}

fn word(len: usize) -> fi_datatype {
    if len == 4 { FI_UINT32 } else { FI_UINT64 }
}
