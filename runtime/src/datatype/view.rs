//! Array sections in calls that cut a buffer into blocks, or use one datatype for two buffers.
//!
//! No one derived type describes those. Instead the section gets a range of made-up addresses, in
//! which it is contiguous, and the call gets a duplicate of its datatype that knows the range.

use std::cell::RefCell;
use std::rc::Rc;

use ferry_core::{Buffer, Layout};
use smallvec::smallvec;

use super::{Constructor, Counts, Datatype, Datatypes, Section};
use crate::error::Result;
use crate::handle::Handle;

/// How far a range reaches on each side of its middle.
const REACH: usize = 1 << (usize::BITS - 4);

/// The middles of the ranges of a call's two buffers. No program has memory in the upper half.
const MIDDLES: [usize; 2] = [9 * REACH, 11 * REACH];

pub(super) struct View {
    types: &'static Datatypes,
    section: Section,
    middle: usize,
    /// The datatypes of the blocks that it has given out.
    placed: RefCell<Vec<Rc<Datatype>>>,
}

impl Datatypes {
    /// The address that stands for a section in a call's first or second buffer.
    pub fn view_address(second: bool) -> *mut u8 {
        std::ptr::without_provenance_mut(MIDDLES[usize::from(second)])
    }

    /// A datatype, which the caller frees, with which a collective or partitioned call finds `section` at
    /// [`view_address`](Self::view_address). It is `None` if `datatype` is not one that a call can use.
    pub fn view(
        &'static self,
        section: Section,
        second: bool,
        datatype: Handle<Datatype>,
    ) -> Result<Option<Handle<Datatype>>> {
        let Some(old) = self.table.find(datatype).filter(|old| old.committed.get()) else {
            return Ok(None);
        };
        let mut new = Datatype::derived(Constructor::Dup, smallvec![old], Counts::Plain)?;
        let middle = Self::view_address(second).addr();
        let view = View { types: self, section, middle, placed: RefCell::default() };
        Rc::get_mut(&mut new).expect("it is new").view = Some(Box::new(view));
        new.committed.set(true);
        self.handle(&new).map(Some)
    }
}

impl Datatype {
    /// Whether it belongs to a section, so that a block must be asked for at its own address, and not
    /// found by moving another.
    #[inline]
    pub(crate) fn is_view(&self) -> bool {
        self.view.is_some()
    }

    /// Lends the type that owns the layout of one of its buffers. For a view, that is another.
    pub(crate) fn with_owner<T>(&self, layout: *const Layout, borrow: impl FnOnce(&Self) -> T) -> Option<T> {
        let Some(view) = &self.view else { return self.owns(layout).then(|| borrow(self)) };
        let placed = view.placed.borrow().iter().rfind(|placed| placed.owns(layout)).cloned();
        placed.as_ref().unwrap_or(&self.parts[0]).with_owner(layout, borrow)
    }

    /// The datatype that the program passed.
    pub(crate) fn without_views(self: &Rc<Self>) -> &Rc<Self> {
        if self.is_view() { self.parts[0].without_views() } else { self }
    }
}

impl View {
    /// The memory of `count` instances at `base`, which may be in another view's range, or a real address.
    pub fn buffer(&self, datatype: &Rc<Datatype>, base: *mut u8, count: i64) -> Result<Buffer> {
        let offset = base.addr().wrapping_sub(self.middle) as isize;
        if offset.unsigned_abs() >= REACH {
            return datatype.buffer(base, count);
        }
        let (base, count, placed) =
            self.types.place(&self.section, offset, count, datatype.without_views())?;
        placed.buffer(base, count).inspect(|_| self.placed.borrow_mut().push(placed.clone()))
    }
}
