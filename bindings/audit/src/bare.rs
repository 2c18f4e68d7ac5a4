//! What Rust's `core` expects of libc and of `std`, since the library links neither.

use syscalls::{Sysno, syscall};

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    crate::process::report(&[
        b"ferry: a fault in libferry_audit.so. mpirun --abi none runs a job without it\n",
    ]);
    loop {
        // SAFETY: it takes no pointer.
        let _ = unsafe { syscall!(Sysno::exit_group, 127) };
    }
}

/// `core` was compiled to unwind, and names this. Nothing here unwinds.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    (0..len).for_each(|at| *to.add(at) = *from.add(at));
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, len: usize) -> *mut u8 {
    (0..len).for_each(|at| *to.add(at) = byte as u8);
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(one: *const u8, other: *const u8, len: usize) -> i32 {
    (0..len).map(|at| i32::from(*one.add(at)) - i32::from(*other.add(at))).find(|&it| it != 0).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(one: *const u8, other: *const u8, len: usize) -> i32 {
    memcmp(one, other, len)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    (0..).take_while(|&at| *text.add(at) != 0).count()
}
