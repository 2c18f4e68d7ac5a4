//! The memory that lasts for one call.

use std::alloc::{Layout, alloc, dealloc};
use std::cell::{Cell, RefCell};

use ferry_core::coll::SCRATCH_ALIGN as ALIGN;

/// Hands out memory from a room that it was lent and then from the heap, and takes it all back at once.
pub(super) struct Arena {
    room: *mut [u8],
    used: Cell<usize>,
    heap: RefCell<Vec<(*mut u8, Layout)>>,
}

impl Arena {
    #[inline]
    pub fn new(room: *mut [u8]) -> Self {
        Self { room, used: Cell::new(0), heap: RefCell::default() }
    }

    /// `len` bytes, which are valid until the arena is cleared.
    #[inline]
    pub fn allocate(&self, len: usize) -> Option<*mut u8> {
        let room = self.room.cast::<u8>();
        let offset = (room.addr() + self.used.get()).next_multiple_of(ALIGN) - room.addr();
        match offset.checked_add(len) {
            Some(end) if end < self.room.len() => {
                self.used.set(end);
                Some(room.wrapping_add(offset))
            }
            _ => self.allocate_on_heap(len),
        }
    }

    /// Takes everything back.
    #[inline]
    pub fn clear(&self) {
        self.used.set(0);
        while let Some((start, layout)) = self.heap.borrow_mut().pop() {
            // SAFETY: it was allocated with this layout.
            unsafe { dealloc(start, layout) }
        }
    }

    fn allocate_on_heap(&self, len: usize) -> Option<*mut u8> {
        // Aligned by hand, since `memalign` is several times slower than `malloc`.
        let layout = Layout::array::<u8>(len.checked_add(ALIGN)?).ok()?;
        // SAFETY: the size is not 0.
        let start = unsafe { alloc(layout) };
        (!start.is_null()).then(|| {
            self.heap.borrow_mut().push((start, layout));
            start.map_addr(|address| address.next_multiple_of(ALIGN))
        })
    }
}
