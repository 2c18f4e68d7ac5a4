//! Carries what a rank writes to the head.

use std::io;
use std::os::fd::OwnedFd;

use rustix::buffer::spare_capacity;
use tokio::net::unix::pipe::Receiver;

use super::Supervisor;
use crate::message::{Report, Stream};

const CHUNK: usize = 64 << 10;

/// Enough to empty the largest pipe that an unprivileged process can ask for.
const FINAL_CHUNKS: usize = 256;

/// One of a rank's two output streams.
pub struct Output<'a> {
    supervisor: &'a Supervisor,
    rank: u32,
    stream: Stream,
    source: Receiver,
}

impl<'a> Output<'a> {
    pub fn new(supervisor: &'a Supervisor, rank: u32, stream: Stream, source: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&source, true)?;
        Ok(Self { supervisor, rank, stream, source: Receiver::from_owned_fd_unchecked(source)? })
    }

    /// Forwards the stream to its end, no faster than the user takes it. Dropping this loses nothing.
    pub async fn forward(&self) {
        while self.source.readable().await.is_ok() {
            let Ok(mut room) = self.supervisor.output_window.acquire_many(CHUNK as u32).await else { return };
            match self.source.try_io(|| self.send_chunk()) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                // A terminal reports its end as an error.
                Ok(0) | Err(_) => return,
                Ok(sent) => room.split(sent).into_iter().for_each(|used| used.forget()),
            }
        }
    }

    /// Forwards what has been written so far, without waiting for anything.
    pub fn finish(self) {
        for _ in 0..FINAL_CHUNKS {
            if !matches!(self.send_chunk(), Ok(1..)) {
                break;
            }
        }
    }

    fn send_chunk(&self) -> io::Result<usize> {
        let mut bytes = Vec::with_capacity(CHUNK);
        let length = rustix::io::read(&self.source, spare_capacity(&mut bytes))?;
        if length > 0 {
            bytes.shrink_to_fit();
            self.supervisor.report(Report::Output {
                rank: self.rank,
                stream: self.stream,
                bytes: bytes.into(),
            });
        }
        Ok(length)
    }
}
