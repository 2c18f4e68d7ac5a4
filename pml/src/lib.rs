//! The standard messaging layer.
//!
//! A message up to its transport's eager limit is sent at once, if the sender has credit. Any other
//! begins a rendezvous with a request to send (RTS). Once that is matched, the receiver either fetches the
//! data through the transport and answers FIN, or has it sent in frames with a clear to send (CTS). So
//! unexpected data is bounded, and no envelope waits behind data that nobody wants yet. A short message that
//! was deferred for lack of credit is supplied as soon as credit comes back, so a backlog drains without a
//! round trip for each.
#![deny(unsafe_code)]

mod failing;
mod frame;
mod links;
mod matching;
mod peer;
mod pending;
mod pool;
mod receiving;
mod sending;
mod steps;

use std::ffi::CStr;

use ferry_core::btl::Transport;
use ferry_core::pml::{Envelope, Found, Operation, Pml, Rx, Transfer, Transports, Tx};
use ferry_core::{Component, Error, Host, Param, PeerId, Sleep};

use crate::links::Links;
use crate::peer::{Health, Peers};
use crate::pending::PendingSends;
use crate::receiving::{Receives, State};

const PEER_CREDIT: Param = Param::size(
    c"pml_standard_peer_credit",
    c"8m",
    c"How much data one rank may have sent to another that has not posted receives for it",
)
.within(0, 1 << 30);
const TOTAL_CREDIT: Param = Param::size(
    c"pml_standard_total_credit",
    c"256m",
    c"The same for all senders together. In a large job each gets an equal share, but at least 64k",
);
const LEAST_SHARE: usize = 64 << 10;

struct Standard {
    links: Links,
    state: State,
    /// Set at shutdown, from when the peers may be gone.
    closing: bool,
}

/// Where to find an operation in order to cancel it.
#[derive(Clone, Copy)]
enum Note {
    /// Data is moving, so it is too late.
    Committed,
    /// In its peer's queue.
    Queued,
    /// The number means nothing until the receive has been given one.
    Posted(usize),
    Pending(usize),
}

ferry_core::component!(pml, Standard);

impl Component for Standard {
    const NAME: &'static CStr = c"standard";
    const ABOUT: &'static CStr =
        c"Hashed matching, eager and rendezvous protocols and flow control over any transports";
    const PRIORITY: i32 = 50;
    const ALIASES: &'static CStr = c"ob1";
    const PARAMS: &'static [Param] = &[PEER_CREDIT, TOTAL_CREDIT];

    fn open(host: Host) -> Result<Self, Error> {
        let share = (host.size(&TOTAL_CREDIT) / host.peer_count() as usize).max(LEAST_SHARE);
        let peers = Peers::new(host.size(&PEER_CREDIT).min(share));
        let (pending_sends, receives) = (PendingSends::default(), Receives::default());
        let state = State { host, transport: 0, peers, pending_sends, receives };
        Ok(Self { links: Links::default(), state, closing: false })
    }
}

impl Pml for Standard {
    const SURVIVES: bool = true;

    fn start(&mut self, transports: Transports) -> Result<Vec<u8>, Error> {
        self.links.add(self.state.host, transports);
        Ok(Vec::new())
    }

    #[inline(always)]
    fn try_send(&mut self, envelope: Envelope, message: &[u8]) -> bool {
        self.send_direct(envelope, message)
    }

    #[inline(always)]
    fn send(&mut self, transfer: Transfer<Tx>) {
        self.send_any(transfer);
    }

    #[inline(always)]
    fn recv(&mut self, transfer: Transfer<Rx>) {
        if let Err(transfer) = self.state.receives.post_unless_waiting(transfer) {
            self.match_or_post(transfer);
        }
    }

    #[inline(always)]
    fn probe(&mut self, pattern: &Envelope, claim: bool) -> Option<Found> {
        self.state.receives.probe(pattern, claim)
    }

    fn recv_claimed(&mut self, claim: u64, transfer: Transfer<Rx>) {
        self.state.receives.take(claim as usize, transfer, &mut self.state.peers);
        self.follow_up();
    }

    fn cancel(&mut self, operation: &Operation) {
        let (State { peers, pending_sends, receives, .. }, id) = (&mut self.state, operation.envelope().peer);
        match Note::of(operation) {
            Note::Queued => return peers.get(id).withdraw(operation),
            Note::Posted(_) => return receives.cancel(operation),
            Note::Pending(index) => peers.reply(id, pending_sends.retraction(index), None),
            Note::Committed => match peers.known(id).and_then(|peer| peer.begun.as_mut()) {
                Some(stream) if std::ptr::eq(&*stream.transfer, operation) => stream.is_retracting = true,
                _ => return,
            },
        }
        self.follow_up();
        // A process need not wait for its own answer, and programs count on that.
        while id == self.state.host.me() && operation.is_pending() && self.progress() {}
    }

    #[inline(always)]
    fn progress(&mut self) -> bool {
        let moved = self.links.poll(&mut self.state);
        if self.state.peers.has_work { self.follow_up() | moved } else { moved }
    }

    fn arm(&mut self, sleep: &mut Sleep) -> bool {
        !self.follow_up() && self.links.transports.iter_mut().all(|transport| transport.arm(sleep))
    }

    fn finish(&mut self) -> bool {
        // What is still queued is credit, or a message that no receive will ever be posted for.
        self.closing = true;
        for id in self.state.peers.busy.clone() {
            if self.state.peers.get(id).health == Health::Failing {
                self.bury(id);
            }
        }
        self.links.transports.iter_mut().map(Transport::finish).filter(|finished| !finished).count() == 0
    }

    fn abandon(&mut self, peer: PeerId) {
        self.give_up_on(peer);
        self.follow_up();
    }

    fn close(&mut self, context: u64) {
        self.state.close(context);
        self.follow_up();
    }
}

impl Standard {
    #[inline(never)]
    extern "C" fn match_or_post(&mut self, transfer: Transfer<Rx>) {
        if let Err(transfer) = self.state.receives.take_next(transfer, &mut self.state.peers) {
            self.search_or_post(transfer);
        }
    }

    /// It cannot unwind, so that its caller jumps to it.
    #[inline(never)]
    extern "C" fn search_or_post(&mut self, transfer: Transfer<Rx>) {
        self.state.receives.post(transfer, &mut self.state.peers);
        self.follow_up();
    }

    /// Does what arrivals have asked for, which could not be done from inside a transport.
    #[inline(always)]
    fn follow_up(&mut self) -> bool {
        self.state.peers.has_work && !self.closing && self.do_work()
    }
}

impl Note {
    #[inline(always)]
    fn leave_on<D>(self, transfer: &mut Transfer<D>) {
        transfer.set_note(match self {
            Self::Committed => 0,
            Self::Queued => 1,
            Self::Posted(id) => (id as u64) << 2 | 2,
            Self::Pending(index) => (index as u64) << 2 | 3,
        });
    }

    fn of(operation: &Operation) -> Self {
        let number = (operation.note() >> 2) as usize;
        match operation.note() & 3 {
            0 => Self::Committed,
            1 => Self::Queued,
            2 => Self::Posted(number),
            _ => Self::Pending(number),
        }
    }
}
