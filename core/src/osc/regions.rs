//! The memory that is attached to a dynamic window at one rank.

use std::collections::BTreeMap;

use crate::convertor::TypeMap;

/// Ranges of addresses that are not empty and do not overlap.
#[derive(Debug, Default)]
pub struct Regions(BTreeMap<usize, usize>);

impl Regions {
    /// Adds one, unless it overlaps another. Its end is an address.
    pub fn insert(&mut self, start: usize, len: usize) -> bool {
        let overlaps =
            self.0.range(..start + len).next_back().is_some_and(|(other, len)| other + len > start);
        !overlaps && self.0.insert(start, len).is_none()
    }

    /// Removes the one at `start`, if there is one.
    pub fn remove(&mut self, start: usize) -> bool {
        self.0.remove(&start).is_some()
    }

    /// Each one's start and length.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, usize)> {
        self.0.iter().map(|(&start, &len)| (start, len))
    }

    /// Whether they hold a stream of `len` bytes, which lies at `address` in one block or as `map` says.
    pub fn hold(&self, address: usize, len: usize, map: Option<&TypeMap>) -> bool {
        let Some(map) = map else { return self.hold_block(address, len) };
        let Ok(whole) = map.footprint().repeated(0, len.div_ceil(map.footprint().size), map.extent()) else {
            return false;
        };
        let at = |displacement| address.wrapping_add_signed(displacement);
        // A type may span several regions, and the gaps between them.
        self.hold_block(at(whole.low), (whole.high - whole.low) as usize)
            || map.runs(0, len).all(|run| self.hold_block(at(run.displacement), run.len))
    }

    fn hold_block(&self, mut start: usize, len: usize) -> bool {
        let Some(end) = start.checked_add(len) else { return false };
        while start < end {
            match self.0.range(..=start).next_back() {
                Some((&region, &len)) if region + len > start => start = region + len,
                _ => return false,
            }
        }
        true
    }
}
