//! Writes bulk data without copying it, by lending its pages to the socket through a pipe.
//!
//! The kernel reads those pages until the peer has the data. That is safe only for offers, which
//! stand unchanged until then.

use std::io::{self, IoSlice};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};

use crate::costs::{Costs, Way};
use crate::protocol::Block;
use crate::socket::Socket;
use crate::sys;

/// The shortest slice to lend.
const MIN_LENT: usize = 128 << 10;

// No slice of a journal is that long.
const _: () = assert!(MIN_LENT > Block::CAPACITY);

/// A 4 MiB ping-pong on loopback was slower with half of this, and no faster with more. It is kept
/// small because all of a user's pipes on a host are charged against one limit.
const PIPE_SIZE: usize = 128 << 10;

/// The most pipes. A socket that is full keeps one, and when none is left the data is copied.
const MAX_PIPES: usize = 2;

/// The pipes that no link is using.
pub struct Splicer {
    spare: Vec<Pipe>,
    /// How many more may be made.
    allowance: usize,
    costs: Costs,
}

/// A pipe, with the start of what its link writes next.
pub struct Pipe {
    outlet: OwnedFd,
    inlet: OwnedFd,
    len: usize,
}

impl Splicer {
    pub fn new(enabled: bool) -> Self {
        Self { spare: Vec::new(), allowance: if enabled { MAX_PIPES } else { 0 }, costs: Costs::default() }
    }

    /// As [`Socket::write`]. `held` belongs to the socket, and keeps what it did not take.
    #[inline]
    pub fn write(
        &mut self,
        socket: &Socket,
        held: &mut Option<Pipe>,
        slices: &[IoSlice<'_>],
    ) -> io::Result<usize> {
        if held.is_some() {
            return self.unload(socket, held, slices);
        }
        let long = slices.iter().position(|slice| slice.len() >= MIN_LENT);
        let Some(long) = long.filter(|_| self.allowance + self.spare.len() > 0) else {
            return socket.write(slices);
        };
        let (way, start) = (self.costs.choose(), Instant::now());
        match way {
            Way::Lend if long > 0 => return socket.write_start(&slices[..long]),
            Way::Lend => *held = self.load(&slices[0]),
            Way::Copy => {}
        }
        let len = self.unload(socket, held, slices)?;
        self.costs.record(way, len, start.elapsed());
        Ok(len)
    }

    /// Writes what the pipe holds, or else copies.
    fn unload(
        &mut self,
        socket: &Socket,
        held: &mut Option<Pipe>,
        slices: &[IoSlice<'_>],
    ) -> io::Result<usize> {
        let Some(pipe) = held else { return socket.write(slices) };
        let len = pipe.unload(socket)?;
        self.spare.extend(held.take_if(|pipe| pipe.len == 0));
        Ok(len)
    }

    /// Closes the pipe of a lost link.
    pub fn discard(&mut self, held: Option<Pipe>) {
        self.allowance += usize::from(held.is_some());
    }

    /// Some memory cannot be lent, and some sandboxes forbid it. The caller then copies.
    fn load(&mut self, bytes: &[u8]) -> Option<Pipe> {
        if self.spare.is_empty() {
            self.allowance = self.allowance.checked_sub(1)?;
            self.spare.push(Pipe::new().ok()?);
        }
        let pipe = self.spare.last_mut()?;
        pipe.len = sys::lend(pipe.inlet.as_fd(), bytes).ok().filter(|&len| len > 0)?;
        self.spare.pop()
    }
}

impl Pipe {
    fn new() -> io::Result<Self> {
        let (outlet, inlet) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        fcntl_setpipe_size(&inlet, PIPE_SIZE)?;
        Ok(Self { outlet, inlet, len: 0 })
    }

    fn unload(&mut self, socket: &Socket) -> io::Result<usize> {
        // `splice` has no flag against SIGPIPE, and may raise it even after it has written something.
        let result = ferry_sys::with_signals_blocked(|| {
            let result = splice(&self.outlet, None, socket, None, self.len, SpliceFlags::NONBLOCK);
            if result != Ok(self.len) {
                sys::discard_sigpipe();
            }
            result
        });
        self.len -= result?;
        Ok(result?)
    }
}
