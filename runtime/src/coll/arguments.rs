//! A collective call as a program gives it.

use crate::constants;
use crate::datatype::{Data, Datatype};
use crate::error::{Result, bail};
use crate::handle::Handle;
use crate::op::Op;

/// `MPI_IN_PLACE`.
pub const IN_PLACE: *mut u8 = std::ptr::without_provenance_mut(constants::IN_PLACE);

/// A collective and its arguments, in the standard's order. What a rank's part in it does not need is
/// never looked at.
#[derive(Clone, Copy)]
pub enum Collective<'a> {
    /// `MPI_Barrier`.
    Barrier,
    /// `MPI_Bcast`, with the root.
    Bcast(Data, i32),
    /// `MPI_Gather` and `MPI_Gatherv`, with the root.
    Gather(Data, Spread<'a>, i32),
    /// `MPI_Scatter` and `MPI_Scatterv`, with the root.
    Scatter(Spread<'a>, Data, i32),
    /// `MPI_Allgather` and `MPI_Allgatherv`.
    Allgather(Data, Spread<'a>),
    /// `MPI_Alltoall` and its v and w forms.
    Alltoall(Spread<'a>, Spread<'a>),
    /// `MPI_Reduce`, with the root.
    Reduce(Reduce, i32),
    /// `MPI_Allreduce`.
    Allreduce(Reduce),
    /// `MPI_Reduce_scatter_block` or, with the counts, `MPI_Reduce_scatter`.
    ReduceScatter(Reduce, Option<&'a dyn Column<i64>>),
    /// `MPI_Scan`.
    Scan(Reduce),
    /// `MPI_Exscan`.
    Exscan(Reduce),
    /// `MPI_Neighbor_allgather` and `MPI_Neighbor_allgatherv`.
    NeighborAllgather(Data, Spread<'a>),
    /// `MPI_Neighbor_alltoall` and its v and w forms.
    NeighborAlltoall(Spread<'a>, Spread<'a>),
}

impl Collective<'_> {
    #[inline(always)]
    pub(super) fn reduces_one_vector(&self) -> bool {
        matches!(self, Self::Reduce(..) | Self::Allreduce(_) | Self::Scan(_) | Self::Exscan(_))
    }
}

/// The arguments of a reduction.
#[derive(Clone, Copy)]
pub struct Reduce {
    /// The operands, of the same count and datatype as the result.
    pub send: *const u8,
    /// The result.
    pub recv: Data,
    /// The operation.
    pub op: Handle<Op>,
}

/// A buffer with a block for each rank or neighbour.
#[derive(Clone, Copy)]
pub enum Spread<'a> {
    /// Blocks like this one, which follow one another.
    Even(Data),
    /// The address, the counts, the displacements in extents, and the datatype.
    Varying(*const u8, &'a dyn Column<i64>, &'a dyn Column<i64>, Handle<Datatype>),
    /// The address, the counts, the displacements in bytes, and the datatypes.
    Mixed(*const u8, &'a dyn Column<i64>, &'a dyn Column<i64>, &'a dyn Column<Handle<Datatype>>),
}

impl Spread<'_> {
    #[inline]
    pub(crate) fn is_in_place(&self) -> bool {
        match *self {
            Self::Even(data) => data.base == IN_PLACE,
            Self::Varying(base, ..) | Self::Mixed(base, ..) => base == IN_PLACE,
        }
    }

    #[inline]
    pub(super) fn is_even(&self) -> bool {
        matches!(self, Self::Even(_))
    }
}

/// An array argument whose length the communicator decides.
pub trait Column<T> {
    /// Fails unless it may have exactly `len` entries.
    fn check(&self, len: usize) -> Result<()>;

    /// One entry.
    ///
    /// # Safety
    /// `index` is below a length that was checked, and that the standard requires the program to pass.
    unsafe fn get(&self, index: usize) -> T;

    /// Exactly `len` entries, or an error.
    ///
    /// # Safety
    /// The standard requires the program to pass that many.
    unsafe fn read(&self, len: usize) -> Result<Vec<T>> {
        // SAFETY: the caller's promise.
        self.check(len).map(|()| (0..len).map(|index| unsafe { self.get(index) }).collect())
    }
}

impl<T: Clone> Column<T> for &[T] {
    fn check(&self, len: usize) -> Result<()> {
        if self.len() != len {
            bail!(Arg, "an array has {} entries where {len} are needed", self.len());
        }
        Ok(())
    }

    unsafe fn get(&self, index: usize) -> T {
        self[index].clone()
    }
}
