//! Views of evenly spaced blocks.

use ferry_runtime::{Constructor, Data, Datatype, Handle};

use crate::buffer::View;
use crate::element::spaced;
use crate::error::bail;
use crate::library::call;
use crate::{Buffer, BufferMut, Contiguous, Result};

/// Evenly spaced blocks of a buffer that it owns or borrows, such as a column of a matrix. They are sent
/// and received where they lie.
pub struct Strided<B> {
    buffer: B,
    start: usize,
    blocks: usize,
    len: usize,
    block: Block,
}

/// The datatype of one block, whose extent is the stride.
struct Block(Handle<Datatype>);

impl<B: Contiguous> Strided<B> {
    /// `blocks` runs of `length` scalars. The first is at `start`, and each is `stride` after the last.
    pub fn new(buffer: B, start: usize, blocks: usize, length: usize, stride: usize) -> Result<Self> {
        let whole = buffer.view()?;
        if blocks > 1 && stride < length {
            bail!(Arg, "blocks of {length} at a stride of {stride} overlap");
        }
        let end = match blocks {
            0 => 0,
            _ => start as u128 + (blocks as u128 - 1) * stride as u128 + length as u128,
        };
        if end > whole.len as u128 {
            bail!(Count, "the blocks end at {end}, but the buffer holds {}", whole.len);
        }
        let extent = if blocks > 1 { stride } else { length }.min(whole.len) * size_of::<B::Scalar>();
        let run = Constructor::Contiguous { count: length.min(whole.len) as i64 };
        let block = Block(call(|rt| spaced(rt.types, run, &[whole.data.datatype], extent))?);
        Ok(Self { buffer, start, blocks, len: blocks * length, block })
    }

    /// The column `index` of a row-major matrix whose rows have `width` scalars.
    pub fn column(matrix: B, width: usize, index: usize) -> Result<Self> {
        let len = matrix.view()?.len;
        if index >= width || !len.is_multiple_of(width) {
            bail!(Arg, "a buffer of {len} with rows of {width} has no column {index}");
        }
        Self::new(matrix, index, len / width, 1, width)
    }

    /// The whole buffer.
    pub fn into_inner(self) -> B {
        self.buffer
    }

    fn within(&self, whole: View) -> View {
        let (base, count) = match self.len {
            0 => (std::ptr::null_mut(), 0),
            _ => (whole.data.base.wrapping_add(self.start * size_of::<B::Scalar>()), self.blocks as i64),
        };
        View { data: Data { base, count, datatype: self.block.0 }, len: self.len }
    }
}

// SAFETY: `new` found the blocks inside the buffer, whose length cannot change while this holds it.
unsafe impl<B: Contiguous> Buffer for Strided<B> {
    type Scalar = B::Scalar;

    fn view(&self) -> Result<View> {
        Ok(self.within(self.buffer.view()?))
    }
}

// SAFETY: as above, and the blocks do not overlap.
unsafe impl<B: Contiguous + BufferMut> BufferMut for Strided<B> {
    fn view_mut(&mut self) -> Result<View> {
        let whole = self.buffer.view_mut()?;
        Ok(self.within(whole))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // On a thread that may not call, the datatype is leaked.
        let _ = call(|rt| rt.types.free(&mut self.0));
    }
}
