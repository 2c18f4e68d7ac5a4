//! An open file that behaves as a local one does, whatever its host caches.

use std::fs::{self, Metadata};
use std::io::{ErrorKind, Result};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use ferry_core::io::{File, Lock, Locks, Options, Pieces, write_each};
use parking_lot::Mutex;
use rustix::fs::{Advice, FallocateFlags, OFlags, SeekFrom};
use rustix::io::{Errno, retry_on_intr};

use crate::mapped::Mapping;
use crate::mount::{Cache, Mount};
use crate::{descriptor, fork};

/// Where a file system cannot reserve space, it is written in pieces of this size.
const FILL: u64 = 4 << 20;

/// Making a mapping and taking it down takes about as long as this many calls of `pwrite`.
const FEWEST_MAPPED: u64 = 8;
/// A mapping may give the gaps storage too, so they must be no longer than this or than the pieces.
const LONGEST_MAPPED_GAP: u64 = 8 << 10;

/// The kernel takes 30 ns for each piece and each gap, so shorter pieces are faster to read whole and copy again.
const SHORTEST_GATHERED: u64 = 1800;

/// The bytes, far past any data, of which a descriptor locks one to keep its other locks from being lost.
const ANCHORS: Range<u64> = 3 << 61..i64::MAX as u64;

pub struct PosixFile {
    file: fs::File,
    /// A mapping needs the right to read, so a file that lacks it is opened again, if that is allowed.
    reopened: OnceLock<Option<fs::File>>,
    /// The last one that was used. A thread takes it out while it writes.
    mapping: Mutex<Option<Mapping>>,
    /// Absolute, since the program may change its folder before the file is to be removed.
    path: PathBuf,
    mount: Mount,
    readable: bool,
    /// Whether the cache may be used. One that is not coherent serves only a file that is open for
    /// reading, and only until the program could expect to see another's write.
    cached: AtomicBool,
    /// The most that an unknown cache is taken to read or write back in one piece.
    block: u64,
    /// With an unknown cache: whether the library holds a lock, which then covers all its accesses.
    locked: Mutex<bool>,
    /// Whether one of the [`ANCHORS`] is locked, as it then is until the file is closed.
    anchored: Mutex<bool>,
}

impl PosixFile {
    pub fn new(
        file: fs::File,
        metadata: &Metadata,
        mount: Mount,
        options: Options,
        path: PathBuf,
    ) -> Result<Self> {
        let block = metadata.blksize().max(rustix::param::page_size() as u64);
        let (readable, cached, locked) = (options.read, true.into(), false.into());
        let file = Self {
            file,
            reopened: OnceLock::new(),
            mapping: None.into(),
            path,
            mount,
            readable,
            cached,
            block,
            locked,
            anchored: false.into(),
        };
        if options.write {
            file.refresh()?;
        } else if mount.cache != Cache::Coherent {
            // The client's own test for a change goes by timestamps, which can be too coarse.
            file.forget()?;
        }
        Ok(file)
    }

    /// Drops what the host remembers of the file's size and data.
    fn forget(&self) -> Result<()> {
        self.size()?;
        Ok(rustix::fs::fadvise(&self.file, 0, None, Advice::DontNeed)?)
    }

    /// Sends a buffer's writes to the server, or drops what it has read ahead.
    fn empty_buffer(&self) -> Result<()> {
        if self.mount.cache == Cache::Buffer { descriptor::close(self.file.try_clone()?) } else { Ok(()) }
    }

    fn read_direct(&self, offset: u64, out: &mut [u8]) -> Result<usize> {
        self.empty_buffer()?;
        let read = |offset, out: &mut [u8]| fork::postponed(|| descriptor::read(&self.file, offset, out));
        let filled = read(offset, out)?;
        // FUSE stops at the size that it remembers.
        let end = offset + filled as u64;
        if filled < out.len() && self.size()? > end {
            return Ok(filled + read(end, &mut out[filled..])?);
        }
        Ok(filled)
    }

    /// Runs an `access` to `len` bytes through an empty cache, while nobody changes the blocks around them.
    fn alone<T>(&self, offset: u64, len: usize, lock: Lock, access: impl FnOnce() -> Result<T>) -> Result<T> {
        let (locked, blocks) = (self.locked.lock(), self.blocks(offset, len as u64));
        let access = || self.forget().and_then(|()| access());
        if *locked {
            return access();
        }
        self.set_lock(blocks.clone(), lock)?;
        let (result, released) = (access(), self.set_lock(blocks, Lock::Released));
        result.and_then(|value| released.map(|()| value))
    }

    fn set_lock(&self, range: Range<u64>, lock: Lock) -> Result<()> {
        if self.mount.loses_locks
            && let mut anchored = self.anchored.lock()
            && !*anchored
        {
            // Only a reader may share a lock, so each descriptor draws a byte of its own.
            let byte =
                ANCHORS.start + u64::from_ne_bytes(ferry_sys::random()?) % (ANCHORS.end - ANCHORS.start);
            let kind = if self.readable { Lock::Shared } else { Lock::Exclusive };
            descriptor::lock(&self.file, byte..byte + 1, kind)?;
            *anchored = true;
        }
        descriptor::lock(&self.file, range, lock)
    }

    fn blocks(&self, offset: u64, len: u64) -> Range<u64> {
        offset / self.block * self.block
            ..(offset + len.max(1)).next_multiple_of(self.block).min(i64::MAX as u64)
    }

    /// Writes the pieces through a mapping if that is faster and works, and says whether it has.
    fn write_mapped(&self, origin: u64, pieces: &[Pieces], bytes: &[u8]) -> Result<bool> {
        let places = || pieces.iter().flat_map(|pieces| pieces.places(origin));
        let (Some(first), Some(last)) = (places().next(), places().next_back()) else { return Ok(true) };
        let count = Pieces::total(pieces);
        let (stride, len) = ((last.end - first.start) / count, bytes.len() as u64 / count);
        if count < FEWEST_MAPPED
            || stride >= self.mount.map_below
            || stride - len > len.max(LONGEST_MAPPED_GAP)
        {
            return Ok(false);
        }
        let reopen = || {
            fs::File::options()
                .read(true)
                .write(true)
                .open(format!("/proc/self/fd/{}", self.file.as_raw_fd()))
                .ok()
        };
        let Some(file) =
            (if self.readable { Some(&self.file) } else { self.reopened.get_or_init(reopen).as_ref() })
        else {
            return Ok(false);
        };
        // An ordinary write of the last piece makes the file long enough, and cannot shorten it as `ftruncate`
        // could. It also waits for any other write that is extending the file, and so clearing the old last page.
        let (rest, tail) = bytes.split_at(bytes.len() - (last.end - last.start) as usize);
        self.write(last.start, tail)?;
        let (span, kept) = (first.start..last.start, self.mapping.lock().take());
        let Some(mapping) = kept.filter(|kept| kept.holds(&span)).or_else(|| Mapping::new(file, span).ok())
        else {
            return Ok(false);
        };
        // Ranks whose pieces alternate would keep taking the same cache lines from one another, which makes a piece
        // of 8 bytes take 50 ns and not 31. So each starts as far along as its pieces lie within their period.
        let period = ((last.start - first.start) / (count - 1)).max(1);
        let skipped = (first.start % period * (count - 1) / period) as usize;
        let (early, late) =
            rest.split_at(places().take(skipped).map(|run| (run.end - run.start) as usize).sum());
        let has_arrived = mapping.scatter(places().take(count as usize - 1).skip(skipped), late)
            && mapping.scatter(places().take(skipped), early);
        *self.mapping.lock() = Some(mapping);
        Ok(has_arrived)
    }

    /// Reserves space by writing it. Holes in a file that cannot be read are left as they are.
    fn fill(&self, size: u64) -> Result<()> {
        let mut room = Vec::new();
        for offset in (if self.readable { 0 } else { self.size()? }..size).step_by(FILL as usize) {
            room.clear();
            room.resize(FILL.min(size - offset) as usize, 0);
            if self.readable {
                self.read(offset, &mut room)?;
            }
            self.write(offset, &room)?;
        }
        Ok(())
    }
}

impl File for PosixFile {
    fn read(&self, offset: u64, out: &mut [u8]) -> Result<usize> {
        match self.mount.cache {
            _ if self.cached.load(Ordering::Acquire) => descriptor::read(&self.file, offset, out),
            Cache::Unknown => {
                self.alone(offset, out.len(), Lock::Shared, || descriptor::read(&self.file, offset, out))
            }
            _ => self.read_direct(offset, out),
        }
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let write = || self.file.write_all_at(bytes, offset);
        match self.mount.cache {
            Cache::Unknown => {
                self.alone(offset, bytes.len(), Lock::Exclusive, || write().and_then(|()| self.sync()))
            }
            _ => write().and_then(|()| self.empty_buffer()),
        }
    }

    fn size(&self) -> Result<u64> {
        if self.mount.cache != Cache::Coherent {
            descriptor::revalidate(&self.file, Path::new(""));
        }
        // Unlike `fstat`, this also measures a block device.
        Ok(rustix::fs::seek(&self.file, SeekFrom::End(0))?)
    }

    fn resize(&self, size: u64) -> Result<()> {
        // An NFS client does nothing if it remembers the file to have this size.
        descriptor::revalidate(&self.file, Path::new(""));
        self.file.set_len(size)
    }

    fn allocate(&self, size: u64) -> Result<()> {
        match retry_on_intr(|| rustix::fs::fallocate(&self.file, FallocateFlags::empty(), 0, size)) {
            Err(Errno::OPNOTSUPP) => self.fill(size),
            result => Ok(result?),
        }
    }

    fn sync(&self) -> Result<()> {
        // Saving a mapped page takes a flush of its address from every core.
        self.mapping.lock().take();
        match self.file.sync_data() {
            // A device such as /dev/null has nothing to synchronise.
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(()),
            result => result,
        }
    }

    fn lock(&self, offset: u64, len: u64, lock: Lock) -> Result<()> {
        self.refresh()?;
        if self.mount.cache != Cache::Unknown {
            return self.set_lock(offset..offset + len, lock);
        }
        let mut locked = self.locked.lock();
        let result = self.set_lock(self.blocks(offset, len), lock);
        *locked = result.is_ok() && lock != Lock::Released;
        result
    }

    fn close(self, removed: bool) -> Result<()> {
        let closed = descriptor::close(self.file);
        closed.and(if removed { fs::remove_file(self.path) } else { Ok(()) })
    }

    fn refresh(&self) -> Result<()> {
        match self.mount.cache {
            _ if !self.cached.load(Ordering::Acquire) => return Ok(()),
            Cache::Coherent => return Ok(()),
            // Reading ahead would fill the cache with blocks that are not locked.
            Cache::Unknown => rustix::fs::fadvise(&self.file, 0, None, Advice::Random)?,
            // Given to `open`, the flag would reach the server's own disk, which wants alignment.
            Cache::Pages | Cache::Buffer => rustix::fs::fcntl_setfl(&self.file, OFlags::DIRECT)?,
        }
        self.cached.store(false, Ordering::Release);
        Ok(())
    }

    fn locks(&self) -> Locks {
        self.mount.locks
    }

    fn is_locked(&self, offset: u64, len: u64) -> Result<bool> {
        descriptor::is_locked(&self.file, offset..offset + len)
    }

    fn write_pieces(&self, origin: u64, pieces: &[Pieces], bytes: &[u8]) -> Result<()> {
        // A fault does not say why. Ordinary writes either name the cause, or succeed after all.
        if self.write_mapped(origin, pieces, bytes)? {
            Ok(())
        } else {
            write_each(self, origin, pieces, bytes)
        }
    }

    fn read_pieces(&self, origin: u64, pieces: &[Pieces], out: &mut [u8]) -> bool {
        let places = pieces.iter().flat_map(|pieces| pieces.places(origin));
        self.mount.is_local
            && out.len() as u64 >= Pieces::total(pieces) * SHORTEST_GATHERED
            && descriptor::gather(&self.file, places, out)
    }

    fn is_cached(&self) -> bool {
        self.mount.is_local
    }
}
