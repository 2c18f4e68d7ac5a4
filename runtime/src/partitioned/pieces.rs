//! The messages of one pair: one for each of the sender's partitions, over a slice of a buffer.

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;

use ferry_core::pml::{Envelope, Operation, SendMode, Transfer};
use ferry_core::{Buffer, Layout};

use super::{Plan, Side};

/// Operations that are used again in every round.
pub(super) struct Pieces {
    operations: Box<[Operation]>,
    /// What the operations' buffers point to, if the user's is not contiguous.
    _slices: (Vec<Slice>, Vec<Layout>),
    /// How many at the front are known to be complete in this round.
    complete: Cell<usize>,
}

/// The part of a packed stream from `start` on, which may be inside an element.
struct Slice {
    whole: Layout,
    start: usize,
}

impl Pieces {
    /// Cuts the buffer of `side` as `plan` says, with nothing past its end. `envelope` gives the source and peer.
    ///
    /// # Safety
    /// The buffer's layout is valid, and stays so while any piece is pending.
    pub unsafe fn new(side: &Side, plan: Plan, envelope: Envelope) -> Self {
        let (buffer, devices) = (side.buffer, &side.comm.registry.types.devices);
        let is_block = devices.chosen().is_some_and(|chosen| chosen.is_block(&buffer));
        let start = |index: usize| (index * plan.len).min(buffer.len);
        // SAFETY: the caller's promise.
        let slices: Vec<Slice> = match unsafe { buffer.layout.as_ref() }.filter(|_| !is_block) {
            Some(&whole) => (0..plan.partitions).map(|index| Slice { whole, start: start(index) }).collect(),
            None => Vec::new(),
        };
        let layout = |slice: &Slice| Layout { plan: std::ptr::from_ref(slice).cast(), pack, unpack };
        let layouts: Vec<Layout> = slices.iter().map(layout).collect();
        let operation = |index: usize| {
            let len = start(index + 1) - start(index);
            let piece = match layouts.get(index) {
                Some(layout) => Buffer { base: buffer.base, len, layout },
                None => Buffer { base: buffer.base.wrapping_add(start(index)), len, ..buffer },
            };
            // A partition is to leave at once, not to wait for others that may follow.
            Operation::new(plan.envelope(index as i32, envelope), piece, SendMode::Blocking)
        };
        let operations = (0..plan.partitions).map(operation).collect();
        Self { operations, _slices: (slices, layouts), complete: Cell::new(0) }
    }

    /// Starts one piece.
    ///
    /// # Safety
    /// It is not pending. Until it is complete, `self` is not dropped and the buffer stays valid.
    pub unsafe fn start<D>(&self, index: usize) -> Transfer<D> {
        self.complete.update(|complete| complete.min(index));
        // SAFETY: the caller's promise; the operations are on the heap.
        unsafe { self.operations[index].start() }
    }

    /// Whether none is pending. Asking again and again costs constant time for each piece.
    pub fn are_idle(&self) -> bool {
        let rest = &self.operations[self.complete.get()..];
        self.complete
            .update(|complete| complete + rest.iter().take_while(|piece| !piece.is_pending()).count());
        self.complete.get() == self.operations.len()
    }

    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }

    /// Whether none in `range` is pending.
    pub fn are_idle_in(&self, range: Range<usize>) -> bool {
        self.operations.iter().take(range.end).skip(range.start).all(|piece| !piece.is_pending())
    }
}

unsafe extern "C" fn pack(slice: *const c_void, base: *const u8, offset: usize, out: *mut u8, len: usize) {
    // SAFETY: the plan of a piece's layout is its slice, and the piece lies inside the whole stream.
    unsafe {
        let Slice { whole, start } = &*slice.cast::<Slice>();
        (whole.pack)(whole.plan, base, start + offset, out, len);
    }
}

unsafe extern "C" fn unpack(
    slice: *const c_void,
    base: *mut u8,
    offset: usize,
    bytes: *const u8,
    len: usize,
) {
    // SAFETY: as in `pack`.
    unsafe {
        let Slice { whole, start } = &*slice.cast::<Slice>();
        (whole.unpack)(whole.plan, base, start + offset, bytes, len);
    }
}
