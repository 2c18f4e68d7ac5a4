//! How the ranks of a board are grouped, by cache and NUMA node.
//!
//! Each group is a subtree of the reductions' [`Tree`], so grouping changes no result. At the lowest level its *terms*
//! are ranks, and above that they are the groups below. Every rank is in the one group of the top level.

use std::ops::Range;

use crate::tree::Tree;

/// The most terms in a group below the top. A core has about as many cache misses under way at once.
const FAN: usize = 8;
/// The most at the top. A level costs two trips of a cache line, and reading this many flags costs about as much.
const TOP_FAN: usize = 16;
/// For ranks that take turns on the cores, a level costs two turns instead.
const CROWDED_TOP_FAN: usize = 64;
/// A NUMA node with fewer ranks reads a broadcast from its root, since passing it on costs one of them a copy.
const LEAST_RELAYED: usize = 4;

/// Where a rank runs. Ranks with one number share that cache or node.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Place {
    pub cache: u32,
    pub node: u32,
}

/// One rank's view of the levels.
pub struct Levels {
    /// Those that it is in, from the bottom. It has none at a level where its term is alone.
    pub groups: Vec<Group>,
    /// How many levels there are.
    pub count: usize,
    /// The ranks of its term at the top.
    pub own_term: Range<usize>,
    /// The ranks on its NUMA node, if one of them is to pass broadcasts on to the rest.
    pub node: Vec<usize>,
}

pub struct Group {
    pub level: usize,
    pub ranks: Range<usize>,
    pub terms: Vec<Term>,
    /// The first rank of the term that this rank is in.
    pub own_leader: usize,
}

/// An operand of a group, as [`evaluate`](crate::tree::evaluate) takes it.
pub struct Term {
    pub ranks: Range<usize>,
    pub joins: usize,
}

impl Levels {
    pub fn new(places: &[Place], rank: usize, crowded: bool) -> Self {
        let scopes: [fn(Place) -> u32; 3] = [|place| place.cache, |place| place.node, |_| 0];
        let mut cut = Cut { tree: Tree::new(places.len()), starts: Vec::from_iter(0..places.len()) };
        let (mut groups, mut level, mut scope, everyone) = (Vec::new(), 0, 0, 0..places.len());
        while cut.starts.len() > if crowded { CROWDED_TOP_FAN } else { TOP_FAN } {
            let domain = |rank: usize| scopes[scope](places[rank]);
            let mut found = Vec::new();
            cut.group(
                everyone.clone(),
                &|mut ranks| {
                    ranks.next().map(domain).is_some_and(|first| ranks.all(|rank| domain(rank) == first))
                },
                &mut found,
            );
            // A level that does not halve the terms is not worth its time.
            if 2 * found.len() > cut.starts.len() && scope + 1 < scopes.len() {
                scope += 1;
                continue;
            }
            let own = found.iter().find(|ranks| ranks.contains(&rank) && cut.count(ranks) > 1);
            groups.extend(own.map(|ranks| cut.describe(level, ranks.clone(), rank)));
            cut.starts = found.iter().map(|ranks| ranks.start).collect();
            level += 1;
        }
        let top = cut.describe(level, everyone.clone(), rank);
        let own_term = top
            .terms
            .iter()
            .find(|term| term.ranks.contains(&rank))
            .expect("terms cover all ranks")
            .ranks
            .clone();
        groups.push(top);
        let node = Vec::from_iter(everyone.filter(|&other| places[other].node == places[rank].node));
        let node = if (LEAST_RELAYED..places.len()).contains(&node.len()) { node } else { Vec::new() };
        Self { groups, count: level + 1, own_term, node }
    }

    /// The terms at the top.
    #[inline]
    pub fn top(&self) -> &[Term] {
        self.groups.last().map_or(&[], |group| &group.terms)
    }
}

/// The tree, down to the terms of one level.
struct Cut {
    tree: Tree,
    /// The first rank of each.
    starts: Vec<usize>,
}

impl Cut {
    fn count(&self, ranks: &Range<usize>) -> usize {
        let before = |rank: usize| self.starts.partition_point(|&start| start < rank);
        before(ranks.end) - before(ranks.start)
    }

    /// Finds the largest subtrees of `ranks` that have few enough terms, and that `are_close`.
    fn group(
        &self,
        ranks: Range<usize>,
        are_close: &dyn Fn(Range<usize>) -> bool,
        found: &mut Vec<Range<usize>>,
    ) {
        match self.count(&ranks) {
            1 => found.push(ranks),
            ..=FAN if are_close(ranks.clone()) => found.push(ranks),
            _ => self.tree.halves(ranks).into_iter().for_each(|half| self.group(half, are_close, found)),
        }
    }

    fn describe(&self, level: usize, ranks: Range<usize>, rank: usize) -> Group {
        let mut terms = Vec::new();
        self.list(ranks.clone(), 0, &mut terms);
        Group { level, ranks, terms, own_leader: self.starts[self.count(&(0..rank + 1)) - 1] }
    }

    fn list(&self, ranks: Range<usize>, joins: usize, terms: &mut Vec<Term>) {
        if self.count(&ranks) == 1 {
            return terms.push(Term { ranks, joins });
        }
        let [left, right] = self.tree.halves(ranks);
        self.list(left, 0, terms);
        self.list(right, joins + 1, terms);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(ranks: u32, place: fn(u32) -> (u32, u32), rank: usize) -> Vec<(Range<usize>, usize)> {
        let places = Vec::from_iter((0..ranks).map(place).map(|(cache, node)| Place { cache, node }));
        Levels::new(&places, rank, false)
            .groups
            .into_iter()
            .map(|group| (group.ranks, group.terms.len()))
            .collect()
    }

    #[test]
    fn groups_keep_within_caches_and_then_within_nodes() {
        assert_eq!(shape(16, |rank| (rank / 8, 0), 9), [(0..16, 16)]);
        assert_eq!(shape(128, |rank| (rank / 8, rank / 64), 70), [(64..72, 8), (0..128, 16)]);
        assert_eq!(shape(128, |rank| (rank / 4, rank / 16), 70), [(68..72, 4), (64..80, 4), (0..128, 8)]);
        assert_eq!(shape(256, |rank| (rank / 8, rank / 128), 70), [(64..72, 8), (64..128, 8), (0..256, 4)]);
        assert_eq!(shape(96, |rank| (rank / 8, rank / 48), 70), [(64..72, 8), (0..96, 12)]);
    }

    #[test]
    fn ranks_that_are_dealt_out_in_turn_still_get_a_shallow_tree() {
        assert_eq!(shape(128, |rank| (rank % 16, rank % 2), 70), [(64..72, 8), (0..128, 16)]);
    }
}
