//! The datatypes of strided sections, kept for the next call with the same shape.
//!
//! An entry is never replaced and its datatype is never freed, so any thread may use it without a lock. A shape
//! that finds no room is described by the C library on each call.

use std::sync::OnceLock;

use crate::buffers::known_size;
use crate::numbers::surely_suits;
use crate::protocol::Descriptor;

const SLOT_BITS: u32 = 10;
/// How many neighbouring slots a shape may lie in.
const PROBES: usize = 4;

static SLOTS: [OnceLock<Kept>; (1 << SLOT_BITS) + PROBES] = [const { OnceLock::new() }; _];

/// The arguments that go with a section.
#[derive(Clone, Copy, PartialEq)]
pub struct Use {
    pub count: i64,
    pub datatype: usize,
    /// Whether the count is only the most that may be received.
    pub is_room: bool,
}

struct Kept {
    given: Use,
    element: usize,
    /// The extent and the stride of each dimension.
    dimensions: Box<[(isize, isize)]>,
    datatype: i32,
}

impl Use {
    /// The datatype of which `array` is one instance, if it was kept.
    #[inline(always)]
    pub unsafe fn find(self, array: *const Descriptor) -> Option<&'static i32> {
        if (*array).base.is_null() || !surely_suits(array, self.datatype) {
            return None;
        }
        for slot in self.slots(array) {
            let kept = slot.get()?;
            if kept.given == self
                && kept.element == (*array).element
                && kept.dimensions.iter().copied().eq(dimensions(array))
            {
                return Some(&kept.datatype);
            }
        }
        None
    }

    /// Tries to take over such a datatype, and says whether it has.
    pub unsafe fn keep(self, array: *const Descriptor, datatype: i32) -> bool {
        let element = (*array).element;
        // Only a named datatype's handle keeps its meaning. One that does not tile the elements, or that has padding,
        // gives a description as long as the section.
        let tiles = |size: usize| size.is_power_of_two() && element.is_multiple_of(size);
        let kept = || Kept { given: self, element, dimensions: dimensions(array).collect(), datatype };
        known_size(self.datatype).is_some_and(tiles)
            && surely_suits(array, self.datatype)
            && self.slots(array).iter().any(|slot| slot.get().is_none() && slot.set(kept()).is_ok())
    }

    #[inline(always)]
    unsafe fn slots(self, array: *const Descriptor) -> &'static [OnceLock<Kept>] {
        let mix = |hash: u64, word: u64| (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let first = mix(self.count as u64, (self.datatype as u64) << 1 | u64::from(self.is_room));
        let hash =
            dimensions(array).fold(first, |hash, (extent, stride)| mix(hash, (extent << 32 ^ stride) as u64));
        &SLOTS[(hash >> (u64::BITS - SLOT_BITS)) as usize..][..PROBES]
    }
}

#[inline(always)]
unsafe fn dimensions(array: *const Descriptor) -> impl Iterator<Item = (isize, isize)> {
    Descriptor::dimensions(array).iter().map(|it| (it.extent, it.stride))
}
