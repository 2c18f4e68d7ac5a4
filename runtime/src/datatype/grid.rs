//! From a type to its strides, where it has them.

use std::rc::Rc;

use ferry_core::convertor::{Axis, Footprint, Grid, List, Overflow, Repeat};
use smallvec::SmallVec;

use super::constructor::{Assembler, Lengths, Listing};
use super::{Constructor, Datatype, Origin};

/// A longer chain of types is not followed, which bounds the recursion.
const DEEPEST: usize = 16;

/// The displacements and lengths, in bytes, of a struct's fields.
type Fields = [SmallVec<[i32; 16]>; 2];

/// Grows one grid from the inside out. It fails where parts follow one another.
struct Surveyor<'a, 'grid>(&'a mut Grid<'grid>);

impl Datatype {
    /// Lends one instance as runs of bytes on a grid, if it is that and holds any data. This costs far less than
    /// the type's map, whose [stripes](ferry_core::convertor::TypeMap::stripes) describe any other type.
    #[inline(always)]
    pub fn with_grid<T>(&self, borrow: impl FnOnce(&Grid) -> T) -> Option<T> {
        let mut fields = Fields::default();
        let mut grid = Grid::default();
        self.survey(&mut grid, &mut fields, DEEPEST)?;
        Some(borrow(&grid))
    }

    #[inline(always)]
    fn survey<'a>(&'a self, grid: &mut Grid<'a>, fields: &'a mut Fields, depth: usize) -> Option<()> {
        let Footprint { size, low, contiguous, .. } = self.measure.footprint;
        if !contiguous {
            return self.survey_parts(grid, fields, depth.checked_sub(1)?);
        }
        grid.start(low, size);
        (size != 0).then_some(())
    }

    fn survey_parts<'a>(&'a self, grid: &mut Grid<'a>, fields: &'a mut Fields, depth: usize) -> Option<()> {
        let Origin::Derived(constructor, _) = &self.origin else { return None };
        let [part] = &self.parts[..] else { return list_fields(constructor, &self.parts, grid, fields) };
        part.survey(grid, fields, depth)?;
        match constructor.listing(part) {
            Some(listing) => listing.survey(grid),
            None => constructor.assemble(&mut Surveyor(grid), &self.parts, |_| ()).ok(),
        }
    }
}

/// A struct is a list of runs if each of its fields is one.
#[inline(never)]
fn list_fields<'a>(
    constructor: &Constructor,
    parts: &[Rc<Datatype>],
    grid: &mut Grid<'a>,
    [indices, sizes]: &'a mut Fields,
) -> Option<()> {
    let Constructor::Struct { lengths, displacements } = constructor else { return None };
    let mut origin = None;
    for ((part, &length), &at) in parts.iter().zip(lengths).zip(displacements) {
        let field = part.measure.footprint.repeated(at as isize, length as usize, part.extent()).ok()?;
        if field.size != 0 {
            indices.push(field.low.checked_sub(*origin.get_or_insert(field.low))?.try_into().ok()?);
            sizes.push(field.size.try_into().ok().filter(|_| field.contiguous)?);
        }
    }
    grid.start(origin?, 1);
    grid.place(List { indices, unit: 1, lengths: Some(sizes) })
}

impl<'a> Listing<'a> {
    #[inline(never)]
    fn survey(self, grid: &mut Grid<'a>) -> Option<()> {
        let Self { displacements, unit, extent, lengths } = self;
        let list = |lengths| Some(List { indices: displacements.as_narrow()?, unit, lengths });
        let length = match lengths {
            Lengths::Same(length) => length,
            Lengths::Each(lengths) if lengths.step() == Some(0) => lengths.get(0),
            Lengths::Each(lengths) if grid.run_len() as isize == extent => {
                return grid.place(list(Some(lengths.as_narrow()?))?);
            }
            Lengths::Each(_) => return None,
        };
        grid.repeat(0, Axis { count: length as usize, stride: extent })?;
        let Some(step) = displacements.step() else { return grid.place(list(None)?) };
        let axis = Axis { count: displacements.len(), stride: unit.checked_mul(step as isize)? };
        grid.repeat(unit * displacements.get(0) as isize, axis)
    }
}

impl Assembler for Surveyor<'_, '_> {
    /// The grid so far.
    type Part = ();

    fn sequence(&mut self, _: impl IntoIterator<Item = Repeat<()>>) -> Result<(), Overflow> {
        Err(Overflow)
    }

    #[inline(always)]
    fn repeat(&mut self, Repeat { displacement, count, stride, .. }: Repeat<()>) -> Result<(), Overflow> {
        self.0.repeat(displacement, Axis { count, stride }).ok_or(Overflow)
    }

    fn resized(&mut self, _: (), _: isize, _: isize) -> Result<(), Overflow> {
        Ok(())
    }
}
