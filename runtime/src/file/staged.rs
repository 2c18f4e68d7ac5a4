//! A program's buffer as the stream of bytes that the file holds.
//!
//! Native data is used where it is. Any other is converted whole, before a write or after a read, so
//! that a failed conversion writes nothing and no callback runs while a lock is held.

use std::collections::HashMap;
use std::rc::Rc;

use ferry_core::Buffer;

use super::representation::{EXTERNAL32, Representation};
use super::{Conversion, ConversionCallback, Direction};
use crate::datatype::{Data, Datatype, Datatypes, Mirror};
use crate::error::{Result, bail};

/// An amount of a stream, in three units.
type Amount = [usize; 3];
const ELEMENTS: usize = 0;
const IN_MEMORY: usize = 1;
const IN_FILE: usize = 2;

pub(super) struct Staged {
    types: &'static Datatypes,
    /// The stream. It is valid while this value lives.
    pub buffer: Buffer,
    base: *mut u8,
    count: usize,
    datatype: Rc<Datatype>,
    converted: Option<Converted>,
    /// What is converted in place of data in device memory.
    mirror: Option<Mirror>,
}

struct Converted {
    representation: Representation,
    /// What `buffer` points to.
    bytes: Vec<u8>,
    /// Each named type's size in the file.
    sizes: HashMap<u32, usize>,
    /// One instance of the datatype.
    instance: Amount,
}

impl Staged {
    /// # Safety
    /// `data` is valid for as long as the result lives.
    pub unsafe fn new(
        types: &'static Datatypes,
        representation: &Representation,
        direction: Direction,
        data: Data,
    ) -> Result<Self> {
        let datatype = types.get(data.datatype)?;
        let buffer = types.devices.place(&datatype, datatype.buffer(data.base, data.count)?)?;
        let mut staged = Self {
            types,
            buffer,
            base: data.base,
            count: data.count as usize,
            datatype,
            converted: None,
            mirror: None,
        };
        if buffer.len == 0 || matches!(representation, Representation::Native) {
            return Ok(staged);
        }
        let mut converted = Converted::measure(types, representation, &staged.datatype)?;
        if matches!(representation, Representation::User(_)) && converted.callback(direction).is_none() {
            if converted.instance[IN_FILE] != converted.instance[IN_MEMORY] {
                bail!(
                    Conversion,
                    "the representation changes the data's size, but has no function to convert it"
                );
            }
            return Ok(staged);
        }
        let len = converted.instance[IN_FILE].saturating_mul(staged.count);
        if converted.bytes.try_reserve_exact(len).is_err() {
            bail!(NoMem, "there is no memory for the {len} bytes in the file's representation");
        }
        converted.bytes.resize(len, 0);
        staged.buffer = Buffer::contiguous(converted.bytes.as_mut_ptr(), len);
        staged.converted = Some(converted);
        staged.mirror = Mirror::of(&types.devices, &staged.datatype, data.base, data.count)?;
        staged.base = staged.mirror.as_ref().map_or(data.base, |mirror| mirror.base);
        if direction == Direction::Write {
            // SAFETY: the caller's promise.
            staged.mirror.as_ref().map_or(Ok(()), |mirror| unsafe { mirror.load() })?;
            staged.convert(direction, len)?;
        }
        Ok(staged)
    }

    /// Ends an access that moved the first `len` bytes of the stream, and returns their size in memory.
    pub fn finish(&self, direction: Direction, len: usize) -> Result<usize> {
        let Some(converted) = &self.converted else { return Ok(len) };
        let in_memory = converted.prefix(&self.datatype, IN_FILE, len)?[IN_MEMORY];
        if direction == Direction::Read {
            self.convert(direction, len)?;
            // SAFETY: `new`'s caller vouches for the memory.
            self.mirror.as_ref().map_or(Ok(()), |mirror| unsafe { mirror.store(in_memory) })?;
        }
        Ok(in_memory)
    }

    /// Converts the whole elements in the first `len` bytes of the stream.
    fn convert(&self, direction: Direction, len: usize) -> Result<()> {
        let Some(converted) = &self.converted else { return Ok(()) };
        let whole = converted.prefix(&self.datatype, IN_FILE, len)?;
        let Some(callback) = converted.callback(direction) else {
            return self.convert_external32(direction, whole[IN_FILE]);
        };
        // The program may have freed its own handle by now.
        let mut datatype = self.types.handle(&self.datatype)?;
        let most = i32::MAX as usize;
        let result = (0..whole[ELEMENTS]).step_by(most).try_for_each(|position| {
            let stored =
                self.buffer.base.wrapping_add(converted.prefix(&self.datatype, ELEMENTS, position)?[IN_FILE]);
            let (count, position) = ((whole[ELEMENTS] - position).min(most) as i32, position as i64);
            match self
                .types
                .engine
                .unlocked(|| callback(Conversion { memory: self.base, datatype, count, stored, position }))
            {
                0 => Ok(()),
                code => bail!(Conversion, "the representation's conversion function failed with code {code}"),
            }
        });
        if !self.datatype.is_predefined() {
            self.types.free(&mut datatype)?;
        }
        result
    }

    fn convert_external32(&self, direction: Direction, len: usize) -> Result<()> {
        let Some(external) = self.types.represent(&self.datatype, EXTERNAL32)? else { return Ok(()) };
        let memory = Buffer { base: self.base, len, layout: external.layout() };
        // SAFETY: `new`'s caller vouches for the memory, and the stream has `len` bytes of its own.
        unsafe {
            match direction {
                Direction::Read => self.buffer.copy_to(&memory, len),
                Direction::Write if external.fits(self.base, len) => memory.copy_to(&self.buffer, len),
                Direction::Write => {
                    bail!(Conversion, "a value is too large for its type's size in external32")
                }
            }
        }
        Ok(())
    }
}

impl Converted {
    fn measure(types: &Datatypes, representation: &Representation, datatype: &Datatype) -> Result<Self> {
        let (map, mut sizes) = (datatype.type_map()?, HashMap::new());
        let mut amounts: Vec<Amount> = Vec::with_capacity(map.nodes().len());
        for node in map.nodes() {
            let mut amount = [0; 3];
            if let Some(element) = node.element() {
                amount = [1, element.size().into(), representation.size_of(types, element)?];
                sizes.insert(element.datatype, amount[IN_FILE]);
            }
            let add = |sum, block: &ferry_core::convertor::Block| plus(sum, block.count, amounts[block.node]);
            amounts.push(map.blocks(node).iter().fold(amount, add));
        }
        let instance = amounts[amounts.len() - 1];
        Ok(Self { representation: representation.clone(), bytes: Vec::new(), sizes, instance })
    }

    fn callback(&self, direction: Direction) -> Option<&ConversionCallback> {
        match (&self.representation, direction) {
            (Representation::User(datarep), Direction::Read) => datarep.read.as_ref(),
            (Representation::User(datarep), Direction::Write) => datarep.write.as_ref(),
            _ => None,
        }
    }

    /// The whole elements within the first `limit` of the stream, which is measured in `unit`.
    fn prefix(&self, datatype: &Datatype, unit: usize, limit: usize) -> Result<Amount> {
        let mut sum = plus([0; 3], limit / self.instance[unit], self.instance);
        for span in datatype.type_map()?.elements(0).0 {
            let each = [1, span.element.size().into(), self.sizes[&span.element.datatype]];
            let count = span.count.min((limit - sum[unit]) / each[unit]);
            sum = plus(sum, count, each);
            if count < span.count {
                break;
            }
        }
        Ok(sum)
    }
}

fn plus(sum: Amount, count: usize, each: Amount) -> Amount {
    std::array::from_fn(|unit| sum[unit].saturating_add(count.saturating_mul(each[unit])))
}
