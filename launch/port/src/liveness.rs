//! Noticing that a connected job has died, which no launcher of this job's would.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ferry_core::spawn_thread;
use rustix::net::{Shutdown, shutdown};

use crate::Channel;
use crate::socket::Socket;

/// A channel that is kept open while two jobs are connected. Dropping it releases it.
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
            if let Err(error) = watched.socket.read(&mut [0])
                && !watched.released.load(Ordering::Acquire)
            {
                on_loss(error);
            }
        })?;
        Ok(Self(line))
    }

    /// Says that this side needs the other no more, nor is needed by it.
    pub fn release(&self) {
        if !self.0.released.swap(true, Ordering::AcqRel) {
            // Both fail only if the other side has gone first.
            let _ = self.0.socket.write(&[0]);
            let _ = shutdown(&self.0.socket.fd, Shutdown::Both);
        }
    }
}

impl Drop for LivenessMonitor {
    fn drop(&mut self) {
        self.release();
    }
}
