//! The calls on a descriptor that the standard library lacks.

use std::fs::File;
use std::io::{self, Result};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, IntoRawFd};
use std::path::Path;

use ferry_core::io::Lock;
use rustix::fs::{AtFlags, StatxFlags};
use rustix::io::{Errno, retry_on_intr};

/// The most pieces that one system call takes.
pub const BATCH: usize = libc::UIO_MAXIOV as usize;
/// A longer gap takes less time to leave out, by starting a new system call, than to read.
const LONGEST_GAP: usize = 16 << 10;

/// Fills `out`, unless the file ends first, and returns how much it filled.
pub fn read(file: &File, offset: u64, out: &mut [u8]) -> Result<usize> {
    let mut filled = 0;
    while filled < out.len() {
        match retry_on_intr(|| rustix::io::pread(file, &mut out[filled..], offset + filled as u64))? {
            0 => break,
            len => filled += len,
        }
    }
    Ok(filled)
}

/// Reads ascending `runs` straight into `out`, and their gaps into one scrap of memory. It says whether all were there.
pub fn gather(file: &File, runs: impl Iterator<Item = Range<u64>>, mut out: &mut [u8]) -> bool {
    let (mut runs, mut batch) = (runs.peekable(), Vec::new());
    let mut scrap = [MaybeUninit::<u8>::uninit(); LONGEST_GAP];
    let scrap = scrap.as_mut_ptr().cast();
    while let Some(&Range { start, .. }) = runs.peek() {
        let mut end = start;
        batch.clear();
        while batch.len() + 2 <= BATCH
            && let Some(run) = runs.next_if(|run| run.start - end <= LONGEST_GAP as u64)
        {
            let place =
                out.split_off_mut(..(run.end - run.start) as usize).expect("there is room for every run");
            batch.push(libc::iovec { iov_base: scrap, iov_len: (run.start - end) as usize });
            batch.push(libc::iovec { iov_base: place.as_mut_ptr().cast(), iov_len: place.len() });
            end = run.end;
        }
        // SAFETY: each entry is a part of `out` or of the scrap, which are writable.
        let read = unsafe { libc::preadv(file.as_raw_fd(), batch.as_ptr(), batch.len() as _, start as _) };
        if read as i64 != (end - start) as i64 {
            return false;
        }
    }
    true
}

/// Has a network file system fetch the attributes of `path`, or of `base` itself if that is empty.
pub fn revalidate(base: impl AsFd, path: &Path) {
    let flags = AtFlags::STATX_FORCE_SYNC | AtFlags::EMPTY_PATH;
    // A failure is for the call that follows to report.
    let _ = rustix::fs::statx(base, path, flags, StatxFlags::SIZE);
}

/// Waits for a lock, or gives it up. It belongs to the descriptor, so closing another does not drop it.
pub fn lock(file: &File, range: Range<u64>, lock: Lock) -> Result<()> {
    lock_command(file, libc::F_OFD_SETLKW, range, lock).map(drop)
}

/// Whether a lock on the range is seen to be held through another descriptor.
pub fn is_locked(file: &File, range: Range<u64>) -> Result<bool> {
    Ok(lock_command(file, libc::F_OFD_GETLK, range, Lock::Exclusive)?.l_type != libc::F_UNLCK as _)
}

/// A network file system may report a failed write only here, and dropping a file hides that.
pub fn close(file: File) -> Result<()> {
    // SAFETY: the descriptor is open, and nothing else owns it.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn lock_command(file: &File, command: libc::c_int, range: Range<u64>, lock: Lock) -> Result<libc::flock> {
    let kind = match lock {
        Lock::Released => libc::F_UNLCK,
        Lock::Shared => libc::F_RDLCK,
        Lock::Exclusive => libc::F_WRLCK,
    };
    let (l_start, l_len) = (range.start as _, (range.end - range.start) as _);
    let mut request =
        libc::flock { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start, l_len, l_pid: 0 };
    // SAFETY: both commands take a `flock`, which outlives the call.
    while unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut request) } != 0 {
        let error = io::Error::last_os_error();
        match Errno::from_io_error(&error) {
            Some(Errno::INTR) => {}
            Some(Errno::NOSYS | Errno::OPNOTSUPP) => return Err(Errno::NOLCK.into()),
            _ => return Err(error),
        }
    }
    Ok(request)
}
