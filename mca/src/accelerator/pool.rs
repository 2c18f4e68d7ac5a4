//! The pinned memory through which buffers are staged.

use std::mem::ManuallyDrop;

use buddy_system_allocator::FrameAllocator;
use ferry_core::accelerator::Device;
use ferry_sys::sparse::Sparse;

use super::Driver;

/// Stages are multiples of this, and aligned to it.
const UNIT: usize = 256;

/// It is pinned for good, and so never freed.
pub(super) struct Pool {
    memory: ManuallyDrop<Option<Sparse>>,
    units: FrameAllocator<40>,
}

/// Part of the pool, until this is dropped. No copy may be using it then.
pub(super) struct Stage {
    driver: &'static Driver,
    first_unit: usize,
    pub start: *mut u8,
    pub len: usize,
}

impl Driver {
    /// At least one byte, unless the pool is used up. The first call pins the pool, with the help of `device`.
    pub(super) fn stage(&'static self, device: Device, len: usize) -> Option<Stage> {
        let mut state = self.lock();
        if state.pool.is_none() {
            let size = self.settings.staging_size;
            let (memory, mut units) = (Sparse::new(size).ok(), FrameAllocator::new());
            if let Some(memory) = &memory {
                // SAFETY: it is never freed.
                unsafe { state.pin(device, memory.start(), size) };
                units.insert(0..size / UNIT);
            }
            state.pool = Some(Pool { memory: ManuallyDrop::new(memory), units });
        }
        let Pool { memory, units } = state.pool.as_mut()?;
        let (start, first_unit) = (memory.as_ref()?.start(), units.alloc(len.div_ceil(UNIT))?);
        Some(Stage { driver: self, first_unit, start: start.wrapping_add(first_unit * UNIT), len })
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if let Some(pool) = &mut self.driver.lock().pool {
            pool.units.dealloc(self.first_unit, self.len.div_ceil(UNIT));
        }
    }
}
