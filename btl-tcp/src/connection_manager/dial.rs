//! The calling side of the handshake: tries a peer's addresses until one proves to be the peer.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use ferry_core::{Host, PeerId};
use rustix::event::PollFlags;
use zerocopy::IntoBytes;

use super::{Ready, random, read_message};
use crate::protocol::MAIN_LANE;
use crate::protocol::handshake::{Caller, Claim, Key};
use crate::settings::Settings;
use crate::socket::{Health, Socket};

/// The head start that an address has over the next best, unless it fails sooner.
const HEAD_START: Duration = Duration::from_millis(200);

/// The pause after an address first fails. It doubles up to the next.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The search for one link.
pub struct Dial {
    call: Call,
    paths: Vec<Path>,
    /// The address of the last link, which is known to be the peer's.
    proven: Option<IpAddr>,
    deadline: Instant,
    last_step: Option<Instant>,
    warned: bool,
}

/// How a search ends.
pub enum Outcome {
    Linked(Claim, Socket),
    /// The peer has stopped listening, and either the job is ending or the peer has disconnected.
    Gone,
    Failed(String),
}

struct Call {
    host: Host,
    peer: PeerId,
    key: Key,
    claim: Claim,
}

struct Path {
    address: SocketAddr,
    stage: Stage,
    pause: Duration,
    last_error: Option<io::Error>,
}

enum Stage {
    Waiting(Instant),
    Connecting(Socket),
    Greeted { socket: Socket, caller: Caller, partial: Vec<u8>, since: Instant },
}

impl Dial {
    pub fn new(host: Host, peer: PeerId, key: Key, claim: Claim, deadline: Instant) -> Self {
        Self {
            call: Call { host, peer, key, claim },
            paths: Vec::new(),
            proven: None,
            deadline,
            last_step: None,
            warned: false,
        }
    }

    /// Sets the addresses, best first, and when to try the first.
    pub fn over(self, addresses: &[SocketAddr], proven: Option<IpAddr>, start: Instant) -> Self {
        let head_start = HEAD_START.min((self.deadline - start) / (2 * addresses.len() as u32));
        let paths = addresses.iter().zip(0..).map(|(&address, place)| Path {
            address,
            stage: Stage::Waiting(start + head_start * place),
            pause: FIRST_PAUSE,
            last_error: None,
        });
        Self { paths: paths.collect(), proven, ..self }
    }

    /// What to wait on.
    pub fn descriptors(&self) -> impl Iterator<Item = (BorrowedFd<'_>, PollFlags)> {
        self.paths.iter().filter_map(|path| match &path.stage {
            Stage::Waiting(_) => None,
            Stage::Connecting(socket) => Some((socket.as_fd(), PollFlags::OUT)),
            Stage::Greeted { socket, .. } => Some((socket.as_fd(), PollFlags::IN)),
        })
    }

    /// When an address is next due to be tried.
    pub fn next_attempt(&self) -> Option<Instant> {
        self.paths
            .iter()
            .filter_map(|path| if let Stage::Waiting(due) = path.stage { Some(due) } else { None })
            .min()
    }

    pub fn step(
        &mut self,
        ready: &Ready,
        now: Instant,
        settings: &Settings,
        closing: bool,
    ) -> Option<Outcome> {
        // A long gap means that this process was suspended, which is no fault of the path.
        let gap = self.last_step.replace(now).map(|last| now - last);
        self.deadline += gap.filter(|gap| *gap > settings.stall_limit).unwrap_or_default();
        let mut make_way = false;
        for path in &mut self.paths {
            if make_way && path.last_error.is_none() && matches!(path.stage, Stage::Waiting(_)) {
                (path.stage, make_way) = (Stage::Waiting(now), false);
            }
            match path.step(&self.call, ready, now, settings) {
                Ok(Some(socket)) => return Some(Outcome::Linked(self.call.claim, socket)),
                Ok(None) => {}
                Err(error) => {
                    make_way |= path.last_error.replace(error).is_none();
                    path.stage = Stage::Waiting(now + path.pause);
                    path.pause = LONGEST_PAUSE.min(2 * path.pause);
                }
            }
        }
        let Call { host, peer, claim, .. } = self.call;
        if closing && self.is_refused() {
            return Some(Outcome::Gone);
        }
        // A firewall refuses too, so a peer that still matters is tried until the deadline.
        let is_lost = self.proven.is_some() && (self.is_refused() || now >= self.deadline);
        if claim.lane == MAIN_LANE && is_lost && host.try_forget(peer) {
            host.warn(format_args!("a process on {} has ended without MPI_Finalize", host.host_name(peer)));
            return Some(Outcome::Gone);
        }
        if now < self.deadline {
            return None;
        }
        self.overdue(now, settings)
    }

    fn is_refused(&self) -> bool {
        let is_proven = |path: &Path| Some(path.address.ip()) == self.proven;
        self.paths.iter().all(Path::is_refused)
            || self.paths.iter().any(|path| is_proven(path) && path.is_refused())
    }

    /// A host that took the hello may run a peer that a debugger has stopped, so that is waited for.
    fn overdue(&mut self, now: Instant, settings: &Settings) -> Option<Outcome> {
        let Call { host, peer, .. } = self.call;
        let name = host.host_name(peer);
        let is_held = |path: &&Path| {
            let Stage::Greeted { socket, since, .. } = &path.stage else { return false };
            now - *since >= settings.stall_limit && socket.health(settings.stall_limit) == Health::Good
        };
        let Some(held) = self.paths.iter().find(is_held) else {
            let tried: Vec<_> = self.paths.iter().map(Path::describe).collect();
            return Some(Outcome::Failed(format!("cannot reach {peer} on {name} at {}", tried.join(" or "))));
        };
        if !std::mem::replace(&mut self.warned, true) {
            host.warn(format_args!(
                "still waiting for {peer} on {name} at {}; is it stopped?",
                held.describe()
            ));
        }
        None
    }
}

impl Path {
    /// Returns the socket once the peer has proved itself and been sent our proof.
    fn step(
        &mut self,
        call: &Call,
        ready: &Ready,
        now: Instant,
        settings: &Settings,
    ) -> io::Result<Option<Socket>> {
        let Call { host, peer, key, claim } = *call;
        self.stage = match std::mem::replace(&mut self.stage, Stage::Waiting(now)) {
            Stage::Waiting(due) if due <= now => Stage::Connecting(Socket::connect(self.address, settings)?),
            Stage::Connecting(socket) if ready.has(&socket) => {
                let (caller, hello) =
                    Caller::new(key, host.peer(host.me()).name, host.peer(peer).name, random()?);
                socket.write_whole(hello.as_bytes())?;
                Stage::Greeted { socket, caller, partial: Vec::new(), since: now }
            }
            Stage::Greeted { socket, caller, mut partial, since } if ready.has(&socket) => {
                if let Some(challenge) = read_message(&socket, &mut partial)? {
                    let proof = caller.prove(&challenge, claim);
                    socket.write_whole(
                        proof.ok_or_else(|| io::Error::other("another program answered"))?.as_bytes(),
                    )?;
                    return Ok(Some(socket));
                }
                Stage::Greeted { socket, caller, partial, since }
            }
            stage => stage,
        };
        Ok(None)
    }

    fn is_refused(&self) -> bool {
        self.last_error.as_ref().is_some_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
    }

    fn describe(&self) -> String {
        let why = self.last_error.as_ref().map_or_else(|| "no answer".into(), io::Error::to_string);
        format!("{} port {} ({why})", self.address.ip(), self.address.port())
    }
}
