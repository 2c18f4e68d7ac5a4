//! Parts of multi-dimensional arrays. Each dimension is one loop, whatever its length.

use ferry_core::convertor::{Overflow, Repeat};

use super::constructor::Assembler;
use super::measure::narrow;
use crate::constants;
use crate::error::{Result, abi_enum, bail};

/// The arguments of `MPI_Type_create_subarray`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Subarray {
    pub sizes: Vec<i64>,
    pub subsizes: Vec<i64>,
    pub starts: Vec<i64>,
    pub order: Order,
}

/// The arguments of `MPI_Type_create_darray`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Darray {
    pub size: i32,
    pub rank: i32,
    pub gsizes: Vec<i64>,
    pub distribs: Vec<Distribution>,
    pub dargs: Vec<i32>,
    pub psizes: Vec<i32>,
    pub order: Order,
}

abi_enum! {
    /// How an array lies in memory.
    Order {
        /// The last index varies fastest.
        C = ORDER_C,
        /// The first does.
        Fortran = ORDER_FORTRAN,
    } else Arg, "the order {} is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN"
}

abi_enum! {
    /// How a dimension is dealt out to processes.
    Distribution { None = DISTRIBUTE_NONE, Block = DISTRIBUTE_BLOCK, Cyclic = DISTRIBUTE_CYCLIC }
    else Arg, "the distribution {} is not MPI_DISTRIBUTE_NONE, _BLOCK or _CYCLIC"
}

impl Order {
    fn fastest_first(self, dimensions: usize) -> impl Iterator<Item = usize> {
        (0..dimensions).map(move |index| if self == Self::C { dimensions - 1 - index } else { index })
    }
}

impl Subarray {
    pub(super) fn check(&self) -> Result<()> {
        check_dimensions(&self.sizes, &[self.subsizes.len(), self.starts.len()])?;
        for (dimension, &size) in self.sizes.iter().enumerate() {
            let (start, subsize) = (self.starts[dimension], self.subsizes[dimension]);
            if start < 0 || subsize < 0 || start > size - subsize {
                bail!(
                    Arg,
                    "in dimension {dimension}, {subsize} elements from {start} on are not among its {size}"
                );
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn assemble<A: Assembler>(
        &self,
        assembler: &mut A,
        mut of: A::Part,
        mut stride: isize,
    ) -> Result<A::Part, Overflow> {
        for dimension in self.order.fastest_first(self.sizes.len()) {
            let whole = narrow(stride as i128 * self.sizes[dimension] as i128)?;
            let (displacement, count) =
                (stride * self.starts[dimension] as isize, self.subsizes[dimension] as usize);
            of = assembler.repeat(Repeat { displacement, count, stride, of })?;
            stride = whole;
        }
        assembler.resized(of, 0, stride)
    }
}

impl Darray {
    /// The block size 19, which the standard ABI cannot express. MPICH's can, and its layer swaps the two.
    const NINETEEN: i32 = -49767;

    pub(super) fn check(&self) -> Result<()> {
        let Self { size, rank, .. } = *self;
        check_dimensions(&self.gsizes, &[self.distribs.len(), self.dargs.len(), self.psizes.len()])?;
        let grid =
            self.psizes.iter().try_fold(1i32, |grid, &side| grid.checked_mul(side).filter(|_| side > 0));
        if grid != Some(size) {
            bail!(Arg, "a grid of {:?} processes does not have {size}", self.psizes);
        }
        if !(0..size).contains(&rank) {
            bail!(Rank, "the rank {rank} is not among {size} processes");
        }
        for (dimension, &length) in self.gsizes.iter().enumerate() {
            let (block, processes) = (self.block(dimension), self.psizes[dimension]);
            if block <= 0 {
                bail!(Arg, "in dimension {dimension}, the block size {block} is not positive");
            }
            if self.distribs[dimension] == Distribution::Block
                && block.saturating_mul(processes.into()) < length
            {
                bail!(
                    Arg,
                    "in dimension {dimension}, {processes} blocks of {block} do not cover {length} elements"
                );
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn assemble<A: Assembler>(
        &self,
        assembler: &mut A,
        mut of: A::Part,
        mut stride: isize,
    ) -> Result<A::Part, Overflow> {
        // The grid of processes is in C's order, whatever the array's is.
        let mut coordinates = vec![0; self.psizes.len()];
        let mut rank = self.rank;
        for (coordinate, side) in coordinates.iter_mut().zip(&self.psizes).rev() {
            (*coordinate, rank) = (rank % side, rank / side);
        }
        for dimension in self.order.fastest_first(self.gsizes.len()) {
            let length = i128::from(self.gsizes[dimension]);
            // Distances are cut to the array, where that changes nothing, so that they cannot overflow.
            let bytes = |elements: i128| narrow(elements.min(length) * stride as i128);
            let block = i128::from(self.block(dimension)).min(length);
            let (first, period) =
                (block * coordinates[dimension] as i128, block * self.psizes[dimension] as i128);
            let full = (length - first - block + period).div_euclid(period).max(0);
            let last = first + full * period;
            let rest =
                Repeat { displacement: bytes(last)?, count: (length - last).max(0) as usize, stride, of };
            of = if full == 0 {
                assembler.repeat(rest)?
            } else {
                let of = assembler.repeat(Repeat { displacement: 0, count: block as usize, stride, of })?;
                let rows =
                    Repeat { displacement: bytes(first)?, count: full as usize, stride: bytes(period)?, of };
                if rest.count == 0 { assembler.repeat(rows)? } else { assembler.sequence([rows, rest])? }
            };
            stride = bytes(length)?;
        }
        assembler.resized(of, 0, stride)
    }

    /// Every distribution is a cyclic one with blocks of this length.
    fn block(&self, dimension: usize) -> i64 {
        match (self.distribs[dimension], self.dargs[dimension]) {
            (Distribution::None, _) => self.gsizes[dimension],
            (Distribution::Block, constants::DISTRIBUTE_DFLT_DARG) => {
                (self.gsizes[dimension] - 1) / i64::from(self.psizes[dimension]) + 1
            }
            (Distribution::Cyclic, constants::DISTRIBUTE_DFLT_DARG) => 1,
            (_, Self::NINETEEN) => 19,
            (_, given) => given.into(),
        }
    }
}

fn check_dimensions(sizes: &[i64], other_lengths: &[usize]) -> Result<()> {
    if sizes.is_empty() || other_lengths.iter().any(|&length| length != sizes.len()) {
        bail!(Arg, "an array needs at least one dimension, and one entry for each in every list");
    }
    if let Some(dimension) = sizes.iter().position(|&size| size <= 0) {
        bail!(Arg, "in dimension {dimension}, the size {} is not positive", sizes[dimension]);
    }
    Ok(())
}
