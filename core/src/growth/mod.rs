//! The structs that the library allocates, which grow at the end. `ferry/plugin.h` has the rules.

use std::ffi::CStr;

use crate::host::HostTable;
use crate::{Host, Sleep, btl, coll, convertor, io, osc, pml};

const SIZES: &[(&CStr, usize)] = &[
    (c"ferry_access", size_of::<osc::Access>()),
    (c"ferry_btl", size_of::<btl::Table>()),
    (c"ferry_cache", size_of::<btl::CacheTable>()),
    (c"ferry_coll_call", size_of::<coll::Call>()),
    (c"ferry_coll_services", size_of::<coll::Services>()),
    (c"ferry_file", size_of::<io::RawFile>()),
    (c"ferry_file_options", size_of::<io::Options>()),
    (c"ferry_host", size_of::<HostTable>()),
    (c"ferry_members", size_of::<coll::RawMembers>()),
    (c"ferry_plan", size_of::<convertor::RawPlan>()),
    (c"ferry_sleep", size_of::<Sleep>()),
    (c"ferry_transports", size_of::<pml::TransportsTable>()),
    (c"ferry_type_map", size_of::<convertor::RawMap>()),
    (c"ferry_window", size_of::<osc::Window>()),
    (c"ferry_window_services", size_of::<osc::Services>()),
];

/// The size of the struct that has this name in C, or 0 if it is not one of them.
pub fn size_of_struct(name: &CStr) -> usize {
    SIZES.iter().find(|&&(known, _)| known == name).map_or(0, |&(_, size)| size)
}

/// Refuses a library whose structs are shorter than this crate's, so that no later call needs a check.
///
/// # Safety
/// `table` is what a library of any release gave to `open`.
pub(crate) unsafe fn checked_host(table: *const HostTable) -> Option<Host> {
    // SAFETY: every release has `size` and `refuse`, and the size shows whether the rest is there.
    unsafe {
        let is_whole = |&(name, size): &(&CStr, usize)| ((*table).size_of)(table, name.as_ptr()) >= size;
        if (*table).size as usize >= size_of::<HostTable>() && SIZES.iter().all(is_whole) {
            return Some(Host::new(&*table));
        }
        ((*table).refuse)(table, c"it was built for a later release of Ferry".as_ptr());
    }
    None
}

#[cfg(test)]
mod tests;
