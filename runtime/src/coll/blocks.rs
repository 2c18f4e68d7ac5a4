//! Turning a program's counts, displacements and datatypes into rows of blocks.

use std::rc::Rc;

use ferry_core::Buffer;
use ferry_core::coll::RawBlocks;

use super::{IN_PLACE, Spread};
use crate::constants::PROC_NULL;
use crate::datatype::{Data, Datatype, Datatypes};
use crate::error::{Error, ErrorClass, Result, bail};

/// What rows of blocks point to. Regular rows need no allocation.
#[derive(Default)]
pub(super) struct Holdings {
    datatypes: [Option<Rc<Datatype>>; 2],
    more: Option<Box<More>>,
}

#[derive(Default)]
struct More {
    datatypes: Vec<Rc<Datatype>>,
    lists: Vec<Vec<Buffer>>,
    neighbors: Vec<Vec<u32>>,
}

impl Holdings {
    /// Keeps a datatype alive, since the program may free it while the call goes on.
    #[inline(always)]
    pub fn keep(&mut self, datatype: Rc<Datatype>) {
        match &mut self.datatypes {
            [place @ None, _] | [_, place @ None] => *place = Some(datatype),
            _ => self.more().datatypes.push(datatype),
        }
    }

    /// Drops it piece by piece, which lets the compiler see that little is to do.
    #[inline(always)]
    pub fn release(self) {
        let Self { datatypes: [first, second], more } = self;
        drop(first);
        drop(second);
        if let Some(more) = more {
            drop(more);
        }
    }

    /// One block.
    #[inline]
    pub fn one(&mut self, types: &Datatypes, data: Data) -> Result<Buffer> {
        let datatype = types.get(data.datatype)?;
        buffer(&datatype, data.base, data.count).inspect(|_| self.keep(datatype))
    }

    /// `count` blocks.
    pub unsafe fn many(&mut self, types: &Datatypes, spread: Spread<'_>, count: usize) -> Result<RawBlocks> {
        match spread {
            Spread::Even(data) => {
                let datatype = types.get(data.datatype)?;
                self.even(&datatype, data.base, data.count, count).inspect(|_| self.keep(datatype))
            }
            Spread::Varying(base, counts, displacements, datatype) => {
                let datatype = types.get(datatype)?;
                // SAFETY: the caller's promise.
                let places = unsafe { counts.read(count)?.into_iter().zip(displacements.read(count)?) };
                self.varying(&datatype, base.cast_mut(), places).inspect(|_| self.keep(datatype))
            }
            Spread::Mixed(base, counts, displacements, datatypes) => {
                // SAFETY: the caller's promise.
                let (counts, displacements, datatypes) =
                    unsafe { (counts.read(count)?, displacements.read(count)?, datatypes.read(count)?) };
                let mut list = Vec::with_capacity(count);
                for ((count, displacement), datatype) in counts.into_iter().zip(displacements).zip(datatypes)
                {
                    // Programs leave the datatypes of empty blocks null.
                    if count == 0 && datatype.is_null() {
                        list.push(Buffer::EMPTY);
                        continue;
                    }
                    let at = base.cast_mut().wrapping_offset(displacement as isize);
                    if types.get(datatype)?.is_view() {
                        list.push(self.one(types, Data { base: at, count, datatype })?);
                        continue;
                    }
                    let block = self.one(types, Data { base: base.cast_mut(), count, datatype });
                    // With MPI_BOTTOM, the displacement is the address.
                    list.push(match block {
                        Err(_) if base.is_null() => self.one(types, Data { base: at, count, datatype })?,
                        block => moved(block?, displacement as isize),
                    });
                }
                Ok(self.listed(list))
            }
        }
    }

    /// `blocks` blocks of `count` elements, one after another.
    pub fn even(
        &mut self,
        datatype: &Datatype,
        base: *mut u8,
        count: i64,
        blocks: usize,
    ) -> Result<RawBlocks> {
        if datatype.is_view() {
            return self.varying(
                datatype,
                base,
                (0..blocks as i64).map(|index| (count, count.saturating_mul(index))),
            );
        }
        let first = buffer(datatype, base, if blocks == 0 { count.min(0) } else { count })?;
        if first.len.checked_mul(blocks).is_none_or(|total| total > isize::MAX as usize) {
            bail!(Count, "{blocks} blocks of {count} elements are more than memory can hold");
        }
        Ok(RawBlocks::regular(first, extents(datatype, count)?, blocks))
    }

    /// A block for each count and displacement in extents.
    pub fn varying(
        &mut self,
        datatype: &Datatype,
        base: *mut u8,
        places: impl Iterator<Item = (i64, i64)>,
    ) -> Result<RawBlocks> {
        let list = places.map(|(count, displacement)| {
            if datatype.is_view() && count > 0 && base != IN_PLACE {
                return buffer(datatype, base.wrapping_offset(extents(datatype, displacement)?), count);
            }
            match buffer(datatype, base, count)? {
                block if block.len == 0 => Ok(block),
                block => Ok(moved(block, extents(datatype, displacement)?)),
            }
        });
        Ok(self.listed(list.collect::<Result<_>>()?))
    }

    /// The blocks at the given indices, each with its neighbour, leaving out those for `MPI_PROC_NULL`.
    ///
    /// # Safety
    /// `blocks` came from these holdings.
    pub unsafe fn addressed(
        &mut self,
        blocks: RawBlocks,
        order: impl Iterator<Item = (usize, i32)>,
    ) -> RawBlocks {
        let real = order.filter(|&(_, rank)| rank != PROC_NULL);
        // SAFETY: the caller's promise.
        let (list, ranks): (_, Vec<_>) =
            real.map(|(index, rank)| (unsafe { blocks.get(index) }, rank as u32)).unzip();
        let neighbors = ranks.as_ptr();
        self.more().neighbors.push(ranks);
        RawBlocks { neighbors, ..self.listed(list) }
    }

    fn listed(&mut self, list: Vec<Buffer>) -> RawBlocks {
        let blocks = RawBlocks::listed(&list);
        self.more().lists.push(list);
        blocks
    }

    fn more(&mut self) -> &mut More {
        self.more.get_or_insert_default()
    }
}

/// One block, where `MPI_IN_PLACE` has no meaning.
#[inline(always)]
pub(super) fn buffer(datatype: &Datatype, base: *mut u8, count: i64) -> Result<Buffer> {
    if base == IN_PLACE && count != 0 {
        bail!(Buffer, "MPI_IN_PLACE is not allowed for this buffer on this rank");
    }
    datatype.buffer(base, count)
}

fn moved(block: Buffer, bytes: isize) -> Buffer {
    Buffer { base: block.base.wrapping_offset(bytes), ..block }
}

fn extents(datatype: &Datatype, count: i64) -> Result<isize> {
    let bytes = isize::try_from(count).ok().and_then(|count| count.checked_mul(datatype.extent()));
    bytes.ok_or_else(|| {
        Error::new(ErrorClass::Count, format_args!("{count} extents of the datatype overflow an address"))
    })
}
