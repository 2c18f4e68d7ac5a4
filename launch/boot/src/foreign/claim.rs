//! Names that one process on a host can hold, and that are freed when it ends.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use parking_lot::Mutex;

/// Beyond this many, claims succeed without being held, so that they do not use up descriptors.
const MAX_HELD: usize = 32;

/// Takes `name` for the rest of this process's life, and says whether it was free.
pub fn take(name: impl Hash) -> bool {
    static HELD: Mutex<Vec<UnixDatagram>> = Mutex::new(Vec::new());
    match Name::new(name).and_then(|name| name.take()) {
        Ok(socket) => {
            let mut held = HELD.lock();
            held.push(socket);
            held.truncate(MAX_HELD);
            true
        }
        Err(error) => error.kind() != ErrorKind::AddrInUse,
    }
}

/// Whether any process holds `name`.
pub fn is_taken(name: impl Hash) -> bool {
    Name::new(name).is_ok_and(|name| name.is_taken())
}

/// A name in the form in which a signal handler can use it.
pub struct Name(SocketAddr);

impl Name {
    pub fn new(name: impl Hash) -> io::Result<Self> {
        let mut hasher = DefaultHasher::new();
        (rustix::process::getuid().as_raw(), name).hash(&mut hasher);
        SocketAddr::from_abstract_name(format!("ferry-claim-{:016x}", hasher.finish())).map(Self)
    }

    /// Holds the name for as long as the socket is open.
    pub fn take(&self) -> io::Result<UnixDatagram> {
        UnixDatagram::bind_addr(&self.0)
    }

    pub fn is_taken(&self) -> bool {
        UnixDatagram::unbound().and_then(|socket| socket.connect_addr(&self.0)).is_ok()
    }
}
