//! The translation of the commonest calls, in a few instructions for each argument.
//!
//! A step is a `Rule` with no call, no lock and no memory but the stack. One that cannot
//! do its work so declines before anything has changed, and the call goes to its plan.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use ferry_fortran::MADE;
use ferry_fortran::constants::REQUEST_NULL;
use ferry_fortran::protocol::{load, store};

use crate::abi::{abi, inner_size};
use crate::status::{Inner, UNWRITTEN};
use crate::{Abi, Access, Group, Word};

/// Longer arrays go to the plan, where one allocation is little beside the rest.
const MOST_REQUESTS: usize = 256;
const MOST_STATUSES: usize = 128;

/// The body of an entry point. Each step comes with names for the program's word, its room, itself and its result.
#[macro_export]
macro_rules! quick {
    ($abi:expr, $plan:expr, $general:expr, $($word:ident $room:ident $step:ident $inner:ident $how:expr),*) => {{
        use $crate::step::Step;
        'quick: {
            $(
                let ($step, mut $room) = ($how, std::mem::MaybeUninit::uninit());
                let Some($inner) = $step.before(&$abi, $word, &mut $room) else { break 'quick };
            )*
            let Some(target) = $plan.known::<unsafe extern "C" fn($($word: Word),*) -> i32>() else { break 'quick };
            let code = target($($step.at_last(&$abi, $inner)),*);
            $($step.after(&$abi, $word, &$room, code);)*
            return if code == 0 { 0 } else { $crate::step::error(code) };
        }
        $general($($word),*)
    }};
}

/// What happens to one argument.
pub trait Step: Copy {
    /// The translated copy of what the argument points to.
    type Room;

    /// The word to pass on in place of `word`.
    unsafe fn before(self, abi: &impl Abi, word: Word, room: &mut MaybeUninit<Self::Room>) -> Option<Word>;

    /// What cannot decline is left until no step can, so that the program's words need not be kept.
    #[inline(always)]
    fn at_last(self, _abi: &impl Abi, word: Word) -> Word {
        word
    }

    /// Gives the program the results of a call that has returned `code`.
    #[inline(always)]
    unsafe fn after(self, _abi: &impl Abi, _word: Word, _room: &MaybeUninit<Self::Room>, _code: i32) {}
}

/// Both ABIs agree on it.
#[derive(Clone, Copy)]
pub struct Same;

/// A handle or a number.
#[derive(Clone, Copy)]
pub struct Value(pub Group);

/// A pointer to one of those.
#[derive(Clone, Copy)]
pub struct Place(pub Group, pub Access);

/// So many requests, which the call may make null.
#[derive(Clone, Copy)]
pub struct Requests(pub u32);

/// A pointer to a status.
#[derive(Clone, Copy)]
pub struct Status(pub Access);

/// So many statuses, which the call may write.
#[derive(Clone, Copy)]
pub struct Statuses(pub u32);

impl Step for Same {
    type Room = ();

    #[inline(always)]
    unsafe fn before(self, _: &impl Abi, word: Word, _: &mut MaybeUninit<()>) -> Option<Word> {
        Some(word)
    }
}

impl Step for Value {
    type Room = ();

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn before(self, abi: &impl Abi, word: Word, _: &mut MaybeUninit<()>) -> Option<Word> {
        if self.0.is_handle() { abi.quickly_inward(self.0, word) } else { Some(word) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn at_last(self, abi: &impl Abi, word: Word) -> Word {
        match self.0 {
            group if group.is_handle() => word,
            // Only negative ones have names.
            Group::Rank | Group::Tag if word as i32 >= 0 => word,
            // `MPI_BOTTOM` is the same, and a buffer at the address 1 or 2 is not valid either way.
            Group::Buffer if word as isize >= 0 => word,
            group => {
                cold_path();
                abi.quickly_inward(group, word).unwrap_or(word)
            }
        }
    }
}

impl Step for Place {
    type Room = Word;

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn before(self, abi: &impl Abi, word: Word, room: &mut MaybeUninit<Word>) -> Option<Word> {
        let Self(group, access) = self;
        if word == 0 {
            return None;
        }
        let room = room.as_mut_ptr().cast::<u8>();
        if access != Access::Write {
            let inner = abi.quickly_inward(group, load(word as *const u8, abi.size(group)) as Word)?;
            store(room, inner_size(group), inner as i64);
        } else if group != Group::Request {
            store(room, inner_size(group), UNWRITTEN.into());
        }
        Some(room as Word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn after(self, abi: &impl Abi, word: Word, room: &MaybeUninit<Word>, code: i32) {
        let Self(group, access) = self;
        let inner = || load(room.as_ptr().cast(), inner_size(group));
        let set = |outer: Word| store(word as *mut u8, abi.size(group), outer as i64);
        match (group, access) {
            (Group::Request, Access::Write) if code == 0 => set((inner() as isize ^ MADE) as Word),
            (Group::Request, Access::Update) => requests_outward(abi, word, room.as_ptr(), 1),
            (Group::Request, _) | (_, Access::Read) => {}
            _ if inner() == UNWRITTEN.into() || code != 0 && inner() == 0 => {}
            _ => set(abi.outward(group, inner() as Word)),
        }
    }
}

impl Step for Requests {
    type Room = [Word; MOST_REQUESTS];

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn before(self, abi: &impl Abi, word: Word, room: &mut MaybeUninit<Self::Room>) -> Option<Word> {
        let (len, room) = (self.0 as usize, room.as_mut_ptr().cast());
        (word != 0 && len <= MOST_REQUESTS).then(|| requests_inward(abi, word, room, len))?;
        Some(room as Word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn after(self, abi: &impl Abi, word: Word, room: &MaybeUninit<Self::Room>, _: i32) {
        requests_outward(abi, word, room.as_ptr().cast(), self.0 as usize);
    }
}

impl Step for Status {
    type Room = Inner;

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn before(self, abi: &impl Abi, word: Word, room: &mut MaybeUninit<Inner>) -> Option<Word> {
        if word <= abi.status_ignore() {
            return Some(0);
        }
        room.write(if self.0 == Access::Write { Inner::BLANK } else { Inner::new(abi, word) });
        Some(room.as_mut_ptr() as Word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn after(self, abi: &impl Abi, word: Word, room: &MaybeUninit<Inner>, _: i32) {
        if word > abi.status_ignore() && self.0 != Access::Read {
            room.assume_init_ref().store(abi, word);
        }
    }
}

impl Step for Statuses {
    type Room = [Inner; MOST_STATUSES];

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn before(self, abi: &impl Abi, word: Word, room: &mut MaybeUninit<Self::Room>) -> Option<Word> {
        let (len, room) = (self.0 as usize, room.as_mut_ptr().cast::<Inner>());
        if word <= abi.status_ignore() {
            return Some(0);
        }
        (len <= MOST_STATUSES).then(|| (0..len).for_each(|index| room.add(index).write(Inner::BLANK)))?;
        Some(room as Word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn after(self, abi: &impl Abi, word: Word, room: &MaybeUninit<Self::Room>, _: i32) {
        if word > abi.status_ignore() {
            statuses_outward(abi, word, room.as_ptr().cast(), self.0 as usize);
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) unsafe fn requests_inward(abi: &(impl Abi + ?Sized), outer: Word, inner: *mut Word, len: usize) {
    let size = abi.handle_size();
    for index in 0..len {
        let request = load((outer as *const u8).add(index * size), size) as Word;
        inner.add(index).write(abi.quickly_inward(Group::Request, request).unwrap_or(0));
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) unsafe fn requests_outward(
    abi: &(impl Abi + ?Sized),
    outer: Word,
    inner: *const Word,
    len: usize,
) {
    let (size, null) = (abi.handle_size(), abi.outward(Group::Request, REQUEST_NULL));
    for index in 0..len {
        // With no branch, the compiler takes several at once.
        let place = (outer as *mut u8).add(index * size);
        store(
            place,
            size,
            select_unpredictable(*inner.add(index) == REQUEST_NULL, null as i64, load(place, size)),
        );
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) unsafe fn statuses_outward(
    abi: &(impl Abi + ?Sized),
    outer: Word,
    inner: *const Inner,
    len: usize,
) {
    (0..len).for_each(|index| (*inner.add(index)).store(abi, outer + index * abi.status().size()));
}

/// Tells the compiler that a branch is seldom taken.
#[cold]
#[inline(always)]
pub(crate) fn cold_path() {}

/// The layer's code for an error.
#[cold]
#[inline(never)]
pub extern "C" fn error(code: i32) -> i32 {
    abi().outward(Group::Error, code as Word) as i32
}
