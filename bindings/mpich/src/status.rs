//! The two layouts of a status.

use crate::group::Group;

/// `MPI_Status` in MPICH's ABI, for C and for Fortran.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Outer {
    low_bytes: u32,
    /// The lowest bit says whether the operation was cancelled.
    high_bytes: u32,
    source: i32,
    tag: i32,
    error: i32,
}

/// The runtime's `Status`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Inner {
    source: i32,
    tag: i32,
    error: i32,
    bytes: [u32; 2],
    cancelled: i32,
    reserved: [i32; 2],
}

/// What an output holds until the library writes it. No result has this value.
pub const UNWRITTEN: i32 = i32::MIN + 1;

impl Inner {
    /// A status of which nothing is written yet.
    pub const BLANK: Self = Self {
        source: UNWRITTEN,
        tag: UNWRITTEN,
        error: UNWRITTEN,
        bytes: [0, UNWRITTEN as u32],
        cancelled: 0,
        reserved: [0; 2],
    };

    /// The same status as `outer`.
    #[inline]
    pub fn new(outer: &Outer) -> Self {
        Self {
            source: Group::Rank.inward(outer.source),
            tag: Group::Tag.inward(outer.tag),
            error: Group::Error.inward(outer.error),
            bytes: [outer.low_bytes, outer.high_bytes >> 1],
            cancelled: (outer.high_bytes & 1) as i32,
            reserved: [0; 2],
        }
    }

    /// Passes on the fields that have been written. Most calls must leave the error alone.
    #[inline]
    pub fn store(&self, outer: &mut Outer) {
        if self.source != UNWRITTEN {
            outer.source = Group::Rank.outward(self.source);
        }
        if self.tag != UNWRITTEN {
            outer.tag = Group::Tag.outward(self.tag);
        }
        if self.error != UNWRITTEN {
            outer.error = Group::Error.outward(self.error);
        }
        if self.bytes[1] != UNWRITTEN as u32 {
            outer.low_bytes = self.bytes[0];
            outer.high_bytes = self.bytes[1] << 1 | u32::from(self.cancelled != 0);
        }
    }
}

impl From<Inner> for Outer {
    fn from(inner: Inner) -> Self {
        let mut outer = Self { low_bytes: 0, high_bytes: 0, source: 0, tag: 0, error: 0 };
        inner.store(&mut outer);
        outer
    }
}
