//! A socket through which other ranks wake this one.
//!
//! Its name is abstract, so it leaves no file. A stranger who finds it can only end a sleep early.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use ferry_core::Sleep;

/// This process's doorbell.
pub struct Doorbell {
    socket: UnixDatagram,
    name: u64,
}

impl Doorbell {
    pub fn new() -> io::Result<Self> {
        let name = RandomState::new().hash_one(std::process::id());
        let socket = UnixDatagram::bind_addr(&address(name)?)?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, name })
    }

    /// What others ring.
    pub fn name(&self) -> u64 {
        self.name
    }

    /// Makes `sleep` end on a ring, or returns false if there has been one. That one may have been for
    /// a communicator that was armed a moment ago.
    pub fn arm(&self, sleep: &mut Sleep) -> bool {
        sleep.until_readable(&self.socket);
        self.socket.recv(&mut [0]).is_err()
    }
}

/// Fails if the doorbell `name` is out of reach, as from another network namespace.
pub fn check(name: u64) -> io::Result<()> {
    UnixDatagram::unbound()?.connect_addr(&address(name)?)
}

/// Wakes the owner of the doorbell `name`. It fails if that is full, and so is ringing already.
pub fn ring(name: u64) -> io::Result<()> {
    // A socket that was kept would fill up with rings that other ranks have yet to answer.
    let socket = UnixDatagram::unbound()?;
    socket.set_nonblocking(true)?;
    socket.send_to_addr(&[0], &address(name)?).map(drop)
}

fn address(name: u64) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("ferry-coll-{name:016x}"))
}
