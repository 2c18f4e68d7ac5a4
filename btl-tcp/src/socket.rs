//! Sockets that never block, raise no signal and are closed on `exec`.

use std::io::{self, IoSlice, IoSliceMut};
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, sockopt};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::settings::Settings;
use crate::sys;

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

/// `TCP_ESTABLISHED`.
const ESTABLISHED: u8 = 1;

/// A listening socket.
pub struct Listener(OwnedFd);

/// A connection.
pub struct Socket {
    fd: OwnedFd,
    far_end: SocketAddr,
}

/// What the kernel knows of a connection. The other host's kernel answers for a process that is
/// busy or stopped, so this tells a broken path from a slow peer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Good,
    /// It was closed or reset.
    Ended,
    /// Data or probes have gone unanswered for too long.
    Stalled,
}

impl Listener {
    pub fn bind(address: SocketAddr, settings: &Settings) -> io::Result<Self> {
        let fd = open(address, settings)?;
        sockopt::set_socket_reuseaddr(&fd, true)?;
        net::bind(&fd, &address)?;
        net::listen(&fd, i32::MAX)?;
        Ok(Self(fd))
    }

    pub fn port(&self) -> io::Result<u16> {
        Ok(SocketAddr::try_from(net::getsockname(&self.0)?)?.port())
    }

    /// The connection inherits the listener's options.
    pub fn accept(&self) -> io::Result<Socket> {
        let (fd, far_end) = with_descriptor(|| net::acceptfrom_with(&self.0, FLAGS))?;
        Ok(Socket { fd, far_end: far_end.ok_or(Errno::NOTCONN)?.try_into()? })
    }
}

impl Socket {
    /// Starts to connect. The socket becomes writable when that has ended, well or badly.
    pub fn connect(address: SocketAddr, settings: &Settings) -> io::Result<Self> {
        let fd = open(address, settings)?;
        match net::connect(&fd, &address) {
            Ok(()) | Err(Errno::INPROGRESS) => Ok(Self { fd, far_end: address }),
            Err(error) => Err(error.into()),
        }
    }

    pub fn far_end(&self) -> SocketAddr {
        self.far_end
    }

    #[inline]
    pub fn write(&self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        Ok(match slices {
            [only] => net::send(&self.fd, only, SendFlags::NOSIGNAL)?,
            _ => net::sendmsg(&self.fd, slices, &mut Default::default(), SendFlags::NOSIGNAL)?,
        })
    }

    /// Writes what may wait for the next write, which follows at once.
    pub fn write_start(&self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        Ok(net::sendmsg(&self.fd, slices, &mut Default::default(), SendFlags::NOSIGNAL | SendFlags::MORE)?)
    }

    /// Writes a handshake's message, for which a new connection always has room.
    pub fn write_whole(&self, message: &[u8]) -> io::Result<()> {
        let is_whole = self.write(&[IoSlice::new(message)])? == message.len();
        is_whole.then_some(()).ok_or(io::ErrorKind::WriteZero.into())
    }

    /// The end of the stream is an error.
    #[inline]
    pub fn read(&self, slices: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let len = match slices {
            [only] => net::recv(&self.fd, &mut **only, RecvFlags::empty())?.0,
            _ => rustix::io::readv(&self.fd, slices)?,
        };
        if len == 0 {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "closed by the other end"));
        }
        Ok(len)
    }

    /// Whether a write would do something, if only fail.
    pub fn is_writable(&self) -> bool {
        poll(&mut [PollFd::new(self, PollFlags::OUT)], Some(&Timespec::default())) == Ok(1)
    }

    pub fn health(&self, stall_limit: Duration) -> Health {
        match sys::tcp_info(self.as_fd()) {
            Ok(info) if info.tcpi_state != ESTABLISHED => Health::Ended,
            // A probe of a full window may be minutes after the last, so one that is in flight proves nothing.
            Ok(info)
                if info.tcpi_retransmits.max(info.tcpi_probes) >= 2
                    && Duration::from_millis(info.tcpi_last_ack_recv.into()) >= stall_limit =>
            {
                Health::Stalled
            }
            _ => Health::Good,
        }
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

// A forked child may hold a copy of the descriptor, so closing it would not be enough.
impl Drop for Listener {
    fn drop(&mut self) {
        let _ = net::shutdown(&self.0, net::Shutdown::Both);
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = net::shutdown(&self.fd, net::Shutdown::Write);
    }
}

/// Whether `error` says that the process or the system can open no more files.
pub fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}

/// Whether `error` says that memory given to the kernel is not there. The connection is not at fault.
pub fn is_bad_address(error: &io::Error) -> bool {
    Errno::from_io_error(error) == Some(Errno::FAULT)
}

fn open(address: SocketAddr, settings: &Settings) -> io::Result<OwnedFd> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let fd = with_descriptor(|| net::socket_with(family, SocketType::STREAM, FLAGS, None))?;
    sockopt::set_tcp_nodelay(&fd, true)?;
    // Not TCP_USER_TIMEOUT, which also ends a connection whose receiver is too busy to read.
    let seconds = |time: Duration| Duration::from_secs(time.as_secs().max(1));
    sockopt::set_socket_keepalive(&fd, true)?;
    sockopt::set_tcp_keepidle(&fd, seconds(settings.stall_limit / 2))?;
    sockopt::set_tcp_keepintvl(&fd, seconds(settings.stall_limit / 8))?;
    sys::limit_backoff(fd.as_fd(), settings.stall_limit / 2);
    if address.ip().is_loopback() {
        // Loopback has no congestion, and the pacing of BBR only slows it. A refusal costs only speed.
        let _ = sockopt::set_tcp_congestion(&fd, "reno");
    }
    if settings.send_buffer > 0 {
        sockopt::set_socket_send_buffer_size(&fd, settings.send_buffer)?;
    }
    if settings.receive_buffer > 0 {
        sockopt::set_socket_recv_buffer_size(&fd, settings.receive_buffer)?;
    }
    Ok(fd)
}

/// Calls `make`, and again with the soft limit on open files raised if that was in the way.
fn with_descriptor<T>(make: impl Fn() -> Result<T, Errno>) -> Result<T, Errno> {
    make().or_else(|error| {
        if error != Errno::MFILE {
            return Err(error);
        }
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).map_err(|_| error)?;
        make()
    })
}
