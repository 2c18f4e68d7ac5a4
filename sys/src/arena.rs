//! Memory that serves a process as its own, and that the others of its host can map.
//!
//! A child that it forks gets a copy, as of any other memory. That is made in the parent, which may go on
//! writing as soon as it has forked.

use std::alloc::Layout;
use std::cell::Cell;
use std::ffi::c_void;
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use buddy_system_allocator::FrameAllocator;
use rustix::fs::{SeekFrom, seek};
use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};

use crate::segment::{Handle, Mapping, Segment};

/// How much freed memory keeps its pages for the next blocks. The C library reuses blocks of up to this size.
const SLACK: usize = 32 << 20;

static MEMORY: OnceLock<(Segment, Mapping)> = OnceLock::new();
/// Whether this process is a child, whose copy is private.
static IS_COPY: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The copy for the child that this thread is forking.
    static COPY: Cell<Option<*mut c_void>> = const { Cell::new(None) };
}

/// A process has at most one.
pub struct Arena {
    memory: &'static (Segment, Mapping),
    blocks: FrameAllocator<48>,
    used: usize,
    /// About how much has pages.
    resident: usize,
}

impl Arena {
    /// One of `len` bytes, which cost nothing until they are touched.
    pub fn new(len: usize) -> io::Result<Self> {
        let segment = Segment::create(len as u64)?;
        let mapping = segment.map(0, len)?;
        MEMORY.set((segment, mapping)).map_err(|_| io::ErrorKind::AlreadyExists)?;
        // SAFETY: the C library forgets the handlers if this code is unloaded.
        if unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) } != 0 {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let mut blocks = FrameAllocator::new();
        blocks.insert(0..len);
        Ok(Self { memory: MEMORY.wait(), blocks, used: 0, resident: 0 })
    }

    /// A block that is not empty, unless there is no room or it must be aligned to more than a page.
    pub fn allocate(&mut self, layout: Layout) -> Option<*mut u8> {
        if layout.align() > rustix::param::page_size() || layout.size() > self.memory.1.size() {
            return None;
        }
        let offset = self.blocks.alloc_aligned(layout)?;
        self.used += layout.size();
        self.resident = self.resident.max(self.used);
        Some(self.memory.1.start().wrapping_add(offset))
    }

    /// Frees a block, or returns false if it is not of the arena.
    ///
    /// # Safety
    /// If it is, it was allocated with this layout, and nothing uses it afterwards.
    pub unsafe fn free(&mut self, block: *mut u8, layout: Layout) -> bool {
        let Some((_, offset)) = self.locate(block.addr(), layout.size()) else { return false };
        self.blocks.dealloc_aligned(offset as usize, layout);
        self.used -= layout.size();
        if self.resident > self.used + SLACK && layout.size() >= rustix::param::page_size() {
            self.resident -= layout.size();
            // SAFETY: such a block has its pages to itself. This goes through the C library, where caches of
            // registered memory watch for it. If it fails, the pages only stay.
            unsafe { libc::madvise(block.cast(), layout.size(), libc::MADV_REMOVE) };
        }
        true
    }

    /// The segment and the offset of some bytes, if all are in the arena.
    pub fn locate(&self, address: usize, len: usize) -> Option<(Handle, u64)> {
        let (segment, mapping) = self.memory;
        let offset = address.checked_sub(mapping.start().addr())?;
        (len != 0 && len <= mapping.size().checked_sub(offset)?).then(|| (segment.handle(), offset as u64))
    }
}

fn shared_memory() -> Option<&'static (Segment, Mapping)> {
    MEMORY.get().filter(|_| !IS_COPY.load(Relaxed))
}

extern "C" fn before_fork() {
    let Some((segment, mapping)) = shared_memory() else { return };
    let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
    // SAFETY: the kernel chooses an unused address.
    let Ok(copy) = (unsafe { mm::mmap_anonymous(std::ptr::null_mut(), mapping.size(), access, flags) })
    else {
        return;
    };
    let mut done = 0;
    while let Ok(start) = seek(segment, SeekFrom::Data(done))
        && let Ok(end) = seek(segment, SeekFrom::Hole(start))
    {
        let (offset, len) = (start as usize, (end - start) as usize);
        // SAFETY: the range is within the segment, which is as long as both mappings.
        unsafe { mapping.start().add(offset).copy_to_nonoverlapping(copy.byte_add(offset).cast(), len) };
        done = end;
    }
    COPY.set(Some(copy));
}

extern "C" fn in_parent() {
    if let Some(((_, mapping), copy)) = shared_memory().zip(COPY.take()) {
        // SAFETY: nothing else knows of the copy.
        let _ = unsafe { mm::munmap(copy, mapping.size()) };
    }
}

extern "C" fn in_child() {
    let Some((_, mapping)) = shared_memory() else { return };
    let (start, len) = (mapping.start().cast(), mapping.size());
    IS_COPY.store(true, Relaxed);
    // SAFETY: the copy takes the place of the same bytes. A child that has none must not change its parent's.
    unsafe {
        if COPY
            .take()
            .is_none_or(|copy| mm::mremap_fixed(copy, len, len, MremapFlags::MAYMOVE, start).is_err())
        {
            let _ = mm::mprotect(start, len, mm::MprotectFlags::empty());
        }
    }
}
