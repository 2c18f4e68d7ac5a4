//! A type's size, bounds and element count, from those of its parts.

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
        let reach = (count - 1) as i128 * stride as i128;
        let sides = [
            (&mut self.lower, part.lower as i128 + reach.min(0)),
            (&mut self.upper, part.upper as i128 + reach.max(0)),
        ];
        for (side, (bound, distance)) in sides.into_iter().enumerate() {
            if part.marked[side] || (part.has_bounds() && !self.marked[side]) {
                let new = narrow(displacement as i128 + distance)?;
                let is_outer = if side == 0 { new < *bound } else { new > *bound };
                if is_outer || !had_bounds || part.marked[side] != self.marked[side] {
                    *bound = new;
                }
                self.marked[side] = part.marked[side];
            }
        }
        Ok(())
    }
}

impl Assembler for Ruler {
    type Part = Measure;

    fn sequence(&mut self, parts: impl IntoIterator<Item = Repeat<Measure>>) -> Result<Measure, Overflow> {
        let mut whole = Measure::EMPTY;
        parts.into_iter().try_for_each(|part| whole.append(part))?;
        if !whole.marked[1] && whole.upper >= whole.lower {
            // An alignment is a power of two.
            let padding = whole.lower.wrapping_sub(whole.upper) as usize & (whole.alignment - 1);
            whole.upper = whole.upper.checked_add_unsigned(padding).ok_or(Overflow)?;
        }
        whole.upper.checked_sub(whole.lower).map(|_| whole).ok_or(Overflow)
    }

    fn resized(&mut self, part: Measure, lower: isize, extent: isize) -> Result<Measure, Overflow> {
        Ok(Measure { lower, upper: lower.checked_add(extent).ok_or(Overflow)?, marked: [true; 2], ..part })
    }
}

impl Constructor {
    /// The measure of the type that checked arguments describe.
    #[inline]
    pub(super) fn measure(&self, parts: &[Rc<Datatype>]) -> Result<Measure, Overflow> {
        match parts.first().and_then(|old| Some((self.listing(old)?, old))) {
            Some((listing, old)) => listing.measure(old.measure),
            None => self.assemble(&mut Ruler, parts, |part| part.measure),
        }
    }
}

impl Listing<'_> {
    /// Every block repeats one part, so the lowest and the highest copy of that give all the bounds.
    fn measure(self, of: Measure) -> Result<Measure, Overflow> {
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
        let (low, high) = (narrow(low)?, narrow(high)?);
        let copy = |displacement, count| Repeat { displacement, count, stride: 0, of };
        let mut whole = Ruler.sequence([copy(low, 1), copy(high, usize::from(low != high))])?;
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
