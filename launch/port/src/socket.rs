//! A stream socket that may be the user's, so its flags are left alone and nothing is read ahead.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};

pub struct Socket {
    pub fd: OwnedFd,
    /// When to stop waiting for the other end.
    pub deadline: Option<Instant>,
}

impl Socket {
    pub fn read(&self, mut bytes: &mut [u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match recv(&self.fd, &mut *bytes, RecvFlags::DONTWAIT) {
                Ok((0, _)) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "the other side hung up")),
                Ok((len, _)) => bytes = &mut bytes[len..],
                Err(error) => self.wait(error, PollFlags::IN)?,
            }
        }
        Ok(())
    }

    pub fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match send(&self.fd, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL) {
                Ok(len) => bytes = &bytes[len..],
                Err(error) => self.wait(error, PollFlags::OUT)?,
            }
        }
        Ok(())
    }

    /// Waits until a call that gave `error` is worth repeating, if it ever is.
    fn wait(&self, error: Errno, event: PollFlags) -> io::Result<()> {
        if error != Errno::AGAIN && error != Errno::INTR {
            return Err(error.into());
        }
        let left = self
            .deadline
            .and_then(|deadline| deadline.saturating_duration_since(Instant::now()).try_into().ok());
        match poll(&mut [PollFd::new(&self.fd, event)], left.as_ref()) {
            Ok(0) => Err(ErrorKind::TimedOut.into()),
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
