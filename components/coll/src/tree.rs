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
    pub fn leaf(self, rank: usize) -> usize {
        if rank < 2 * self.pairs { rank / 2 } else { rank - self.pairs }
    }

    /// The first rank of `leaf`.
    #[inline]
    pub fn rank(self, leaf: usize) -> usize {
        leaf + leaf.min(self.pairs)
    }

    /// The other rank in the leaf of `rank`.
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

    /// How many operands' worth of spare memory [`evaluate`](Self::evaluate) needs.
    #[inline]
    pub fn spares(self) -> usize {
        if self.leaves + self.pairs <= 2 { 0 } else { self.leaves.ilog2() as usize + 1 }
    }

    /// Evaluates the whole expression here. `out` is written last, so it may be one of the operands.
    #[inline]
    pub async fn evaluate<'c>(
        self,
        call: &'c Call,
        out: Span<'c>,
        spare: Span<'c>,
        operand: impl Fn(usize) -> ReadSpan<'c>,
    ) {
        if self.leaves == 1 {
            return out.copy_from(operand(0));
        }
        // Subtrees that wait for their right halves lie in `spare` like a stack.
        let stack = |depth: u32| spare.slice(depth as usize * out.len()..(depth as usize + 1) * out.len());
        for leaf in 0..self.leaves {
            let (rank, mut depth) = (self.rank(leaf), leaf.count_ones());
            let mut right = operand(rank);
            if leaf < self.pairs {
                call.combine(stack(depth), right, operand(rank + 1)).await;
                right = stack(depth).read_only();
            }
            for level in 0..leaf.trailing_ones() {
                depth -= 1;
                let left = if level == 0 && leaf > self.pairs {
                    operand(rank - 1)
                } else {
                    stack(depth).read_only()
                };
                let joined = if 2 << level == self.leaves { out } else { stack(depth) };
                call.combine(joined, left, right).await;
                right = joined.read_only();
            }
        }
    }
}
