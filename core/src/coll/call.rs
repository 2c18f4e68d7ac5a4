//! One collective call, as a component sees it.

use std::any::Any;
use std::cell::Cell;
use std::ffi::c_void;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use super::{Blocks, Data, ReadData, Schedule, Span, Start, Verdict};
use crate::{Buffer, pml};

/// The alignment of [`Call::scratch`].
pub const SCRATCH_ALIGN: usize = 64;

/// A call's description, and the library's services for carrying it out: `struct ferry_coll_call`.
#[repr(C)]
pub struct Call {
    what: Description,
    services: &'static Services,
    /// The library's own state for this call.
    library: Cell<*const c_void>,
}

impl Call {
    /// # Safety
    /// While a module has the call, all that `what` points to is valid, and so is [`library`](Self::library)
    /// for the services.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn new(what: Description, services: &'static Services) -> Self {
        Self { what, services, library: Cell::new(std::ptr::null()) }
    }

    /// # Safety
    /// Only the library may change it.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn library(&self) -> &Cell<*const c_void> {
        &self.library
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn description(&self) -> &Description {
        &self.what
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn description_mut(&mut self) -> &mut Description {
        &mut self.what
    }

    /// Which collective it is.
    #[inline]
    pub fn kind(&self) -> Kind {
        self.what.kind
    }

    /// How the user waits for it.
    #[inline]
    pub fn form(&self) -> Form {
        self.what.form
    }

    /// This process's rank.
    #[inline]
    pub fn rank(&self) -> usize {
        self.what.rank as usize
    }

    /// The size of its group.
    #[inline]
    pub fn size(&self) -> usize {
        self.what.size as usize
    }

    /// The size of the remote group, which is 0 on an intracommunicator.
    #[inline]
    pub fn remote_size(&self) -> usize {
        self.what.remote_size as usize
    }

    /// The root, as a [member](super::Members). On an intercommunicator, the other processes of
    /// the root's group are not given the call.
    #[inline]
    pub fn root(&self) -> usize {
        self.what.root as usize
    }

    /// Whether [`input`](Self::input) and [`output`](Self::output) overlap, as `MPI_IN_PLACE` asks.
    #[inline]
    pub fn in_place(&self) -> bool {
        self.what.in_place
    }

    /// What this process gives. [`Kind`] says how many blocks there are.
    #[inline]
    pub fn input(&self) -> Blocks<'_, false> {
        Blocks(&self.what.input)
    }

    /// What this process gets.
    #[inline]
    pub fn output(&self) -> Blocks<'_> {
        Blocks(&self.what.output)
    }

    /// The bytes in one element of a reduction, at least 1. Streams may be cut only between elements.
    #[inline]
    pub fn element(&self) -> usize {
        self.what.element
    }

    /// Whether a reduction's operands may change places.
    #[inline]
    pub fn is_commutative(&self) -> bool {
        self.what.commutative
    }

    /// Whether a reduction's operation is predefined, so that [`combine`](Self::combine) never waits.
    #[inline]
    pub fn is_predefined(&self) -> bool {
        self.what.kernel.is_some()
    }

    /// Starts sending `data` to a member. Only this call's receives match it, in the order sent.
    pub fn send<'c>(&'c self, to: usize, data: impl Into<ReadData<'c>>) -> TransferId {
        // SAFETY: the data is valid for the call, which does not end before its transfers.
        unsafe { (self.services.send)(self, to as u32, &data.into().buffer) }
    }

    /// Starts receiving from a member. If the message is too long, the call will fail.
    pub fn recv<'c>(&'c self, from: usize, data: impl Into<Data<'c>>) -> TransferId {
        // SAFETY: see `send`.
        unsafe { (self.services.recv)(self, from as u32, &data.into().buffer) }
    }

    /// The same, but the call will also fail if the message is too short.
    pub fn recv_exact<'c>(&'c self, from: usize, data: impl Into<Data<'c>>) -> TransferId {
        // SAFETY: see `send`.
        unsafe { (self.services.recv_exact)(self, from as u32, &data.into().buffer) }
    }

    /// Waits for one transfer.
    pub fn until(&self, id: TransferId) -> impl Future<Output = ()> {
        poll_fn(move |_| {
            // SAFETY: the services take any ID.
            if unsafe { (self.services.test)(self, id) } { Poll::Ready(()) } else { Poll::Pending }
        })
    }

    /// Waits for every transfer that has been started.
    pub fn settle(&self) -> impl Future<Output = ()> {
        self.until(TransferId::ALL)
    }

    /// Copies `from` to the start of `to`, unless they are the same. If it is too long, the call will fail.
    pub fn copy<'c>(&'c self, to: impl Into<Data<'c>>, from: impl Into<ReadData<'c>>) {
        // SAFETY: both are valid for the call.
        unsafe { (self.services.copy)(self, &to.into().buffer, &from.into().buffer) }
    }

    /// Sets each element of `out` to `left op right`. `out` may be either operand, or apart from both.
    #[inline]
    pub fn combine<'c, const L: bool, const R: bool>(
        &'c self,
        out: Span<'c>,
        left: Span<'c, L>,
        right: Span<'c, R>,
    ) -> impl Future<Output = ()> {
        assert!(left.len() == out.len() && right.len() == out.len(), "combining unequal lengths");
        let mut asked = false;
        poll_fn(move |_| {
            if let Some(kernel) = self.what.kernel {
                // SAFETY: the spans are valid for the call, and have the one length.
                unsafe { kernel(out.start(), left.start(), right.start(), out.len()) };
                return Poll::Ready(());
            }
            // SAFETY: as above.
            let done = std::mem::replace(&mut asked, true)
                || unsafe {
                    (self.services.combine)(self, out.start(), left.start(), right.start(), out.len())
                };
            if done { Poll::Ready(()) } else { Poll::Pending }
        })
    }

    /// Memory with no particular contents, aligned to 64 bytes, that lasts until the call ends.
    #[inline]
    pub fn scratch(&self, len: usize) -> Span<'_> {
        // SAFETY: the library returns `len` bytes or ends the job.
        unsafe { Span::from_raw((self.services.allocate)(self, len), len) }
    }

    /// Makes the call fail with `MPI_ERR_TRUNCATE` when it ends, because ranks disagree on a length.
    pub fn report_mismatch(&self) {
        // SAFETY: the services belong to this call; so below.
        unsafe { (self.services.mismatch)(self) }
    }

    /// Whether the call is bound to fail in that way, by a report or by a transfer that has been waited for. What it
    /// holds may then be garbage. After a few seconds more, the library cancels any transfer that it waits for.
    #[inline]
    pub fn has_mismatch(&self) -> bool {
        // SAFETY: see `report_mismatch`.
        unsafe { (self.services.has_mismatch)(self) }
    }

    /// Tells the library that a schedule has advanced by other means than transfers, so that the
    /// process does not count as idle.
    #[inline]
    pub fn report_progress(&self) {
        // SAFETY: see `report_mismatch`.
        unsafe { (self.services.advanced)(self) }
    }

    /// Says that the schedule, which is about to wait, need not be polled until one of its transfers completes or
    /// the waker is used.
    pub fn park(&self) -> Waker {
        // SAFETY: see `report_mismatch`.
        Waker(unsafe { (self.services.park)(self) })
    }

    /// What this module keeps from one start of a persistent call to the next. It is dropped with the request, and
    /// before the module. A module keeps values of only one type.
    #[inline]
    pub fn kept<T: Any>(&self, make: impl FnOnce() -> T) -> &T {
        unsafe extern "C" fn release(value: *mut c_void) {
            // SAFETY: it is the box that is made below.
            drop(unsafe { Box::from_raw(value.cast::<Box<dyn Any>>()) });
        }
        // SAFETY: the place is this module's own and lasts for the call, and only this function fills it in.
        let value = unsafe {
            let kept = (self.services.kept)(self);
            if (*kept).value.is_null() {
                let value = Box::into_raw(Box::<Box<dyn Any>>::new(Box::new(make()))).cast();
                kept.write(Kept { value, release: Some(release) });
            }
            &**(*kept).value.cast::<Box<dyn Any>>()
        };
        value.downcast_ref().expect("a module keeps values of only one type")
    }

    /// Answers the call with `future`. A small one takes no allocation.
    #[inline(always)]
    pub fn schedule<'c, F: Future<Output = Verdict> + 'c>(&'c self, future: F) -> Start<'c> {
        const { assert!(align_of::<F>() <= SCRATCH_ALIGN) };
        let place = self.scratch(size_of::<F>()).start().cast::<F>();
        // SAFETY: the place is large and aligned enough, and stays until the call ends. The future
        // is dropped there once it is ready, and a pending call's memory is never reused.
        unsafe {
            place.write(future);
            Start::Later(Schedule(Pin::new_unchecked(&mut *place)))
        }
    }
}

/// The collectives. *n* is the size of the remote group if there is one, or else of the group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    /// No blocks.
    Barrier,
    /// The buffer is both the one input and the one output.
    Bcast,
    /// One input, and *n* outputs of one length at the root. An intercommunicator's root has no input.
    Gather,
    /// The same, but only the root knows the others' lengths.
    Gatherv,
    /// The reverse of `Gather`.
    Scatter,
    /// The reverse of `Gatherv`.
    Scatterv,
    /// One input, and *n* outputs of one length.
    Allgather,
    /// One input, and *n* outputs.
    Allgatherv,
    /// *n* inputs of one length, and *n* outputs of one length.
    Alltoall,
    /// *n* inputs and *n* outputs. Only the two ends of a block know its length.
    Alltoallv,
    /// One input, and one output at the root. An intercommunicator's root has no input.
    Reduce,
    /// One input and one output.
    Allreduce,
    /// An input for each rank of this process's group, and one output.
    ReduceScatter,
    /// One input and one output.
    Scan,
    /// One input, and one output except at rank 0.
    Exscan,
    /// An input for each destination and an output for each source; see [`Blocks::neighbors`].
    /// Blocks between one pair of processes match in order.
    Neighbor,
}

/// A set of [`Kind`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Kinds(u64);

impl Kinds {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// Whether `kind` is in the set.
    #[inline]
    pub fn contains(self, kind: Kind) -> bool {
        self.0 >> kind as u32 & 1 != 0
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        Self(kinds.into_iter().fold(0, |set, kind| set | 1 << kind as u32))
    }
}

/// How the user waits for a call. It is the same on every rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Form {
    /// At once. A communicator has one such call at a time.
    Blocking,
    /// Later, perhaps after starting others.
    Nonblocking,
    /// Later. Ranks may start such calls in different orders.
    Persistent,
}

/// Names a transfer of one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct TransferId(#[doc(hidden)] pub u64);

impl TransferId {
    pub(super) const ALL: Self = Self(u64::MAX);
}

/// Has a [parked](Call::park) call polled again. It does no harm once that call has ended.
#[derive(Clone, Copy, Debug)]
pub struct Waker(*const pml::Waker);

impl Waker {
    /// Wakes the call.
    pub fn wake(self) {
        // SAFETY: the library never frees a call's waker. It cannot leave the module, whose caller holds the lock.
        unsafe { self.0.as_ref().inspect(|waker| (waker.wake)(self.0)) };
    }
}

/// `struct ferry_coll_kept`.
#[derive(Debug)]
#[repr(C)]
pub struct Kept {
    pub value: *mut c_void,
    pub release: Option<unsafe extern "C" fn(*mut c_void)>,
}

/// A predefined reduction: sets each element in `len` bytes of `out` to `left op right`. Nothing need
/// be aligned, and `out` may be either operand.
pub type Kernel = unsafe extern "C" fn(out: *mut u8, left: *const u8, right: *const u8, len: usize);

/// What the user asked for. The fields are explained at the methods of [`Call`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Description {
    pub kind: Kind,
    pub form: Form,
    pub rank: u32,
    pub size: u32,
    pub remote_size: u32,
    pub root: u32,
    pub in_place: bool,
    pub commutative: bool,
    pub element: usize,
    /// `None` for a user's operation, which only the library can call.
    pub kernel: Option<Kernel>,
    pub input: RawBlocks,
    pub output: RawBlocks,
}

/// `struct ferry_blocks`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawBlocks {
    pub count: usize,
    /// Without a list, block `i` is this one moved by `i * stride` bytes.
    pub first: Buffer,
    pub stride: isize,
    /// Null, or every block.
    pub list: *const Buffer,
    /// Null, or the neighbour that each block goes to or comes from.
    pub neighbors: *const u32,
}

impl RawBlocks {
    pub const NONE: Self = Self::regular(Buffer::EMPTY, 0, 0);

    #[inline]
    pub const fn one(block: Buffer) -> Self {
        Self::regular(block, 0, 1)
    }

    #[inline]
    pub const fn regular(first: Buffer, stride: isize, count: usize) -> Self {
        Self { count, first, stride, list: std::ptr::null(), neighbors: std::ptr::null() }
    }

    pub const fn listed(blocks: &[Buffer]) -> Self {
        Self { count: blocks.len(), list: blocks.as_ptr(), ..Self::NONE }
    }

    /// # Safety
    /// The list, if there is one, is valid.
    #[inline(always)]
    pub unsafe fn get(&self, index: usize) -> Buffer {
        assert!(index < self.count, "there is no such block");
        if self.list.is_null() {
            let base = self.first.base.wrapping_offset(self.stride.wrapping_mul(index as isize));
            return Buffer { base, ..self.first };
        }
        // SAFETY: a list has `count` entries.
        unsafe { *self.list.add(index) }
    }
}

/// `struct ferry_coll_services`.
#[repr(C)]
pub struct Services {
    pub size: usize,
    pub send: unsafe extern "C" fn(&Call, u32, &Buffer) -> TransferId,
    pub recv: unsafe extern "C" fn(&Call, u32, &Buffer) -> TransferId,
    pub test: unsafe extern "C" fn(&Call, TransferId) -> bool,
    pub copy: unsafe extern "C" fn(&Call, &Buffer, &Buffer),
    pub combine: unsafe extern "C" fn(&Call, *mut u8, *const u8, *const u8, usize) -> bool,
    pub allocate: unsafe extern "C" fn(&Call, usize) -> *mut u8,
    pub mismatch: unsafe extern "C" fn(&Call),
    pub advanced: unsafe extern "C" fn(&Call),
    pub recv_exact: unsafe extern "C" fn(&Call, u32, &Buffer) -> TransferId,
    pub has_mismatch: unsafe extern "C" fn(&Call) -> bool,
    pub park: unsafe extern "C" fn(&Call) -> *const pml::Waker,
    pub kept: unsafe extern "C" fn(&Call) -> *mut Kept,
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Call = ferry_coll_call { what, services, library }
    struct Kept = ferry_coll_kept { value, release }
}
