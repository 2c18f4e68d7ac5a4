//! What differs between the layers, and translating one handle or number.

use ferry_fortran::constants::ERR_LASTCODE;
use ferry_fortran::{Address, MADE};

use crate::status::{Inner, Layout};
use crate::{Word, recent, step};

include!(concat!(env!("OUT_DIR"), "/groups.rs"));

/// The runtime's predefined handles are below this.
const FIRST_MADE: isize = 1024;

/// A predefined handle.
pub struct Named {
    /// In the layer's ABI.
    pub outer: Address,
    /// In the standard one.
    pub inner: Word,
}

/// The part of an ABI that is generated from its constants.
pub trait Values {
    /// Its name in a sentence.
    fn title(&self) -> &'static str;
    /// The predefined handles of a group. The first is the commonest.
    fn handles(&self, group: Group) -> &'static [Named];
    /// The standard's value for a number that is not a handle.
    fn named_inward(&self, group: Group, value: isize) -> isize;
    /// The reverse.
    fn named_outward(&self, group: Group, value: isize) -> isize;
    /// The constants of a group for which Ferry has nothing, with their names.
    fn lacked(&self, group: Group) -> &'static [(Address, &'static str)];
    /// The sizes of strings, in the order of the standard's constants.
    fn rooms(&self) -> &'static [usize];
    /// The version of the standard that its header gives.
    fn version(&self) -> [i32; 2];
    /// `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`.
    fn status_ignore(&self) -> Word;
}

/// Another library's ABI. A layer gives the first few methods.
pub trait Abi: Values + Sync {
    /// The bytes in a handle.
    fn handle_size(&self) -> usize;
    /// How it lays out a status.
    fn status(&self) -> Layout;
    /// A number that tells apart the predefined datatypes, and the predefined operations, in its low 10 bits.
    fn hash(&self, handle: isize) -> usize;

    /// Whether a handle is of an object that the program has made.
    #[inline(always)]
    fn is_made(&self, _: Group, handle: isize) -> bool {
        handle < 0
    }

    /// The bytes in one value of a group.
    #[inline(always)]
    fn size(&self, group: Group) -> usize {
        match (group.is_word(), group.is_handle()) {
            (true, _) => size_of::<Word>(),
            (false, true) => self.handle_size(),
            (false, false) => size_of::<i32>(),
        }
    }

    /// The value in a word of which only a part may be used.
    #[inline(always)]
    fn value(&self, group: Group, word: Word) -> isize {
        if self.size(group) == size_of::<i32>() { word as i32 as isize } else { word as isize }
    }

    /// The standard's value, if a few instructions can tell it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn quickly_inward(&self, group: Group, word: Word) -> Option<Word> {
        let value = self.value(group, word);
        let made = (value ^ MADE) as Word;
        match self.handles(group) {
            [] => Some(number::<true>(self, group, value)),
            _ if recent::holds(group) => {
                let named = recent::find(group, self.hash(value), value);
                if named.is_some() { named } else { self.is_made(group, value).then_some(made) }
            }
            [first, ..]
                if self.size(group) == size_of::<i32>() && first.outer.get() as i32 == word as i32 =>
            {
                Some(first.inner)
            }
            [first, ..] if self.size(group) != size_of::<i32>() && first.outer.get() == word => {
                Some(first.inner)
            }
            [_] => Some(made),
            _ => self.is_made(group, value).then_some(made),
        }
    }

    /// The standard's value, or the name of a constant that Ferry lacks. A handle that cannot be valid becomes a
    /// negative one, from which the runtime can tell what it was.
    fn try_inward(&self, group: Group, word: Word) -> Result<Word, &'static str> {
        let value = self.value(group, word);
        let is = |address: Address| address.get() as isize == value;
        if let Some(&(_, name)) = self.lacked(group).iter().find(|(address, _)| is(*address)) {
            return Err(name);
        }
        Ok(self.quickly_inward(group, word).unwrap_or_else(|| {
            let Some(named) = self.handles(group).iter().find(|named| is(named.outer)) else {
                return (value ^ MADE) as Word;
            };
            recent::remember(group, self.hash(value), value, named.inner);
            named.inner
        }))
    }

    /// The same where there is no call to refuse. What Ferry lacks becomes a value that is not valid.
    fn inward(&self, group: Group, word: Word) -> Word {
        self.try_inward(group, word).unwrap_or(word ^ MADE as Word)
    }

    /// The layer's value for one of the standard's.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn outward(&self, group: Group, word: Word) -> Word {
        let value = if inner_size(group) == size_of::<i32>() { word as i32 as isize } else { word as isize };
        match self.handles(group) {
            [] => number::<false>(self, group, value),
            [_, _, ..] if value >= FIRST_MADE => (value ^ MADE) as Word,
            named => {
                named.iter().find(|it| it.inner == word).map_or((value ^ MADE) as Word, |it| it.outer.get())
            }
        }
    }

    /// Translates an array of requests, which may be long, before a call.
    unsafe fn requests_inward(&self, outer: Word, inner: *mut Word, len: usize) {
        step::requests_inward(self, outer, inner, len);
    }

    /// Passes on the requests that the call has made null.
    unsafe fn requests_outward(&self, outer: Word, inner: *const Word, len: usize) {
        step::requests_outward(self, outer, inner, len);
    }

    /// Passes on what a call has written of some statuses.
    unsafe fn statuses_outward(&self, outer: Word, inner: *const Inner, len: usize) {
        step::statuses_outward(self, outer, inner, len);
    }
}

/// The ABI of the library that this crate is in.
#[inline]
pub fn abi() -> &'static dyn Abi {
    unsafe extern "Rust" {
        safe static FERRY_LAYER_ABI: &'static dyn Abi;
    }
    FERRY_LAYER_ABI
}

impl Group {
    /// [`Abi::inward`] for an `int`.
    pub(crate) fn inward(self, value: i32) -> i32 {
        abi().inward(self, value as Word) as i32
    }

    /// [`Abi::outward`] for an `int`.
    pub(crate) fn outward(self, value: i32) -> i32 {
        abi().outward(self, value as Word) as i32
    }
}

/// The bytes in one value of a group in the standard ABI.
#[inline(always)]
pub fn inner_size(group: Group) -> usize {
    if group.is_handle() || group.is_word() { size_of::<Word>() } else { size_of::<i32>() }
}

/// Translates a number that is not a handle.
#[cfg_attr(not(debug_assertions), inline(always))]
fn number<const INWARD: bool>(abi: &(impl Values + ?Sized), group: Group, value: isize) -> Word {
    // A closure would not be inlined, and only then does the group become a constant.
    macro_rules! named {
        ($value:expr) => {
            if INWARD { abi.named_inward(group, $value) } else { abi.named_outward(group, $value) }
        };
    }
    let last_code = abi.named_outward(Group::Error, ERR_LASTCODE as isize);
    let distance = (last_code - ERR_LASTCODE as isize).max(0);
    let translated = match group {
        Group::Amode | Group::Assert => {
            let bits = (0..i32::BITS).map(|place| value & (1 << place)).filter(|&bit| bit != 0);
            bits.fold(0, |all, bit| all | named!(bit))
        }
        // The codes that a program adds lie above the last, so those above one ABI's swap with those above the other's.
        Group::Error if value > ERR_LASTCODE as isize && value < last_code => value + distance,
        Group::Error if value > last_code && value - distance < last_code => value - distance,
        _ => named!(value),
    };
    translated as Word
}
