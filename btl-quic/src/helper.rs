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

use crate::beacon::Beacon;
use crate::lanes::Lanes;

/// The helper thread takes over after one to two of these with no progress. Each costs a wake-up.
const WATCH: Duration = Duration::from_millis(10);

pub struct Helper {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    lanes: Mutex<Lanes>,
    /// Whether the rank has made progress since the helper thread last looked.
    called: AtomicBool,
    /// Readable once the helper thread must end.
    stop: OwnedFd,
}

impl Helper {
    pub fn start(host: Host, lanes: Lanes, beacon: Option<Beacon>) -> Result<Self, Error> {
        let socket = lanes.wire().socket.as_fd().try_clone_to_owned()?;
        let shared = Arc::new(Shared {
            lanes: lanes.into(),
            called: true.into(),
            stop: eventfd(0, EventfdFlags::CLOEXEC)?,
        });
        let theirs = shared.clone();
        let thread = spawn_thread("ferry-quic", move || {
            let keep = || theirs.keep(host, &socket, beacon.as_ref());
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(keep)).is_err() {
                host.fail("its thread panicked");
            }
        })?;
        Ok(Self { shared, thread: Some(thread) })
    }

    /// The connections, for a call from the rank that receives nothing. However many of those it
    /// makes, the helper thread must still take in acknowledgements and handshakes.
    pub fn lanes(&self) -> MutexGuard<'_, Lanes> {
        self.shared.lanes.lock()
    }

    /// The connections, for a call that drives them.
    pub fn take_over(&self) -> MutexGuard<'_, Lanes> {
        self.shared.called.store(true, Ordering::Relaxed);
        self.lanes()
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        if rustix::io::write(&self.shared.stop, &1u64.to_ne_bytes()).is_ok() {
            self.thread.take().map(JoinHandle::join);
        }
    }
}

impl Shared {
    fn keep(&self, host: Host, socket: &OwnedFd, beacon: Option<&Beacon>) {
        let always = beacon.map(AsFd::as_fd).into_iter().chain([self.stop.as_fd()]);
        let mut fds: Vec<_> =
            always.chain([socket.as_fd()]).map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let stop = fds.len() - 2;
        while fds[stop].revents().is_empty() {
            let (watched, timeout) = if self.called.swap(false, Ordering::Relaxed) {
                (stop + 1, WATCH)
            } else {
                (stop + 2, self.stand_in(host))
            };
            // A signal only cuts the wait short.
            let _ = poll(&mut fds[..watched], timeout.try_into().ok().as_ref());
            // A caller that cannot be accepted, for want of a descriptor, keeps the beacon readable.
            if beacon.is_some_and(|beacon| !fds[0].revents().is_empty() && beacon.answer().is_err()) {
                std::thread::sleep(WATCH);
            }
        }
    }

    /// Does one round of the rank's work, and returns how long to wait for the next.
    fn stand_in(&self, host: Host) -> Duration {
        let mut lanes = self.lanes.lock();
        let moved = lanes.end_bursts() | lanes.drive();
        lanes.set_aside();
        // The rank may be asleep on the socket that was just drained.
        if moved && lanes.take_armed() {
            host.wake();
        }
        if moved { Duration::ZERO } else { lanes.idle_for().min(WATCH) }
    }
}
