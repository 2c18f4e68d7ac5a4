//! A rank's own memory in a window that no other rank maps.

use std::alloc::{self, Layout};

use ferry_core::osc::{Flavor, Refusal, Window};

pub struct Memory {
    pub base: *mut u8,
    /// Unless it is the program's.
    allocation: Option<Layout>,
}

impl Memory {
    /// The program's, or new memory if the flavour says so.
    pub fn new(window: &Window) -> Result<Self, Refusal> {
        if let Flavor::Create | Flavor::Dynamic = window.flavor() {
            return Ok(Self { base: window.base(), allocation: None });
        }
        let size = window.extents()[window.rank()].size;
        let layout = Layout::from_size_align(size.max(1), window.alignment()).ok();
        // SAFETY: the size is not zero.
        let block = layout.map(|layout| unsafe { alloc::alloc(layout) }).filter(|base| !base.is_null());
        let base = block.ok_or_else(|| Refusal::NoMemory(format!("cannot allocate {size} bytes")))?;
        Ok(Self { base, allocation: layout })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(layout) = self.allocation {
            // SAFETY: it was allocated with this layout, and the window is closed or was never open.
            unsafe { alloc::dealloc(self.base, layout) }
        }
    }
}
