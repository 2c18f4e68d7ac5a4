//! Groups made from other groups.

use std::collections::HashSet;
use std::rc::Rc;

use super::Group;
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
        let mut seen = HashSet::new();
        let member = |rank| match seen.insert(rank) {
            true => self.member(rank),
            false => bail!(Rank, "rank {rank} is named twice"),
        };
        Ok(self.derive(ranks.into_iter().map(member).collect::<Result<Vec<_>>>()?))
    }

    /// `MPI_Group_excl`.
    pub fn exclude(&self, ranks: impl IntoIterator<Item = i32>) -> Result<Rc<Self>> {
        Ok(self.difference(&*self.include(ranks)?))
    }

    /// `MPI_Group_range_incl`. A range is a first rank, a last rank and a stride.
    pub fn include_ranges(&self, ranges: &[[i32; 3]]) -> Result<Rc<Self>> {
        let ranges = ranges.iter().map(expand).collect::<Result<Vec<_>>>()?;
        self.include(ranges.into_iter().flatten())
    }

    /// `MPI_Group_range_excl`.
    pub fn exclude_ranges(&self, ranges: &[[i32; 3]]) -> Result<Rc<Self>> {
        Ok(self.difference(&*self.include_ranges(ranges)?))
    }
}

fn expand(range: &[i32; 3]) -> Result<impl Iterator<Item = i32>> {
    let [first, last, stride] = range.map(i64::from);
    if stride == 0 || (last - first) * stride.signum() < 0 {
        bail!(Arg, "a stride of {stride} does not lead from rank {first} to rank {last}");
    }
    Ok((0..=(last - first) / stride).map(move |step| (first + step * stride) as i32))
}
