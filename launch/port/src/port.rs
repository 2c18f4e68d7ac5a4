//! Ports: TCP listeners, and names that say where they are and hold their secret.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use base64ct::{Base64UrlUnpadded, Encoding};
use ferry_core::Error;
use ferry_core::net::{Endpoint, Interface, Paths};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use crate::channel::{Channel, Secret};
use crate::socket::Socket;

const SCHEME: &str = "ferry";
/// `MPI_MAX_PORT_NAME` has room for this in MPICH's ABI too. That is enough for nine IPv4 addresses.
const LONGEST_NAME: usize = 255;
/// The most connections that have yet to say anything. Past it the oldest is dropped.
const MAX_UNPROVEN: usize = 64;
/// How long an address may take to answer, and a caller to finish a handshake that it has begun.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

/// An open port.
pub struct Port {
    name: String,
    secret: Secret,
    listeners: Vec<TcpListener>,
    /// Oldest first.
    unproven: Mutex<VecDeque<TcpStream>>,
}

impl Port {
    /// Listens at `address`, or else at all of this host's, on the TCP port `number`, or any if it is 0.
    pub fn open(address: Option<IpAddr>, number: u16) -> Result<Self, Error> {
        let mut interfaces = Interface::all()?;
        interfaces.retain(|interface| address.is_none_or(|address| address == interface.address));
        interfaces.sort_by_key(|interface| interface.address.is_ipv6());
        let (mut listeners, mut endpoints) = (Vec::new(), Vec::new());
        let secret = ferry_sys::random()?;
        for interface in &interfaces {
            if name(&[&endpoints[..], &[Endpoint::new(interface, 0)]].concat(), &secret).len() > LONGEST_NAME
            {
                break;
            }
            match TcpListener::bind((interface.address, number)) {
                Ok(listener) => {
                    listener.set_nonblocking(true)?;
                    // Callers wait in this queue until they are accepted, and `bind` makes it short.
                    rustix::net::listen(&listener, i32::MAX)?;
                    endpoints.push(Endpoint::new(interface, listener.local_addr()?.port()));
                    listeners.push(listener);
                }
                // An IPv6 address is listed before the kernel has found it to be unique.
                Err(error) if error.kind() == ErrorKind::AddrNotAvailable => {}
                Err(error) => {
                    return Err(format!("cannot listen on {interface}, port {number}: {error}").into());
                }
            }
        }
        if listeners.is_empty() {
            return Err(address
                .map_or("no network interface is up".into(), |it| format!("this host has no address {it}"))
                .into());
        }
        Ok(Self { name: name(&endpoints, &secret), secret, listeners, unproven: Mutex::default() })
    }

    /// What a caller needs. It is one word to a shell.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Waits for a caller that knows the name.
    pub fn accept(&self) -> io::Result<Channel> {
        self.accept_until(None)
    }

    /// The same, but gives up once `interruption` is readable.
    pub fn accept_until(&self, interruption: Option<BorrowedFd<'_>>) -> io::Result<Channel> {
        let mut unproven = self.unproven.lock();
        loop {
            let sockets = unproven
                .iter()
                .map(AsFd::as_fd)
                .chain(self.listeners.iter().map(AsFd::as_fd))
                .chain(interruption);
            let mut fds: Vec<_> = sockets.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
            retry_on_intr(|| poll(&mut fds, None))?;
            let Some(ready) = fds.iter().position(|fd| !fd.revents().is_empty()) else { continue };
            if let Some(stream) = unproven.remove(ready) {
                // It may be a stranger, or a caller that has given up.
                if let Ok(channel) = open(stream, &self.secret, false, Instant::now() + PATIENCE) {
                    return Ok(channel);
                }
                continue;
            }
            match self.listeners.get(ready - unproven.len()).ok_or(ErrorKind::Interrupted)?.accept() {
                Ok((stream, _)) => unproven.push_back(stream),
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionAborted) => {}
                Err(error) => return Err(error),
            }
            if unproven.len() > MAX_UNPROVEN {
                unproven.pop_front();
            }
        }
    }
}

/// Calls the port that has `name`, and waits up to `limit` for its owner to accept.
pub fn connect(name: &str, limit: Duration) -> Result<Channel, Error> {
    let (theirs, secret) = parse(name).ok_or_else(|| format!("{name:?} is not a name from MPI_Open_port"))?;
    let mine: Vec<_> = Interface::all()?.iter().map(|interface| Endpoint::new(interface, 0)).collect();
    let (deadline, mut failures) = (Instant::now() + limit, Vec::new());
    let mut note = |address: &SocketAddr, error| failures.push(format!("{address}: {error}"));
    for address in Paths::new(&mine, &theirs, false).all() {
        match TcpStream::connect_timeout(address, PATIENCE)
            .map(|stream| open(stream, &secret, true, deadline))
        {
            Ok(Ok(channel)) => return Ok(channel),
            Ok(Err(error)) if error.kind() == ErrorKind::TimedOut => {
                return Err(
                    format!("the port at {address} is open, but nobody accepted within {limit:?}").into()
                );
            }
            Ok(Err(error)) | Err(error) => note(address, error),
        }
    }
    Err(format!("the port is closed or cannot be reached ({})", failures.join("; ")).into())
}

fn open(stream: TcpStream, secret: &Secret, calls: bool, deadline: Instant) -> io::Result<Channel> {
    use rustix::net::sockopt::{set_socket_keepalive, set_tcp_keepcnt, set_tcp_keepidle, set_tcp_keepintvl};
    stream.set_nodelay(true)?;
    // A host that has died is noticed within 25 s.
    set_socket_keepalive(&stream, true)?;
    set_tcp_keepidle(&stream, PATIENCE)?;
    set_tcp_keepintvl(&stream, PATIENCE)?;
    set_tcp_keepcnt(&stream, 4)?;
    Channel::open(Socket { fd: stream.into(), deadline: Some(deadline) }, secret, calls)
}

fn name(endpoints: &[Endpoint], secret: &Secret) -> String {
    let encode = Base64UrlUnpadded::encode_string;
    format!("{SCHEME}:{}:{}", encode(&Endpoint::encode(endpoints)), encode(secret))
}

fn parse(name: &str) -> Option<(Vec<Endpoint>, Secret)> {
    let (endpoints, secret) = name.trim().strip_prefix(SCHEME)?.strip_prefix(':')?.split_once(':')?;
    let decode = |text| Base64UrlUnpadded::decode_vec(text).ok();
    Some((Endpoint::decode(&decode(endpoints)?)?, decode(secret)?.try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn hundreds_of_callers_may_wait() {
        let port = Port::open(Some([127, 0, 0, 1].into()), 0).unwrap();
        let address = port.listeners[0].local_addr().unwrap();
        let limit = std::fs::read_to_string("/proc/sys/net/core/somaxconn").unwrap();
        let callers = limit.trim().parse::<usize>().unwrap().min(300);
        let _waiting: Vec<_> =
            (0..callers).map(|_| TcpStream::connect_timeout(&address, PATIENCE).unwrap()).collect();
    }

    #[test]
    fn only_a_caller_that_knows_the_name_and_still_waits_is_accepted() {
        let port = Port::open(Some([127, 0, 0, 1].into()), 0).unwrap();
        let address = port.listeners[0].local_addr().unwrap();
        let _silent = TcpStream::connect(address).unwrap();
        TcpStream::connect(address).unwrap().write_all(b"\0\x04junk").unwrap();
        let impatient = connect(port.name(), Duration::ZERO).err().unwrap().to_string();
        assert!(impatient.contains("nobody accepted"), "{impatient}");
        std::thread::scope(|scope| {
            scope.spawn(|| assert_eq!(port.accept().unwrap().swap(b"server").unwrap(), b"client"));
            let (place, _) = port.name().rsplit_once(':').unwrap();
            assert!(connect(&format!("{place}:{}", "0".repeat(64)), 9 * PATIENCE).is_err());
            assert_eq!(connect(port.name(), 9 * PATIENCE).unwrap().swap(b"client").unwrap(), b"server");
        });
    }
}
