//! Waiting for descriptors, and ending another thread's wait.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};

/// The descriptors that ended a wait.
pub struct Ready(Vec<RawFd>);

impl Ready {
    /// Waits for one of `wanted`, or for `timeout`. After a signal none is ready.
    pub fn wait<'a>(wanted: impl Iterator<Item = (BorrowedFd<'a>, PollFlags)>, timeout: Duration) -> Self {
        let mut fds: Vec<_> = wanted.map(|(fd, flags)| PollFd::from_borrowed_fd(fd, flags)).collect();
        let _ = poll(&mut fds, timeout.try_into().ok().as_ref());
        Self(fds.iter().filter(|fd| !fd.revents().is_empty()).map(|fd| fd.as_fd().as_raw_fd()).collect())
    }

    /// Whether `fd` is one of them.
    pub fn has(&self, fd: impl AsFd) -> bool {
        self.0.contains(&fd.as_fd().as_raw_fd())
    }
}

/// A descriptor that is readable from [`notify`](Self::notify) until [`clear`](Self::clear).
pub struct EventFd(OwnedFd);

impl EventFd {
    /// One that is clear.
    pub fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    /// Ends the current or the next wait for it.
    pub fn notify(&self) {
        // It fails only when the counter is full, and then it is readable anyway.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    /// Forgets past notices, and says whether there were any.
    pub fn clear(&self) -> bool {
        rustix::io::read(&self.0, &mut [0; 8]).is_ok()
    }
}

impl AsFd for EventFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
