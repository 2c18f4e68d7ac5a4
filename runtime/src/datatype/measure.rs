//! A type's size, bounds and element count, from those of its parts.

use ferry_core::convertor::{Element, Footprint, Overflow, Repeat};

use super::Datatype;
use super::constructor::Assembler;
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
            let extent = whole.upper.abs_diff(whole.lower).checked_next_multiple_of(whole.alignment);
            whole.upper = whole.lower.checked_add_unsigned(extent.ok_or(Overflow)?).ok_or(Overflow)?;
        }
        whole.upper.checked_sub(whole.lower).map(|_| whole).ok_or(Overflow)
    }

    fn resized(&mut self, part: Measure, lower: isize, extent: isize) -> Result<Measure, Overflow> {
        Ok(Measure { lower, upper: lower.checked_add(extent).ok_or(Overflow)?, marked: [true; 2], ..part })
    }
}

pub(super) fn narrow(wide: impl TryInto<isize>) -> Result<isize, Overflow> {
    wide.try_into().map_err(|_| Overflow)
}
