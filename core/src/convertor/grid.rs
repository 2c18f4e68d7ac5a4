//! A short description of the commonest datatypes.

use std::marker::PhantomData;
use std::{ptr, slice};

/// A datatype that is the same bytes at each point of a grid, as a vector, a subarray, or an indexed type
/// or struct of numbers is. It says nothing of elements, so it serves only the native representation.
///
/// At each point lies one run of bytes, or else a [`List`] of them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Grid<'a> {
    size: usize,
    displacement: isize,
    len: usize,
    axis_count: usize,
    axes: [Axis; MOST_AXES],
    indices: *const i32,
    lengths: *const i32,
    index_count: usize,
    unit: isize,
    lists: PhantomData<&'a [i32]>,
}

/// One dimension of a grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Axis {
    /// How many points lie along it.
    pub count: usize,
    /// The distance from each to the next.
    pub stride: isize,
}

/// Runs at irregular distances from a point of a grid.
#[derive(Clone, Copy, Debug)]
pub struct List<'a> {
    /// Where each run is.
    pub indices: &'a [i32],
    /// The bytes that an index counts in.
    pub unit: isize,
    /// Each run's length as a multiple of [`Grid::run_len`], which may be zero. Without these, each is one.
    pub lengths: Option<&'a [i32]>,
}

const MOST_AXES: usize = 4;

/// No data, until it is [started](Grid::start).
impl Default for Grid<'_> {
    #[inline]
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            displacement: 0,
            len: 0,
            axis_count: 0,
            axes: Default::default(),
            indices: ptr::null(),
            lengths: ptr::null(),
            index_count: 0,
            unit: 0,
            lists: PhantomData,
        }
    }
}

impl<'a> Grid<'a> {
    /// Makes a new grid one run of `len` bytes.
    #[inline]
    pub fn start(&mut self, displacement: isize, len: usize) {
        (self.displacement, self.len) = (displacement, len);
    }

    /// Makes it copies of itself along `axis`, which is not empty, from `displacement` on. Runs and axes that
    /// continue one another are joined. It fails if there would be too many axes.
    #[inline(always)]
    pub fn repeat(&mut self, displacement: isize, axis @ Axis { count, stride }: Axis) -> Option<()> {
        self.displacement = self.displacement.wrapping_add(displacement);
        match self.axes.get_mut(self.axis_count.wrapping_sub(1)) {
            _ if count == 1 => {}
            None if self.indices.is_null() && stride == self.len as isize => self.len *= count,
            Some(last) if last.stride.checked_mul(last.count as isize) == Some(stride) => last.count *= count,
            _ => {
                *self.axes.get_mut(self.axis_count)? = axis;
                self.axis_count += 1;
            }
        }
        Some(())
    }

    /// Makes it copies of itself at the places in `list`. It fails unless it is one run.
    #[inline]
    pub fn place(&mut self, List { indices, unit, lengths }: List<'a>) -> Option<()> {
        let fits = lengths.is_none_or(|lengths| lengths.len() == indices.len());
        (fits && self.axis_count == 0 && self.indices.is_null()).then(|| {
            (self.indices, self.index_count, self.unit) = (indices.as_ptr(), indices.len(), unit);
            self.lengths = lengths.map_or(ptr::null(), <[i32]>::as_ptr);
        })
    }

    /// Where the first point is.
    #[inline]
    pub fn displacement(&self) -> isize {
        self.displacement
    }

    /// The bytes of a run.
    #[inline]
    pub fn run_len(&self) -> usize {
        self.len
    }

    /// The dimensions, fastest first. Each has at least two points.
    #[inline]
    pub fn axes(&self) -> &[Axis] {
        &self.axes[..self.axis_count]
    }

    /// The runs at each point, unless there is just one, at the point itself.
    #[inline]
    pub fn list(&self) -> Option<List<'a>> {
        // SAFETY: a pointer that is not null came from a slice of this length and lifetime, in `place`.
        let numbers =
            |at: *const i32| (!at.is_null()).then(|| unsafe { slice::from_raw_parts(at, self.index_count) });
        Some(List { indices: numbers(self.indices)?, unit: self.unit, lengths: numbers(self.lengths) })
    }
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Axis = ferry_axis { count, stride }
    struct Grid<'static> = ferry_grid { size, displacement, len, axis_count, axes, indices, lengths, index_count, unit }
}
