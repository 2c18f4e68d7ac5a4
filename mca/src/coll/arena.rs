//! The memory that lasts for one call.

use std::alloc::{Layout, alloc, dealloc};
use std::cell::Cell;

use ferry_core::coll::SCRATCH_ALIGN as ALIGN;

/// The least that is taken from the heap. It is about the most that the C library keeps at hand for each thread.
const LEAST_CHUNK: usize = 1024;

/// Hands out memory from a room that it was lent and then from the heap, and takes it all back at once.
pub struct Arena {
    room: *mut [u8],
    /// What is left of the room, or of a chunk.
    next: Cell<*mut u8>,
    end: Cell<usize>,
    newest: Cell<*mut Chunk>,
}

/// The start of some memory from the heap.
struct Chunk {
    older: *mut Chunk,
    layout: Layout,
}

impl Arena {
    /// `room`, which may be empty, serves before the heap does.
    #[inline(always)]
    pub fn new(room: *mut [u8]) -> Self {
        let end = Cell::new(room.addr() + room.len());
        Self { room, next: Cell::new(room.cast()), end, newest: Cell::new(std::ptr::null_mut()) }
    }

    /// `len` bytes, aligned to 64, which are valid until the arena is cleared or dropped.
    #[inline(always)]
    pub fn allocate(&self, len: usize) -> Option<*mut u8> {
        let start = aligned(self.next.get());
        match start.addr().checked_add(len) {
            Some(end) if end < self.end.get() => {
                self.next.set(start.with_addr(end));
                Some(start)
            }
            _ => self.allocate_on_heap(len),
        }
    }

    /// Whether it has nothing from the heap.
    #[inline(always)]
    pub fn owns_nothing(&self) -> bool {
        self.newest.get().is_null()
    }

    /// Takes everything back.
    #[inline(always)]
    pub(super) fn clear(&self) {
        self.next.set(self.room.cast());
        if !self.newest.get().is_null() {
            self.end.set(self.room.addr() + self.room.len());
            // SAFETY: the chunks are this arena's, which forgets them.
            unsafe { free(self.newest.replace(std::ptr::null_mut())) }
        }
    }

    #[inline(never)]
    fn allocate_on_heap(&self, len: usize) -> Option<*mut u8> {
        // Aligned by hand, since `memalign` is several times slower than `malloc`.
        let size = len.checked_add(size_of::<Chunk>() + ALIGN)?.max(LEAST_CHUNK);
        let layout = Layout::from_size_align(size, align_of::<Chunk>()).ok()?;
        // SAFETY: the size is not 0, and has room for the header.
        let chunk = unsafe {
            let chunk = std::ptr::NonNull::new(alloc(layout))?.cast::<Chunk>().as_ptr();
            chunk.write(Chunk { older: self.newest.replace(chunk), layout });
            chunk
        };
        let start = aligned(chunk.wrapping_add(1).cast());
        if size == LEAST_CHUNK {
            self.next.set(start.wrapping_add(len));
            self.end.set(chunk.addr() + size);
        }
        Some(start)
    }
}

impl Drop for Arena {
    #[inline(always)]
    fn drop(&mut self) {
        self.clear();
    }
}

#[inline(always)]
fn aligned(address: *mut u8) -> *mut u8 {
    address.map_addr(|address| (address + ALIGN - 1) & !(ALIGN - 1))
}

/// # Safety
/// The chunks are not used again.
#[inline(never)]
unsafe fn free(mut chunk: *mut Chunk) {
    while !chunk.is_null() {
        // SAFETY: each chunk starts with the layout that it was allocated with.
        unsafe {
            let Chunk { older, layout } = chunk.read();
            dealloc(chunk.cast(), layout);
            chunk = older;
        }
    }
}
