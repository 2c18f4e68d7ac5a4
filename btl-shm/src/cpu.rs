//! Cache lines.

use std::ops::Deref;

pub use ferry_sys::cache::LINE;

/// Keeps a value away from its neighbours' cache lines, which processors fetch in pairs.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Padded<T>(T);

impl<T> Deref for Padded<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}
