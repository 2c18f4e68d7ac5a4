//! Reaching a peer's memory without its program: puts, gets and atomics.
//!
//! A target [registers](super::Btl::register) memory and gets a key. An origin [imports](super::Btl::import) that key,
//! and [posts](super::Btl::post) operations with it. The peer may be the process itself.

use std::ffi::c_void;
use std::ops::BitOr;

use super::{Region, Transport};
use crate::PeerId;

/// What a transport can do to registered memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Abilities(pub u32);

impl Abilities {
    /// Nothing.
    pub const NONE: Self = Self(0);
    /// Puts and gets. The others need this one.
    pub const PUT_GET: Self = Self(1);
    /// Once two processes have exchanged frames, puts and gets need no call at their target.
    pub const OFFLOADED: Self = Self(2);
    /// Atomics on aligned words of four bytes. They need be atomic only with each other.
    pub const ATOMICS_32: Self = Self(4);
    /// The same on words of eight bytes.
    pub const ATOMICS_64: Self = Self(8);

    /// Whether `ability` is one of them.
    pub fn has(self, ability: Self) -> bool {
        self.0 & ability.0 != 0
    }

    /// Whether there are atomics on words of `len` bytes.
    pub fn has_atomics(self, len: usize) -> bool {
        len == 4 && self.has(Self::ATOMICS_32) || len == 8 && self.has(Self::ATOMICS_64)
    }

    /// The same, or none.
    pub fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }
}

impl BitOr for Abilities {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A transport's own name for memory that it has registered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct LocalId(pub u64);

/// A transport's own name for a peer's memory, whose key it has imported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct RemoteId(pub u64);

/// What an operation does. An atomic leaves the word's old value in its local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Verb {
    /// Copies the local memory to the target.
    Put,
    /// Copies the target to the local memory.
    Get,
    /// Adds the operand, and wraps around.
    Add,
    /// Stores the operand.
    Swap,
    /// Stores the operand if the word is the expected one.
    CompareSwap,
}

/// `struct ferry_rdma`: an operation on at least one byte, all of which the peer has registered.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Operation {
    size: usize,
    /// What it does.
    pub verb: Verb,
    /// The target.
    pub peer: PeerId,
    /// Its memory.
    pub remote: RemoteId,
    /// From the start of that.
    pub offset: usize,
    /// As long as the target's bytes. It is not registered, and need not be aligned.
    pub local: Region,
    /// For an atomic. A word of four bytes uses the low half.
    pub operand: u64,
    /// Likewise, for [`Verb::CompareSwap`].
    pub expected: u64,
    /// What hears of its end.
    pub completion: Completion,
}

impl Operation {
    /// One whose operands are zero.
    pub fn new(
        verb: Verb,
        peer: PeerId,
        remote: RemoteId,
        offset: usize,
        local: Region,
        completion: Completion,
    ) -> Self {
        Self {
            size: size_of::<Self>(),
            verb,
            peer,
            remote,
            offset,
            local,
            operand: 0,
            expected: 0,
            completion,
        }
    }
}

/// `struct ferry_completion`. It never calls back into the transport.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Completion {
    /// What [`report`](Self::report) calls.
    pub call: unsafe extern "C" fn(*mut c_void, bool),
    /// Its first argument.
    pub context: *mut c_void,
}

// SAFETY: it is used only inside the library's calls, which come from one thread at a time.
unsafe impl Send for Completion {}

impl Completion {
    /// Says that the operation has taken effect at its target, or else that the peer is lost.
    ///
    /// # Safety
    /// It is called once, inside `progress`, for an operation that was [`Posted::Started`] and whose local
    /// memory the transport touches no more.
    pub unsafe fn report(self, succeeded: bool) {
        // SAFETY: the caller's promise.
        unsafe { (self.call)(self.context, succeeded) }
    }
}

/// What became of an operation. Only one that has started is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Posted {
    /// It has taken effect already.
    Done,
    /// It is under way, in no order with any other.
    Started,
    /// There is no room. The caller tries again after `progress`.
    Busy,
    /// It cannot be done, as when its local memory cannot be registered. That is never so for an atomic that the
    /// transport has, or for a put or a get of up to [`Posted::ALWAYS`] bytes.
    Declined,
}

impl Posted {
    /// No put or get as short as this is declined.
    pub const ALWAYS: usize = 1024;
}

/// `struct ferry_key`.
#[doc(hidden)]
#[repr(C)]
pub struct RawKey {
    pub bytes: *const u8,
    pub len: usize,
}

impl RawKey {
    /// # Safety
    /// The bytes are there.
    pub unsafe fn to_vec(&self) -> Vec<u8> {
        // SAFETY: the caller's promise.
        unsafe { super::table::bytes(self.bytes, self.len) }.to_vec()
    }
}

/// The calls of a started transport that reach registered memory. The methods are those of [`Btl`](super::Btl).
#[repr(transparent)]
pub struct Rdma(Transport);

macro_rules! call {
    ($self:ident.$slot:ident($($argument:expr),*)) => {{
        let Transport { this, table } = $self.0;
        // SAFETY: the table is that of the open component, and the arguments outlive the call.
        unsafe { (*table).$slot.map(|slot| slot(this, $($argument),*)) }
    }};
}

impl Transport {
    /// Its calls that reach registered memory.
    pub fn rdma(&mut self) -> &mut Rdma {
        // SAFETY: the two types have one layout.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }
}

#[allow(missing_docs)]
impl Rdma {
    pub(crate) fn new(transport: Transport) -> Self {
        Self(transport)
    }

    pub fn abilities(&self) -> Abilities {
        call!(self.abilities()).unwrap_or(Abilities::NONE)
    }

    /// If there is no result, the transport has warned of the cause.
    ///
    /// # Safety
    /// As for [`Btl::register`](super::Btl::register).
    pub unsafe fn register(&mut self, memory: Region) -> Option<(LocalId, Vec<u8>)> {
        let (mut id, mut key) = (LocalId::default(), RawKey { bytes: std::ptr::null(), len: 0 });
        let is_made = call!(self.register_memory(memory, &mut id, &mut key))?;
        // SAFETY: the transport lends the key until its next call.
        is_made.then(|| (id, unsafe { key.to_vec() }))
    }

    /// # Safety
    /// The memory is registered, and no peer's operation on it is under way or will be posted.
    pub unsafe fn deregister(&mut self, id: LocalId) {
        call!(self.deregister_memory(id));
    }

    /// # Safety
    /// As for [`Btl::import`](super::Btl::import).
    pub unsafe fn import(&mut self, peer: PeerId, key: &[u8]) -> RemoteId {
        call!(self.import_key(peer, key.as_ptr(), key.len())).unwrap_or_default()
    }

    /// # Safety
    /// The key is imported, and no operation that uses it is under way.
    pub unsafe fn forget(&mut self, id: RemoteId) {
        call!(self.forget_key(id));
    }

    /// # Safety
    /// As for [`Btl::post`](super::Btl::post).
    pub unsafe fn post(&mut self, operation: &Operation) -> Posted {
        call!(self.post(operation)).unwrap_or(Posted::Declined)
    }
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Operation = ferry_rdma { size, verb, peer, remote, offset, local, operand, expected, completion }
    struct Completion = ferry_completion { call, context }
    struct RawKey = ferry_key { bytes, len }
    const FERRY_RDMA_PUT_GET = Abilities::PUT_GET.0;
    const FERRY_RDMA_OFFLOADED = Abilities::OFFLOADED.0;
    const FERRY_RDMA_ATOMICS_32 = Abilities::ATOMICS_32.0;
    const FERRY_RDMA_ATOMICS_64 = Abilities::ATOMICS_64.0;
    const FERRY_VERB_GET = Verb::Get;
    const FERRY_VERB_COMPARE_SWAP = Verb::CompareSwap;
    const FERRY_POSTED_STARTED = Posted::Started;
    const FERRY_POSTED_DECLINED = Posted::Declined;
    const FERRY_NEVER_DECLINED = Posted::ALWAYS;
}
