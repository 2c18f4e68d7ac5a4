//! Telling valgrind what it cannot see for itself. Outside valgrind, each call is a few instructions that do nothing.

/// Says that these bytes have been written, as by another process or an adapter.
#[inline]
pub fn mark_written(start: *const u8, len: usize) {
    /// Memcheck's `MAKE_MEM_DEFINED_IF_ADDRESSABLE`, which leaves a write past a block's end an error.
    const REQUEST: usize = 0x4d43_000b;
    send([REQUEST, start as usize, len, 0, 0, 0]);
}

/// Runs code that valgrind misjudges, and has it report nothing of this thread meanwhile.
#[inline]
pub fn unreported<T>(code: impl FnOnce() -> T) -> T {
    /// `CHANGE_ERR_DISABLEMENT`, which adds its argument to a count of the thread's.
    const REQUEST: usize = 0x1801;
    send([REQUEST, 1, 0, 0, 0, 0]);
    let result = code();
    send([REQUEST, -1_isize as usize, 0, 0, 0, 0]);
    result
}

#[inline]
fn send(request: [usize; 6]) {
    // SAFETY: the rotations add up to none, and the last instruction changes nothing. Valgrind takes them for a
    // request, which it only reads.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") request.as_ptr(), inout("rdx") 0_usize => _, options(nostack),
        );
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!(
            "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61", "orr x10, x10, x10",
            in("x4") request.as_ptr(), inout("x3") 0_usize => _, options(nostack),
        );
    }
    let _ = request;
}
