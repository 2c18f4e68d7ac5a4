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
    match address(name).and_then(|address| UnixDatagram::bind_addr(&address)) {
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
    address(name).and_then(|address| UnixDatagram::unbound()?.connect_addr(&address)).is_ok()
}

fn address(name: impl Hash) -> io::Result<SocketAddr> {
    let mut hasher = DefaultHasher::new();
    (rustix::process::getuid().as_raw(), name).hash(&mut hasher);
    SocketAddr::from_abstract_name(format!("ferry-claim-{:016x}", hasher.finish()))
}
