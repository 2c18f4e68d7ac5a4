//! Array descriptors as buffers.

use ferry_runtime::{Datatypes, Section, enter};

use super::protocol::{Descriptor, Placed, Site};
use crate::args::RawHandle;

/// The size of a datatype, or 0 if there is none.
#[unsafe(no_mangle)]
extern "C" fn ferry_fortran_size(datatype: RawHandle) -> usize {
    enter(|rt| rt.types.get(datatype.typed()).map_or(0, |datatype| datatype.size()))
}

/// Replaces the count and datatype of a buffer with those that describe it where it lies.
#[unsafe(no_mangle)]
unsafe extern "C" fn ferry_fortran_place(site: &Site, array: *const Descriptor, placed: *mut Placed) -> i32 {
    site.call(&|rt| {
        let placed = &mut *placed;
        let place = if placed.is_room { Datatypes::room_in_section } else { Datatypes::data_in_section };
        let data =
            place(rt.types, &section(array, placed), placed.count, RawHandle(placed.datatype).typed())?;
        (placed.base, placed.count, placed.datatype) = (data.base as usize, data.count, data.datatype.word());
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
        (*placed).base = Datatypes::view_address(second).addr();
        if let Some(view) =
            rt.types.view(section(array, &*placed), second, RawHandle((*placed).datatype).typed())?
        {
            (*placed).datatype = view.word();
        }
        Ok(())
    })
}

/// Frees a datatype that one of those has made.
#[unsafe(no_mangle)]
extern "C" fn ferry_fortran_release(datatype: RawHandle) {
    // It fails only if a callback freed a handle that was not its own.
    enter(|rt| drop(rt.types.free(&mut datatype.typed())));
}

unsafe fn section(array: *const Descriptor, placed: &Placed) -> Section {
    let dimensions = Descriptor::dimensions(array).iter().map(|it| (it.extent.max(0) as usize, it.stride));
    let mut section = if placed.is_open {
        Section::new((*array).base, isize::MAX as usize, [])
    } else {
        Section::new((*array).base, (*array).element, dimensions)
    };
    section.misfit = Some(placed.misfit).filter(|&sizes| sizes != [0; 2]);
    section
}
