//! How long an array argument is.

use crate::Word;
use crate::group::Group;
use crate::plan::Language::{self, C};
use crate::plan::Plan;

/// `MPI_IN_PLACE` in the standard ABI.
const IN_PLACE: Word = 1;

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

/// What `ferry_layer_shape` says about a communicator. An invalid one leaves it all zero.
#[derive(Default)]
#[repr(C)]
struct Shape {
    rank: usize,
    peers: usize,
    sources: usize,
    destinations: usize,
}

impl Length {
    /// The length, which is 0 if the arguments that give it are bad. The library then reports them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn get(self, language: Language, words: &[Word]) -> usize {
        let word = |at: u8| words[usize::from(at)];
        let int = |at| language.int(word(at));
        match self {
            Self::One => 1,
            Self::Int(at) => int(at).max(0) as usize,
            Self::Count(at) => (word(at) as i64).max(0) as usize,
            Self::IntAt(at) => (word(at) as *const i32).as_ref().map_or(0, |&len| len.max(0) as usize),
            Self::AtRoot { root, comm, .. } if !is_root(int(root), int(comm)) => 0,
            Self::AtRoot { count, .. } => int(count).max(0) as usize,
            Self::Peers { buffer, .. } if language.sentinel(word(buffer)) == IN_PLACE => 0,
            Self::Peers { comm, .. } => shape(int(comm)).peers,
            Self::Sources(comm) => shape(int(comm)).sources,
            Self::Destinations(comm) => shape(int(comm)).destinations,
        }
    }
}

/// Whether this process is the rank `root` of `comm`.
pub fn is_root(root: i32, comm: i32) -> bool {
    let shape = shape(comm);
    shape.peers > 0 && shape.rank == root as usize
}

fn shape(comm: i32) -> Shape {
    static SHAPE: Plan = Plan::new(c"ferry_layer_shape", C, &[]);
    let mut shape = Shape::default();
    // SAFETY: that is the function's type, and it checks the handle.
    unsafe { SHAPE.target::<unsafe extern "C" fn(i32, &mut Shape)>()(Group::Comm.inward(comm), &mut shape) };
    shape
}
