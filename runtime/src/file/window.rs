//! An aggregator's memory, and its passage to and from the file.

use std::io;
use std::ops::Range;

use ferry_core::io::Lock;

use super::Disk;
use super::pattern::Coverage;

#[derive(Default)]
pub(super) struct Buffers {
    /// A copy of the part of the file that starts at some origin.
    pub window: Vec<u8>,
    /// Ranks' data on its way into or out of the window.
    pub stream: Vec<u8>,
    /// Which of the window's bytes are to be written.
    pub coverage: Coverage,
}

impl Buffers {
    /// Fills the `used` part of the window, which the file is known to hold.
    pub fn read(&mut self, disk: &Disk, origin: u64, used: Range<usize>) -> io::Result<()> {
        if disk.read(origin + used.start as u64, &mut self.window[used.clone()])? < used.len() {
            return Err(io::Error::other("the file was cut short during the call"));
        }
        Ok(())
    }

    /// Writes the covered bytes, which all lie in the `used` part of the window.
    pub fn write(&mut self, disk: &Disk, origin: u64, used: Range<usize>) -> io::Result<()> {
        let Self { window, stream, coverage } = self;
        let pattern = coverage.pattern();
        let bytes = if pattern.len() == used.len() {
            &window[used]
        } else {
            let bytes = grow(stream, pattern.len());
            pattern.gather(window, bytes);
            bytes
        };
        let write = || disk.write_pattern(origin, &pattern, bytes, &mut Vec::new());
        match pattern.span().filter(|_| disk.sieving) {
            Some(span) => {
                disk.locked(origin + span.start as u64..origin + span.end as u64, Lock::Exclusive, write)
            }
            None => write(),
        }
    }
}

/// The first `len` bytes of `buffer`, which grows to have them.
pub(super) fn grow(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    buffer.resize(buffer.len().max(len), 0);
    &mut buffer[..len]
}
