//! From a type to its strides, where it has them.

use std::marker::PhantomData;

use ferry_core::convertor::{Axis, Grid, List, Overflow, Repeat};

use super::constructor::{Assembler, Lengths, Listing};
use super::{Datatype, Origin};

/// A longer chain of types is not followed, which bounds the recursion.
const DEEPEST: usize = 16;

/// Assembles grids. A part that is none is `None`.
struct Surveyor<'a>(PhantomData<Grid<'a>>);

impl Datatype {
    /// One instance as runs of bytes on a grid, if it is that and holds any data. This takes no memory. The
    /// [stripes](ferry_core::convertor::TypeMap::stripes) of its map describe any other type.
    #[inline]
    pub fn grid(&self) -> Option<Grid<'_>> {
        self.grid_within(DEEPEST)
    }

    #[inline(always)]
    fn grid_within(&self, depth: usize) -> Option<Grid<'_>> {
        let footprint = self.measure.footprint;
        match footprint.size {
            0 => None,
            size if footprint.contiguous => Some(Grid::run(footprint.low, size)),
            _ => self.scattered_grid(depth.checked_sub(1)?),
        }
    }

    fn scattered_grid(&self, depth: usize) -> Option<Grid<'_>> {
        let (Origin::Derived(constructor, _), [part]) = (&self.origin, &self.parts[..]) else { return None };
        let of = part.grid_within(depth)?;
        match constructor.listing(part) {
            Some(listing) => listing.grid(of),
            None => constructor.assemble(&mut Surveyor(PhantomData), &self.parts, |_| Some(of)).ok()?,
        }
    }
}

impl<'a> Listing<'a> {
    fn grid(self, of: Grid<'a>) -> Option<Grid<'a>> {
        let Self { displacements, unit, extent, lengths } = self;
        let list = |lengths| Some(List { indices: displacements.as_narrow()?, unit, lengths });
        let length = match lengths {
            Lengths::Same(length) => length,
            Lengths::Each(lengths) if lengths.step() == Some(0) => lengths.get(0),
            Lengths::Each(lengths) if of.run_len() as isize == extent => {
                return of.listed(list(Some(lengths.as_narrow()?))?);
            }
            Lengths::Each(_) => return None,
        };
        let block = of.repeated(0, Axis { count: length as usize, stride: extent })?;
        let Some(step) = displacements.step() else { return block.listed(list(None)?) };
        let axis = Axis { count: displacements.len(), stride: unit.checked_mul(step as isize)? };
        block.repeated(unit * displacements.get(0) as isize, axis)
    }
}

impl<'a> Assembler for Surveyor<'a> {
    type Part = Option<Grid<'a>>;

    #[inline(always)]
    fn sequence(
        &mut self,
        parts: impl IntoIterator<Item = Repeat<Self::Part>>,
    ) -> Result<Self::Part, Overflow> {
        let mut grid = None;
        for (index, Repeat { displacement, count, stride, of }) in
            parts.into_iter().filter(|part| part.count != 0).enumerate()
        {
            grid = of.filter(|_| index == 0).and_then(|of| of.repeated(displacement, Axis { count, stride }));
        }
        Ok(grid)
    }

    fn resized(&mut self, part: Self::Part, _: isize, _: isize) -> Result<Self::Part, Overflow> {
        Ok(part)
    }
}
