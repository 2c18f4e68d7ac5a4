//! One checked operation, and what it does to memory that loads and stores reach.

use std::slice;

use crate::coll::Kernel;
use crate::{Buffer, Layout};

/// About how many scattered bytes are combined at a time. They stay in the first-level cache.
const RELAY: usize = 4096;

/// `struct ferry_access`. It moves at least one byte, and unless the window is dynamic, all are inside.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Access {
    /// What it does.
    pub kind: Kind,
    /// The target.
    pub rank: u32,
    /// The base of the target's buffer, from the start of its memory.
    pub offset: isize,
    /// The length of the target's stream.
    pub len: usize,
    /// How that lies in memory, or null. It is valid until the operation is done.
    pub layout: *const Layout,
    /// The same as bytes for [`Window::reach`](super::Window::reach), valid as long.
    pub map: *const u8,
    /// Their number, which is 0 with no layout.
    pub map_len: usize,
    /// A put's `len` bytes, or an update's operand, which may be shorter. It is valid until the
    /// operation is done, but for [`Action::Swap`] only during the call.
    pub source: Buffer,
    /// For the `len` bytes that the target had, or empty. It is valid until the operation is done.
    pub sink: Buffer,
    /// For [`Kind::Update`].
    pub update: Update,
    /// Whether that is a sum of integers, which processors and adapters have an instruction for.
    pub adds_integers: bool,
}

/// The kinds of operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    /// Copies the source to the target.
    Put,
    /// Copies the target to the sink.
    Get,
    /// Any accumulating call.
    Update,
}

/// `struct ferry_update`: an operation on one predefined type.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Update {
    /// What it does.
    pub action: Action,
    /// The packed size of one element.
    pub size: u32,
    /// For [`Action::Combine`].
    pub kernel: Option<Kernel>,
    /// Its name in every process, for [`Window::update`](super::Window::update): the standard ABI's value of the
    /// `MPI_Op` in the high half, which is 0 for [`Action::Swap`], and that of the `MPI_Datatype` in the low.
    pub code: u64,
}

/// What an update does to each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Action {
    /// Nothing. There is no operand.
    Keep,
    /// Stores the operand's.
    Replace,
    /// Combines it with the operand's.
    Combine,
    /// There is one. The operand is an element to store, and then one that the target must equal.
    Swap,
}

impl Access {
    /// The target's type map as bytes, which are none if it is one block.
    ///
    /// # Safety
    /// It is valid as its fields say, while the result is used.
    pub unsafe fn map<'a>(&self) -> &'a [u8] {
        // SAFETY: the caller's promise.
        if self.map_len == 0 { &[] } else { unsafe { slice::from_raw_parts(self.map, self.map_len) } }
    }

    /// Carries it out on the target's `memory`. The caller keeps other updates away meanwhile.
    ///
    /// # Safety
    /// It is valid as its fields say, and `memory` is where its rank's memory is mapped.
    #[inline(always)]
    pub unsafe fn perform(&self, memory: *mut u8) {
        let target = Buffer { base: memory.wrapping_offset(self.offset), len: self.len, layout: self.layout };
        // SAFETY: the caller's promise.
        unsafe {
            if self.sink.len != 0 {
                transfer(&target, &self.sink);
            }
            match self.kind {
                Kind::Put => transfer(&self.source, &target),
                Kind::Update if self.source.len == 0 => {}
                Kind::Update if self.source.layout.is_null() => {
                    self.update.apply(slice::from_raw_parts(self.source.base, self.source.len), &target, 0)
                }
                Kind::Update => self.update.in_pieces(self.source.len, |start, piece| {
                    self.source.pack(start, piece);
                    self.update.apply(piece, &target, start);
                }),
                Kind::Get => {}
            }
        }
    }
}

impl Update {
    /// That of a put or a get.
    pub const NONE: Self = Self { action: Action::Keep, size: 1, kernel: None, code: 0 };

    /// Applies `operand` to the stream of `target` from `start` on. Both count whole elements.
    ///
    /// # Safety
    /// `target` is valid and writable.
    #[inline(always)]
    pub unsafe fn apply(&self, operand: &[u8], target: &Buffer, start: usize) {
        // SAFETY: the caller's promise. Packing checks its range, and so do the assertions.
        unsafe {
            match (self.action, self.kernel) {
                (Action::Combine, Some(kernel)) if target.layout.is_null() => {
                    assert!(start <= target.len && operand.len() <= target.len - start);
                    kernel(target.base.add(start), operand.as_ptr(), target.base.add(start), operand.len());
                }
                (Action::Combine, Some(kernel)) => self.in_pieces(operand.len(), |offset, piece| {
                    target.pack(start + offset, piece);
                    let (len, values) = (piece.len(), piece.as_mut_ptr());
                    kernel(values, operand[offset..].as_ptr(), values, len);
                    target.unpack(start + offset, piece);
                }),
                (Action::Replace, _) => target.unpack(start, operand),
                (Action::Swap, _) => {
                    let (value, expected) = operand.split_at(target.len);
                    let present = &mut [0; size_of::<u128>()][..target.len];
                    target.pack(0, present);
                    if present == expected {
                        target.unpack(0, value);
                    }
                }
                (Action::Keep | Action::Combine, _) => {}
            }
        }
    }

    /// Lends room for each piece of a stream in turn, with the piece's start.
    #[inline(never)]
    fn in_pieces(&self, len: usize, mut visit: impl FnMut(usize, &mut [u8])) {
        let (mut relay, most) = ([0; RELAY], RELAY - RELAY % self.size as usize);
        (0..len).step_by(most).for_each(|start| visit(start, &mut relay[..most.min(len - start)]));
    }
}

/// Copies one stream to another of its length, with no call if both are a short block.
#[inline(always)]
unsafe fn transfer(from: &Buffer, to: &Buffer) {
    // SAFETY: the caller vouches for both buffers, which are not empty.
    unsafe {
        if from.layout.is_null() {
            to.unpack(0, slice::from_raw_parts(from.base, from.len))
        } else {
            from.copy_to(to, from.len)
        }
    }
}
