//! The transport once it has a worker.

mod bulk;
mod ending;
mod frames;
mod patience;
mod windows;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ferry_core::btl::{Cache, Completion, Gatherer, Inbox, Region, Run};
use ferry_core::{Host, PeerId, Sleep};

use self::patience::Patience;
use self::windows::Windows;
use crate::inbound::{Chore, Hearing, Inbound};
use crate::setup::{LONGEST_AT_ONCE, Medium, Settings};
use crate::ucp::{Atomic, Context, Endpoint, Event, Fault, Gather, Worker};
use crate::wire::{Compact, Sender};

/// The longest sleep while UCX has work of this process's. Not all of its transports say when they have room again.
const NAP: Duration = Duration::from_micros(500);
/// The helper thread receives no more than this for a program that computes.
const MOST_HELD: usize = 16 << 20;

/// The worker comes last, since keys must be dropped before it.
pub struct Engine {
    host: Host,
    pub settings: Settings,
    lanes: Vec<Option<Box<Lane>>>,
    /// The peers whose lanes have a packet that is gathering frames.
    gathering: Vec<PeerId>,
    gatherer: Gatherer,
    /// Counts the calls of `progress`.
    polls: u32,
    patience: Patience,
    /// The packet that is being sent.
    outgoing: Box<Gather>,
    compact: Compact,
    /// The longest payload that UCX's shared memory takes with no request.
    longest_at_once: usize,
    spare: Vec<Vec<u8>>,
    /// How many operations UCX has that it may need room for.
    unfinished: usize,
    finishing_since: Option<Instant>,
    inbound: Inbound,
    /// The program's buffers whose pages are what they were when UCX last registered them.
    unchanged: Option<Cache<()>>,
    windows: Windows,
    worker: Worker<Work>,
}

/// The traffic with one peer.
struct Lane {
    /// Until it is closed.
    endpoint: Option<Endpoint>,
    sender: Sender,
    /// The packet that is gathering frames, or nothing.
    open: Vec<u8>,
    /// How many have joined it since it was opened, or last left.
    joined: u32,
    run: Run,
    /// The count of polls when a frame last left by itself, and how many more may do so before the next poll.
    prompt: (u32, u32),
    /// The number of the next packet.
    number: u32,
    /// That of the last compact packet, if the lane takes those.
    last_header: Option<[u64; 2]>,
    /// How many blocks in a row have come while no other was on its way, in either direction.
    lone_blocks: u8,
    /// How many more blocks are not offered, because the peer has preferred frames.
    unoffered: u8,
    /// How many packets UCX has not finished with, and how many fetches and closings.
    in_flight: usize,
    transfers: usize,
    /// The numbers of the offers that UCX has not finished with, and that have not been released.
    offers: hashbrown::HashSet<u32>,
    /// The puts that no flush has followed.
    unflushed: Vec<Completion>,
    /// Whether any packet has gone or come, so that goodbyes are due.
    has_talked: bool,
    said_goodbye: bool,
    /// It is also so for a peer that is lost.
    heard_goodbye: bool,
}

/// An operation, with all that it uses.
struct Work {
    peer: PeerId,
    task: Task,
}

enum Task {
    Packet(Box<Gather>),
    Offer {
        header: Vec<u8>,
        number: u32,
        source: Region,
    },
    Fetch {
        token: u64,
        target: Region,
    },
    /// The program's memory, and the copy that UCX is given if that is short.
    Put {
        source: Region,
        _copy: Vec<u8>,
    },
    Flush(Vec<Completion>),
    Get(Region, Vec<u8>, Completion),
    Atomic(Box<Atomic>, Region, Completion),
    Close,
}

impl Engine {
    pub fn new(
        host: Host,
        settings: Settings,
        context: Arc<Context>,
        unchanged: Option<Cache<()>>,
    ) -> Result<Self, Fault> {
        let worker = Worker::new(context)?;
        Ok(Self {
            host,
            settings,
            lanes: Vec::new(),
            gathering: Vec::new(),
            gatherer: Gatherer::new(ferry_sys::WATCH_DELAY),
            polls: 0,
            patience: Patience::new(settings.medium == Medium::Memory && !host.crowded()),
            outgoing: Gather::new(Vec::new()),
            compact: [0; _],
            longest_at_once: worker.longest_header()?.min(LONGEST_AT_ONCE),
            spare: Vec::new(),
            unfinished: 0,
            finishing_since: None,
            inbound: Inbound::new(host),
            unchanged,
            windows: Windows::default(),
            worker,
        })
    }

    pub fn address(&self) -> Result<Vec<u8>, Fault> {
        self.worker.address()
    }

    #[inline(always)]
    pub fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        self.polls = self.polls.wrapping_add(1);
        self.gatherer.progress();
        let mut active = self.has_unsent() && self.send_unsent();
        active |= self.inbound.has_early() && self.inbound.catch_up(inbox);
        let mut hearing = Hearing { inbound: &mut self.inbound, inbox: Some(inbox), has_heard: false };
        active |= self.patience.poll(|tries| self.worker.progress(&mut hearing, tries)) | hearing.has_heard;
        if self.worker.has_events() | !self.inbound.chores.is_empty() {
            self.follow_up(inbox);
            active = true;
        }
        active
    }

    /// Moves what the program has left behind, and says whether anything happened.
    ///
    /// UCX reports a send as complete while part of it may still wait in a buffer of its own, and the only way to know that
    /// it has left takes a round trip.
    pub fn tend(&mut self) -> bool {
        let (has_sent, has_room) = (self.send_unsent(), self.inbound.held() < MOST_HELD);
        let mut hearing = Hearing { inbound: &mut self.inbound, inbox: None, has_heard: false };
        let active = has_sent | (has_room && self.worker.progress(&mut hearing, 1)) | hearing.has_heard;
        // UCX does not count a packet that leaves its queue, and the program may be asleep.
        if active || self.worker.has_events() {
            self.host.wake();
        }
        active
    }

    pub fn arm(&mut self, sleep: &mut Sleep) -> bool {
        if self.send_unsent() || self.worker.has_events() || self.inbound.is_behind() {
            return false;
        }
        if self.unfinished != 0 || self.finishing_since.is_some() {
            sleep.at_most(NAP);
        }
        self.worker.arm().map(|descriptor| sleep.until_readable(descriptor)).is_some()
    }

    #[inline(always)]
    fn has_unsent(&self) -> bool {
        !self.gathering.is_empty() | !self.windows.unflushed.is_empty()
    }

    #[inline(never)]
    fn send_unsent(&mut self) -> bool {
        self.send_gathered() | self.flush_puts()
    }

    #[inline(never)]
    fn follow_up(&mut self, inbox: &mut Inbox<'_>) {
        // A peer that closes after its goodbye has not failed, so packets come before events.
        while self.inbound.has_early() && self.inbound.catch_up(inbox) {}
        for chore in std::mem::take(&mut self.inbound.chores) {
            match chore {
                Chore::Release(block) => self.worker.release(block),
                Chore::Meet(peer) if self.inbound.abandoned.contains(&peer) => {}
                Chore::Meet(peer) => self.lane(peer).has_talked = true,
                Chore::Goodbye(peer) => {
                    self.lane(peer).heard_goodbye = true;
                    self.say_goodbye(peer);
                }
            }
        }
        while let Some(event) = self.worker.event() {
            match event {
                Event::Over(work, result) => self.complete(work, result, inbox),
                Event::Broken(endpoint, fault) => self.connection_failed(endpoint, fault),
            }
        }
    }

    fn complete(&mut self, Work { peer, task }: Work, result: Result<(), Fault>, inbox: &mut Inbox<'_>) {
        self.unfinished -= usize::from(!matches!(task, Task::Offer { .. }));
        match task {
            Task::Packet(packet) => {
                self.lane(peer).in_flight -= 1;
                self.spare.push(packet.head);
                result.unwrap_or_else(|fault| self.lose(peer, "send to", fault));
            }
            Task::Offer { header, number, source } => {
                self.spare.push(header);
                self.offer_over(peer, number, source, result);
            }
            Task::Fetch { token, target } => self.fetch_over(peer, token, target, result, inbox),
            Task::Close => self.lane(peer).transfers -= 1,
            task => self.operation_over(peer, task, result),
        }
    }

    /// Makes sure that UCX has no stale registration of a buffer. Its own hooks miss pages that `mremap` moves onto it.
    fn freshen(&mut self, buffer: Region) {
        let invalidate = || {
            self.worker.context.invalidate(buffer);
            Ok::<_, Infallible>(())
        };
        let _ = self.unchanged.as_mut().map(|unchanged| unchanged.get(buffer, 0, invalidate));
    }

    /// Notes an operation that has been started. Even if it is over, it is completed by the next `progress`.
    fn await_event(&mut self, at_once: Option<(Work, Result<(), Fault>)>) {
        self.unfinished += 1;
        at_once.into_iter().for_each(|over| self.worker.defer(over));
    }

    /// The lane to `peer`, which is made on first use.
    #[inline(always)]
    fn lane(&mut self, peer: PeerId) -> &mut Lane {
        if self.lanes.get(peer.index()).is_none_or(Option::is_none) {
            self.connect(peer);
        }
        self.lanes[peer.index()].as_mut().expect("it has just been made")
    }

    #[cold]
    fn connect(&mut self, peer: PeerId) {
        let (host, about) = (self.host, self.host.peer(peer));
        let reports_failure = !(about.is_local && self.settings.shares_memory);
        let (sender, is_in_memory) =
            (Sender::new(host.peer(host.me()).name, about.name), self.settings.medium == Medium::Memory);
        let address = host.address(peer).expect("a peer that is routed here has started the transport");
        #[allow(unsafe_code)]
        // SAFETY: the peer's transport published its worker's address.
        let endpoint = unsafe { self.worker.connect(&address, reports_failure) }.inspect_err(|fault| {
            host.lose(
                peer,
                format_args!(
                    "cannot reach {peer} on {}: {fault}{}",
                    host.host_name(peer),
                    self.settings.advice()
                ),
            )
        });
        self.lanes.resize_with(self.lanes.len().max(peer.index() + 1), || None);
        self.lanes[peer.index()] = Some(Box::new(Lane {
            endpoint: endpoint.ok(),
            sender,
            open: Vec::new(),
            joined: 0,
            run: Run::default(),
            prompt: (0, frames::PROMPT_FRAMES),
            number: 0,
            last_header: (is_in_memory && sender.is_compact()).then_some([0; 2]),
            lone_blocks: 0,
            unoffered: 0,
            in_flight: 0,
            transfers: 0,
            offers: Default::default(),
            unflushed: Vec::new(),
            has_talked: false,
            said_goodbye: false,
            heard_goodbye: false,
        }));
    }
}
