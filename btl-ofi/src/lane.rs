//! The traffic with one peer.

use std::collections::VecDeque;
use std::time::Instant;

use ferry_core::btl::{Gatherer, Hold, Pace, Run};
use ferry_core::{PeerId, ProcessName};

use crate::fabric::{Address, Buffer, Endpoint, Work};
use crate::probe::{Probes, Verdict};
use crate::sizes::MAX_WINDOW;
use crate::wire::{self, Prefix};

/// How many packets may be sent that the peer has not taken. Providers buffer without limit what
/// arrives faster than receives are posted, and `ofi_rxm` spends 16 KiB on each.
const CREDIT: u32 = 128;

pub struct Lane {
    pub peer: PeerId,
    pub address: Address,
    /// The peer's key, and this process's name.
    key: u64,
    me: ProcessName,
    /// Packets that the provider has not taken. The last may still gather frames.
    pub backlog: VecDeque<Buffer>,
    /// How many it has taken and not completed.
    pub in_flight: usize,
    /// Counts of packets, which wrap: those sent, and those of them that the peer has taken.
    sent: u32,
    confirmed: u32,
    /// Those taken from the peer, and those of them that it has been told of.
    pub taken: u32,
    reported: u32,
    pub probes: Probes,
    pub said_goodbye: bool,
    pub heard_goodbye: bool,
    /// Whether the transport's list of lanes with a backlog has this one.
    pub is_listed: bool,
    pub contact: Contact,
    run: Run,
}

/// Whether the provider has ever taken a packet for the peer.
#[derive(Clone, Copy, PartialEq)]
pub enum Contact {
    AwaitedSince(Instant),
    /// It has not, and the user has been warned.
    Overdue,
    Made,
}

impl Lane {
    pub fn new(peer: PeerId, address: Address, key: u64, me: ProcessName) -> Self {
        Self {
            peer,
            address,
            key,
            me,
            backlog: VecDeque::new(),
            in_flight: 0,
            sent: 0,
            confirmed: 0,
            taken: 0,
            reported: 0,
            probes: Probes::default(),
            said_goodbye: false,
            heard_goodbye: false,
            is_listed: false,
            contact: Contact::AwaitedSince(Instant::now()),
            run: Run::default(),
        }
    }

    pub fn is_flushed(&self) -> bool {
        self.backlog.is_empty() && self.in_flight == 0
    }

    /// Whether the next packet waits only for the provider.
    pub fn can_push(&self) -> bool {
        // A peer that has said goodbye sends no more receipts.
        let has_credit = self.sent.wrapping_sub(self.confirmed) < CREDIT || self.heard_goodbye;
        self.backlog.front().is_some_and(|packet| has_credit || wire::is_receipt(packet))
    }

    /// Notes what a packet's prefix says of the traffic to the peer. An older word may come after a newer.
    pub fn hear(&mut self, prefix: &Prefix) {
        if (prefix.taken.get().wrapping_sub(self.confirmed) as i32) > 0 {
            self.confirmed = prefix.taken.get();
            self.probes.reset();
        }
        self.run.heard();
        self.probes.hear(prefix.asked.get(), prefix.answered.get());
    }

    /// Whether a receipt should go to the front of the backlog. None follows the goodbye, but for a probe.
    pub fn owes_receipt(&self) -> bool {
        (self.taken.wrapping_sub(self.reported) >= CREDIT / 2 || self.probes.owes_answer())
            && self.backlog.front().map_or(!self.said_goodbye, |packet| !wire::is_receipt(packet))
    }

    /// Whether a probe needs a receipt to carry it, and there is room for one.
    pub fn admits_probe(&self) -> bool {
        self.in_flight <= MAX_WINDOW && !self.backlog.front().is_some_and(wire::is_receipt)
    }

    /// Lets one tick pass for the packets that the peer has not confirmed.
    pub fn tick(&mut self) -> Verdict {
        // Nothing depends on the goodbye, which is the last packet with a number.
        let goodbye_is_sent = self.said_goodbye && self.backlog.iter().all(wire::is_receipt);
        if self.heard_goodbye || self.sent.wrapping_sub(self.confirmed) <= u32::from(goodbye_is_sent) {
            return Verdict::Wait;
        }
        self.probes.tick()
    }

    /// Gives the provider all but the last `keep` packets, as far as there is room. Says whether it took any.
    pub fn push(&mut self, endpoint: &mut Endpoint, keep: usize) -> bool {
        let before = self.in_flight;
        while self.backlog.len() > keep
            && self.can_push()
            && let Some(mut packet) = self.backlog.pop_front()
        {
            let (key, job, rank) = (self.key.into(), self.me.job.into(), self.me.rank.into());
            let (number, taken) = (self.sent.into(), self.taken.into());
            let (asked, answered) = (self.probes.asked().into(), self.probes.seen().into());
            Prefix { key, job, rank, number, taken, asked, answered }.write_into(&mut packet);
            let sent = self.sent.wrapping_add(u32::from(!wire::is_receipt(&packet)));
            if let Err(Work::Send(packet, ..)) = endpoint.post(Work::Send(packet, self.address, self.peer)) {
                self.backlog.push_front(packet);
                break;
            }
            (self.sent, self.reported, self.contact) = (sent, self.taken, Contact::Made);
            self.probes.told();
            self.in_flight += 1;
        }
        self.in_flight > before
    }

    /// Sends the newest frame, which has `len` bytes, unless it may wait for others to join its packet.
    pub fn push_frame(
        &mut self,
        endpoint: &mut Endpoint,
        gatherer: &mut Gatherer,
        pace: Pace,
        len: usize,
    ) -> Hold {
        let is_small =
            self.backlog.back().is_some_and(|packet| wire::has_room(packet, packet.bytes.len() / 2));
        let hold = match gatherer.hold(&mut self.run, pace, len) {
            Hold::Lingering if !self.is_open() => Hold::No,
            hold if is_small => hold,
            _ => Hold::No,
        };
        if self.push(endpoint, (hold != Hold::No).into()) {
            gatherer.wrote();
        }
        hold
    }

    /// Whether the backlog can leave with no further word from the peer.
    fn is_open(&self) -> bool {
        self.contact == Contact::Made
            && self.sent.wrapping_sub(self.confirmed) as usize + self.backlog.len() <= CREDIT as usize
    }
}
