//! An aggregator's memory, and its passage to and from the file.

use std::io;
use std::ops::Range;

use ferry_core::io::Lock;

use super::Disk;
use super::independent::SIEVE_BELOW;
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
        let write_runs =
            || coverage.runs().try_for_each(|run| disk.write(origin + run.start as u64, &window[run]));
        if !disk.sieving {
            return write_runs();
        }
        let span = origin + used.start as u64..origin + used.end as u64;
        disk.locked(span.clone(), Lock::Exclusive, || {
            if coverage.runs().nth(1 + used.len() / SIEVE_BELOW as usize).is_none() {
                return write_runs();
            }
            disk.patch(span, stream, |old| {
                for run in coverage.runs() {
                    old[run.start - used.start..][..run.len()].copy_from_slice(&window[run]);
                }
            })
        })
    }
}

/// The first `len` bytes of `buffer`, which grows to have them.
pub(super) fn grow(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    buffer.resize(buffer.len().max(len), 0);
    &mut buffer[..len]
}
