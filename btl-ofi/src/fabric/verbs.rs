//! The few facts about RDMA adapters that libfabric needs but does not find out, from libibverbs.

use std::ffi::{c_char, c_int, c_void};

use libloading::Library;

use super::string;

const IBV_FORK_UNNEEDED: c_int = 2;

/// The opened library, which is never unloaded.
pub struct Verbs(&'static Library);

/// `struct ibv_device_attr`.
#[repr(C, align(8))]
struct Attributes {
    before: [u8; 132],
    max_cqe: c_int,
    after: [u8; 96],
}

type Handle = *mut c_void;

impl Verbs {
    /// This finds the copy that libfabric has loaded, if there is one.
    pub fn open() -> Option<Self> {
        // SAFETY: it is the system's library, which libfabric loads too.
        unsafe { Library::new("libibverbs.so.1") }.ok().map(|library| Self(Box::leak(Box::new(library))))
    }

    /// Whether `fork` gives the child its own copy of registered pages. If not, the parent can lose them to it.
    pub fn kernel_copies_on_fork(&self) -> bool {
        // SAFETY: that is the function's type in `verbs.h`. Releases before 35 lack it.
        unsafe {
            let status = self.0.get::<unsafe extern "C" fn() -> c_int>(b"ibv_is_fork_initialized");
            status.is_ok_and(|status| status() == IBV_FORK_UNNEEDED)
        }
    }

    /// How many entries a completion queue may have on the adapters that are named, or on all if none is.
    pub fn longest_queue(&self, names: &[String]) -> Option<usize> {
        // SAFETY: these are the functions' types in `verbs.h`, and the list is freed after its last use.
        unsafe {
            let list: unsafe extern "C" fn(*mut c_int) -> *mut Handle =
                *self.0.get(b"ibv_get_device_list").ok()?;
            let free: unsafe extern "C" fn(*mut Handle) = *self.0.get(b"ibv_free_device_list").ok()?;
            let name_of: unsafe extern "C" fn(Handle) -> *const c_char =
                *self.0.get(b"ibv_get_device_name").ok()?;
            let open: unsafe extern "C" fn(Handle) -> Handle = *self.0.get(b"ibv_open_device").ok()?;
            let close: unsafe extern "C" fn(Handle) -> c_int = *self.0.get(b"ibv_close_device").ok()?;
            let query: unsafe extern "C" fn(Handle, *mut Attributes) -> c_int =
                *self.0.get(b"ibv_query_device").ok()?;
            let mut count = 0;
            let devices = Some(list(&mut count)).filter(|devices| !devices.is_null())?;
            let limits = std::slice::from_raw_parts(devices, count as usize)
                .iter()
                .filter(|&&device| names.is_empty() || names.contains(&string(name_of(device))))
                .filter_map(|&device| {
                    let context = Some(open(device)).filter(|context| !context.is_null())?;
                    let mut attributes: Attributes = std::mem::zeroed();
                    let failed = query(context, &mut attributes) != 0;
                    close(context);
                    (!failed && attributes.max_cqe > 0).then_some(attributes.max_cqe as usize)
                });
            let least = limits.min();
            free(devices);
            least
        }
    }
}
