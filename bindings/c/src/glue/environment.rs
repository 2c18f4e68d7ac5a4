//! Versions, names, memory, clocks and profiling.

use super::prelude::*;

pub fn get_version(version: Out<i32>, subversion: Out<i32>) -> Result<()> {
    version.set(constants::VERSION).and(subversion.set(constants::SUBVERSION))
}

pub fn get_library_version(version: OutString, len: Out<i32>) -> Result<()> {
    len.set(version.set(environment::LIBRARY_VERSION))
}

pub fn get_processor_name(name: OutString, len: Out<i32>) -> Result<()> {
    len.set(name.set(environment::processor_name()))
}

pub fn alloc_mem(rt: &Runtime, size: i64, info: &Info, base: Out<Pointer>) -> Result<()> {
    base.set(Pointer(rt.allocations.allocate(size, info)?.cast()))
}

pub unsafe fn free_mem(rt: &Runtime, base: *mut u8) -> Result<()> {
    rt.allocations.free(base)
}

pub fn wtime() -> f64 {
    environment::wtime()
}

pub fn wtick() -> f64 {
    environment::wtick()
}

/// The standard leaves this to profilers: the library does nothing.
pub fn pcontrol(_level: i32) -> Result<()> {
    Ok(())
}

/// The components are known only once MPI has started.
pub fn query_cuda_support() -> i32 {
    ferry_runtime::enter(|rt| rt.types.devices.supports("cuda")).into()
}
