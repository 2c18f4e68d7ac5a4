//! Recursive halving: at each level of the [`Tree`], two ranks swap halves of what they have left.
//! That takes log p rounds and n bytes in all, and leaves each leaf with its share of the result.

use std::ops::Range;

use ferry_core::coll::{ReadSpan, Span};

use crate::team::Team;
use crate::tree::Tree;

/// A result that is spread over the leaves.
pub struct Shares<'t, 'c> {
    team: &'t Team<'c>,
    tree: Tree,
    /// The whole vector, in which only this rank's share is filled in.
    work: Span<'c>,
    /// The bytes that no cut divides.
    unit: usize,
    /// This rank's leaf, unless its twin stands for it.
    leaf: Option<usize>,
}

impl<'t, 'c> Shares<'t, 'c> {
    /// Reduces `input` into `work`, which may be the same.
    pub async fn reduce(team: &'t Team<'c>, input: ReadSpan<'c>, work: Span<'c>, unit: usize) -> Self {
        let tree = Tree::new(team.size);
        let (mut mine, leaf, twin) = (input, tree.leaf(team.rank), tree.twin(team.rank));
        let mut shares = Self { team, tree, work, unit, leaf: None };
        if let Some(twin) = twin.filter(|&twin| twin < team.rank) {
            team.send(twin, input);
            team.settle().await;
            return shares;
        }
        shares.leaf = Some(leaf);
        // The first exchange is with the twin, which gives everything and takes nothing.
        let first = twin.map(|twin| (twin, 0..input.len(), 0..0));
        let rest = tree.levels().map(|level| {
            (tree.rank(leaf ^ level), shares.share(leaf, 2 * level), shares.share(leaf ^ level, 2 * level))
        });
        let mut spare = None;
        for (partner, kept, given) in first.into_iter().chain(rest) {
            let theirs = if mine == work.read_only() {
                spare.get_or_insert_with(|| team.call.scratch(kept.len())).slice(0..kept.len())
            } else {
                work.slice(kept.clone())
            };
            team.recv_any(partner, theirs);
            if Some(partner) != twin {
                team.send_any(partner, mine.slice(given));
            }
            team.settle().await;
            team.combine_with(partner, work.slice(kept.clone()), mine.slice(kept), theirs).await;
            mine = work.read_only();
        }
        work.copy_from(mine);
        shares
    }

    /// Retraces the levels, until every rank's `work` holds the whole result.
    pub async fn spread(&self) {
        let Self { team, tree, work, leaf, .. } = *self;
        if let Some(leaf) = leaf {
            for level in tree.levels().rev() {
                let partner = tree.rank(leaf ^ level);
                team.recv_any(partner, work.slice(self.share(leaf ^ level, 2 * level)));
                team.send_any(partner, work.slice(self.share(leaf, 2 * level)));
                team.settle().await;
            }
        }
        if let Some(twin) = tree.twin(team.rank) {
            _ = if leaf.is_some() { team.send(twin, work) } else { team.recv(twin, work) };
            team.settle().await;
        }
    }

    /// Gives each rank the range of the result that it has `wanted`, in its `out`.
    pub async fn deliver(&self, out: Span<'c>, wanted: impl Fn(usize) -> Range<usize>) {
        let Self { team, tree, work, .. } = *self;
        let overlap = |leaf: usize, rank: usize| {
            let (share, wanted) = (self.share(leaf, tree.leaves), wanted(rank));
            Some(share.start.max(wanted.start)..share.end.min(wanted.end)).filter(|range| !range.is_empty())
        };
        let start = wanted(team.rank).start;
        for (leaf, range) in (0..tree.leaves).filter_map(|leaf| Some((leaf, overlap(leaf, team.rank)?))) {
            let place = out.slice(range.start - start..range.end - start);
            if self.leaf == Some(leaf) {
                place.copy_from(work.slice(range));
            } else {
                team.recv(tree.rank(leaf), place);
            }
        }
        for rank in (0..team.size).filter(|&rank| rank != team.rank) {
            if let Some(range) = self.leaf.and_then(|leaf| overlap(leaf, rank)) {
                team.send(rank, work.slice(range));
            }
        }
        team.settle().await;
    }

    fn share(&self, leaf: usize, distance: usize) -> Range<usize> {
        self.tree.share(leaf, distance, self.work.len(), self.unit)
    }
}
