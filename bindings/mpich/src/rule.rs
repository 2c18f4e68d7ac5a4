//! What happens to one argument, before the call and after it.

use smallvec::SmallVec;

use crate::Word;
use crate::group::Group;
use crate::length::Length;
use crate::status::{Inner, Outer, UNWRITTEN};

/// MPICH's `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`.
pub const STATUS_IGNORE: Word = 1;

/// How an argument is translated.
#[derive(Clone, Copy)]
pub enum Rule {
    /// Both ABIs agree on it.
    Same,
    /// A pointer that may be `MPI_IN_PLACE` or `MPI_BUFFER_AUTOMATIC`.
    Buffer,
    /// A handle or a number.
    Value(Group),
    /// A pointer to those.
    Values(Group, Access, Length),
    /// A pointer to statuses.
    Statuses(Access, Length),
}

/// What the library does with what an argument points to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Update,
}

/// The translated copy of what an argument points to. The runtime reads arrays before it returns, even
/// in nonblocking calls, so the copy lasts only as long as the call.
#[derive(Default)]
pub struct Scratch {
    len: usize,
    room: SmallVec<[u64; 32]>,
}

/// An array of handles or numbers. Each fits in an `int`, but C keeps some handles in a word.
#[derive(Clone, Copy)]
struct Array {
    start: Word,
    wide: bool,
}

impl Rule {
    /// The word to pass on in place of `word`, which is one of `words`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn before(self, word: Word, words: &[Word], scratch: &mut Scratch) -> Word {
        match self {
            Self::Same => word,
            Self::Buffer => other_buffer(word),
            Self::Value(group) => group.inward(word as i32) as Word,
            Self::Values(..) if word == 0 => 0,
            Self::Values(group, access, length) => {
                scratch.reserve::<Word>(length.get(words));
                let (outer, inner) = Array::pair(group, word, scratch);
                for index in 0..scratch.len {
                    let written = access == Access::Write;
                    inner.set(index, if written { UNWRITTEN } else { group.inward(outer.get(index)) });
                }
                inner.start
            }
            Self::Statuses(..) if word <= STATUS_IGNORE => 0,
            Self::Statuses(access, length) => {
                scratch.reserve::<Inner>(length.get(words));
                let (outer, inner) = (word as *const Outer, scratch.start() as *mut Inner);
                for index in 0..scratch.len {
                    let written = access == Access::Write;
                    inner.add(index).write(if written {
                        Inner::BLANK
                    } else {
                        Inner::new(&*outer.add(index))
                    });
                }
                inner as Word
            }
        }
    }

    /// Gives the program what the library has written, and leaves the rest of its memory as it was.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn after(self, word: Word, scratch: &mut Scratch) {
        match self {
            Self::Values(group, access @ (Access::Write | Access::Update), _) => {
                let (outer, inner) = Array::pair(group, word, scratch);
                for index in 0..scratch.len {
                    let given =
                        if access == Access::Write { UNWRITTEN } else { group.inward(outer.get(index)) };
                    if inner.get(index) != given {
                        outer.set(index, group.outward(inner.get(index)));
                    }
                }
            }
            Self::Statuses(Access::Write | Access::Update, _) => {
                let (outer, inner) = (word as *mut Outer, scratch.start() as *const Inner);
                for index in 0..scratch.len {
                    (*inner.add(index)).store(&mut *outer.add(index));
                }
            }
            _ => {}
        }
    }
}

/// The special buffers are -1 and -2 in MPICH's ABI, and 1 and 2 in the standard one. This swaps them.
#[inline]
pub fn other_buffer(address: Word) -> Word {
    if matches!(address as isize, -2..=2) { address.wrapping_neg() } else { address }
}

impl Scratch {
    #[inline]
    fn reserve<T>(&mut self, len: usize) {
        let words = len.saturating_mul(size_of::<T>().div_ceil(size_of::<u64>()));
        if words > self.room.inline_size() {
            self.room.reserve_exact(words);
        }
        self.len = len;
    }

    #[inline]
    fn start(&mut self) -> Word {
        self.room.as_mut_ptr() as Word
    }
}

impl Array {
    /// The program's array, and its copy.
    #[inline]
    fn pair(group: Group, start: Word, scratch: &mut Scratch) -> (Self, Self) {
        (Self { start, wide: group == Group::File }, Self { start: scratch.start(), wide: group.is_handle() })
    }

    #[inline]
    unsafe fn get(self, index: usize) -> i32 {
        match self.wide {
            true => *(self.start as *const Word).add(index) as i32,
            false => *(self.start as *const i32).add(index),
        }
    }

    #[inline]
    unsafe fn set(self, index: usize, value: i32) {
        match self.wide {
            true => *(self.start as *mut Word).add(index) = value as Word,
            false => *(self.start as *mut i32).add(index) = value,
        }
    }
}
