//! Asking a silent peer's kernel what has become of it.
//!
//! Over UDP a stopped process and a firewall look the same. So each rank also listens on a TCP port,
//! its liveness port, and hangs up on whoever connects. No byte is ever sent there. A connection that opens
//! and stays open has reached a host whose rank is not running.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use ferry_core::net::PortRange;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{self, Shutdown, SocketType, sockopt};

use crate::socket::open;

/// With four probes this far apart, a host that dies while its rank is stopped is noticed in 25 s.
const KEEP_ALIVE: Duration = Duration::from_secs(5);

pub struct LivenessPort(TcpListener);

/// A connection to a peer's liveness port.
pub struct Call(OwnedFd);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    /// The host has not answered yet.
    Pending,
    /// The host has, but the rank has not.
    Held,
    /// The rank has hung up, so it is running.
    Answered,
    Failed,
}

/// Asks whether a UDP port is still open. Only a connected socket hears of a refusal.
pub struct UdpProbe(UdpSocket);

impl LivenessPort {
    pub fn bind(ip: IpAddr, ports: PortRange, local_rank: u32) -> io::Result<Self> {
        let socket = open(ip, SocketType::STREAM)?;
        sockopt::set_socket_reuseaddr(&socket, true)?;
        ports.bind(local_rank, |port| Ok(net::bind(&socket, &SocketAddr::new(ip, port))?))?;
        net::listen(&socket, i32::MAX)?;
        Ok(Self(socket.into()))
    }

    pub fn port(&self) -> io::Result<u16> {
        Ok(self.0.local_addr()?.port())
    }

    /// Hangs up on one caller.
    pub fn answer(&self) -> io::Result<()> {
        self.0.accept().map(drop)
    }
}

impl AsFd for LivenessPort {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

// A forked child may hold a copy of the descriptor, and would look like a stopped rank for ever.
impl Drop for LivenessPort {
    fn drop(&mut self) {
        let _ = net::shutdown(&self.0, Shutdown::Both);
    }
}

impl Call {
    pub fn new(liveness: SocketAddr) -> io::Result<Self> {
        let socket = open(liveness.ip(), SocketType::STREAM)?;
        sockopt::set_socket_keepalive(&socket, true)?;
        sockopt::set_tcp_keepidle(&socket, KEEP_ALIVE)?;
        sockopt::set_tcp_keepintvl(&socket, KEEP_ALIVE)?;
        sockopt::set_tcp_keepcnt(&socket, 4)?;
        match net::connect(&socket, &liveness) {
            Ok(()) | Err(Errno::INPROGRESS) => Ok(Self(socket)),
            Err(error) => Err(error.into()),
        }
    }

    pub fn reply(&self) -> Reply {
        let mut fds = [PollFd::new(&self.0, PollFlags::IN | PollFlags::OUT)];
        // After a failure there are no events, and the caller asks again later.
        let _ = poll(&mut fds, Some(&Timespec::default()));
        match fds[0].revents() {
            events if events.is_empty() => Reply::Pending,
            PollFlags::OUT => Reply::Held,
            events if events.contains(PollFlags::ERR) => Reply::Failed,
            _ => Reply::Answered,
        }
    }
}

impl UdpProbe {
    pub fn new(address: SocketAddr) -> io::Result<Self> {
        let socket = UdpSocket::from(open(address.ip(), SocketType::DGRAM)?);
        socket.connect(address)?;
        socket.send(&[0])?;
        Ok(Self(socket))
    }

    pub fn was_refused(&self) -> bool {
        sockopt::socket_error(&self.0) == Ok(Err(Errno::CONNREFUSED))
    }
}
