//! An operation that has been checked against a datatype, and applying it.

use std::rc::Rc;

use ferry_core::Buffer;
use ferry_core::coll::Kernel;
use ferry_mca::coll::Combination;

use super::{Op, Operator, Ops};
use crate::datatype::{Datatype, Datatypes};
use crate::engine::Engine;
use crate::error::{Result, bail};
use crate::handle::Handle;

/// About how many bytes are unpacked or packed at a time.
const PIECE: usize = 64 << 10;

/// An operation on one datatype.
pub(crate) enum Reduction {
    Predefined(Kernel),
    User(Box<UserReduction>),
}

pub(crate) struct UserReduction {
    types: &'static Datatypes,
    op: Rc<Op>,
    datatype: Rc<Datatype>,
}

impl Ops {
    /// `op` on `datatype`.
    #[inline]
    pub(crate) fn reduction(&self, op: Handle<Op>, datatype: &Rc<Datatype>) -> Result<Reduction> {
        let Some(operator) = Operator::of(op) else {
            let user = UserReduction {
                types: self.types,
                op: self.table.get(op)?,
                datatype: datatype.without_views().clone(),
            };
            return Ok(Reduction::User(user.into()));
        };
        if !operator.is_reduction() {
            bail!(Op, "{operator} is only for one-sided calls");
        }
        operator.kernel_for(datatype).map(Reduction::Predefined)
    }
}

impl UserReduction {
    pub fn is_commutative(&self) -> bool {
        self.op.commutative
    }

    /// Calls the user's function, outside the lock, on `count` elements as they lie in memory.
    ///
    /// # Safety
    /// Both addresses hold that many.
    pub(super) unsafe fn call(&self, input: *const u8, inout: *mut u8, count: usize) {
        // The program may have freed its handle since it began the call.
        let mut handle = self.types.handle(&self.datatype).unwrap_or(Handle::NULL);
        let (function, extent) = (&*self.op.function, self.datatype.extent());
        self.types.engine.unlocked(|| {
            for first in (0..count).step_by(i32::MAX as usize) {
                let (offset, count) =
                    (extent.wrapping_mul(first as isize), (count - first).min(i32::MAX as usize));
                function(input.wrapping_offset(offset), inout.wrapping_offset(offset), count as i32, handle);
            }
        });
        if !self.datatype.is_predefined() {
            // If the program freed the type meanwhile, this is the last hold, and its attributes go too.
            // No call is left to report a failure to.
            let _ = self.types.free(&mut handle);
        }
    }

    /// Does what a collective asked for.
    ///
    /// # Safety
    /// The three streams are valid.
    pub unsafe fn combine(&self, Combination { out, left, right, len }: Combination) {
        let (size, extent) = (self.datatype.size(), self.datatype.extent());
        let (lower, width) = (self.datatype.true_lower_bound(), self.datatype.true_extent() as usize);
        // A function may assign whole structs, so a stream that lacks their last padding will not do.
        let dense = extent == size as isize
            && self.datatype.footprint((len / size) as i64).is_ok_and(|footprint| footprint.contiguous);
        // SAFETY: the caller's promise. A packed stream of a dense type is that type as it lies in
        // memory, and each `Unpacked` has room for the elements that it is given.
        unsafe {
            if dense && left != out {
                if right != out {
                    std::ptr::copy_nonoverlapping(right, out, len);
                }
                let origin = lower.wrapping_neg();
                return self.call(left.wrapping_offset(origin), out.wrapping_offset(origin), len / size);
            }
            let most = (PIECE / size.max(extent.unsigned_abs())).clamp(1, len / size);
            let [mut input, mut inout] =
                [(); 2].map(|()| Unpacked::new(self.types.engine, most, extent, lower, width));
            for start in (0..len).step_by(most * size) {
                let count = most.min((len - start) / size);
                let [from, to] = [input.base(), inout.base()].map(|base| {
                    let buffer = self.datatype.buffer(base, count as i64);
                    buffer.unwrap_or_else(|error| self.types.engine.abort(1, &error.to_string()))
                });
                from.unpack(0, std::slice::from_raw_parts(left.add(start), from.len));
                to.unpack(0, std::slice::from_raw_parts(right.add(start), to.len));
                self.call(input.base(), inout.base(), count);
                to.pack(0, std::slice::from_raw_parts_mut(out.add(start), to.len));
            }
        }
    }
}

/// Sets `inout = input op inout`, where elements pack into `element` bytes. `kernel` works as a [`Kernel`] does.
///
/// # Safety
/// The buffers are valid, and apart.
pub(super) unsafe fn apply_to_buffers(
    kernel: impl Fn(*mut u8, *const u8, *const u8, usize),
    input: Buffer,
    inout: Buffer,
    element: usize,
) {
    // SAFETY: the caller's promise; each piece is within both streams.
    unsafe {
        if input.layout.is_null() && inout.layout.is_null() {
            return kernel(inout.base, input.base, inout.base, inout.len);
        }
        let most = inout.len.min(PIECE.next_multiple_of(element));
        let (mut left, mut right) = (vec![0; most], vec![0; most]);
        for start in (0..inout.len).step_by(most) {
            let len = most.min(inout.len - start);
            input.pack(start, &mut left[..len]);
            inout.pack(start, &mut right[..len]);
            let result = right.as_mut_ptr();
            kernel(result, left.as_ptr(), result, len);
            inout.unpack(start, &right[..len]);
        }
    }
}

/// Room for some elements of a datatype as they lie in memory.
struct Unpacked {
    memory: Vec<u8>,
    /// The displacement of the lowest byte.
    lowest: isize,
}

impl Unpacked {
    const ALIGN: usize = 64;

    fn new(engine: &Engine, count: usize, extent: isize, lower: isize, width: usize) -> Self {
        let last = extent * (count as isize - 1);
        // A function may assign whole structs, and so touch the padding after the last member.
        let padding = if count > 1 { extent.unsigned_abs() } else { extent.unsigned_abs().min(PIECE) };
        let (mut memory, len) = (Vec::new(), width + last.unsigned_abs() + 2 * (padding + Self::ALIGN));
        if memory.try_reserve_exact(len).is_err() {
            engine.abort(1, &format!("out of memory: a reduction's datatype spans {len} bytes"));
        }
        Self { memory, lowest: lower + last.min(0) - padding as isize }
    }

    /// The address that displacements count from, aligned as a program's own would be.
    fn base(&mut self) -> *mut u8 {
        let base = self.memory.as_mut_ptr().wrapping_offset(self.lowest.wrapping_neg());
        base.wrapping_add(base.addr().wrapping_neg() % Self::ALIGN)
    }
}
