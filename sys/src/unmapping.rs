//! Hearing that addresses no longer lead to the pages that they did, through `userfaultfd`.
//!
//! Mappings are registered for write protection, which is never turned on, so no access ever faults. The kernel
//! then reports `munmap`, `mremap`, `madvise`, `brk` and mapping over them, however the call was made, and holds
//! the caller until the report is read. That caller may have the allocator's lock. So the thread that reads never
//! allocates, nor does anyone who holds the lock that it needs.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use linux_raw_sys::general::*;
use linux_raw_sys::ioctl::{UFFDIO_API, UFFDIO_REGISTER, UFFDIO_WRITEPROTECT};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::mm::{MapFlags, ProtFlags, UserfaultfdFlags, mmap_anonymous, userfaultfd};
use rustix::param::page_size;

use crate::{mappings, spawn_thread};

/// How many changes are remembered one by one.
const ROOM: usize = 64;
/// `UFFDIO_REGISTER_MODE_WP`.
const WRITE_PROTECT_MODE: u64 = 2;

/// Before Linux 5.12, a write after a fork could move the program to a copy of a page that an adapter had.
static HAS_FORKED: AtomicBool = AtomicBool::new(false);

/// Whether the process has forked since the last call.
pub fn has_forked() -> bool {
    extern "C" fn note() {
        HAS_FORKED.store(true, Release);
    }
    static HANDLER: Once = Once::new();
    // SAFETY: the C library forgets the handler if this code is unloaded.
    HANDLER.call_once(|| _ = unsafe { libc::pthread_atfork(None, Some(note), None) });
    HAS_FORKED.swap(false, Acquire)
}

/// It lasts as long as the process, as does its thread.
pub struct Watcher {
    descriptor: OwnedFd,
    /// A page of its own, on which to ask the kernel whether a change is under way.
    probe: uffdio_range,
    changes: Mutex<Changes>,
    is_reading: AtomicBool,
}

/// The ranges that have changed, and perhaps others.
#[derive(Clone)]
pub struct Changes {
    ranges: [Range<usize>; ROOM],
    count: usize,
}

impl Watcher {
    /// This needs Linux 5.11, and fails where a container's rules forbid the call.
    pub fn start() -> io::Result<&'static Self> {
        let flags = UserfaultfdFlags::CLOEXEC | UserfaultfdFlags::NONBLOCK;
        let (len, rights) = (page_size(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the descriptor is never used to change memory, and the mapping is a new one.
        let (descriptor, page) = unsafe {
            let descriptor = userfaultfd(flags | UserfaultfdFlags::from_bits_retain(UFFD_USER_MODE_ONLY))?;
            (descriptor, mmap_anonymous(std::ptr::null_mut(), len, rights, MapFlags::PRIVATE)?)
        };
        let probe = uffdio_range { start: page as u64, len: len as u64 };
        let watcher = Self { descriptor, probe, changes: Changes::NONE.into(), is_reading: false.into() };
        let features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP;
        watcher
            .control(UFFDIO_API, uffdio_api { api: UFFD_API.into(), features: features.into(), ioctls: 0 })?;
        let watcher: &Self = Box::leak(Box::new(watcher));
        spawn_thread("ferry-unmap", || watcher.read_reports())?;
        // A thread allocates while it starts.
        while !watcher.is_reading.load(Acquire) {
            std::thread::yield_now();
        }
        watcher.register(probe)?;
        watcher.check_settled().map(|()| watcher)
    }

    /// Watches `range` from now on, with the rest of its mappings, which it returns. That is not possible for a file's or for shared memory,
    /// whose pages others can take away.
    pub fn watch(&self, range: Range<usize>) -> Option<Range<usize>> {
        let all = mappings::all().ok()?;
        // Registering part of a mapping would split it, and `mremap` refuses a range that is split.
        let whole = mappings::cover(all, range.clone(), |mapping| mapping.is_anonymous);
        (whole.end >= range.end && self.watch_again(&whole)).then_some(whole)
    }

    /// Watches all of a range that [`watch`](Self::watch) has returned. Another thread may have unmapped a part just before
    /// that took effect, and what was mapped there since is not watched.
    pub fn watch_again(&self, whole: &Range<usize>) -> bool {
        self.register(uffdio_range { start: whole.start as u64, len: whole.len() as u64 }).is_ok()
    }

    /// What has changed since the last call. There is no answer while another thread is making a change that has
    /// yet to be reported, since a third may have mapped those addresses again already.
    pub fn changes(&self) -> Option<Changes> {
        self.check_settled().ok().map(|()| std::mem::replace(&mut *self.lock(), Changes::NONE))
    }

    fn check_settled(&self) -> io::Result<()> {
        self.control(UFFDIO_WRITEPROTECT, uffdio_writeprotect { range: self.probe, mode: 0 })
    }

    fn register(&self, range: uffdio_range) -> io::Result<()> {
        self.control(UFFDIO_REGISTER, uffdio_register { range, mode: WRITE_PROTECT_MODE, ioctls: 0 })
    }

    fn control<T>(&self, request: u32, mut argument: T) -> io::Result<()> {
        // SAFETY: each caller passes its request's struct, and no request changes what memory holds.
        let result = unsafe { libc::ioctl(self.descriptor.as_raw_fd(), request as _, &raw mut argument) };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    fn read_reports(&self) {
        self.is_reading.store(true, Release);
        loop {
            let _ = poll(&mut [PollFd::new(&self.descriptor, PollFlags::IN)], None);
            // Reading lets the caller go on, so the lock must be held from before until the change is noted.
            let (mut changes, mut bytes) = (self.lock(), [0; size_of::<uffd_msg>()]);
            match rustix::io::read(&self.descriptor, &mut bytes) {
                Ok(_) => changes.add(affected(bytes)),
                Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR) => {}
                // The program has closed the descriptor, which also makes `changes` fail.
                Err(_) => return,
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, Changes> {
        self.changes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn affected(report: [u8; size_of::<uffd_msg>()]) -> Range<usize> {
    // SAFETY: a report is plain integers.
    unsafe {
        let uffd_msg { event, arg, .. } = report.as_ptr().cast::<uffd_msg>().read_unaligned();
        match event.into() {
            UFFD_EVENT_REMAP => arg.remap.from as usize..(arg.remap.from + arg.remap.len) as usize,
            _ => arg.remove.start as usize..arg.remove.end as usize,
        }
    }
}

impl Changes {
    const NONE: Self = Self { ranges: [const { 0..0 }; ROOM], count: 0 };

    /// The ranges.
    pub fn ranges(&self) -> &[Range<usize>] {
        &self.ranges[..self.count]
    }

    fn add(&mut self, range: Range<usize>) {
        if self.count == ROOM {
            self.ranges[ROOM - 1] = 0..usize::MAX;
        } else if !self.ranges().contains(&range) {
            self.ranges[self.count] = range;
            self.count += 1;
        }
    }
}
