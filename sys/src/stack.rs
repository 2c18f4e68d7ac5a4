//! Reading this thread's stack. Nothing here allocates, so a signal handler may use it.

use std::ffi::{CStr, c_char, c_int, c_void};

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, interrupted: *mut c_int) -> usize;
}

/// Shows `visit` an address in each calling instruction, innermost first, until it returns false. It is
/// also told whether a signal interrupted that instruction.
#[inline(always)]
pub fn walk(mut visit: &mut dyn FnMut(usize, bool) -> bool) {
    unsafe extern "C" fn step(context: *mut c_void, state: *mut c_void) -> c_int {
        const STOP: c_int = 4;
        let mut interrupted = 0;
        // SAFETY: the unwinder passes its own context, and the state that it was given.
        let (address, visit) = unsafe {
            (
                _Unwind_GetIPInfo(context, &mut interrupted),
                &mut *state.cast::<&mut dyn FnMut(usize, bool) -> bool>(),
            )
        };
        // A return address is that of the instruction after the call.
        if address != 0 && visit(address - usize::from(interrupted == 0), interrupted != 0) {
            0
        } else {
            STOP
        }
    }
    // SAFETY: `visit` outlives the call.
    unsafe { _Unwind_Backtrace(step, (&raw mut visit).cast()) };
}

/// Gives `take` the name of the file that has the code at `address`, which is empty for the program itself, and
/// the address as that file gives it. The code is to be on the stack.
pub fn locate<R>(address: usize, take: impl FnOnce(&[u8], usize) -> R) -> Option<R> {
    /// The start of `struct link_map`.
    #[repr(C)]
    struct LinkMap {
        bias: usize,
        name: *const c_char,
    }
    const RTLD_DL_LINKMAP: c_int = 2;
    let (mut info, mut map) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut());
    // SAFETY: on success `map` points to the object's record, which stays while its code is on the stack.
    unsafe {
        if libc::dladdr1(std::ptr::without_provenance(address), info.as_mut_ptr(), &mut map, RTLD_DL_LINKMAP)
            == 0
        {
            return None;
        }
        let map = &*map.cast::<LinkMap>();
        Some(take(CStr::from_ptr(map.name).to_bytes(), address.wrapping_sub(map.bias)))
    }
}
