//! What happens to one argument, before the call and after it.

use std::ffi::CStr;

use ferry_fortran::protocol::{load, store};
use smallvec::SmallVec;

use crate::abi::{abi, inner_size};
use crate::length::Length;
use crate::status::{Inner, UNWRITTEN};
use crate::{Group, Word, special};

/// How an argument is translated.
#[derive(Clone, Copy)]
pub enum Rule {
    /// Both ABIs agree on it.
    Same,
    /// A handle, a number, or a pointer that may be a special one.
    Value(Group),
    /// A pointer to handles or numbers.
    Values(Group, Access, Length),
    /// A pointer to statuses.
    Statuses(Access, Length),
    /// The place for an info object that the library fills.
    Hints,
    /// The place for a string, which may be shorter than the standard ABI's.
    Text {
        /// Its size, as a position in [`rooms`](crate::Values::rooms).
        room: usize,
        standard: usize,
        /// The position of the argument that gets its length.
        len: Option<usize>,
    },
}

/// What the library does with what an argument points to.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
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

/// An array of handles or numbers.
#[derive(Clone, Copy)]
struct Array {
    start: Word,
    size: usize,
}

const ONE_INFO: Rule = Rule::Values(Group::Info, Access::Write, Length::One);

impl Rule {
    /// The word to pass on in place of `word`, which is one of `words`, or the name of a constant that Ferry lacks.
    #[inline]
    pub unsafe fn before(
        self,
        word: Word,
        words: &[Word],
        scratch: &mut Scratch,
    ) -> Result<Word, &'static str> {
        match self {
            Self::Same => return Ok(word),
            Self::Value(group) => return abi().try_inward(group, word),
            Self::Hints => return ONE_INFO.before(word, words, scratch),
            Self::Values(..) | Self::Text { .. } if word == 0 => return Ok(0),
            Self::Statuses(..) if word <= abi().status_ignore() => return Ok(0),
            Self::Values(Group::Request, Access::Read | Access::Update, length) => {
                scratch.reserve::<Word>(length.get(words));
                abi().requests_inward(word, scratch.start() as *mut Word, scratch.len);
            }
            Self::Values(group, access, length) => {
                scratch.reserve::<Word>(length.get(words));
                let (outer, inner) = Array::pair(group, word, scratch);
                for index in 0..scratch.len {
                    let written = access == Access::Write;
                    inner.set(
                        index,
                        if written {
                            UNWRITTEN as Word
                        } else {
                            abi().try_inward(group, outer.get(index))?
                        },
                    );
                }
            }
            Self::Statuses(access, length) => {
                scratch.reserve::<Inner>(length.get(words));
                let (inner, size) = (scratch.start() as *mut Inner, abi().status().size());
                for index in 0..scratch.len {
                    let written = access == Access::Write;
                    inner.add(index).write(if written {
                        Inner::BLANK
                    } else {
                        Inner::new(abi(), word + index * size)
                    });
                }
            }
            Self::Text { room, standard, .. } if abi().rooms()[room] >= standard => return Ok(word),
            Self::Text { standard, .. } => {
                scratch.reserve::<u8>(standard);
                // No terminator is there unless the library writes one.
                (scratch.start() as *mut u8).write_bytes(b'?', standard);
            }
        }
        Ok(scratch.start())
    }

    /// Gives the program what the library has written, and leaves the rest of its memory as it was.
    #[inline]
    pub unsafe fn after(self, word: Word, words: &[Word], scratch: &mut Scratch) {
        match self {
            _ if scratch.len == 0 => {}
            Self::Values(Group::Request, Access::Update, _) => {
                abi().requests_outward(word, scratch.start() as *const Word, scratch.len);
            }
            Self::Values(group, access @ (Access::Write | Access::Update), _) => {
                let (outer, inner) = Array::pair(group, word, scratch);
                for index in 0..scratch.len {
                    let given = match access {
                        Access::Write => UNWRITTEN as Word,
                        _ => abi().inward(group, outer.get(index)),
                    };
                    // The library may write a handle that is not valid back as 0.
                    if inner.get(index) != given && (inner.get(index) != 0 || !group.is_handle()) {
                        outer.set(index, abi().outward(group, inner.get(index)));
                    }
                }
            }
            Self::Statuses(Access::Write | Access::Update, _) => {
                abi().statuses_outward(word, scratch.start() as *const Inner, scratch.len);
            }
            Self::Hints => {
                special::drop_long_keys(*(scratch.start() as *const Word));
                ONE_INFO.after(word, words, scratch);
            }
            Self::Text { room, len, .. } => {
                let written = std::slice::from_raw_parts(scratch.start() as *const u8, scratch.len);
                let Ok(text) = CStr::from_bytes_until_nul(written) else { return };
                let kept = text.count_bytes().min(abi().rooms()[room] - 1);
                (word as *mut u8).copy_from_nonoverlapping(written.as_ptr(), kept);
                *(word as *mut u8).add(kept) = 0;
                if let Some(len) = len.and_then(|at| (words[at] as *mut i32).as_mut()) {
                    *len = kept as i32;
                }
            }
            _ => {}
        }
    }
}

impl Scratch {
    #[inline]
    fn reserve<T>(&mut self, len: usize) {
        let words = len.saturating_mul(size_of::<T>()).div_ceil(size_of::<u64>());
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
        (Self { start, size: abi().size(group) }, Self { start: scratch.start(), size: inner_size(group) })
    }

    #[inline]
    unsafe fn get(self, index: usize) -> Word {
        load((self.start as *const u8).add(index * self.size), self.size) as Word
    }

    #[inline]
    unsafe fn set(self, index: usize, value: Word) {
        store((self.start as *mut u8).add(index * self.size), self.size, value as i64);
    }
}
