//! A binomial tree over a team, with any rank at its root.

use std::ops::Range;

use crate::team::{Team, powers_below};

/// One rank's place in the tree. *Positions* count from the root around the ring, and each subtree
/// is a run of them.
pub struct Binomial {
    position: usize,
    root: usize,
    size: usize,
}

impl Binomial {
    pub fn new(team: &Team<'_>, root: usize) -> Self {
        Self { position: team.before(root), root, size: team.size }
    }

    /// The rank above this one.
    pub fn parent(&self) -> Option<usize> {
        (self.position != 0).then(|| self.rank(self.position & (self.position - 1)))
    }

    /// The positions in this rank's subtree, of which its own is the first.
    pub fn subtree(&self) -> Range<usize> {
        let width = if self.position == 0 { self.size } else { 1 << self.position.trailing_zeros() };
        self.position..self.size.min(self.position + width)
    }

    /// The ranks below this one with their subtrees, the farthest first.
    pub fn children(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        powers_below(self.subtree().len()).rev().map(|distance| {
            let child = self.position + distance;
            (self.rank(child), child..self.size.min(child + distance))
        })
    }

    /// The rank at `position`.
    pub fn rank(&self, position: usize) -> usize {
        (position + self.root) % self.size
    }
}
