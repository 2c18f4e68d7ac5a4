//! The memory that lasts for one call.

use std::alloc::{Layout, alloc, dealloc};
use std::cell::{Cell, RefCell, UnsafeCell};
use std::mem::MaybeUninit;

pub(super) const ALIGN: usize = 64;
/// Room for the schedule and the scratch of a short blocking call.
const INLINE: usize = 2048;

/// Hands out memory from within itself and then from the heap, and takes it all back at once.
pub(super) struct Arena {
    inline: UnsafeCell<MaybeUninit<[u8; INLINE]>>,
    used: Cell<usize>,
    heap: RefCell<Vec<(*mut u8, Layout)>>,
}

impl Arena {
    #[inline]
    pub fn new() -> Self {
        Self { inline: MaybeUninit::uninit().into(), used: Cell::new(0), heap: RefCell::default() }
    }

    /// `len` bytes, which are valid until the arena is moved or cleared.
    #[inline]
    pub fn allocate(&self, len: usize) -> Option<*mut u8> {
        let inline = self.inline.get().cast::<u8>();
        let offset = (inline.addr() + self.used.get()).next_multiple_of(ALIGN) - inline.addr();
        match offset.checked_add(len) {
            Some(end @ ..=INLINE) => {
                self.used.set(end);
                Some(inline.wrapping_add(offset))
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
