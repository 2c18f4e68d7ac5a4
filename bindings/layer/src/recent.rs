//! The predefined datatypes and operations that the program has used, so that finding one takes one comparison.
//!
//! Open MPI's are addresses, which only the loader knows. A slot is written once, by the first to come, so it
//! is read with no lock. A handle that finds its slot taken is searched for each time.

use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering};

use crate::{Group, Word};

const SLOTS: usize = 1024;

/// An empty slot takes the handle 0 to 0, and neither is valid.
struct Slots {
    outer: [AtomicIsize; SLOTS],
    inner: [AtomicUsize; SLOTS],
}

static DATATYPES: Slots = Slots::new();
static OPS: Slots = Slots::new();

/// Whether it remembers a group's handles.
#[inline(always)]
pub fn holds(group: Group) -> bool {
    matches!(group, Group::Datatype | Group::Op)
}

#[inline(always)]
pub fn find(group: Group, hash: usize, outer: isize) -> Option<Word> {
    let (slots, at) = (Slots::of(group), hash % SLOTS);
    (slots.outer[at].load(Ordering::Acquire) == outer).then(|| slots.inner[at].load(Ordering::Relaxed))
}

pub fn remember(group: Group, hash: usize, outer: isize, inner: Word) {
    let (slots, at) = (Slots::of(group), hash % SLOTS);
    if holds(group)
        && slots.inner[at].compare_exchange(0, inner, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    {
        slots.outer[at].store(outer, Ordering::Release);
    }
}

impl Slots {
    const fn new() -> Self {
        Self { outer: [const { AtomicIsize::new(0) }; _], inner: [const { AtomicUsize::new(0) }; _] }
    }

    #[inline(always)]
    fn of(group: Group) -> &'static Self {
        if group == Group::Op { &OPS } else { &DATATYPES }
    }
}
