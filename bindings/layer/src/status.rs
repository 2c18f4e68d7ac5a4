//! The layouts of a status.

use crate::{Abi, Group, Word, step};

/// How an ABI lays out `MPI_Status`, for C and for Fortran. It is aligned only for an `int`.
#[derive(Clone, Copy)]
pub enum Layout {
    /// As MPICH has it: the low half of the length, the high half above a bit for cancelling, and then the
    /// source, the tag and the error.
    LengthFirst,
    /// As Open MPI has it: those three, an `int` for cancelling, and the length.
    LengthLast,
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

/// Room for a status in any layout.
pub type Outer = [u64; 3];

/// What an output holds until the library writes it. No result has this value.
pub const UNWRITTEN: i32 = i32::MIN + 1;

impl Layout {
    #[inline(always)]
    pub(crate) fn size(self) -> usize {
        match self {
            Self::LengthFirst => 20,
            Self::LengthLast => 24,
        }
    }

    /// Where the source is, which the tag and the error follow.
    #[inline(always)]
    fn source(self, status: Word) -> *mut i32 {
        (status as *mut i32).wrapping_add(if matches!(self, Self::LengthFirst) { 2 } else { 0 })
    }
}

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

    /// The same status as the one at `outer`. Most calls read only a part, and the rest may be junk.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn new(abi: &(impl Abi + ?Sized), outer: Word) -> Self {
        let (words, [source, tag, error]) =
            (outer as *const u32, *abi.status().source(outer).cast::<[i32; 3]>());
        let (bytes, cancelled) = match abi.status() {
            Layout::LengthFirst => ([*words, *words.add(1) >> 1], *words.add(1) & 1),
            Layout::LengthLast => {
                let bytes = words.add(4).cast::<u64>().read_unaligned();
                ([bytes as u32, (bytes >> 32) as u32], *words.add(3))
            }
        };
        let inward = |group, value: i32| abi.quickly_inward(group, value as Word).unwrap_or(0) as i32;
        Self {
            source: inward(Group::Rank, source),
            tag: inward(Group::Tag, tag),
            error: inward(Group::Error, error),
            bytes,
            cancelled: cancelled as i32,
            reserved: [0; 2],
        }
    }

    /// Passes on the fields that have been written. Most calls must leave the error alone.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn store(&self, abi: &(impl Abi + ?Sized), outer: Word) {
        let (words, public) = (outer as *mut u32, abi.status().source(outer));
        for (index, group, value) in [(0, Group::Rank, self.source), (1, Group::Tag, self.tag)] {
            if value >= 0 {
                *public.add(index) = value;
            } else if value != UNWRITTEN {
                *public.add(index) = abi.outward(group, value as Word) as i32;
            }
        }
        if self.error != UNWRITTEN {
            step::cold_path();
            *public.add(2) = step::error(self.error);
        }
        let [low, high] = self.bytes;
        match abi.status() {
            _ if high == UNWRITTEN as u32 => {}
            Layout::LengthFirst => {
                (*words, *words.add(1)) = (low, high << 1 | u32::from(self.cancelled != 0))
            }
            Layout::LengthLast => {
                *words.add(3) = self.cancelled as u32;
                words.add(4).cast::<u64>().write_unaligned(u64::from(high) << 32 | u64::from(low));
            }
        }
    }
}
