//! The one order in which ranks' operands are combined.
//!
//! Every algorithm for Reduce, Allreduce and Reduce_scatter evaluates this same expression, so the
//! result's bits depend only on the operands and the number of ranks. Operands stay in rank order,
//! so the operation need not commute.
//!
//! The first ranks pair up until a power of two of *leaves* remains, and a balanced binary tree joins
//! those. Six ranks give `((0 1) (2 3)) (4 5)`.

use std::ops::Range;

use ferry_core::coll::{Call, ReadSpan, Span};

use crate::team::powers_below;

/// The expression for some number of ranks.
#[derive(Clone, Copy)]
pub struct Tree {
    pub leaves: usize,
    /// How many leaves, the first ones, are pairs of ranks.
    pairs: usize,
}

impl Tree {
    #[inline]
    pub fn new(ranks: usize) -> Self {
        let leaves = 1 << ranks.ilog2();
        Self { leaves, pairs: ranks - leaves }
    }

    /// The leaf that `rank` belongs to.
    #[inline]
    pub fn leaf(self, rank: usize) -> usize {
        if rank < 2 * self.pairs { rank / 2 } else { rank - self.pairs }
    }

    /// The first rank of `leaf`.
    #[inline]
    pub fn rank(self, leaf: usize) -> usize {
        leaf + leaf.min(self.pairs)
    }

    /// The other rank in the leaf of `rank`.
    #[inline]
    pub fn twin(self, rank: usize) -> Option<usize> {
        (rank < 2 * self.pairs).then_some(rank ^ 1)
    }

    /// The distances between the leaves that are joined at each level, from the bottom.
    pub fn levels(self) -> impl DoubleEndedIterator<Item = usize> {
        powers_below(self.leaves)
    }

    /// What is left to `leaf` of `len` bytes when each level below `distance` has halved them.
    pub fn share(self, leaf: usize, distance: usize, len: usize, element: usize) -> Range<usize> {
        powers_below(distance).fold(0..len, |range, level| {
            let middle = range.start + range.len() / element / 2 * element;
            if leaf & level == 0 { range.start..middle } else { middle..range.end }
        })
    }

    /// The two subtrees of the one that has these `ranks`.
    pub fn halves(self, ranks: Range<usize>) -> [Range<usize>; 2] {
        let middle = match ranks.len() {
            2 => ranks.start + 1,
            _ => self.rank((self.leaf(ranks.start) + self.leaf(ranks.end - 1)).div_ceil(2)),
        };
        [ranks.start..middle, middle..ranks.end]
    }

    /// How many subtrees end at `rank`, apart from the rank itself.
    #[inline]
    pub fn joins(self, rank: usize) -> usize {
        match self.twin(rank) {
            Some(twin) if twin > rank => 0,
            twin => usize::from(twin.is_some()) + self.leaf(rank).trailing_ones() as usize,
        }
    }

    /// The spare memory with which to [`evaluate`] so many `terms` of it, of `len` bytes each.
    #[inline(always)]
    pub fn spare(self, call: &Call, terms: usize, len: usize) -> Span<'_> {
        if terms <= 2 { Span::EMPTY } else { call.scratch(len * terms.min(self.leaves.ilog2() as usize + 1)) }
    }
}

/// Evaluates an expression of `count` terms. `term` gives each, from the left, with how many subexpressions end at it.
/// `out` is written last, so it may be one of them.
#[inline]
pub async fn evaluate<'c>(
    call: &'c Call,
    out: Span<'c>,
    spare: Span<'c>,
    count: usize,
    term: impl Fn(usize) -> (ReadSpan<'c>, usize),
) {
    if count == 1 {
        return out.copy_from(term(0).0);
    }
    // What waits for its right half is a term, or else lies in `spare` like a stack.
    const JOINED: u32 = u32::MAX;
    let stack = |depth: usize| spare.slice(depth * out.len()..(depth + 1) * out.len());
    let (mut waiting, mut depth) = ([JOINED; 32], 0);
    for index in 0..count {
        let ((mut right, joins), is_last) = (term(index), index + 1 == count);
        let joins = if is_last { depth } else { joins.min(depth) };
        for _ in 0..joins {
            depth -= 1;
            let left = match waiting[depth] {
                JOINED => stack(depth).read_only(),
                index => term(index as usize).0,
            };
            let joined = if is_last && depth == 0 { out } else { stack(depth) };
            call.combine(joined, left, right).await;
            right = joined.read_only();
        }
        waiting[depth] = if joins == 0 { index as u32 } else { JOINED };
        depth += 1;
    }
}
