//! Datatypes.

use std::ffi::c_long;
use std::rc::Rc;

use ferry_core::Buffer;

use crate::error::bail;
use crate::{ErrorClass, Handle, Object, Result, Runtime};

/// A description of how values lie in memory.
pub struct Datatype {
    size: usize,
}

impl Object for Datatype {
    const KIND: u32 = 3;
    const NULL: u32 = 512;
    const CLASS: ErrorClass = ErrorClass::Type;
    const NOUN: &'static str = "datatype";
}

impl Datatype {
    /// The packed length of one element.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The memory of `count` elements at `base`. It is valid only while this type lives.
    #[inline]
    pub fn buffer(&self, base: *mut u8, count: i64) -> Result<Buffer> {
        let Some(len) = usize::try_from(count).ok().and_then(|count| count.checked_mul(self.size)) else {
            bail!(Count, "the count {count} is negative or too large");
        };
        if base.is_null() && len != 0 {
            bail!(Buffer, "the buffer is null, but the count is {count}");
        }
        Ok(Buffer::contiguous(base, len))
    }
}

impl Runtime {
    /// The datatype that `handle` names.
    #[inline]
    pub fn datatype(&self, handle: Handle<Datatype>) -> Result<Rc<Datatype>> {
        self.datatypes.get(handle)
    }

    /// Makes the predefined datatypes.
    pub(crate) fn define_datatypes(&self) -> Result<()> {
        let by_size: [(usize, &[usize]); 5] = [
            (1, &[519, 568, 569, 576, 577, 579, 580, 581, 583]),
            (2, &[520, 524, 584, 585]),
            (4, &[521, 525, 528, 572, 592, 593]),
            (8, &[513, 514, 515, 523, 527, 530, 532, 600, 601]),
            (size_of::<c_long>(), &[522, 526]),
        ];
        for (size, handles) in by_size {
            for &handle in handles {
                self.datatypes.define(Handle::from_raw(handle), Some(Rc::new(Datatype { size })));
            }
        }
        Ok(())
    }
}
