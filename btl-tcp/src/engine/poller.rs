//! Decides which sockets to look at.
//!
//! The few that spoke last are *hot*: they are read directly, which saves a system call for each
//! message, and are kept out of `epoll`, which saves the sender's kernel a wake-up call.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use ferry_core::PeerId;
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};

/// The most hot links. Each costs a system call whenever the process looks for messages.
pub const MAX_HOT: usize = 2;

/// How many empty reads in a row cool a link: about a millisecond of waiting.
const COOLING_READS: u32 = 4096;

/// While no link is hot, the least time between looks, so that other transports are not slowed.
const IDLE_GAP: Duration = Duration::from_micros(2);

/// The most events taken at once.
const BATCH: usize = 64;

/// One lane to one peer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LinkId {
    pub peer: PeerId,
    pub lane: usize,
}

pub struct Poller {
    epoll: OwnedFd,
    /// How many sockets `epoll` holds.
    watched: usize,
    /// Each with its count of empty reads.
    hot: Vec<(LinkId, u32)>,
    last_look: Option<Instant>,
}

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self { epoll: epoll::create(CreateFlags::CLOEXEC)?, watched: 0, hot: Vec::new(), last_look: None })
    }

    #[inline]
    pub fn hot(&self) -> [Option<LinkId>; MAX_HOT] {
        std::array::from_fn(|index| self.hot.get(index).map(|(id, _)| *id))
    }

    pub fn is_hot(&self, id: LinkId) -> bool {
        self.hot().contains(&Some(id))
    }

    /// Notes whether a read of `id` brought anything. Returns whether that made it hot or cold.
    #[inline]
    pub fn note_read(&mut self, id: LinkId, fruitful: bool) -> bool {
        let has_room = self.hot.len() < MAX_HOT;
        match self.hot.iter_mut().find(|(hot, _)| *hot == id) {
            Some((_, empty_reads)) if *empty_reads < COOLING_READS || fruitful => {
                *empty_reads = if fruitful { 0 } else { *empty_reads + 1 };
                return false;
            }
            Some(_) => self.cool(id),
            None if fruitful && has_room => self.hot.push((id, 0)),
            None => return false,
        }
        true
    }

    pub fn cool(&mut self, id: LinkId) {
        self.hot.retain(|(hot, _)| *hot != id);
    }

    /// Changes what `epoll` reports of `socket` from `current` to `wanted`.
    pub fn watch(
        &mut self,
        id: LinkId,
        socket: impl AsFd,
        current: EventFlags,
        wanted: EventFlags,
    ) -> io::Result<()> {
        let data = EventData::new_u64(u64::from(id.peer.0) << 32 | id.lane as u64);
        match (current.is_empty(), wanted.is_empty()) {
            _ if current == wanted => {}
            (true, _) => {
                epoll::add(&self.epoll, socket, data, wanted)?;
                self.watched += 1;
            }
            (_, true) => {
                epoll::delete(&self.epoll, socket)?;
                self.watched -= 1;
            }
            _ => epoll::modify(&self.epoll, socket, data, wanted)?,
        }
        Ok(())
    }

    /// Adds the watched links that are ready to `ready`.
    #[inline]
    pub fn look(&mut self, ready: &mut Vec<(LinkId, EventFlags)>) {
        if self.watched == 0 {
            return;
        }
        if self.hot.is_empty() {
            let now = Instant::now();
            if self.last_look.is_some_and(|last| now - last < IDLE_GAP) {
                return;
            }
            self.last_look = Some(now);
        }
        let mut events = [MaybeUninit::uninit(); BATCH];
        // It fails only when interrupted, and the events are then still there next time.
        let Ok((events, _)) = epoll::wait(&self.epoll, &mut events, Some(&Timespec::default())) else {
            return;
        };
        ready.extend(events.iter().map(|event| {
            let data = { event.data }.u64();
            (LinkId { peer: PeerId((data >> 32) as u32), lane: data as u32 as usize }, event.flags)
        }));
    }

    /// What to sleep on, beside the hot sockets. The next look will not be skipped.
    pub fn arm(&mut self) -> BorrowedFd<'_> {
        self.last_look = None;
        self.epoll.as_fd()
    }
}
