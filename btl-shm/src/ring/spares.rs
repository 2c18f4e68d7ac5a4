//! Two cells that change hands between the two rings of a pair.
//!
//! Whoever has received a frame in a spare owns it, and sends its next short frame there. That line
//! has just come into its cache, so the answer is written without first fetching another. Between
//! distant cores of a Zen 3 that takes a quarter off the time of a short round trip.

use std::any::Any;
use std::cell::{self, RefCell};
use std::collections::HashMap;
use std::ptr::NonNull;
use std::rc::{Rc, Weak};

use ferry_core::PeerId;

use super::{Cell, Ring};

type Spare = cell::Cell<Option<NonNull<Cell>>>;

/// What one process's two ends of a pair share.
#[derive(Default)]
pub struct Spares {
    /// Those that this process may write, the last that it read first.
    owned: [Spare; 2],
    /// That of the ring on which this process sends.
    outgoing: Spare,
    /// What keeps both rings mapped.
    memory: RefCell<Vec<Rc<dyn Any>>>,
}

impl Spares {
    /// Keeps a ring's memory for as long as either end may use its spare.
    pub fn keep(&self, memory: Rc<dyn Any>) {
        self.memory.borrow_mut().push(memory);
    }

    /// A ring's spare starts with its sender.
    pub(super) fn add_outgoing(&self, ring: &Ring) {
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
