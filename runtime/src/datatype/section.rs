//! Fortran's array sections as datatypes.
//!
//! The standard applies a count and a datatype to a section as if its elements had been copied end to
//! end. Here that becomes a datatype with the same signature over the elements where they really are.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use ferry_core::Param;
use ferry_core::convertor::Footprint;
use smallvec::{SmallVec, smallvec};

use super::{Constructor, Counts, Data, Datatype, Datatypes};
use crate::error::{Result, bail};
use crate::handle::Handle;

pub(crate) const CHECK_COUNTS: Param = Param::flag(
    c"mpi_fortran_check_counts",
    c"true",
    c"Refuse a count that reaches past the end of a contiguous Fortran array. Strided sections are always checked",
);

pub(crate) const CHECK_TYPES: Param = Param::flag(
    c"mpi_fortran_check_types",
    c"true",
    c"Refuse a named datatype whose numbers are not the size of a Fortran buffer's, such as MPI_REAL for 8-byte reals",
);

/// Enough for the six faces of a few three-dimensional arrays.
const REMEMBERED: usize = 32;

/// The elements of an array, in order.
#[derive(Clone)]
pub struct Section {
    base: *mut u8,
    shape: Shape,
    /// The bytes in one of its numbers and in one of the datatype's, if it is an error to use the two together.
    pub misfit: Option<[usize; 2]>,
}

/// Runs of contiguous bytes, at the points of a grid.
#[derive(Clone, PartialEq)]
struct Shape {
    run: usize,
    /// The fastest first.
    axes: SmallVec<[Axis; 3]>,
}

#[derive(Clone, Copy, PartialEq)]
struct Axis {
    count: usize,
    stride: isize,
}

/// The latest datatypes made for sections, since programs use a few shapes again and again.
pub(super) type Recent = RefCell<VecDeque<Made>>;

pub(super) struct Made {
    shape: Shape,
    first: usize,
    count: usize,
    item: Rc<Datatype>,
    datatype: Rc<Datatype>,
}

/// A datatype, its displacement, and how many of it follow one another there.
type Piece = (Rc<Datatype>, isize, i64);

impl Section {
    /// Elements of `element` bytes, with the count and the stride in bytes of each dimension, fastest first.
    #[inline]
    pub fn new(base: *mut u8, element: usize, dimensions: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let mut shape = Shape { run: element, axes: SmallVec::new() };
        for (count, stride) in dimensions {
            match shape.axes.last_mut() {
                _ if count == 1 => {}
                _ if count == 0 || shape.run == 0 => shape = Shape { run: 0, axes: SmallVec::new() },
                None if stride == shape.run as isize => shape.run = shape.run.saturating_mul(count),
                Some(last) if stride == last.stride.wrapping_mul(last.count as isize) => {
                    last.count = last.count.saturating_mul(count);
                }
                _ => shape.axes.push(Axis { count, stride }),
            }
        }
        Self { base, shape, misfit: None }
    }
}

impl Shape {
    fn len(&self) -> usize {
        self.axes.iter().fold(self.run, |len, axis| len.saturating_mul(axis.count))
    }

    /// The displacement of the byte that is number `offset` in the section.
    fn locate(&self, offset: usize) -> isize {
        let (mut displacement, mut rest) = ((offset % self.run) as isize, offset / self.run);
        for axis in &self.axes {
            displacement += (rest % axis.count) as isize * axis.stride;
            rest /= axis.count;
        }
        displacement
    }

    /// Whether `item` repeats from `offset` on with no instance across two runs.
    fn is_tiled_by(&self, item: &Datatype, offset: isize) -> bool {
        let (extent, Footprint { low, high, .. }) = (item.extent(), item.measure.footprint);
        low >= 0 && high <= extent && offset >= 0 && self.run as isize % extent == 0 && offset % extent == 0
    }
}

impl Datatypes {
    /// As [`data_in_section`](Self::data_in_section), for a receive: room past the section's end is left out.
    pub fn room_in_section(&self, section: &Section, count: i64, datatype: Handle<Datatype>) -> Result<Data> {
        let usable = |old: &Rc<Datatype>| count > 0 && old.committed.get() && old.extent() > 0;
        let Some(old) = self.table.find(datatype).filter(usable) else {
            return self.data_in_section(section, count, datatype);
        };
        let (Footprint { low, high, .. }, len) = (old.measure.footprint, section.shape.len() as isize);
        let fitting = if high > len { 0 } else { (len - high.max(1)) / old.extent() + 1 } as i64;
        if count <= fitting || section.shape.axes.is_empty() && !self.checks(&CHECK_COUNTS)? {
            return self.data_in_section(section, count, datatype);
        }
        let is_dense = low == 0 && old.extent() == old.size() as isize && old.measure.footprint.contiguous;
        match old.uniform() {
            // A message may end within an instance.
            Some(named) if is_dense => {
                self.data_in_section(section, (len / self.get(named)?.extent()) as i64, named)
            }
            _ => self.data_in_section(section, fitting, datatype),
        }
    }

    /// `count` instances of `datatype` in `section`. If another datatype comes back, the caller frees it.
    pub fn data_in_section(&self, section: &Section, count: i64, datatype: Handle<Datatype>) -> Result<Data> {
        // The call that takes these refuses them, or does not look at them.
        let Some(old) = self.table.find(datatype).filter(|old| old.committed.get() && count >= 0) else {
            return Ok(Data { base: section.base, count, datatype });
        };
        let (base, count, new) = self.place(section, 0, count, &old)?;
        Ok(Data { base, count, datatype: if Rc::ptr_eq(&old, &new) { datatype } else { self.handle(&new)? } })
    }

    /// The address, count and datatype of `count` instances that start `offset` bytes into `section`.
    pub(super) fn place(
        &self,
        Section { base, shape, misfit }: &Section,
        offset: isize,
        count: i64,
        datatype: &Rc<Datatype>,
    ) -> Result<(*mut u8, i64, Rc<Datatype>)> {
        let Footprint { size, low, high, contiguous } = datatype.footprint(count)?;
        let (low, high, len) = (low.saturating_add(offset), high.saturating_add(offset), shape.len());
        if let Some([held, named]) = misfit.filter(|_| size != 0)
            && self.checks(&CHECK_TYPES)?
        {
            bail!(
                Type,
                "the buffer holds numbers of {held} bytes, but the datatype is for numbers of {named}. Flags such as \
                 -fdefault-real-8 do not change MPI_REAL. If this is meant, use --mca {} false",
                CHECK_TYPES.name()
            );
        }
        if size != 0 && (low < 0 || high as usize > len) {
            if !shape.axes.is_empty() {
                bail!(
                    Count,
                    "the count and datatype reach bytes {low} to {high} of an array section that holds {len}"
                );
            }
            if self.checks(&CHECK_COUNTS)? {
                bail!(
                    Count,
                    "the count and datatype reach bytes {low} to {high} of an array that holds {len}. To go on \
                     past its end, pass its first element, or use --mca {} false",
                    CHECK_COUNTS.name()
                );
            }
        }
        if size == 0 || shape.axes.is_empty() {
            return Ok((base.wrapping_offset(offset), count, datatype.clone()));
        }
        if low as usize / shape.run == (high as usize - 1) / shape.run {
            let origin = shape.locate(low as usize) - (low - offset);
            return Ok((base.wrapping_offset(origin), count, datatype.clone()));
        }
        let dense = datatype.uniform().filter(|_| contiguous).map(|named| self.get(named)).transpose()?;
        let placed = if shape.is_tiled_by(datatype, offset) {
            self.tile(shape, offset, count as usize, datatype)?
        } else if let Some(item) =
            dense.filter(|item| item.extent() == item.size() as isize && shape.is_tiled_by(item, low))
        {
            self.tile(shape, low, size / item.size(), &item)?
        } else {
            self.place_each_element(shape, offset, size, datatype)?
        };
        Ok((*base, 1, placed))
    }

    fn checks(&self, param: &Param) -> Result<bool> {
        Ok(self.engine.setting(param)?.number != 0)
    }

    /// A datatype whose description grows with the rank of the section alone.
    fn tile(&self, shape: &Shape, offset: isize, count: usize, item: &Rc<Datatype>) -> Result<Rc<Datatype>> {
        let stride = item.extent();
        let first = (offset / stride) as usize;
        let same = |made: &&Made| {
            (made.first, made.count) == (first, count) && Rc::ptr_eq(&made.item, item) && made.shape == *shape
        };
        if let Some(made) = self.recent_sections.borrow().iter().find(same) {
            return Ok(made.datatype.clone());
        }
        let axes = [&[Axis { count: shape.run / stride as usize, stride }], &shape.axes[..]].concat();
        let mut pieces = Vec::new();
        cut(&axes, item, first, count, 0, &mut pieces)?;
        let datatype = self.join(pieces)?;
        let mut recent = self.recent_sections.borrow_mut();
        recent.truncate(REMEMBERED - 1);
        recent.push_front(Made {
            shape: shape.clone(),
            first,
            count,
            item: item.clone(),
            datatype: datatype.clone(),
        });
        Ok(datatype)
    }

    /// For a datatype whose pattern does not follow the section's.
    fn place_each_element(
        &self,
        shape: &Shape,
        offset: isize,
        mut size: usize,
        datatype: &Datatype,
    ) -> Result<Rc<Datatype>> {
        let mut pieces: Vec<Piece> = Vec::new();
        for span in datatype.type_map()?.elements(0).0 {
            let element = self.get(Handle::from_raw(span.element.datatype as usize))?;
            let width = element.size();
            let count = span.count.min(size / width);
            for index in 0..count as isize {
                let start = (offset + span.displacement + index * span.stride) as usize;
                if start % shape.run + width > shape.run {
                    bail!(
                        Type,
                        "a value of {width} bytes would lie across two elements of the array section"
                    );
                }
                let at = shape.locate(start);
                match pieces.last_mut() {
                    Some((last, from, length))
                        if Rc::ptr_eq(last, &element) && *from + *length as isize * width as isize == at =>
                    {
                        *length += 1;
                    }
                    _ => pieces.push((element.clone(), at, 1)),
                }
            }
            size -= count * width;
            if size == 0 {
                break;
            }
        }
        self.join(pieces)
    }

    fn join(&self, pieces: Vec<Piece>) -> Result<Rc<Datatype>> {
        let (parts, displacements, lengths) =
            pieces.into_iter().map(|(part, at, length)| (part, at as i64, length)).collect();
        let whole = Datatype::derived(Constructor::Struct { lengths, displacements }, parts, Counts::Large)?;
        self.commit(&whole)?;
        Ok(whole)
    }
}

/// Adds `count` points of a grid at `origin`, from number `first` on: the end of one slice along the
/// slowest axis, some whole slices, and the start of another.
fn cut(
    axes: &[Axis],
    item: &Rc<Datatype>,
    first: usize,
    count: usize,
    origin: isize,
    pieces: &mut Vec<Piece>,
) -> Result<()> {
    let Some((&Axis { stride, .. }, inner)) = axes.split_last().filter(|_| count != 0) else { return Ok(()) };
    let slice: usize = inner.iter().map(|axis| axis.count).product();
    let at = |index: usize| origin + index as isize * stride;
    let start = first.div_ceil(slice);
    let head = count.min(start * slice - first);
    let (whole, tail) = ((count - head) / slice, (count - head) % slice);
    cut(inner, item, first % slice, head, at(first / slice), pieces)?;
    if whole != 0 {
        let repeat = |part, Axis { count, stride }| {
            let constructor = Constructor::Hvector { count: count as i64, length: 1, stride: stride as i64 };
            Datatype::derived(constructor, smallvec![part], Counts::Large)
        };
        let slices =
            inner.iter().copied().chain([Axis { count: whole, stride }]).try_fold(item.clone(), repeat)?;
        pieces.push((slices, at(start), 1));
    }
    cut(inner, item, 0, tail, at(start + whole), pieces)
}
