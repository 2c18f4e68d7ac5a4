//! A stand-in on the host for typed data in device memory, for code that converts it element by element.

use ferry_core::Buffer;
use ferry_sys::sparse::Sparse;

use super::device::copy;
use super::{Datatype, Devices};
use crate::error::{Result, bail};

/// An address in the mirror is as aligned as the one that it stands for, up to this.
const ALIGN: usize = 4096;

/// It is valid while its datatype is.
pub(crate) struct Mirror {
    /// What stands for the address that the program gave.
    pub base: *mut u8,
    host: Buffer,
    device: Buffer,
    _memory: Sparse,
}

impl Mirror {
    /// One that holds nothing yet, if the data is in device memory. This may let go of the lock.
    pub fn of(devices: &Devices, datatype: &Datatype, base: *mut u8, count: i64) -> Result<Option<Self>> {
        let plain = datatype.buffer(base, count)?;
        let device = devices.place(datatype, plain)?;
        if device.layout == plain.layout {
            return Ok(None);
        }
        let footprint = datatype.footprint(count)?;
        let (lowest, len) =
            (base.addr().wrapping_add_signed(footprint.low), footprint.high.abs_diff(footprint.low));
        let Ok(memory) = Sparse::new(len + ALIGN) else {
            bail!(NoMem, "there is no room on the host to convert data that spans {len} bytes of a device");
        };
        let base = memory.start().wrapping_add(lowest % ALIGN).wrapping_offset(footprint.low.wrapping_neg());
        Ok(Some(Self { base, host: datatype.buffer(base, count)?, device, _memory: memory }))
    }

    /// Gets the data from the device.
    ///
    /// # Safety
    /// The program's buffer is readable.
    pub unsafe fn load(&self) -> Result<()> {
        // SAFETY: the caller's promise, and the mirror has room.
        unsafe { copy(&self.device, &self.host, self.host.len) }
    }

    /// Gives the device the first `len` bytes of the stream.
    ///
    /// # Safety
    /// The program's buffer is writable.
    pub unsafe fn store(&self, len: usize) -> Result<()> {
        // SAFETY: as in `load`.
        unsafe { copy(&self.host, &self.device, len.min(self.host.len)) }
    }
}
