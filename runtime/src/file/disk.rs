//! One process's open file, which any thread may use, and the classes of its errors.

use std::ffi::CStr;
use std::io;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use ferry_core::io::{File as _, Lock, Locks, Pieces};
use ferry_mca::io::OpenFile;
use parking_lot::{Mutex, RwLock};
use rustix::io::Errno;

use super::File;
use super::pattern::Pattern;
use super::window::grow;
use crate::error::{Error, ErrorClass, Result};

pub(super) const LOCKS_REMEDY: &str =
    "Mount NFS without nolock or local_lock, and Lustre with flock; give BeeGFS tuneUseGlobalFileLocks";

/// Runs closer than this on average are sieved. Copying that much out of the page cache takes about as long
/// as one more system call: 0.85 microseconds on Zen 3 under KVM.
pub(super) const SIEVE_BELOW: u64 = 16 << 10;

pub(super) struct Disk {
    /// Whether every write is made under a lock, so that rewriting gaps undoes none.
    pub sieving: bool,
    /// Once the file is open, the worst among its ranks.
    pub locks: Locks,
    /// See [`is_cached`](ferry_core::io::File::is_cached).
    pub is_cached: bool,
    /// `None` once it is closed.
    file: RwLock<Option<OpenFile>>,
    /// Whether this process has changed the file since it was last saved.
    dirty: AtomicBool,
    /// Why saving failed. The kernel tells of lost data once, and would let a second attempt succeed.
    lost: OnceLock<Errno>,
    /// A lock on the file keeps out other processes, and this keeps out other threads.
    locking: Mutex<()>,
}

impl Disk {
    pub fn new(file: OpenFile) -> Self {
        Self {
            sieving: false,
            locks: file.locks(),
            is_cached: file.is_cached(),
            file: Some(file).into(),
            dirty: false.into(),
            lost: OnceLock::new(),
            locking: Mutex::new(()),
        }
    }

    pub fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<usize> {
        self.with(|file| file.read(offset, out))
    }

    /// See [`read_pieces`](ferry_core::io::File::read_pieces).
    pub fn read_pattern(&self, origin: u64, pattern: &Pattern, out: &mut [u8]) -> io::Result<bool> {
        self.with(|file| Ok(file.read_pieces(origin, pattern.pieces(), out)))
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.change(|file| file.write(offset, bytes))
    }

    /// Writes `bytes` to their places in the window at `origin`. If the file is sieved, the caller has locked
    /// those, and the gaps between close ones pass through `room`.
    pub fn write_pattern(
        &self,
        origin: u64,
        pattern: &Pattern,
        bytes: &[u8],
        room: &mut Vec<u8>,
    ) -> io::Result<()> {
        let Some(span) = pattern.span() else { return Ok(()) };
        let runs = Pieces::total(pattern.pieces());
        if !self.sieving || runs == 1 || span.len() as u64 / runs >= SIEVE_BELOW {
            return self.change(|file| file.write_pieces(origin, pattern.pieces(), bytes));
        }
        let (window, start) = (grow(room, span.end), origin + span.start as u64);
        let read = self.read(start, &mut window[span.start..])?;
        window[span.start + read..].fill(0);
        pattern.scatter(bytes, window);
        self.write(start, &window[span])
    }

    pub fn size(&self) -> io::Result<u64> {
        self.with(OpenFile::size)
    }

    pub fn resize(&self, size: u64) -> io::Result<()> {
        self.change(|file| file.resize(size))
    }

    pub fn allocate(&self, size: u64) -> io::Result<()> {
        if size == 0 { Ok(()) } else { self.change(|file| file.allocate(size)) }
    }

    pub fn sync(&self) -> io::Result<()> {
        if self.dirty.swap(false, Ordering::AcqRel)
            && let Err(error) = self.with(OpenFile::sync)
        {
            self.lost.get_or_init(|| Errno::from_io_error(&error).unwrap_or(Errno::IO));
        }
        self.lost.get().map_or(Ok(()), |&errno| Err(errno.into()))
    }

    pub fn refresh(&self) -> io::Result<()> {
        self.with(OpenFile::refresh)
    }

    pub fn close(&self, removed: bool) -> io::Result<()> {
        self.file.write().take().ok_or(Errno::BADF)?.close(removed)
    }

    /// Runs `body`, which waits for no other process, under a lock on a range that is not empty.
    pub fn locked<T>(
        &self,
        range: Range<u64>,
        lock: Lock,
        body: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let _alone = self.locking.lock();
        self.lock(range.clone(), lock)?;
        let (result, released) = (body(), self.lock(range, Lock::Released));
        result.and_then(|value| released.map(|()| value))
    }

    pub fn lock(&self, range: Range<u64>, lock: Lock) -> io::Result<()> {
        self.with(|file| file.lock(range.start, range.end - range.start, lock))
    }

    pub fn is_locked(&self, range: Range<u64>) -> io::Result<bool> {
        self.with(|file| file.is_locked(range.start, range.end - range.start))
    }

    fn change(&self, change: impl FnOnce(&OpenFile) -> io::Result<()>) -> io::Result<()> {
        let result = self.with(change);
        self.dirty.store(true, Ordering::Release);
        result
    }

    fn with<T>(&self, call: impl FnOnce(&OpenFile) -> io::Result<T>) -> io::Result<T> {
        call(self.file.read().as_ref().ok_or(Errno::BADF)?)
    }
}

impl File {
    /// Runs `call`, which may block, while other threads may be in MPI.
    pub(super) fn on_disk<T>(
        &self,
        verb: &str,
        call: impl FnOnce(&Disk) -> io::Result<T> + Send,
    ) -> Result<T> {
        let disk = &*self.disk;
        self.result(verb, self.comm.engine.unlocked(|| call(disk)))
    }

    pub(super) fn result<T>(&self, verb: &str, result: io::Result<T>) -> Result<T> {
        result.map_err(|error| failure(verb, &self.name, &error))
    }
}

/// The standard's error for what the system reported.
pub(super) fn failure(verb: &str, name: &CStr, error: &io::Error) -> Error {
    let class = match Errno::from_io_error(error) {
        Some(Errno::NOENT) => ErrorClass::NoSuchFile,
        Some(Errno::EXIST) => ErrorClass::FileExists,
        Some(Errno::ACCESS | Errno::PERM) => ErrorClass::Access,
        Some(Errno::ROFS) => ErrorClass::ReadOnly,
        Some(Errno::NOSPC) => ErrorClass::NoSpace,
        Some(Errno::DQUOT) => ErrorClass::Quota,
        Some(Errno::NAMETOOLONG | Errno::NOTDIR | Errno::ISDIR | Errno::LOOP) => ErrorClass::BadFile,
        Some(Errno::BUSY | Errno::TXTBSY) => ErrorClass::FileInUse,
        Some(Errno::NOMEM) => ErrorClass::NoMem,
        Some(Errno::NOLCK) => {
            let cause =
                format_args!("cannot {verb} {name:?}: its file system gives no locks. {LOCKS_REMEDY}");
            return Error::new(ErrorClass::Io, cause);
        }
        _ => ErrorClass::Io,
    };
    Error::new(class, format_args!("cannot {verb} {name:?}: {error}"))
}
