//! An example transport: Unix datagrams between the processes of one host.
//!
//! Such datagrams are reliable and ordered, so each is one frame.

#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::ffi::CStr;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use ferry_core::btl::{Btl, Inbox, Limits, Pace, Sent};
use ferry_core::{Component, Error, Host, Param, PeerId, ProcessName, Sleep};

const MAX_FRAME: Param =
    Param::size(c"btl_dgram_max_frame", c"32k", c"The longest datagram").within(256, 64 << 10);

/// A datagram starts with its receiver's key and its sender's name. Anyone on the host can write to
/// the socket, but only the members of the job know the key.
const KEY_LEN: usize = 16;
const PREFIX_LEN: usize = KEY_LEN + 8 + 4;

struct Dgram {
    host: Host,
    max_frame: usize,
    key: [u8; KEY_LEN],
    /// `None` until the transport is started.
    socket: Option<UnixDatagram>,
    /// The key and the socket of each peer that was sent to.
    peers: HashMap<PeerId, (Vec<u8>, SocketAddr)>,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    /// Whether `outgoing` is a committed frame that found no room, and if so for whom.
    queued: Option<PeerId>,
}

ferry_core::component!(btl, Dgram);

impl Component for Dgram {
    const NAME: &CStr = c"dgram";
    const ABOUT: &CStr = c"Unix datagrams (an example in Rust)";
    const PRIORITY: i32 = 5;
    const PARAMS: &[Param] = &[MAX_FRAME];

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self {
            host,
            max_frame: host.size(&MAX_FRAME),
            key: [0; KEY_LEN],
            socket: None,
            peers: HashMap::new(),
            outgoing: Vec::new(),
            incoming: Vec::new(),
            queued: None,
        })
    }
}

impl Btl for Dgram {
    fn limits(&self) -> Limits {
        Limits { max_frame: self.max_frame, eager_limit: self.max_frame, min_bulk: usize::MAX }
    }

    fn reaches(&self, peer: PeerId) -> bool {
        peer != self.host.me() && self.host.peer(peer).is_local
    }

    fn start(&mut self) -> Result<Vec<u8>, Error> {
        File::open("/dev/urandom")?.read_exact(&mut self.key)?;
        let me = self.host.peer(self.host.me()).name;
        let name = format!("ferry-dgram-{:x}-{}", me.job, me.rank);
        let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        socket.set_nonblocking(true)?;
        self.socket = Some(socket);
        self.incoming = vec![0; PREFIX_LEN + self.max_frame];
        Ok([&self.key, name.as_bytes()].concat())
    }

    fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]> {
        if self.queued.is_some() {
            return None;
        }
        let (key, _) = self.peers.entry(peer).or_insert_with(|| look_up(self.host, peer));
        self.outgoing.clear();
        self.outgoing.extend(&*key);
        let me = self.host.peer(self.host.me()).name;
        self.outgoing.extend(me.job.to_ne_bytes());
        self.outgoing.extend(me.rank.to_ne_bytes());
        self.outgoing.resize(PREFIX_LEN + len, 0);
        Some(&mut self.outgoing[PREFIX_LEN..])
    }

    fn commit(&mut self, peer: PeerId, _pace: Pace) -> Sent {
        self.queued = Some(peer);
        if self.send_queued() { Sent::Done } else { Sent::Queued }
    }

    fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        let sent = self.send_queued();
        let Some(Ok(len)) = self.socket.as_ref().map(|socket| socket.recv(&mut self.incoming)) else {
            return sent;
        };
        if let Some((sender, frame)) = self.parse(&self.incoming[..len]) {
            inbox.deliver(sender, frame);
        }
        true
    }

    fn flushed(&mut self, peer: PeerId) -> bool {
        self.queued != Some(peer)
    }

    fn arm(&mut self, sleep: &mut Sleep) -> bool {
        self.socket.iter().for_each(|socket| sleep.until_readable(socket));
        if self.queued.is_some() {
            // An unconnected socket gives no sign of room at its peer.
            sleep.at_most(Duration::from_micros(200));
        }
        true
    }

    fn finish(&mut self) -> bool {
        self.queued.is_none()
    }
}

impl Dgram {
    /// A datagram's sender and frame, unless it is a stranger's.
    fn parse<'a>(&self, datagram: &'a [u8]) -> Option<(PeerId, &'a [u8])> {
        let (job, rest) = datagram.strip_prefix(&self.key)?.split_first_chunk()?;
        let (rank, frame) = rest.split_first_chunk()?;
        let name = ProcessName { job: u64::from_ne_bytes(*job), rank: u32::from_ne_bytes(*rank) };
        Some((self.host.find_peer(name)?, frame))
    }

    /// Says whether a queued frame has now left.
    fn send_queued(&mut self) -> bool {
        let (Some(peer), Some(socket)) = (self.queued, &self.socket) else { return false };
        match socket.send_to_addr(&self.outgoing, &self.peers[&peer].1).map_err(|error| (error.kind(), error))
        {
            Err((ErrorKind::WouldBlock, _)) => return false,
            // A peer that has shut down awaits nothing more. One that died is the launcher's concern.
            Ok(_) | Err((ErrorKind::ConnectionRefused, _)) => self.queued = None,
            Err((_, error)) => self.host.fail(format_args!("cannot send to {peer}: {error}")),
        }
        true
    }
}

/// Reads what `start` returned in `peer`.
fn look_up(host: Host, peer: PeerId) -> (Vec<u8>, SocketAddr) {
    let mut key = host.address(peer).unwrap_or_else(|| host.fail(format_args!("{peer} has no address")));
    let socket = SocketAddr::from_abstract_name(key.split_off(KEY_LEN));
    (key, socket.unwrap_or_else(|error| host.fail(error)))
}
