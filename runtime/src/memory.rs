//! `MPI_Alloc_mem` and `MPI_Free_mem`.

use std::alloc::{self, Layout};
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use ferry_core::Param;
use ferry_sys::arena::Arena;
use ferry_sys::segment::Handle;

use crate::engine::Engine;
use crate::error::{Result, bail};
use crate::info::Info;

/// Shared memory seldom has huge pages, and a fork copies it, so there is a limit.
pub(crate) const SHARED_LIMIT: Param = Param::size(
    c"mpi_alloc_mem_shared_limit",
    c"256m",
    c"How much of what MPI_Alloc_mem gives the host's other ranks can map, for windows that are made on it",
);

/// A cache line, which also suits every vector instruction.
const ALIGNMENT: usize = 64;

/// The memory that the program holds.
pub struct Allocations {
    engine: &'static Engine,
    /// By address, so that freeing anything else is an error.
    blocks: RefCell<BTreeMap<*mut u8, Layout>>,
    /// Made for the first block, if any rank could map it.
    arena: OnceCell<Option<RefCell<Arena>>>,
}

impl Allocations {
    pub(crate) fn new(engine: &'static Engine) -> Self {
        Self { engine, blocks: RefCell::default(), arena: OnceCell::new() }
    }

    /// `MPI_Alloc_mem`.
    pub fn allocate(&self, size: i64, hints: &Info) -> Result<*mut u8> {
        let Ok(len) = usize::try_from(size) else { bail!(Size, "the size {size} is negative") };
        let arena = self.open_arena()?;
        let block = Layout::from_size_align(len.max(1), alignment(hints)).map(|layout| {
            let shared = arena.and_then(|arena| arena.borrow_mut().allocate(layout));
            // SAFETY: the size is not zero.
            (shared.unwrap_or_else(|| unsafe { alloc::alloc(layout) }), layout)
        });
        let Some((base, layout)) = block.ok().filter(|(base, _)| !base.is_null()) else {
            bail!(NoMem, "cannot allocate {size} bytes");
        };
        self.blocks.borrow_mut().insert(base, layout);
        ferry_mca::cache::own(base, layout.size());
        Ok(base)
    }

    /// `MPI_Free_mem`. As with `free`, null is allowed.
    ///
    /// # Safety
    /// Nothing uses the block afterwards.
    pub unsafe fn free(&self, base: *mut u8) -> Result<()> {
        ferry_mca::cache::disown(base);
        match self.blocks.borrow_mut().remove(&base) {
            // SAFETY: it was allocated with this layout, and is freed once.
            Some(layout) => unsafe {
                if !self.arena().is_some_and(|arena| arena.borrow_mut().free(base, layout)) {
                    alloc::dealloc(base, layout);
                }
            },
            None if base.is_null() => {}
            None => bail!(Base, "{base:p} is not from MPI_Alloc_mem, or has been freed"),
        }
        Ok(())
    }

    /// Where the host's other processes can map some bytes.
    pub(crate) fn locate(&self, address: usize, len: usize) -> Option<(Handle, u64)> {
        self.arena()?.borrow().locate(address, len)
    }

    fn arena(&self) -> Option<&RefCell<Arena>> {
        self.arena.get()?.as_ref()
    }

    fn open_arena(&self) -> Result<Option<&RefCell<Arena>>> {
        if self.arena.get().is_none() && self.engine.is_running() {
            let (limit, directory) =
                (self.engine.setting(&SHARED_LIMIT)?.number as usize, self.engine.directory()?);
            let is_useful =
                self.engine.may_share_memory() && directory.info(directory.me()).placement.local_size > 1;
            self.arena.get_or_init(|| is_useful.then(|| Arena::new(limit).ok()).flatten().map(RefCell::new));
        }
        Ok(self.arena())
    }
}

/// The alignment of allocated memory. A hint that makes no sense is ignored, as the standard says of all hints.
pub(crate) fn alignment(hints: &Info) -> usize {
    let asked = hints.text("mpi_minimum_memory_alignment").and_then(|text| text.trim().parse::<usize>().ok());
    asked.filter(|asked| asked.is_power_of_two()).unwrap_or(1).max(ALIGNMENT)
}
