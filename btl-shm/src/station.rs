//! The started transport: its halves, their upkeep, and going to sleep.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ferry_core::btl::{Inbox, Region, Ticket};
use ferry_core::segment::Handle;
use ferry_core::{Error, Host, PeerId, Sleep};
use zerocopy::IntoBytes;

use crate::address::Address;
use crate::attention::GRACE;
use crate::bulk::Bulk;
use crate::departures::Departures;
use crate::doorbell::{Doorbell, Visit};
use crate::incoming::Incoming;
use crate::outgoing::Outgoing;
use crate::settings::Settings;

/// Everything that `start` makes.
pub struct Station {
    pub outgoing: Outgoing,
    incoming: Incoming,
    bulk: Bulk,
    departures: Departures,
    /// Polls until the clock is next read.
    countdown: u32,
    last_upkeep: Instant,
    last_chase: Instant,
    /// When this process last made a new request to be woken.
    lay_down: Instant,
    bell: Arc<Doorbell>,
    address: Address,
    /// See [`Address::proof`].
    _proof: Box<[u8; Handle::LEN]>,
}

impl Station {
    const POLLS_PER_CLOCK: u32 = 64;
    /// How often a peer that keeps this process waiting is checked on.
    const CHASE_EVERY: Duration = Duration::from_millis(50);
    /// A sender out of earshot cannot say so to a process that already sleeps.
    const LONGEST_SLEEP: Duration = Duration::from_secs(1);
    /// Bounds the time that a flood at the doorbell can take from one call.
    const VISITS_AT_ONCE: usize = 64;

    pub fn new(host: Host, settings: Settings) -> Result<Self, Error> {
        let bell = Arc::new(Doorbell::new().map_err(|error| format!("cannot make a Unix socket: {error}"))?);
        let incoming = Incoming::new(host, bell.clone())
            .map_err(|error| format!("cannot make shared memory: {error}"))?;
        let proof = Box::new(incoming.segment.handle().to_bytes());
        let address = Address::new(&proof, bell.name());
        let now = Instant::now();
        Ok(Self {
            outgoing: Outgoing::new(host, settings, address, bell.clone()),
            incoming,
            bulk: Bulk::new(host, settings, bell.clone()),
            departures: Departures::new(host),
            countdown: Self::POLLS_PER_CLOCK,
            last_upkeep: now,
            last_chase: now,
            lay_down: now,
            bell,
            address,
            _proof: proof,
        })
    }

    pub fn address(&self) -> &[u8] {
        self.address.as_bytes()
    }

    #[inline(always)]
    pub fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        self.countdown -= 1;
        if self.countdown == 0 {
            self.keep_up();
        }
        let received = self.incoming.poll(inbox);
        if !received {
            self.outgoing.idle();
        }
        let copied = self.bulk.is_active() && self.bulk.progress(&self.outgoing, inbox);
        received | copied | (self.outgoing.is_stalled() && self.outgoing.has_new_room())
    }

    pub fn arm(&mut self, sleep: &mut Sleep) -> bool {
        // The system call between the two steps nearly always outlasts a racing sender's store, which
        // spares waiting out `GRACE`. It may swallow a ring that used up the request, hence the second.
        let mut fresh = self.lie_down();
        self.answer_door();
        fresh |= self.lie_down();
        let now = Instant::now();
        if fresh {
            self.lay_down = now;
        }
        self.chase(now);
        let has_strangers = self.incoming.greet_strangers();
        if self.incoming.is_ready() || self.outgoing.has_new_room() || self.bulk.is_ready() {
            self.incoming.header.owner.get_up();
            return false;
        }
        sleep.until_readable(&*self.bell);
        sleep.at_most(if has_strangers || self.incoming.header.out_of_earshot.load(Relaxed) {
            Duration::from_millis(1)
        } else if now - self.lay_down < GRACE {
            GRACE
        } else if self.outgoing.is_stalled() || self.bulk.is_active() {
            Self::CHASE_EVERY
        } else {
            Self::LONGEST_SLEEP
        });
        true
    }

    pub fn offer(&mut self, peer: PeerId, source: Region) -> Option<Ticket> {
        self.outgoing.connect(peer);
        self.bulk.offer(peer, self.outgoing.outlet(peer)?, source)
    }

    pub fn fetch(&mut self, peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        self.incoming.source(peer).is_some_and(|source| self.bulk.fetch(source, ticket, target, token))
    }

    pub fn release(&mut self, peer: PeerId, ticket: &Ticket) {
        self.bulk.release(peer, self.outgoing.outlet(peer), ticket);
    }

    /// Asks everyone who could bring work to ring, and says whether any of the requests is new.
    fn lie_down(&self) -> bool {
        self.incoming.header.owner.lie_down() | self.outgoing.lie_down() | self.bulk.lie_down(&self.outgoing)
    }

    #[cold]
    fn keep_up(&mut self) {
        self.countdown = Self::POLLS_PER_CLOCK;
        let now = Instant::now();
        if now - self.last_upkeep >= GRACE {
            self.incoming.cool();
            self.last_upkeep = Instant::now();
            self.incoming.greet_strangers();
            self.answer_door();
            self.chase(now);
        }
    }

    fn chase(&mut self, now: Instant) {
        if now - self.last_chase >= Self::CHASE_EVERY {
            self.last_chase = now;
            self.outgoing.chase();
            self.bulk.chase(&self.address);
            self.departures.sweep(&self.address, &self.bell, &mut self.incoming, &mut self.outgoing);
        }
    }

    fn answer_door(&mut self) {
        let segment = &self.incoming.segment;
        for visit in std::iter::from_fn(|| self.bell.answer()).take(Self::VISITS_AT_ONCE) {
            match visit {
                Visit::Request { inbox, from } if inbox == segment.handle() => {
                    self.bell.grant(from, inbox, segment.as_fd());
                }
                Visit::Grant { inbox, file } => self.outgoing.accept(inbox, file),
                Visit::Ring | Visit::Request { .. } => {}
            }
        }
    }
}
