//! What an operation does to the target's memory, wherever it is carried out.

use ferry_core::Buffer;
use ferry_core::coll::Kernel;

use crate::error::bail;
use crate::op::Operator;
use crate::{Datatype, Handle, Op, Result};

/// About how many bytes of a strided update are combined at a time.
const PIECE: usize = 16 << 10;

/// An accumulating call's operation, checked against its type.
#[derive(Clone, Copy)]
pub(super) enum Update {
    Keep,
    Replace,
    /// With the packed size of one element.
    Combine(Kernel, usize),
    /// The operand is one element to store, and then one that the target must equal.
    Swap,
}

impl Update {
    /// `op` on the named type `element`, which packs into `size` bytes.
    #[inline]
    pub fn new(op: Handle<Op>, element: Handle<Datatype>, size: usize) -> Result<Self> {
        match Operator::of(op) {
            Some(Operator::NoOp) => Ok(Self::Keep),
            Some(Operator::Replace) => Ok(Self::Replace),
            Some(operator) => match operator.kernel(element) {
                Some(kernel) => Ok(Self::Combine(kernel, size)),
                None => bail!(Op, "{operator} is not defined for this datatype"),
            },
            None => bail!(Op, "one-sided calls take only the predefined operations"),
        }
    }

    /// # Safety
    /// Both buffers are valid, and `target` is at least as long as `operand`, or for a swap, as its half.
    #[inline]
    pub unsafe fn apply(self, operand: &Buffer, target: &Buffer) {
        // SAFETY: the caller's promise. A swap's buffers are one named integer each, so contiguous.
        unsafe {
            match self {
                Self::Keep => {}
                Self::Replace => operand.copy_to(target, operand.len),
                Self::Combine(kernel, _) if operand.layout.is_null() && target.layout.is_null() => {
                    kernel(target.base, operand.base, target.base, operand.len)
                }
                Self::Combine(kernel, size) => combine_in_pieces(kernel, size, operand, target),
                Self::Swap => {
                    let (value, expected) =
                        std::slice::from_raw_parts(operand.base, operand.len).split_at(target.len);
                    if std::slice::from_raw_parts(target.base, target.len) == expected {
                        target.unpack(0, value);
                    }
                }
            }
        }
    }
}

unsafe fn combine_in_pieces(kernel: Kernel, size: usize, operand: &Buffer, target: &Buffer) {
    let most = operand.len.min(PIECE.next_multiple_of(size)).max(1);
    let (mut left, mut right) = (vec![0; most], vec![0; most]);
    for start in (0..operand.len).step_by(most) {
        let len = most.min(operand.len - start);
        // SAFETY: the caller vouches for both buffers, and each piece is within both streams.
        unsafe {
            operand.pack(start, &mut left[..len]);
            target.pack(start, &mut right[..len]);
            let result = right.as_mut_ptr();
            kernel(result, left.as_ptr(), result, len);
            target.unpack(start, &right[..len]);
        }
    }
}
