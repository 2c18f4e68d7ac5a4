//! Writes long data without copying it, by lending its pages to the socket through a pipe.
//!
//! The kernel reads those pages until the peer has the data. That is safe only for offers and for the journal, which
//! stand unchanged until then.

use std::io::{self, IoSlice};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};

use crate::costs::{Costs, LEAST_TIMED, Way};
use crate::protocol::Block;
use crate::socket::Socket;
use crate::sys;

/// The shortest slice of an offer to lend.
const MIN_LENT: usize = 128 << 10;
/// The shortest slice to lend along with others. No record of the protocol's own is that long, and those do not stay in place.
const MIN_JOINED: usize = 256;
/// Frames are lent only while copying takes this many times as long, since their reader then has more to do.
///
/// That happens when the kernel frees a burst's pages on another core than the sender's. It keeps hundreds of megabytes
/// there before it uses any again, and a virtual machine's fresh pages made a copy ten times slower.
const FRAMES_HANDICAP: u64 = 2;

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
    for_offers: Costs,
    for_frames: Costs,
}

/// A pipe, with the start of what its link writes next.
pub struct Pipe {
    outlet: OwnedFd,
    inlet: OwnedFd,
    len: usize,
}

impl Splicer {
    pub fn new(enabled: bool) -> Self {
        let allowance = if enabled { MAX_PIPES } else { 0 };
        Self {
            spare: Vec::new(),
            allowance,
            for_offers: Costs::new(1),
            for_frames: Costs::new(FRAMES_HANDICAP),
        }
    }

    /// Whether a frame of `len` bytes had better go through the journal, so that it can be lent.
    #[inline]
    pub fn wants_frame(&self, len: usize) -> bool {
        len >= LEAST_TIMED && self.has_pipe() && self.for_frames.choose() == Way::Lend
    }

    /// As [`Socket::write`], for a frame that is not in the journal yet.
    #[inline]
    pub fn copy_frame(&mut self, socket: &Socket, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        if is_short(slices) {
            return socket.write(slices);
        }
        let start = Instant::now();
        socket.write(slices).inspect(|&len| self.for_frames.record(Way::Copy, len, start.elapsed()))
    }

    /// As [`Socket::write`]. `held` belongs to the socket, and keeps what it did not take. Only slices that are
    /// [lasting](crate::protocol::Session::is_lasting) are lent.
    #[inline]
    pub fn write(
        &mut self,
        socket: &Socket,
        held: &mut Option<Pipe>,
        slices: &[IoSlice<'_>],
        is_lasting: bool,
    ) -> io::Result<usize> {
        if held.is_some() {
            return self.unload(socket, held, slices);
        }
        if !is_lasting || !self.has_pipe() || is_short(slices) {
            return socket.write(slices);
        }
        let long = slices.iter().position(|slice| slice.len() >= MIN_LENT);
        let (way, start) = (self.costs(long.is_some()).choose(), Instant::now());
        if way == Way::Lend {
            let is_joined = |slice: &IoSlice<'_>| slice.len() >= MIN_JOINED;
            match long.or_else(|| slices.iter().position(is_joined)) {
                Some(first @ 1..) => return socket.write_start(&slices[..first]),
                _ => *held = self.load(&slices[..slices.iter().take_while(|slice| is_joined(slice)).count()]),
            }
        }
        let len = self.unload(socket, held, slices)?;
        self.costs(long.is_some()).record(way, len, start.elapsed());
        Ok(len)
    }

    fn has_pipe(&self) -> bool {
        self.allowance + self.spare.len() > 0
    }

    fn costs(&mut self, is_of_offer: bool) -> &mut Costs {
        if is_of_offer { &mut self.for_offers } else { &mut self.for_frames }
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
    fn load(&mut self, slices: &[IoSlice<'_>]) -> Option<Pipe> {
        if self.spare.is_empty() {
            self.allowance = self.allowance.checked_sub(1)?;
            self.spare.push(Pipe::new().ok()?);
        }
        let pipe = self.spare.last_mut()?;
        pipe.len = sys::lend(pipe.inlet.as_fd(), slices).ok().filter(|&len| len > 0)?;
        self.spare.pop()
    }
}

fn is_short(slices: &[IoSlice<'_>]) -> bool {
    slices.iter().map(|slice| slice.len()).sum::<usize>() < LEAST_TIMED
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
