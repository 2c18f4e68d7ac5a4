//! Cutting a long blocking reduction into rounds, so that the memory which it takes does not grow with its length.
//!
//! Components copy the whole of a buffer that is scattered or on a device, and some take scratch as long as the vector.
//! Every rank makes the same cuts, wherever its own buffers lie, and the bits of the result do not depend on them.

use std::ops::Range;
use std::slice;

use ferry_core::Buffer;
use ferry_core::coll::{Description, RawBlocks};
use ferry_mca::coll::{Arena, Modules};

use super::{Execution, Plan};
use crate::comm::Comm;
use crate::error::Result;

/// Blocks of this length are still reused by the C library, which maps fresh pages for any of 32 MiB.
const LONGEST: usize = 16 << 20;

/// Whether a reduction of one vector is to be cut.
#[inline(always)]
pub(super) fn are_needed(what: &Description) -> bool {
    what.input.first.len | what.output.first.len >= LONGEST
}

/// Runs a reduction of one vector to its end.
#[cold]
#[inline(never)]
pub(super) unsafe fn block(comm: &Comm, modules: &Modules, plan: &mut Plan, tag: i32) -> Result<()> {
    let Description { input, output, element, in_place, .. } = *plan.run.description();
    let (total, most) = (input.first.len.max(output.first.len), (LONGEST / element).max(1) * element);
    let arena = Arena::new(&mut []);
    let vector = |whole: RawBlocks| Vector {
        whole,
        stand_in: (!whole.first.layout.is_null()).then(|| {
            let cause = || format!("out of memory: a collective needs {most} more bytes");
            arena.allocate(most).unwrap_or_else(|| comm.engine.abort(1, &cause()))
        }),
    };
    let input = vector(input);
    let output = if in_place { input } else { vector(output) };
    // The last round is shorter than the others, even if that makes it empty, so ranks that disagree on the length find out.
    for start in (0..=total).step_by(most) {
        let range = start..total.min(start + most);
        let what = plan.run.description_mut();
        (what.input, what.output) = (input.part(&range), output.part(&range));
        // SAFETY: the caller's promise. The range is within the vectors, and no longer than their stand-ins.
        unsafe {
            if let Some(bytes) = input.stand_in {
                input.whole.first.pack(start, slice::from_raw_parts_mut(bytes, range.len()));
            }
            Execution::new(comm, modules, plan, tag).block()?;
            if let Some(bytes) = output.stand_in {
                output.whole.first.unpack(start, slice::from_raw_parts(bytes, range.len()));
            }
        }
    }
    Ok(())
}

/// The input or the output, which a rank may lack.
#[derive(Clone, Copy)]
struct Vector {
    whole: RawBlocks,
    /// Holds a round's part, unless the vector is one block of the host's memory.
    stand_in: Option<*mut u8>,
}

impl Vector {
    fn part(self, range: &Range<usize>) -> RawBlocks {
        let base = self.stand_in.unwrap_or(self.whole.first.base.wrapping_add(range.start));
        if self.whole.count == 0 { self.whole } else { RawBlocks::one(Buffer::contiguous(base, range.len())) }
    }
}
