//! Array descriptors as buffers.

use ferry_runtime::{Runtime, Section, enter};

use super::protocol::{Descriptor, Placed, Site};
use crate::args::RawHandle;

/// The size of a datatype, or 0 if there is none.
#[unsafe(no_mangle)]
extern "C" fn ferry_fortran_size(datatype: RawHandle) -> usize {
    enter(|rt| rt.datatype(datatype.typed()).map_or(0, |datatype| datatype.size()))
}

/// Replaces the count and datatype of a buffer with those that describe it where it lies.
#[unsafe(no_mangle)]
unsafe extern "C" fn ferry_fortran_place(site: &Site, array: *const Descriptor, placed: *mut Placed) -> i32 {
    site.call(&|rt| {
        let Placed { count, datatype, .. } = *placed;
        let data = rt.data_in_section(&section(array), count, RawHandle(datatype).typed())?;
        *placed =
            Placed { base: data.base as usize, count: data.count, datatype: data.datatype.raw() as usize };
        Ok(())
    })
}

/// Replaces the address and datatype of the first or the second buffer of a collective or partitioned call.
#[unsafe(no_mangle)]
unsafe extern "C" fn ferry_fortran_view(
    site: &Site,
    array: *const Descriptor,
    second: bool,
    placed: *mut Placed,
) -> i32 {
    site.call(&|rt| {
        (*placed).base = Runtime::view_address(second).addr();
        if let Some(view) = rt.view(section(array), second, RawHandle((*placed).datatype).typed())? {
            (*placed).datatype = view.raw() as usize;
        }
        Ok(())
    })
}

/// Frees a datatype that one of those has made.
#[unsafe(no_mangle)]
extern "C" fn ferry_fortran_release(datatype: RawHandle) {
    // It fails only if a callback freed a handle that was not its own.
    enter(|rt| drop(rt.type_free(&mut datatype.typed())));
}

unsafe fn section(array: *const Descriptor) -> Section {
    let dimensions = Descriptor::dimensions(array).iter().map(|it| (it.extent.max(0) as usize, it.stride));
    Section::new((*array).base, (*array).element, dimensions)
}
