//! A vector cut into one consecutive part for each rank.

use std::ops::Range;

use ferry_core::coll::Blocks;

/// Where the parts of a vector lie, in bytes.
pub enum Parts {
    /// Each has `each` units, and the first `longer` have one more.
    Even { unit: usize, each: usize, longer: usize },
    /// Where each starts, and where the last ends.
    Listed(Vec<usize>),
}

impl Parts {
    /// Cuts `len` bytes into `count` nearly equal parts, between units of `unit` bytes.
    pub fn even(len: usize, unit: usize, count: usize) -> Self {
        let units = len / unit;
        Self::Even { unit, each: units / count, longer: units % count }
    }

    /// The places that `blocks` have when they are packed end to end.
    pub fn of<const W: bool>(blocks: Blocks<'_, W>) -> Self {
        if let Some(unit) = blocks.common_length() {
            return Self::Even { unit, each: 1, longer: 0 };
        }
        Self::with_lengths(blocks.iter().map(|block| block.len()))
    }

    fn with_lengths(lengths: impl Iterator<Item = usize>) -> Self {
        let ends = lengths.scan(0, |end, len| {
            *end += len;
            Some(*end)
        });
        Self::Listed([0].into_iter().chain(ends).collect())
    }

    /// The length of every part, if that is one unit.
    pub fn common_length(&self) -> Option<usize> {
        match *self {
            Self::Even { unit, each: 1, longer: 0 } => Some(unit),
            _ => None,
        }
    }

    /// One part.
    pub fn get(&self, index: usize) -> Range<usize> {
        self.run(index..index + 1)
    }

    /// Consecutive parts.
    pub fn run(&self, indices: Range<usize>) -> Range<usize> {
        self.start(indices.start)..self.start(indices.end)
    }

    fn start(&self, index: usize) -> usize {
        match self {
            Self::Even { unit, each, longer } => (index * each + index.min(*longer)) * unit,
            Self::Listed(starts) => starts[index],
        }
    }
}

/// `0..len` in pieces of `piece` bytes, of which the last may be shorter. There is always at least one.
#[inline(always)]
pub fn pieces(len: usize, piece: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::successors(Some(0..len.min(piece)), move |last| {
        (last.end < len).then(|| last.end..len.min(last.end + piece))
    })
}

/// The same for a pipeline of messages. The last is always shorter, even if it is then empty, so that a rank that
/// expects another number of them finds out.
pub fn segments(len: usize, segment: usize) -> impl Iterator<Item = Range<usize>> {
    (0..=len).step_by(segment).map(move |start| start..len.min(start + segment))
}
