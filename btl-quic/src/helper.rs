//! The thread that keeps connections going while the rank is outside MPI.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ferry_core::{Error, Host};
use ferry_sys::{EventFd, Ready};
use parking_lot::{Mutex, MutexGuard};
use rustix::event::PollFlags;

use crate::lanes::Lanes;
use crate::liveness::LivenessPort;

/// The helper thread takes over after one to two of these with no progress. Each costs a wake-up.
pub const WATCH: Duration = Duration::from_millis(10);

pub struct Helper {
    _thread: ferry_sys::Helper,
    shared: Arc<Shared>,
}

struct Shared {
    lanes: Mutex<Lanes>,
    /// Whether the rank has made progress since the helper thread last looked.
    called: AtomicBool,
    /// Readable once the helper thread must end.
    stop: Arc<EventFd>,
}

impl Helper {
    pub fn start(host: Host, lanes: Lanes, liveness: Option<LivenessPort>) -> Result<Self, Error> {
        let socket = lanes.wire().socket.as_fd().try_clone_to_owned()?;
        let shared =
            Arc::new(Shared { lanes: lanes.into(), called: true.into(), stop: EventFd::new()?.into() });
        let (theirs, fail) = (shared.clone(), move |why: &str| host.fail(why));
        let round = move || theirs.watch(host, &socket, liveness.as_ref());
        Ok(Self {
            _thread: ferry_sys::Helper::spawn("ferry-quic", shared.stop.clone(), fail, round)?,
            shared,
        })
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

impl Shared {
    fn watch(&self, host: Host, socket: &OwnedFd, liveness: Option<&LivenessPort>) {
        let is_away = !self.called.swap(false, Ordering::Relaxed);
        let timeout = if is_away { self.stand_in(host) } else { WATCH };
        let fds = [Some(self.stop.as_fd()), liveness.map(AsFd::as_fd), is_away.then(|| socket.as_fd())];
        let ready = Ready::wait(fds.into_iter().flatten().map(|fd| (fd, PollFlags::IN)), timeout);
        // A caller that cannot be accepted, for want of a descriptor, keeps the liveness port readable.
        if liveness.is_some_and(|liveness| ready.has(liveness) && liveness.answer().is_err()) {
            std::thread::sleep(WATCH);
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
