//! `MPI_Alloc_mem` and `MPI_Free_mem`.

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::error::{Result, bail};
use crate::info::Info;

/// A cache line, which also suits every vector instruction.
const ALIGNMENT: usize = 64;

/// The blocks that the program holds, by address, so that freeing anything else is an error.
#[derive(Default)]
pub struct Allocations(RefCell<BTreeMap<*mut u8, Layout>>);

impl Allocations {
    /// `MPI_Alloc_mem`.
    pub fn allocate(&self, size: i64, hints: &Info) -> Result<*mut u8> {
        let Ok(len) = usize::try_from(size) else { bail!(Size, "the size {size} is negative") };
        let block = Layout::from_size_align(len.max(1), alignment(hints)).map(|layout| {
            // SAFETY: the size is not zero.
            (unsafe { alloc::alloc(layout) }, layout)
        });
        let Some((base, layout)) = block.ok().filter(|(base, _)| !base.is_null()) else {
            bail!(NoMem, "cannot allocate {size} bytes");
        };
        self.0.borrow_mut().insert(base, layout);
        Ok(base)
    }

    /// `MPI_Free_mem`. As with `free`, null is allowed.
    ///
    /// # Safety
    /// Nothing uses the block afterwards.
    pub unsafe fn free(&self, base: *mut u8) -> Result<()> {
        match self.0.borrow_mut().remove(&base) {
            // SAFETY: it was allocated with this layout, and is freed once.
            Some(layout) => unsafe { alloc::dealloc(base, layout) },
            None if base.is_null() => {}
            None => bail!(Base, "{base:p} is not from MPI_Alloc_mem, or has been freed"),
        }
        Ok(())
    }
}

/// The alignment of allocated memory. A hint that makes no sense is ignored, as the standard says of all hints.
pub(crate) fn alignment(hints: &Info) -> usize {
    let asked = hints.text("mpi_minimum_memory_alignment").and_then(|text| text.trim().parse::<usize>().ok());
    asked.filter(|asked| asked.is_power_of_two()).unwrap_or(1).max(ALIGNMENT)
}
