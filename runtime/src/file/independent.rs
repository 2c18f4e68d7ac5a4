//! One process's data moving between its buffer and the file, with no help from the others.
//!
//! Close runs are read together with their gaps, which is called sieving. Writing that way could undo
//! another process's write to a gap, so it needs the user's word that all writers take locks. Otherwise the
//! component is given many runs at once, and writes them as fast as it safely can.

use std::convert::Infallible;
use std::io::Result;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use ferry_core::Buffer;
use ferry_core::io::Lock;

use super::disk::SIEVE_BELOW;
use super::pattern::Pattern;
use super::tiling::Tiling;
use super::window::grow;
use super::{Direction, Disk};

/// Scattered data passes through a buffer of this size, which stays in a core's cache.
const CHUNK: usize = 1 << 20;
/// A cached file is sieved in windows of this size, which stay in the second-level cache beside the data that
/// is taken from them. On Zen 3, windows of 32 KiB and of 1 MiB both take a third longer.
const CACHED_WINDOW: usize = 128 << 10;
/// That gains nothing for runs that are this far apart, which the component can often read in place.
const FINE_BELOW: u64 = 4 << 10;
/// Runs closer than this on average are handed to the component together.
const TOGETHER_BELOW: u64 = 64 << 10;

/// An access whose arguments are checked. Its owner keeps the buffer valid.
pub(super) struct DiskIo {
    pub direction: Direction,
    pub tiling: Arc<Tiling>,
    /// The part of the view's stream. It is no longer than the buffer.
    pub range: Range<usize>,
    pub buffer: Buffer,
    pub atomic: bool,
}

// SAFETY: the buffer is the access's alone, and any thread may use a datatype's plan.
unsafe impl Send for DiskIo {}
// SAFETY: as for `Send`.
unsafe impl Sync for DiskIo {}

impl DiskIo {
    /// Returns how many bytes were moved, which is fewer than asked only at the end of the file.
    pub fn run(&self, disk: &Disk) -> Result<usize> {
        if self.range.is_empty() {
            return Ok(0);
        }
        let (lock, body): (_, fn(&Self, &Disk) -> _) = match self.direction {
            Direction::Read => (Lock::Shared, Self::read),
            Direction::Write => (Lock::Exclusive, Self::write),
        };
        if self.atomic || disk.sieving && self.direction == Direction::Write {
            disk.locked(self.tiling.span(&self.range), lock, || body(self, disk))
        } else {
            body(self, disk)
        }
    }

    /// The data for `part` of the range: where it lies, if it is contiguous, and else packed into `room`.
    pub fn outgoing<'a>(&'a self, part: &Range<usize>, room: &'a mut Vec<u8>) -> &'a [u8] {
        let (offset, len) = (self.offset_of(part), part.len());
        // SAFETY: the part is within the buffer, which is valid.
        unsafe {
            if self.buffer.layout.is_null() {
                return slice::from_raw_parts(self.buffer.base.add(offset), len);
            }
            room.resize(len, 0);
            self.buffer.pack(offset, room);
        }
        room
    }

    /// Takes the data for `part` of the range from a window of the file, in which it has `pattern`.
    pub fn gather(&self, pattern: &Pattern, window: &[u8], part: &Range<usize>, room: &mut Vec<u8>) {
        let Ok(_) = self.incoming::<Infallible>(part, room, |out| {
            pattern.gather(window, out);
            Ok(out.len())
        });
    }

    /// How `part` of an ascending range lies in the window of the file at `origin`.
    pub fn pattern(&self, part: &Range<usize>, origin: u64) -> Pattern {
        Pattern::new(self.tiling.stripes(part.clone(), origin))
    }

    /// Where `part` of the range starts in the buffer's stream.
    pub fn offset_of(&self, part: &Range<usize>) -> usize {
        assert!(part.start >= self.range.start && part.end - self.range.start <= self.buffer.len);
        part.start - self.range.start
    }

    fn write(&self, disk: &Disk) -> Result<usize> {
        if self.is_denser_than(TOGETHER_BELOW) {
            return self.write_together(disk);
        }
        let mut room = Vec::new();
        for part in self.chunks() {
            let mut bytes = self.outgoing(&part, &mut room);
            for (offset, len) in self.tiling.runs(part) {
                disk.write(offset, &bytes[..len])?;
                bytes = &bytes[len..];
            }
        }
        Ok(self.range.len())
    }

    fn read(&self, disk: &Disk) -> Result<usize> {
        if self.is_denser_than(SIEVE_BELOW) {
            return self.read_sieved(disk);
        }
        let (mut room, mut moved) = (Vec::new(), 0);
        for part in self.chunks() {
            moved += self.incoming(&part, &mut room, |out| self.read_runs(disk, part.clone(), out))?;
            if self.range.start + moved < part.end {
                break;
            }
        }
        Ok(moved)
    }

    fn read_runs(&self, disk: &Disk, part: Range<usize>, out: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        for (offset, len) in self.tiling.runs(part) {
            let read = disk.read(offset, &mut out[filled..][..len])?;
            filled += read;
            if read < len {
                break;
            }
        }
        Ok(filled)
    }

    fn read_sieved(&self, disk: &Disk) -> Result<usize> {
        let (mut window, mut room) = (Vec::new(), Vec::new());
        let is_fine = disk.is_cached && self.is_denser_than(FINE_BELOW);
        for (part, span) in self.windows(if is_fine { CACHED_WINDOW } else { CHUNK }) {
            let pattern = self.pattern(&part, span.start);
            let filled = self.incoming(&part, &mut room, |out| -> Result<_> {
                if disk.read_pattern(span.start, &pattern, out)? {
                    return Ok(out.len());
                }
                let window = grow(&mut window, (span.end - span.start) as usize);
                let read = disk.read(span.start, window)?;
                if read == window.len() {
                    pattern.gather(window, out);
                    return Ok(out.len());
                }
                let present = part.start..self.tiling.split(&part, span.start + read as u64);
                self.pattern(&present, span.start).gather(window, out);
                Ok(present.len())
            })?;
            if filled != part.len() {
                return Ok(part.start + filled - self.range.start);
            }
        }
        Ok(self.range.len())
    }

    fn write_together(&self, disk: &Disk) -> Result<usize> {
        let (mut window, mut room) = (Vec::new(), Vec::new());
        for (part, span) in self.windows(CHUNK) {
            let (pattern, bytes) = (self.pattern(&part, span.start), self.outgoing(&part, &mut room));
            disk.write_pattern(span.start, &pattern, bytes, &mut window)?;
        }
        Ok(self.range.len())
    }

    /// Whether there are several runs, in order and on average closer than `stride`.
    fn is_denser_than(&self, stride: u64) -> bool {
        let runs = self.tiling.run_count(&self.range);
        runs > 1 && self.tiling.ascends(&self.range) && {
            let span = self.tiling.span(&self.range);
            (span.end - span.start) / runs < stride
        }
    }

    /// Cuts an ascending range into parts that each lie within `len` bytes of the file, and says where.
    fn windows(&self, len: usize) -> impl Iterator<Item = (Range<usize>, Range<u64>)> {
        let mut left = self.range.clone();
        std::iter::from_fn(move || {
            let origin = self.tiling.locate(left.clone().next()?);
            let part = left.start..self.tiling.split(&left, origin + len as u64);
            left.start = part.end;
            Some((part.clone(), self.tiling.span(&part)))
        })
    }

    /// Lets `fill` provide the data for `part` of the range, and say how much of it there is.
    fn incoming<E>(
        &self,
        part: &Range<usize>,
        room: &mut Vec<u8>,
        fill: impl FnOnce(&mut [u8]) -> std::result::Result<usize, E>,
    ) -> std::result::Result<usize, E> {
        let (offset, len) = (self.offset_of(part), part.len());
        // SAFETY: as in `outgoing`, and a read's buffer is writable.
        unsafe {
            if self.buffer.layout.is_null() {
                return fill(slice::from_raw_parts_mut(self.buffer.base.add(offset), len));
            }
            room.resize(len, 0);
            fill(room).inspect(|&filled| self.buffer.unpack(offset, &room[..filled]))
        }
    }

    fn chunks(&self) -> impl Iterator<Item = Range<usize>> {
        let step = if self.buffer.layout.is_null() { self.range.len() } else { CHUNK };
        self.range.clone().step_by(step).map(move |start| start..start + step.min(self.range.end - start))
    }
}
