//! Buffers in device memory.
//!
//! Such a buffer gets a [`DeviceLayout`], whose packing functions copy through pinned memory. So whatever can take a
//! scattered buffer can take it, and touches only the host's memory. The stager stands in front of the messaging
//! layer, to make a pipeline of a message's copies, or to replace them with one copy between devices.

mod driver;
mod flow;
mod layout;
mod pool;
mod rectangles;
mod sharing;
mod stager;

use std::ffi::CStr;

pub use driver::Driver;
use ferry_core::accelerator::Table;
use ferry_core::{Error, Param, static_text};
pub(crate) use layout::is_on_device;
pub use layout::{DeviceLayout, copy};
pub(crate) use stager::Stager;

use crate::forever::forever;
use crate::{Mca, Opened};

const STAGING_SIZE: Param = Param::size(
    c"mpi_device_staging_size",
    c"16m",
    c"How much memory is pinned for staging, once a buffer in device memory is used",
)
.within(0, 1 << 40);
const DIRECT_FROM: Param = Param::size(
    c"mpi_device_direct_from",
    c"8k",
    c"The shortest message that goes from device to device between the ranks of a host",
);
const MAPPING_LIMIT: Param = Param::size(
    c"mpi_device_mapping_limit",
    c"8g",
    c"How much of other ranks' device memory stays mapped for later messages",
);

/// The parameters that hold for every accelerator.
pub const PARAMS: [Param; 3] = [STAGING_SIZE, DIRECT_FROM, MAPPING_LIMIT];

/// Their values.
#[derive(Clone, Copy)]
struct Settings {
    staging_size: usize,
    direct_from: usize,
    mapping_limit: usize,
}

/// The selected components, best first. They stay open until the process ends, as the datatypes that use them do.
pub fn open_all(mca: &Mca) -> Result<Vec<&'static Driver>, Error> {
    let size = |param| mca.catalog.value(param).map(|value| value.number as usize);
    let settings = Settings {
        staging_size: size(&STAGING_SIZE)?,
        direct_from: size(&DIRECT_FROM)?.max(1),
        mapping_limit: size(&MAPPING_LIMIT)?,
    };
    let keep = |opened: Opened<Table>| forever(Driver::new(opened, settings, mca.directory.clone()));
    Ok(mca.open_all()?.into_iter().map(keep).collect())
}

impl Driver {
    /// The library without which the process has none of its memory.
    pub fn soname(&self) -> &'static CStr {
        let opened = &self.lock().opened;
        // SAFETY: the table is that of the open component, and the name lives for ever.
        unsafe { CStr::from_ptr((opened.table().driver)(opened.this())) }
    }

    /// Its kinds of memory, which are none if the machine has no driver.
    pub fn kinds(&self) -> impl Iterator<Item = &'static str> + use<> {
        let opened = &self.lock().opened;
        // SAFETY: as in `soname`.
        unsafe { static_text((opened.table().kinds)(opened.this())) }.split_terminator(',')
    }
}
