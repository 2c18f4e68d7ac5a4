//! Noticing that a process has died, where no launcher would say so.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ferry_core::spawn_thread;
use rustix::net::{Shutdown, shutdown};

use crate::Channel;
use crate::socket::Socket;

/// What one side says of itself.
const RELEASED: u8 = 0;
const NEEDED: u8 = 1;
const IDLE: u8 = 2;

/// A channel that is kept open while two processes need each other. Dropping it releases it.
pub struct LivenessMonitor(Arc<Line>);

struct Line {
    socket: Socket,
    released: AtomicBool,
}

impl LivenessMonitor {
    /// Has a thread call `on_loss` if the channel ends before either side has released it.
    pub fn watch(channel: Channel, on_loss: impl FnOnce(io::Error) + Send + 'static) -> io::Result<Self> {
        let line = Arc::new(Line { socket: channel.socket, released: AtomicBool::new(false) });
        let watched = line.clone();
        spawn_thread("ferry-liveness", move || {
            let mut said = [NEEDED];
            while said != [RELEASED] {
                if let Err(error) = watched.socket.read(&mut said) {
                    if said == [NEEDED] && !watched.released.load(Ordering::Acquire) {
                        on_loss(error);
                    }
                    return;
                }
            }
        })?;
        Ok(Self(line))
    }

    /// Says whether the other side is to take this one's end for a loss. At first it is.
    pub fn set_needed(&self, needed: bool) {
        // This fails only if the other side has gone first.
        let _ = self.0.socket.write(&[if needed { NEEDED } else { IDLE }]);
    }

    /// Says that this side needs the other no more, nor is needed by it.
    pub fn release(&self) {
        if !self.0.released.swap(true, Ordering::AcqRel) {
            // Both fail only if the other side has gone first.
            let _ = self.0.socket.write(&[RELEASED]);
            let _ = shutdown(&self.0.socket.fd, Shutdown::Both);
        }
    }
}

impl AsFd for LivenessMonitor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.socket.fd.as_fd()
    }
}

impl Drop for LivenessMonitor {
    fn drop(&mut self) {
        self.release();
    }
}
