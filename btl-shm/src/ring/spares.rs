//! Two cells, and some blocks for long frames, that change hands between the two rings of a pair.
//!
//! Whoever has received a frame in a spare owns it, and sends its next frame there. Those lines
//! have just come into its cache, so the answer is written without first fetching others. Between
//! distant cores that takes a quarter off the time of a short round trip (Zen 3), and up to 45% off a long one (Zen 5).

use std::any::Any;
use std::cell::{self, RefCell};
use std::collections::HashMap;
use std::ptr::NonNull;
use std::rc::{Rc, Weak};

use ferry_core::PeerId;

use super::blocks::Blocks;
use super::{Cell, Place, Ring};
use crate::cpu::LINE;

type Spare = cell::Cell<Option<NonNull<Cell>>>;

/// What one process's two ends of a pair share.
#[derive(Default)]
pub struct Spares {
    /// Those that this process may write, the last that it read first.
    owned: [Spare; 2],
    /// That of the ring on which this process sends.
    outgoing: Spare,
    /// That ring.
    outgoing_ring: cell::Cell<Option<NonNull<Ring>>>,
    /// The other, once a block has come from it.
    incoming_ring: cell::Cell<Option<NonNull<Ring>>>,
    blocks: RefCell<Blocks>,
    /// The last frame that came in blocks, which are not yet among those. An answer that fits goes straight there.
    latest: cell::Cell<Option<(Place, NonNull<u8>)>>,
    /// How many frames of several cells this process has sent since it last received one.
    unanswered: cell::Cell<usize>,
    /// What keeps both rings mapped.
    memory: RefCell<Vec<Rc<dyn Any>>>,
}

impl Spares {
    /// Keeps a ring's memory for as long as either end may use its spare.
    pub fn keep(&self, memory: Rc<dyn Any>) {
        self.memory.borrow_mut().push(memory);
    }

    /// A ring's spare and its `blocks` start with its sender.
    pub(super) fn add_outgoing(&self, ring: &Ring, blocks: usize) {
        self.blocks.borrow_mut().add_outgoing(blocks);
        self.outgoing_ring.set(Some(ring.into()));
        self.outgoing.set(Some(NonNull::from(&*ring.spare)));
        self.give(&*ring.spare);
    }

    #[inline(always)]
    pub(super) fn outgoing(&self) -> Option<*const Cell> {
        self.outgoing.get().map(|cell| cell.as_ptr().cast_const())
    }

    #[inline(always)]
    pub(super) fn give(&self, cell: *const Cell) {
        self.owned[1].set(self.owned[0].replace(NonNull::new(cell.cast_mut())));
    }

    #[inline(always)]
    pub(super) fn take(&self) -> Option<*const Cell> {
        let cell = self.owned[0].get()?;
        self.owned[0].set(self.owned[1].take());
        Some(cell.as_ptr())
    }

    /// Returns how many went unanswered before it.
    #[inline(always)]
    pub(super) fn count_wide_frame(&self) -> usize {
        self.unanswered.replace(self.unanswered.get() + 1)
    }

    #[inline(always)]
    pub(super) fn hear_wide_frame(&self) {
        self.unanswered.set(0);
    }

    /// Takes over the blocks of a frame that has come on the `incoming` ring, and returns the frame.
    #[inline(never)]
    pub(super) fn give_blocks(&self, incoming: &Ring, place: Place) -> *const [u8] {
        let (start, len) = (locate(place, incoming, &self.outgoing_ring), place.len as usize);
        self.incoming_ring.set(Some(incoming.into()));
        // Valgrind remembers what this process last wrote there.
        ferry_sys::valgrind::mark_written(start, len);
        if let Some((earlier, _)) = self.latest.replace(NonNull::new(start).map(|start| (place, start))) {
            self.record(earlier);
        }
        std::ptr::slice_from_raw_parts(start, len)
    }

    /// Takes blocks for a frame on the `outgoing` ring that starts `skew` bytes into the first.
    #[inline(always)]
    pub(super) fn take_blocks(&self, outgoing: &Ring, len: usize, skew: usize) -> Option<(Place, *mut u8)> {
        if let Some((place, start)) = self.latest.take() {
            if len.max(place.len as usize) <= Blocks::ALWAYS_ONE {
                let before = place.offset % LINE as u32;
                let offset = (place.offset - before + skew as u32) ^ Place::IN_OTHER_RING;
                return Some((
                    Place { offset, len: len as u32 },
                    start.as_ptr().wrapping_sub(before as usize).wrapping_add(skew),
                ));
            }
            self.record(place);
        }
        let place =
            Place { offset: self.blocks.borrow_mut().take(skew + len)? + skew as u32, len: len as u32 };
        Some((place, locate(place, outgoing, &self.incoming_ring)))
    }

    #[inline(never)]
    fn record(&self, place: Place) {
        self.blocks.borrow_mut().give(place);
    }
}

/// The start of a frame that travels on `ring`.
#[inline(always)]
fn locate(Place { offset, len }: Place, ring: &Ring, other: &cell::Cell<Option<NonNull<Ring>>>) -> *mut u8 {
    let ring = match offset & Place::IN_OTHER_RING {
        0 => ring,
        // SAFETY: the spares keep it mapped.
        _ => unsafe { other.get().expect("only a block that was sent comes back").as_ref() },
    };
    ring.data((offset & !Place::IN_OTHER_RING) as usize, len as usize)
}

/// The spares of each peer with which either ring is open.
#[derive(Clone, Default)]
pub struct SpareTable(Rc<RefCell<HashMap<PeerId, Weak<Spares>>>>);

impl SpareTable {
    pub fn of(&self, peer: PeerId) -> Rc<Spares> {
        let mut all = self.0.borrow_mut();
        all.get(&peer).and_then(Weak::upgrade).unwrap_or_else(|| {
            if all.len() == all.capacity() {
                all.retain(|_, spares| spares.strong_count() != 0);
            }
            let spares = Rc::default();
            all.insert(peer, Rc::downgrade(&spares));
            spares
        })
    }
}
