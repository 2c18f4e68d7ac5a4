//! Turning a program's counts, displacements and datatypes into rows of blocks.

use std::rc::Rc;

use ferry_core::Buffer;
use ferry_core::coll::RawBlocks;
use ferry_mca::coll::Arena;

use super::{Column, IN_PLACE, Spread};
use crate::comm::Neighbors;
use crate::datatype::{Chosen, Data, Datatype, Datatypes};
use crate::error::{Error, ErrorClass, Result, bail};
use crate::handle::{Handle, Object};

/// What rows of blocks point to. Contiguous blocks in regular rows need none of it.
pub(super) struct Holdings {
    /// Those whose layouts are in use, since the program may free them while the call goes on.
    datatypes: Vec<Rc<Datatype>>,
    lists: Arena,
}

impl Holdings {
    /// Lists go in `room` while they fit.
    #[inline(always)]
    pub fn new(room: *mut [u8]) -> Self {
        Self { datatypes: Vec::new(), lists: Arena::new(room) }
    }

    /// Whether dropping it would do nothing.
    #[inline(always)]
    pub fn owns_nothing(&self) -> bool {
        self.datatypes.capacity() == 0 && self.lists.owns_nothing()
    }

    /// One block, where `MPI_IN_PLACE` has no meaning.
    #[inline(always)]
    pub fn one(&mut self, types: &Datatypes, data: Data) -> Result<Buffer> {
        // SAFETY: the reference is gone before the table can change.
        let datatype = unsafe { borrow(types, data.datatype) }?;
        self.block(datatype, data.base, data.count)
    }

    /// `count` blocks.
    #[inline(always)]
    pub unsafe fn many(&mut self, types: &Datatypes, spread: Spread<'_>, count: usize) -> Result<RawBlocks> {
        match spread {
            Spread::Even(data) => self.even(types, data, count),
            Spread::Varying(base, counts, displacements, datatype) => {
                counts.check(count)?;
                displacements.check(count)?;
                // SAFETY: the caller's promise.
                let place = |index| unsafe { (counts.get(index), displacements.get(index)) };
                self.varying(types, datatype, base.cast_mut(), count, place)
            }
            Spread::Mixed(base, counts, displacements, datatypes) => {
                // SAFETY: the caller's promise.
                unsafe { self.mixed(types, base.cast_mut(), (counts, displacements, datatypes), count) }
            }
        }
    }

    /// `blocks` blocks like `data`, one after another.
    #[inline(always)]
    pub fn even(&mut self, types: &Datatypes, data: Data, blocks: usize) -> Result<RawBlocks> {
        // SAFETY: the reference is gone before the table can change.
        let (datatype, Data { base, count, .. }) = (unsafe { borrow(types, data.datatype) }?, data);
        if datatype.is_view() {
            let place = |index| (count, count.saturating_mul(index as i64));
            return self.varying(types, data.datatype, base, blocks, place);
        }
        let first = self.block(datatype, base, if blocks == 0 { count.min(0) } else { count })?;
        if first.len.checked_mul(blocks).is_none_or(|total| total > isize::MAX as usize) {
            bail!(Count, "{blocks} blocks of {count} elements are more than memory can hold");
        }
        Ok(RawBlocks::regular(first, extents(datatype, count)?, blocks))
    }

    /// `blocks` blocks, each with the count and the displacement in extents that `place` gives.
    #[inline(always)]
    pub fn varying(
        &mut self,
        types: &Datatypes,
        datatype: Handle<Datatype>,
        base: *mut u8,
        blocks: usize,
        mut place: impl FnMut(usize) -> (i64, i64),
    ) -> Result<RawBlocks> {
        // SAFETY: the reference is gone before the table can change.
        let datatype = unsafe { borrow(types, datatype) }?;
        let extent = datatype.extent();
        self.list(
            blocks,
            #[inline(always)]
            |this, index| {
                let (count, displacement) = place(index);
                match (datatype.contiguous_buffer(base, count), extent.checked_mul(displacement as isize)) {
                    (Some(block), Some(bytes)) => Ok(moved(block, bytes)),
                    _ => this.displaced(datatype, base, count, displacement),
                }
            },
        )
    }

    /// The blocks that `neighbors` use, each with its rank.
    ///
    /// # Safety
    /// `blocks` came from these holdings.
    #[inline(always)]
    pub unsafe fn addressed(&mut self, blocks: RawBlocks, neighbors: &Neighbors) -> Result<RawBlocks> {
        let count = neighbors.ranks.len();
        let are_alike = blocks.list.is_null() && blocks.stride == 0;
        let chosen = if are_alike || neighbors.blocks.iter().copied().eq(0..count) {
            RawBlocks { count, ..blocks }
        } else {
            // SAFETY: the caller's promise.
            self.list(count, |_, index| Ok(unsafe { blocks.get(neighbors.blocks[index]) }))?
        };
        Ok(RawBlocks { neighbors: neighbors.ranks.as_ptr(), ..chosen })
    }

    /// The same blocks as they are to be reached, where some may be in device memory.
    ///
    /// # Safety
    /// `blocks` came from these holdings.
    pub unsafe fn placed(&mut self, chosen: &Chosen, blocks: RawBlocks) -> Result<RawBlocks> {
        // The datatypes are in the order of the blocks, so each search starts where the last ended.
        let mut last = 0;
        let mut place = |Self { datatypes, .. }: &mut Self, block: Buffer| {
            let owns = |&index: &usize| datatypes[index].with_owner(block.layout, |_| ()).is_some();
            let found = (!block.layout.is_null())
                .then(|| (last..datatypes.len()).chain(0..last).find(owns))
                .flatten();
            last = found.unwrap_or(last);
            chosen.place(found.map(|index| &*datatypes[index]), block)
        };
        if blocks.list.is_null() {
            return Ok(RawBlocks { first: place(self, blocks.first)?, ..blocks });
        }
        // SAFETY: the caller's promise.
        let RawBlocks { list, .. } =
            self.list(blocks.count, |this, index| place(this, unsafe { blocks.get(index) }))?;
        Ok(RawBlocks { list, ..blocks })
    }

    /// The blocks of a w form, from its counts, displacements and datatypes.
    #[inline(never)]
    unsafe fn mixed(
        &mut self,
        types: &Datatypes,
        base: *mut u8,
        (counts, displacements, datatypes): (
            &dyn Column<i64>,
            &dyn Column<i64>,
            &dyn Column<Handle<Datatype>>,
        ),
        blocks: usize,
    ) -> Result<RawBlocks> {
        counts.check(blocks).and(displacements.check(blocks)).and(datatypes.check(blocks))?;
        self.list(blocks, |this, index| {
            // SAFETY: the caller's promise.
            let (count, displacement, datatype) =
                unsafe { (counts.get(index), displacements.get(index) as isize, datatypes.get(index)) };
            // Programs leave the datatypes of empty blocks null.
            if count == 0 && datatype.is_null() {
                return Ok(Buffer::EMPTY);
            }
            let (datatype, at) = (types.get(datatype)?, base.wrapping_offset(displacement));
            if datatype.is_view() {
                return this.block(&datatype, at, count);
            }
            match this.block(&datatype, base, count) {
                // With MPI_BOTTOM, the displacement is the address.
                Err(_) if base.is_null() => this.block(&datatype, at, count),
                block => Ok(moved(block?, displacement)),
            }
        })
    }

    #[inline(never)]
    fn displaced(
        &mut self,
        datatype: &Rc<Datatype>,
        base: *mut u8,
        count: i64,
        displacement: i64,
    ) -> Result<Buffer> {
        if datatype.is_view() && count > 0 && base != IN_PLACE {
            return self.any_block(datatype, base.wrapping_offset(extents(datatype, displacement)?), count);
        }
        match self.any_block(datatype, base, count)? {
            block if block.len == 0 => Ok(block),
            block => Ok(moved(block, extents(datatype, displacement)?)),
        }
    }

    #[inline(always)]
    fn block(&mut self, datatype: &Rc<Datatype>, base: *mut u8, count: i64) -> Result<Buffer> {
        if let Some(buffer) = datatype.contiguous_buffer(base, count) {
            return Ok(buffer);
        }
        // Passing on the fields, and not the whole, keeps the usual buffer in registers.
        let Buffer { base, len, layout } = self.any_block(datatype, base, count)?;
        Ok(Buffer { base, len, layout })
    }

    #[inline(never)]
    fn any_block(&mut self, datatype: &Rc<Datatype>, base: *mut u8, count: i64) -> Result<Buffer> {
        if base == IN_PLACE && count != 0 {
            bail!(Buffer, "MPI_IN_PLACE is not allowed for this buffer on this rank");
        }
        let buffer = datatype.buffer(base, count)?;
        if !buffer.layout.is_null() && !self.datatypes.last().is_some_and(|last| Rc::ptr_eq(last, datatype)) {
            self.datatypes.push(datatype.clone());
        }
        Ok(buffer)
    }

    #[inline(always)]
    fn list(
        &mut self,
        count: usize,
        mut block: impl FnMut(&mut Self, usize) -> Result<Buffer>,
    ) -> Result<RawBlocks> {
        let Some(list) = self.lists.allocate(count * size_of::<Buffer>()).map(<*mut u8>::cast::<Buffer>)
        else {
            bail!(NoMem, "there is no memory for a list of {count} blocks");
        };
        for index in 0..count {
            // SAFETY: the list has room for `count`, and is aligned.
            unsafe { list.add(index).write(block(self, index)?) };
        }
        Ok(RawBlocks { count, list, ..RawBlocks::NONE })
    }
}

/// The datatype that `handle` names, without a count.
///
/// # Safety
/// The reference is gone before the table can change.
#[inline(always)]
pub(super) unsafe fn borrow(types: &Datatypes, handle: Handle<Datatype>) -> Result<&Rc<Datatype>> {
    // SAFETY: the caller's promise.
    unsafe { types.table.peek(handle) }.ok_or_else(|| Datatype::missing(handle, &types.table))
}

#[inline(always)]
fn moved(block: Buffer, bytes: isize) -> Buffer {
    Buffer { base: block.base.wrapping_offset(bytes), ..block }
}

#[inline(always)]
fn extents(datatype: &Datatype, count: i64) -> Result<isize> {
    let bytes = isize::try_from(count).ok().and_then(|count| count.checked_mul(datatype.extent()));
    bytes.ok_or_else(|| {
        Error::new(ErrorClass::Count, format_args!("{count} extents of the datatype overflow an address"))
    })
}
