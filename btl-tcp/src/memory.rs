//! The user's buffers, which the transport holds between calls.

#![allow(unsafe_code)]

use std::slice;

use ferry_core::btl::Region;

/// Memory that stays readable for as long as this exists.
pub struct Source(Region);

/// Memory that only the holder touches for as long as this exists.
pub struct Target(Region);

impl Source {
    /// # Safety
    /// `region` stays readable and unchanged until the result is dropped.
    pub unsafe fn new(region: Region) -> Self {
        Self(region)
    }

    pub fn len(&self) -> usize {
        self.0.len
    }

    pub fn fault(&self) -> Option<String> {
        self.0.why_unreadable()
    }

    pub fn bytes(&self, offset: usize, len: usize) -> &[u8] {
        assert!(offset <= self.0.len && len <= self.0.len - offset);
        // SAFETY: the range is inside the region, which `new` was promised is readable.
        unsafe { slice::from_raw_parts(self.0.start.add(offset), len) }
    }
}

impl Target {
    /// # Safety
    /// `region` stays writable, and nothing else uses it, until the result is dropped.
    pub unsafe fn new(region: Region) -> Self {
        Self(region)
    }

    pub fn len(&self) -> usize {
        self.0.len
    }

    pub fn fault(&self) -> Option<String> {
        self.0.why_unwritable()
    }

    pub fn bytes(&mut self, offset: usize, len: usize) -> &mut [u8] {
        assert!(offset <= self.0.len && len <= self.0.len - offset);
        // SAFETY: the range is inside the region, which `new` was promised is ours to write.
        unsafe { slice::from_raw_parts_mut(self.0.start.add(offset), len) }
    }
}
