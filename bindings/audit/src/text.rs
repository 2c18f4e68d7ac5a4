//! Strings, with no allocator.

use core::ffi::CStr;

use syscalls::{Sysno, syscall};

const AT_FDCWD: isize = -100;
const O_PATH: usize = 0o1000_0000;

/// Room for a C string.
pub struct Text<const ROOM: usize>([u8; ROOM]);

/// With room for `PATH_MAX`.
pub type Path = Text<4096>;

impl<const ROOM: usize> Text<ROOM> {
    pub const fn new() -> Self {
        Self([0; ROOM])
    }

    /// Joins `parts`, if they fit.
    pub fn set(&mut self, parts: &[&[u8]]) -> Option<&CStr> {
        let mut places = self.0.iter_mut();
        for &byte in parts.iter().copied().flatten().chain(&[0]) {
            *places.next()? = byte;
        }
        CStr::from_bytes_until_nul(&self.0).ok()
    }

    /// Takes what a symbolic link holds.
    pub fn set_to_target(&mut self, link: &CStr) -> Option<&CStr> {
        // SAFETY: the kernel writes no more than the room that it is told of.
        let len = unsafe { syscall!(Sysno::readlinkat, AT_FDCWD, link.as_ptr(), self.0.as_mut_ptr(), ROOM) }
            .ok()?;
        *self.0.get_mut(len)? = 0;
        CStr::from_bytes_until_nul(&self.0).ok()
    }

    /// Takes the path of a file, with every link followed.
    pub fn set_to_real_path(&mut self, path: &CStr) -> Option<&[u8]> {
        // SAFETY: the path is a C string.
        let file = unsafe { syscall!(Sysno::openat, AT_FDCWD, path.as_ptr(), O_PATH) }.ok()?;
        let mut link = Text::<40>::new();
        let target =
            link.set(&[b"/proc/self/fd/", decimal(file, &mut [0; 20])]).and_then(|it| self.set_to_target(it));
        // SAFETY: nothing else knows the descriptor.
        unsafe { syscall!(Sysno::close, file) }.ok()?;
        Some(target?.to_bytes())
    }
}

/// What follows the last slash.
pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

pub fn contains(text: &[u8], part: &[u8]) -> bool {
    text.windows(part.len().max(1)).any(|window| window.first() == part.first() && window == part)
}

pub fn decimal(mut number: usize, room: &mut [u8; 20]) -> &[u8] {
    let len = number.checked_ilog10().unwrap_or(0) as usize + 1;
    for digit in room.iter_mut().take(len).rev() {
        (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
    }
    room.get(..len).unwrap_or_default()
}
