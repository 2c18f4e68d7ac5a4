//! How long an array argument is.

use ferry_fortran::constants::IN_PLACE;
use ferry_fortran::protocol::Extent;

use crate::Group;
use crate::Word;
use crate::abi::abi;
use crate::export;
use crate::plan::Plan;

/// Where to find a length. The numbers are the positions of other arguments.
#[derive(Clone, Copy)]
pub enum Length {
    /// It is not an array.
    One,
    /// In an `int`.
    Int(u8),
    /// In an `MPI_Count`.
    Count(u8),
    /// In the `int` that an argument points to.
    IntAt(u8),
    /// In an `int` at the root. Elsewhere the array may be junk.
    AtRoot { count: u8, root: u8, comm: u8 },
    /// One for each peer, unless the buffer is `MPI_IN_PLACE`.
    Peers { buffer: u8, comm: u8 },
    /// One for each neighbour that sends.
    Sources(u8),
    /// One for each neighbour that receives.
    Destinations(u8),
}

impl Length {
    /// The length, which is 0 if the arguments that give it are bad. The library then reports them.
    #[inline]
    pub unsafe fn get(self, words: &[Word]) -> usize {
        let word = |at: u8| words[usize::from(at)];
        let int = |at| word(at) as i32;
        match self {
            Self::One => 1,
            Self::Int(at) => int(at).max(0) as usize,
            Self::Count(at) => (word(at) as i64).max(0) as usize,
            Self::IntAt(at) => (word(at) as *const i32).as_ref().map_or(0, |&len| len.max(0) as usize),
            Self::AtRoot { root, comm, .. } if !ferry_fortran_is_root(word(comm), int(root)) => 0,
            Self::AtRoot { count, .. } => int(count).max(0) as usize,
            Self::Peers { buffer, .. } if abi().inward(Group::Buffer, word(buffer)) == IN_PLACE => 0,
            Self::Peers { comm, .. } => ferry_fortran_extent(word(comm), Extent::Peers),
            Self::Sources(comm) => ferry_fortran_extent(word(comm), Extent::Sources),
            Self::Destinations(comm) => ferry_fortran_extent(word(comm), Extent::Destinations),
        }
    }
}

// The Fortran library needs these too. They raise no error.
export! {
    fn [ferry_fortran_extent](comm: Word, extent: Extent) -> usize {
        static EXTENT: Plan = Plan::new(c"ferry_fortran_extent", &[]);
        EXTENT.target::<unsafe extern "C" fn(Word, Extent) -> usize>()(abi().inward(Group::Comm, comm), extent)
    }

    fn [ferry_fortran_is_root](comm: Word, root: i32) -> bool {
        static IS_ROOT: Plan = Plan::new(c"ferry_fortran_is_root", &[]);
        let is_root = IS_ROOT.target::<unsafe extern "C" fn(Word, i32) -> bool>();
        is_root(abi().inward(Group::Comm, comm), Group::Rank.inward(root))
    }
}
