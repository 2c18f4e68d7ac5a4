//! A short description of the commonest datatypes.

use std::marker::PhantomData;
use std::{ptr, slice};

/// A datatype that is the same bytes at each point of a grid, as a vector, a subarray or an indexed type of
/// numbers is. It says nothing of elements, so it serves only the native representation.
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

impl<'a> Grid<'a> {
    /// One run of `len` bytes.
    #[inline]
    pub fn run(displacement: isize, len: usize) -> Self {
        Self {
            size: size_of::<Self>(),
            displacement,
            len,
            axis_count: 0,
            axes: Default::default(),
            indices: ptr::null(),
            lengths: ptr::null(),
            index_count: 0,
            unit: 0,
            lists: PhantomData,
        }
    }

    /// Copies of this grid along `axis`, which is not empty, from `displacement` on. Runs and axes that
    /// continue one another are joined. It is `None` if there would be too many axes.
    #[inline(always)]
    pub fn repeated(mut self, displacement: isize, axis @ Axis { count, stride }: Axis) -> Option<Self> {
        self.displacement = self.displacement.wrapping_add(displacement);
        match self.axes[..self.axis_count].last_mut() {
            _ if count == 1 => {}
            None if self.indices.is_null() && stride == self.len as isize => self.len *= count,
            Some(last) if last.stride.checked_mul(last.count as isize) == Some(stride) => last.count *= count,
            _ => {
                *self.axes.get_mut(self.axis_count)? = axis;
                self.axis_count += 1;
            }
        }
        Some(self)
    }

    /// Copies of this grid at the places in `list`, if it is one run.
    #[inline]
    pub fn listed(self, List { indices, unit, lengths }: List<'a>) -> Option<Self> {
        let fits = lengths.is_none_or(|lengths| lengths.len() == indices.len());
        let (index_count, lengths) = (indices.len(), lengths.map_or(ptr::null(), <[i32]>::as_ptr));
        (fits && self.axis_count == 0 && self.indices.is_null()).then_some(Self {
            indices: indices.as_ptr(),
            lengths,
            index_count,
            unit,
            ..self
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
        // SAFETY: a pointer that is not null came from a slice of this length and lifetime, in `listed`.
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
