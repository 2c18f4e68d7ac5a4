//! A type's size, bounds and element count, from those of its parts.

use std::cmp::Ordering::{Greater, Less};
use std::rc::Rc;

use ferry_core::convertor::{Element, Footprint, Overflow, Repeat};

use super::constructor::{Assembler, Lengths, Listing};
use super::{Constructor, Datatype};
use crate::error::Result;
use crate::handle::Handle;

/// What is known of a type without looking inside it.
#[derive(Clone, Copy)]
pub(super) struct Measure {
    pub footprint: Footprint,
    pub lower: isize,
    pub upper: isize,
    /// Whether the lower and the upper bound were set, as by resizing. A set bound outranks that of plain data beside it.
    marked: [bool; 2],
    /// The largest alignment among its elements.
    alignment: usize,
    pub elements: usize,
    pub makeup: Makeup,
}

/// Which named types the data has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Makeup {
    Empty,
    Uniform(Handle<Datatype>),
    Mixed,
}

/// Assembles measures.
pub(super) struct Ruler;

impl Measure {
    const EMPTY: Self = Self {
        footprint: Footprint::EMPTY,
        lower: 0,
        upper: 0,
        marked: [false; 2],
        alignment: 1,
        elements: 0,
        makeup: Makeup::Empty,
    };

    pub fn of(element: Element, alignment: usize) -> Self {
        let footprint = Footprint::bytes(element.size());
        let makeup = Makeup::Uniform(Handle::from_raw(element.datatype as usize));
        Self { footprint, upper: footprint.high, alignment, elements: 1, makeup, ..Self::EMPTY }
    }

    /// `MPI_LB` or `MPI_UB`.
    pub fn marker(is_upper: bool) -> Self {
        Self { marked: [!is_upper, is_upper], ..Self::EMPTY }
    }

    #[inline(always)]
    fn has_bounds(&self) -> bool {
        self.elements != 0 || self.marked != [false; 2]
    }

    #[inline(always)]
    fn append(
        &mut self,
        Repeat { displacement, count, stride, of: part }: Repeat<Self>,
    ) -> Result<(), Overflow> {
        if count == 0 {
            return Ok(());
        }
        let had_bounds = self.has_bounds();
        self.footprint =
            self.footprint.followed_by(part.footprint.repeated(displacement, count, stride)?)?;
        // No element is empty, so this is at most the size.
        self.elements += part.elements * count;
        self.alignment = self.alignment.max(part.alignment);
        self.makeup = match (self.makeup, part.makeup) {
            (Makeup::Empty, makeup) | (makeup, Makeup::Empty) => makeup,
            (one, other) if one == other => one,
            _ => Makeup::Mixed,
        };
        if part.has_bounds() {
            let reach = ((count - 1) as isize).checked_mul(stride).ok_or(Overflow)?;
            let moved = |bound: isize, reach| bound.checked_add(displacement)?.checked_add(reach);
            // A bound replaces one of lower rank, or an inner one of the same.
            let rank =
                |side: usize| if had_bounds { part.marked[side].cmp(&self.marked[side]) } else { Greater };
            let ranks = [rank(0), rank(1)];
            if ranks[0] != Less {
                let lower = moved(part.lower, reach.min(0)).ok_or(Overflow)?;
                self.lower = if ranks[0] == Greater { lower } else { lower.min(self.lower) };
            }
            if ranks[1] != Less {
                let upper = moved(part.upper, reach.max(0)).ok_or(Overflow)?;
                self.upper = if ranks[1] == Greater { upper } else { upper.max(self.upper) };
            }
            self.marked = [self.marked[0] | part.marked[0], self.marked[1] | part.marked[1]];
        }
        Ok(())
    }

    /// Rounds up an extent that was not set to the alignment, which is a power of two.
    #[inline(always)]
    fn padded(mut self) -> Result<Self, Overflow> {
        if !self.marked[1] && self.upper >= self.lower {
            let padding = self.lower.wrapping_sub(self.upper) as usize & (self.alignment - 1);
            self.upper = self.upper.checked_add_unsigned(padding).ok_or(Overflow)?;
        }
        self.upper.checked_sub(self.lower).map(|_| self).ok_or(Overflow)
    }
}

impl Assembler for Ruler {
    type Part = Measure;

    #[inline]
    fn sequence(&mut self, parts: impl IntoIterator<Item = Repeat<Measure>>) -> Result<Measure, Overflow> {
        let mut whole = Measure::EMPTY;
        for part in parts {
            whole.append(part)?;
        }
        whole.padded()
    }

    #[inline(always)]
    fn repeat(&mut self, part: Repeat<Measure>) -> Result<Measure, Overflow> {
        let mut whole = Measure::EMPTY;
        whole.append(part)?;
        whole.padded()
    }

    fn resized(&mut self, part: Measure, lower: isize, extent: isize) -> Result<Measure, Overflow> {
        Ok(Measure { lower, upper: lower.checked_add(extent).ok_or(Overflow)?, marked: [true; 2], ..part })
    }
}

impl Constructor {
    /// The measure of the type that checked arguments describe.
    pub(super) fn measure(&self, parts: &[Rc<Datatype>]) -> Result<Measure, Overflow> {
        match parts.first().and_then(|old| Some((self.listing(old)?, old))) {
            Some((listing, old)) => listing.measure(&old.measure),
            None => self.assemble(&mut Ruler, parts, |part| part.measure),
        }
    }
}

impl Listing<'_> {
    /// Every block repeats one part, so the lowest and the highest copy of that give all the bounds.
    #[inline(never)]
    fn measure(&self, of: &Measure) -> Result<Measure, Overflow> {
        let Some([least, most]) = self.displacements.bounds() else { return Ok(Measure::EMPTY) };
        let bytes = |at: i64| narrow(at as i128 * self.unit as i128).map(|bytes| bytes as i128);
        let ends = [bytes(least)?, bytes(most)?];
        let widen = |(low, high, copies): (i128, i128, usize), (at, length): (i128, i64)| {
            let last = at + (length - 1) as i128 * self.extent as i128;
            (low.min(at.min(last)), high.max(at.max(last)), copies.saturating_add(length as usize))
        };
        let none = (i128::MAX, i128::MIN, 0);
        let (low, high, copies) = match self.lengths {
            Lengths::Same(length) => {
                let (low, high, _) = ends.into_iter().map(|at| (at, length)).fold(none, widen);
                (low, high, self.displacements.len().saturating_mul(length as usize))
            }
            Lengths::Each(_) => self.blocks().fold(none, widen),
        };
        if copies == 0 {
            return Ok(Measure::EMPTY);
        }
        let (displacement, stride) = (narrow(low)?, narrow(high - low)?);
        let mut whole = Ruler.repeat(Repeat { displacement, count: copies.min(2), stride, of: *of })?;
        let size = narrow(of.footprint.size as i128 * copies as i128)?;
        (whole.footprint.size, whole.elements) = (size as usize, of.elements * copies);
        whole.footprint.contiguous =
            size == 0 || whole.footprint.high - whole.footprint.low == size && self.is_in_order(of.footprint);
        Ok(whole)
    }

    /// Whether each copy of a part starts where the one before it ends.
    fn is_in_order(self, Footprint { size, contiguous, .. }: Footprint) -> bool {
        let mut end = None;
        contiguous
            && self.blocks().all(|(at, length)| {
                let before = end.replace(at + length as i128 * size as i128);
                (length == 1 || self.extent == size as isize) && before.is_none_or(|end| end == at)
            })
    }
}

#[inline]
pub(super) fn narrow(wide: impl TryInto<isize>) -> Result<isize, Overflow> {
    wide.try_into().map_err(|_| Overflow)
}
