//! What an idle process waits on.

use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

/// The descriptors and the deadline that end one sleep. Components fill it in when they are armed.
#[repr(C)]
pub struct Sleep {
    fds: [libc::pollfd; Self::CAPACITY],
    count: u32,
    timeout_ns: u64,
}

impl Sleep {
    const CAPACITY: usize = 64;

    /// Wakes when `fd` is readable. A component with many descriptors passes one `epoll` descriptor.
    pub fn until_readable(&mut self, fd: impl AsFd) {
        let Some(slot) = self.fds.get_mut(self.count as usize) else {
            return self.at_most(Duration::from_millis(1));
        };
        *slot = libc::pollfd { fd: fd.as_fd().as_raw_fd(), events: libc::POLLIN, revents: 0 };
        self.count += 1;
    }

    /// Wakes after `timeout` at the latest.
    pub fn at_most(&mut self, timeout: Duration) {
        self.timeout_ns = self.timeout_ns.min(timeout.as_nanos().try_into().unwrap_or(u64::MAX));
    }

    /// Sleeps. It may end early, as when a signal arrives.
    #[doc(hidden)]
    pub fn wait(mut self) {
        let timeout = Duration::from_nanos(self.timeout_ns);
        let timeout = libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos() as _ };
        let count = Self::CAPACITY.min(self.count as usize);
        // SAFETY: `count` entries are filled in. A descriptor closed meanwhile only ends the sleep.
        unsafe { libc::ppoll(self.fds.as_mut_ptr(), count as _, &timeout, std::ptr::null()) };
    }
}

impl Default for Sleep {
    fn default() -> Self {
        let unused = libc::pollfd { fd: -1, events: 0, revents: 0 };
        Self { fds: [unused; Self::CAPACITY], count: 0, timeout_ns: u64::MAX }
    }
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Sleep = ferry_sleep { fds, count, timeout_ns }
    const FERRY_SLEEP_CAPACITY = Sleep::CAPACITY;
}
