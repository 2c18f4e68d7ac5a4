//! The started transport: its halves, their upkeep, and going to sleep.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ferry_core::btl::{Inbox, Region, Ticket};
use ferry_core::{Error, Host, PeerId, Sleep};
use ferry_sys::doorbell::{Datagram, Doorbell};
use ferry_sys::segment::Handle;
use zerocopy::IntoBytes;

use crate::address::Address;
use crate::bulk::Bulk;
use crate::departures::Departures;
use crate::incoming::Incoming;
use crate::outgoing::Outgoing;
use crate::ring::{SpareTable, Taken};
use crate::settings::Settings;
use crate::wakeup::GRACE;

/// Everything that `start` makes.
pub struct Endpoint {
    pub outgoing: Outgoing,
    incoming: Incoming,
    bulk: Bulk,
    departures: Departures,
    /// Polls until the clock is next read.
    countdown: u32,
    last_upkeep: Instant,
    last_check: Instant,
    /// When this process last made a new request to be woken.
    last_request: Instant,
    bell: Arc<Doorbell>,
    address: Address,
    /// See [`Address::proof`].
    _proof: Box<[u8; Handle::LEN]>,
}

// SAFETY: every `Rc` and pointer in it is shared only with other parts of it.
unsafe impl Send for Endpoint {}

impl Endpoint {
    const POLLS_PER_CLOCK: u32 = 64;
    /// How often a peer that keeps this process waiting is checked on.
    const CHECK_EVERY: Duration = Duration::from_millis(50);
    /// A sender that cannot ring cannot say so to a process that already sleeps.
    const LONGEST_SLEEP: Duration = Duration::from_secs(1);
    /// Bounds the time that a flood at the doorbell can take from one call.
    const DATAGRAMS_AT_ONCE: usize = 64;

    pub fn new(host: Host, settings: Settings) -> Result<Self, Error> {
        let bell = Arc::new(Doorbell::new().map_err(|error| format!("cannot make a Unix socket: {error}"))?);
        let spares = SpareTable::default();
        let incoming = Incoming::new(host, settings, bell.clone(), spares.clone())
            .map_err(|error| format!("cannot make shared memory: {error}"))?;
        let proof = Box::new(incoming.segment.handle().to_bytes());
        let address = Address::new(&proof, bell.name());
        let now = Instant::now();
        Ok(Self {
            outgoing: Outgoing::new(host, settings, address, bell.clone(), spares),
            incoming,
            bulk: Bulk::new(host, settings, bell.clone()),
            departures: Departures::new(host),
            countdown: Self::POLLS_PER_CLOCK,
            last_upkeep: now,
            last_check: now,
            last_request: now,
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
            return self.keep_up(inbox);
        }
        match self.incoming.take_first(inbox) {
            // Its receiver is waiting to go on. The rest has its turn by the next upkeep.
            Some(Taken { wants_more: false, is_settled }) => is_settled || self.settle(),
            Some(taken) => self.go_on(Some(taken), inbox),
            None => self.go_on(None, inbox),
        }
    }

    #[inline(never)]
    fn settle(&mut self) -> bool {
        self.incoming.settle();
        true
    }

    #[inline(never)]
    fn go_on(&mut self, taken: Option<Taken>, inbox: &mut Inbox<'_>) -> bool {
        let received = self.incoming.poll_rest(taken, inbox);
        if !received {
            self.outgoing.idle();
        }
        let copied = self.bulk.is_active() && self.bulk.progress(&self.outgoing, inbox);
        received | copied | (self.outgoing.is_stalled() && self.outgoing.has_new_room())
    }

    pub fn arm(&mut self, sleep: &mut Sleep) -> bool {
        // The system call between the two steps nearly always outlasts a racing sender's store, which
        // spares waiting out `GRACE`. It may swallow a ring that used up the request, hence the second.
        let mut fresh = self.request_wakeup();
        self.drain_doorbell();
        fresh |= self.request_wakeup();
        let now = Instant::now();
        if fresh {
            self.last_request = now;
        }
        self.check_peers(now);
        let has_unknown_senders = self.incoming.retry_unknown_senders();
        if self.incoming.is_ready() || self.outgoing.has_new_room() || self.bulk.is_ready() {
            self.incoming.header.owner.cancel_wakeup();
            return false;
        }
        sleep.until_readable(&*self.bell);
        sleep.at_most(if has_unknown_senders || self.incoming.header.has_silent_sender.load(Relaxed) {
            Duration::from_millis(1)
        } else if now - self.last_request < GRACE {
            GRACE
        } else if self.outgoing.is_stalled() || self.bulk.is_active() {
            Self::CHECK_EVERY
        } else {
            Self::LONGEST_SLEEP
        });
        true
    }

    pub fn offer(&mut self, peer: PeerId, source: Region) -> Option<Ticket> {
        self.outgoing.connect(peer);
        self.bulk.offer(peer, self.outgoing.outlet_mut(peer)?, source)
    }

    pub fn fetch(&mut self, peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        self.incoming.source(peer).is_some_and(|source| self.bulk.fetch(source, ticket, target, token))
    }

    pub fn release(&mut self, peer: PeerId, ticket: &Ticket) {
        self.bulk.release(peer, self.outgoing.outlet(peer), ticket);
    }

    /// A peer on this host that has failed is dead, so it copies nothing more.
    pub fn abandon(&mut self, peer: PeerId) {
        self.bulk.abandon(peer);
        self.outgoing.close(peer);
        self.incoming.abandon(peer);
    }

    /// Asks everyone who could bring work to ring, and says whether any of the requests is new.
    fn request_wakeup(&self) -> bool {
        self.incoming.header.owner.request_wakeup()
            | self.outgoing.request_wakeup()
            | self.bulk.request_wakeup(&self.outgoing)
    }

    #[cold]
    #[inline(never)]
    fn keep_up(&mut self, inbox: &mut Inbox<'_>) -> bool {
        self.countdown = Self::POLLS_PER_CLOCK;
        self.incoming.rotate();
        let now = Instant::now();
        if now - self.last_upkeep >= GRACE {
            self.incoming.cool();
            self.last_upkeep = Instant::now();
            self.incoming.retry_unknown_senders();
            self.drain_doorbell();
            self.check_peers(now);
        }
        let taken = self.incoming.take_first(inbox);
        self.go_on(taken, inbox)
    }

    fn check_peers(&mut self, now: Instant) {
        if now - self.last_check >= Self::CHECK_EVERY {
            self.last_check = now;
            self.outgoing.check_peers(&mut self.incoming);
            self.bulk.check_peers(&self.address);
            self.departures.sweep(&self.address, &self.bell, &mut self.incoming, &mut self.outgoing);
        }
    }

    fn drain_doorbell(&mut self) {
        let segment = &self.incoming.segment;
        for datagram in std::iter::from_fn(|| self.bell.answer()).take(Self::DATAGRAMS_AT_ONCE) {
            match datagram {
                Datagram::Request { segment: inbox, from } if inbox == segment.handle() => {
                    self.bell.grant(from, inbox, segment.as_fd());
                }
                Datagram::Grant { segment: inbox, file } => self.outgoing.accept(inbox, file),
                Datagram::Ring | Datagram::Request { .. } => {}
            }
        }
    }
}
