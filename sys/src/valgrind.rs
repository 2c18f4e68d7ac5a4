//! Telling valgrind what it cannot see for itself.

/// Says that these bytes have been written, as by another process or an adapter. Outside valgrind this is
/// a few instructions that do nothing.
#[inline]
pub fn mark_written(start: *const u8, len: usize) {
    /// Memcheck's `MAKE_MEM_DEFINED_IF_ADDRESSABLE`, which leaves a write past a block's end an error.
    const REQUEST: usize = 0x4d43_000b;
    let request = [REQUEST, start as usize, len, 0, 0, 0];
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
