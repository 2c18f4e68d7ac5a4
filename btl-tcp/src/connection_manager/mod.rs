//! Makes links: listens, calls peers, and turns strangers away. It runs on the helper thread, so a
//! process answers even while it computes.

mod answer;
mod dial;
mod modex;

use std::io::{self, IoSliceMut};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use ferry_core::net::{Endpoint, Paths};
use ferry_core::{Error, Host, PeerId};
use ferry_sys::{Ready, random};
use hashbrown::HashMap;
use rustix::event::PollFlags;
use zerocopy::FromBytes;

use self::answer::Acceptor;
use self::dial::{Dial, Outcome};
use self::modex::ModexEntry;
use crate::protocol::handshake::{Claim, Generation, leads};
use crate::protocol::{MAIN_LANE, MAX_LANES};
use crate::settings::Settings;
use crate::socket::{Listener, Socket};

/// How long the leader and the other side wait before they replace a lost link. The loss may mean
/// only that the peer's own replacement is on its way.
const REDIAL_DELAYS: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(10)];

/// The listeners and the handshakes under way.
pub struct ConnectionManager {
    host: Host,
    settings: Settings,
    modex: ModexEntry,
    acceptor: Acceptor,
    dials: HashMap<(PeerId, usize), Dial>,
    /// The newest link of each lane, and the peer's address on it.
    latest: HashMap<(PeerId, usize), (Generation, IpAddr)>,
    closing: bool,
}

/// What the engine asks for.
pub enum Command {
    /// A link for `lane`, unless there has been one since `lost`.
    Dial { peer: PeerId, lane: usize, lost: Generation },
    /// News of how many lanes `peer` could have.
    Survey { peer: PeerId },
    /// No more calls to `peer`, which has failed.
    Abandon { peer: PeerId },
    /// The job is ending, so a peer that no longer listens has finished.
    Closing,
}

/// What the engine is told about a peer.
pub enum Event {
    /// `socket` replaces whatever is in `lane`.
    Linked { lane: usize, generation: Generation, socket: Socket },
    /// `lane`, which is not the main one, could not be linked.
    Unlinked { lane: usize },
    /// Bulk data could use this many lanes.
    Lanes(usize),
    /// The peer has finished and gone.
    Gone,
}

impl ConnectionManager {
    /// Listens on every selected address.
    pub fn open(host: Host, settings: &Settings) -> Result<Self, Error> {
        let offset = host.peer(host.me()).placement.local_rank;
        let (mut listeners, mut endpoints) = (Vec::new(), Vec::new());
        for interface in settings.selector.interfaces()? {
            let bind = |port| Listener::bind(SocketAddr::new(interface.address, port), settings);
            match settings.ports(interface.address).bind(offset, bind) {
                Ok(listener) => {
                    let port = listener.port()?;
                    host.log(2, format_args!("listening on {interface}, port {port}"));
                    endpoints.push(Endpoint::new(&interface, port));
                    listeners.push(listener);
                }
                // An IPv6 address is listed before the kernel has found it to be unique.
                Err(error) if error.kind() == io::ErrorKind::AddrNotAvailable => {
                    host.log(1, format_args!("not listening on {interface}: {error}"));
                }
                Err(error) => return Err(format!("cannot listen on {interface}: {error}").into()),
            }
        }
        if listeners.is_empty() {
            return Err("none of the selected addresses can be listened on yet".into());
        }
        let modex = ModexEntry { key: random()?, endpoints };
        Ok(Self {
            host,
            settings: settings.clone(),
            acceptor: Acceptor::new(host, modex.key, listeners, settings.dial_limit),
            modex,
            dials: HashMap::new(),
            latest: HashMap::new(),
            closing: false,
        })
    }

    /// What to publish.
    pub fn address(&self) -> Vec<u8> {
        self.modex.encode()
    }

    /// Waits until there is something to do, one of `others` is readable, or it is `deadline`.
    pub fn wait(&self, others: &[BorrowedFd<'_>], deadline: Instant) -> Ready {
        let readable = others.iter().copied().chain(self.acceptor.descriptors());
        let wanted =
            readable.map(|fd| (fd, PollFlags::IN)).chain(self.dials.values().flat_map(Dial::descriptors));
        let deadline = self.dials.values().filter_map(Dial::next_attempt).fold(deadline, Instant::min);
        Ready::wait(wanted, deadline.saturating_duration_since(Instant::now()))
    }

    /// Carries the handshakes forward.
    pub fn step(&mut self, ready: &Ready, now: Instant, tell: &mut impl FnMut(PeerId, Event)) {
        for (peer, claim, socket) in self.acceptor.step(ready, now) {
            self.linked(peer, claim, socket, false, tell);
        }
        let mut ended = Vec::new();
        self.dials.retain(|&key, dial| {
            dial.step(ready, now, &self.settings, self.closing)
                .map(|outcome| ended.push((key, outcome)))
                .is_none()
        });
        for ((peer, lane), outcome) in ended {
            match outcome {
                Outcome::Linked(claim, socket) => self.linked(peer, claim, socket, true, tell),
                Outcome::Gone if lane == MAIN_LANE => tell(peer, Event::Gone),
                Outcome::Failed(why) if lane == MAIN_LANE => self.host.lose(
                    peer,
                    format_args!("{why}; check that it is running, the firewall, and btl_tcp_if_include"),
                ),
                Outcome::Gone => tell(peer, Event::Unlinked { lane }),
                Outcome::Failed(why) => {
                    self.host.log(1, format_args!("going without link {lane}: {why}"));
                    tell(peer, Event::Unlinked { lane });
                }
            }
        }
    }

    pub fn execute(&mut self, command: Command, now: Instant, tell: &mut impl FnMut(PeerId, Event)) {
        match command {
            Command::Dial { peer, lane, lost } => self.dial(peer, lane, lost, now),
            Command::Survey { peer } => {
                let rails = self.paths(peer).1.rails().len();
                tell(peer, Event::Lanes(MAX_LANES.min(rails * self.settings.links)));
            }
            Command::Abandon { peer } => self.dials.retain(|&(called, _), _| called != peer),
            Command::Closing => self.closing = true,
        }
    }

    fn dial(&mut self, peer: PeerId, lane: usize, lost: Generation, now: Instant) {
        let latest = self.latest.get(&(peer, lane)).copied();
        if latest.is_some_and(|(generation, _)| generation > lost) {
            return;
        }
        let (modex, paths) = self.paths(peer);
        let rail = [paths.rails()[lane % paths.rails().len()]];
        let addresses = if lane == MAIN_LANE { paths.all() } else { &rail };
        let start = if latest.is_some() { now + REDIAL_DELAYS[usize::from(!self.leads(peer))] } else { now };
        let claim = Claim { lane, epoch: lost.epoch + 1 };
        let dial = Dial::new(self.host, peer, modex.key, claim, start + self.settings.dial_limit);
        self.dials.insert((peer, lane), dial.over(addresses, latest.map(|(_, ip)| ip), start));
    }

    fn linked(
        &mut self,
        peer: PeerId,
        claim: Claim,
        socket: Socket,
        ours: bool,
        tell: &mut impl FnMut(PeerId, Event),
    ) {
        let Claim { lane, epoch } = claim;
        let generation = Generation { epoch, by_leader: ours == self.leads(peer) };
        if self.latest.get(&(peer, lane)).is_some_and(|(latest, _)| *latest >= generation) {
            return;
        }
        self.latest.insert((peer, lane), (generation, socket.far_end().ip()));
        self.dials.remove(&(peer, lane));
        self.host.log(1, format_args!("link {lane} with {peer} is up at {}", socket.far_end()));
        tell(peer, Event::Linked { lane, generation, socket });
    }

    /// There is at least one path.
    fn paths(&self, peer: PeerId) -> (ModexEntry, Paths) {
        let host = self.host;
        let fail = |why: &str| -> ! { host.fail(format_args!("{peer} on {} {why}", host.host_name(peer))) };
        let address = host.address(peer).unwrap_or_else(|| fail("does not use tcp"));
        let modex = ModexEntry::decode(&address).unwrap_or_else(|| fail("runs another version of Ferry"));
        let paths = Paths::new(&self.modex.endpoints, &modex.endpoints, host.peer(peer).is_local);
        if paths.all().is_empty() {
            fail(
                "and this rank share neither IPv4 nor IPv6; check btl_tcp_if_include and btl_tcp_if_exclude",
            );
        }
        (modex, paths)
    }

    fn leads(&self, peer: PeerId) -> bool {
        leads(self.host.peer(self.host.me()).name, self.host.peer(peer).name)
    }
}

/// Adds to the part of a message in `bytes`, reading nothing past its end, and returns it once whole.
fn read_message<M: FromBytes>(socket: &Socket, bytes: &mut Vec<u8>) -> io::Result<Option<M>> {
    let mut rest = vec![0; size_of::<M>() - bytes.len()];
    match socket.read(&mut [IoSliceMut::new(&mut rest)]) {
        Ok(len) => bytes.extend(&rest[..len]),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
        Err(error) => return Err(error),
    }
    Ok(M::read_from_bytes(bytes).ok().inspect(|_| bytes.clear()))
}
