//! Groups made from other groups.

use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::{Group, Peers};
use crate::error::{Result, bail};

impl Group {
    /// `MPI_Group_union`.
    pub fn union(&self, other: &Self) -> Rc<Self> {
        let origin = if self.size == 0 { other } else { self };
        origin.derive(self.members().chain(other.members().filter(|&peer| !self.has(peer))))
    }

    /// `MPI_Group_intersection`.
    pub fn intersection(&self, other: &Self) -> Rc<Self> {
        self.derive(self.members().filter(|&peer| other.has(peer)))
    }

    /// `MPI_Group_difference`.
    pub fn difference(&self, other: &Self) -> Rc<Self> {
        self.derive(self.members().filter(|&peer| !other.has(peer)))
    }

    /// `MPI_Group_incl`.
    pub fn include(&self, ranks: impl IntoIterator<Item = i32>) -> Result<Rc<Self>> {
        let mut seen = Marks::of(self);
        let member = |rank| self.member(rank).and_then(|peer| seen.add(rank).map(|()| peer));
        Ok(self.derive(ranks.into_iter().map(member).collect::<Result<Peers>>()?))
    }

    /// `MPI_Group_excl`.
    pub fn exclude(&self, ranks: impl IntoIterator<Item = i32>) -> Result<Rc<Self>> {
        let mut seen = Marks::of(self);
        ranks.into_iter().try_for_each(|rank| self.member(rank).and_then(|_| seen.add(rank)))?;
        Ok(self.select((0..self.size()).filter(|&rank| !seen.has(rank))))
    }

    /// `MPI_Group_range_incl`. A range is a first rank, a last rank and a stride.
    pub fn include_ranges(&self, ranges: &[[i32; 3]]) -> Result<Rc<Self>> {
        self.include(expand_all(ranges)?)
    }

    /// `MPI_Group_range_excl`.
    pub fn exclude_ranges(&self, ranges: &[[i32; 3]]) -> Result<Rc<Self>> {
        self.exclude(expand_all(ranges)?)
    }
}

/// A bit for each rank of a group.
struct Marks(SmallVec<[u64; 8]>);

impl Marks {
    fn of(group: &Group) -> Self {
        Self(smallvec![0; group.size.div_ceil(u64::BITS) as usize])
    }

    fn has(&self, rank: i32) -> bool {
        self.0[rank as usize / 64] & 1 << (rank % 64) != 0
    }

    fn add(&mut self, rank: i32) -> Result<()> {
        if self.has(rank) {
            bail!(Rank, "rank {rank} is named twice");
        }
        self.0[rank as usize / 64] |= 1 << (rank % 64);
        Ok(())
    }
}

fn expand_all(ranges: &[[i32; 3]]) -> Result<impl Iterator<Item = i32>> {
    Ok(ranges.iter().map(expand).collect::<Result<Vec<_>>>()?.into_iter().flatten())
}

fn expand(range: &[i32; 3]) -> Result<impl Iterator<Item = i32>> {
    let [first, last, stride] = range.map(i64::from);
    if stride == 0 || (last - first) * stride.signum() < 0 {
        bail!(Arg, "a stride of {stride} does not lead from rank {first} to rank {last}");
    }
    Ok((0..=(last - first) / stride).map(move |step| (first + step * stride) as i32))
}
