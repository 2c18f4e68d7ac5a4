//! The thread that keeps connections going while the rank is outside MPI.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use ferry_core::spawn_thread;
use ferry_core::{Error, Host};
use parking_lot::{Mutex, MutexGuard};
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};

use crate::lanes::Lanes;

/// The keeper takes over after one to two of these with no call. Each costs a wake-up.
const WATCH: Duration = Duration::from_millis(10);

pub struct Keeper {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    lanes: Mutex<Lanes>,
    /// Whether the rank has called since the keeper last looked.
    called: AtomicBool,
    /// Readable once the keeper must end.
    stop: OwnedFd,
}

impl Keeper {
    pub fn start(host: Host, lanes: Lanes) -> Result<Self, Error> {
        let socket = lanes.wire().socket.as_fd().try_clone_to_owned()?;
        let shared = Arc::new(Shared {
            lanes: lanes.into(),
            called: true.into(),
            stop: eventfd(0, EventfdFlags::CLOEXEC)?,
        });
        let theirs = shared.clone();
        let thread = spawn_thread("ferry-quic", move || {
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| theirs.keep(host, &socket))).is_err()
            {
                host.fail("its thread panicked");
            }
        })?;
        Ok(Self { shared, thread: Some(thread) })
    }

    /// The connections, for a call from the rank.
    pub fn take_over(&self) -> MutexGuard<'_, Lanes> {
        self.shared.called.store(true, Ordering::Relaxed);
        self.shared.lanes.lock()
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        if rustix::io::write(&self.shared.stop, &1u64.to_ne_bytes()).is_ok() {
            self.thread.take().map(JoinHandle::join);
        }
    }
}

impl Shared {
    fn keep(&self, host: Host, socket: &OwnedFd) {
        loop {
            let mut fds = [PollFd::new(&self.stop, PollFlags::IN), PollFd::new(socket, PollFlags::IN)];
            let (watched, timeout) = if self.called.swap(false, Ordering::Relaxed) {
                (1, WATCH)
            } else {
                (2, self.stand_in(host))
            };
            // A signal only cuts the wait short.
            let _ = poll(&mut fds[..watched], timeout.try_into().ok().as_ref());
            if !fds[0].revents().is_empty() {
                return;
            }
        }
    }

    /// Does one round of the rank's work, and returns how long to wait for the next.
    fn stand_in(&self, host: Host) -> Duration {
        let mut lanes = self.lanes.lock();
        let moved = lanes.end_bursts() | lanes.drive();
        // The rank may be asleep on the socket that was just drained.
        if moved && lanes.take_armed() {
            host.wake();
        }
        if moved { Duration::ZERO } else { lanes.idle_for().min(WATCH) }
    }
}
