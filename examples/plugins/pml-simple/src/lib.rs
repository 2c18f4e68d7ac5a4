//! An example messaging layer, as plain as one can be.
//!
//! Every message is sent at once, in frames, and gathered in memory at its receiver, where it is
//! matched by searching a list. There is no flow control, and sends cannot be cancelled.

#![forbid(unsafe_code)]

mod link;

use std::collections::{HashMap, VecDeque};
use std::ffi::CStr;

use ferry_core::pml::{Envelope, Found, Operation, Outcome, Pml, SendMode, Transfer, Transports, Rx, Tx};
use ferry_core::{Component, Error, Host, Sleep};

use crate::link::{Header, Links, Message};

#[derive(Default)]
struct Simple {
    links: Links,
    posted: VecDeque<Transfer<Rx>>,
    unexpected: VecDeque<Message>,
    claimed: HashMap<u64, Message>,
    /// Synchronous sends, by the receipt that will complete each.
    unmatched: HashMap<u64, Transfer<Tx>>,
    last_id: u64,
}

ferry_core::component!(pml, Simple);

impl Component for Simple {
    const NAME: &CStr = c"simple";
    const ABOUT: &CStr = c"Sends everything at once and matches by searching lists (an example)";
    const PRIORITY: i32 = 5;

    fn open(_host: Host) -> Result<Self, Error> {
        Ok(Self::default())
    }
}

impl Pml for Simple {
    fn start(&mut self, transports: Transports) -> Result<Vec<u8>, Error> {
        self.links.start(transports);
        Ok(Vec::new())
    }

    fn send(&mut self, transfer: Transfer<Tx>) {
        let Envelope { context, source, tag, peer } = *transfer.envelope();
        let mut body = vec![0; transfer.size()];
        transfer.pack(0, &mut body);
        if transfer.mode() == SendMode::Synchronous {
            let receipt = self.new_id();
            self.unmatched.insert(receipt, transfer);
            self.links.send(peer, Header { context, source, tag, receipt }, &body, None);
        } else {
            self.links.send(peer, Header { context, source, tag, receipt: 0 }, &body, Some(transfer));
        }
    }

    fn recv(&mut self, transfer: Transfer<Rx>) {
        match self.find(transfer.envelope()).and_then(|index| self.unexpected.remove(index)) {
            Some(message) => self.complete(transfer, message),
            None => self.posted.push_back(transfer),
        }
    }

    fn probe(&mut self, pattern: &Envelope, claim: bool) -> Option<Found> {
        let index = self.find(pattern)?;
        let found = Found { outcome: outcome(&self.unexpected[index]), claim: self.new_id() };
        if claim {
            self.claimed.insert(found.claim, self.unexpected.remove(index)?);
        }
        Some(found)
    }

    fn recv_claimed(&mut self, claim: u64, transfer: Transfer<Rx>) {
        let message = self.claimed.remove(&claim).expect("a claim is received once");
        self.complete(transfer, message);
    }

    fn cancel(&mut self, operation: &Operation) {
        let index = self.posted.iter().position(|posted| std::ptr::eq(&**posted, operation));
        if let Some(transfer) = index.and_then(|index| self.posted.remove(index)) {
            transfer.cancelled();
        }
    }

    fn progress(&mut self) -> bool {
        let active = self.links.progress();
        while let Some(message) = self.links.receive() {
            self.arrived(message);
        }
        active
    }

    fn arm(&mut self, sleep: &mut Sleep) -> bool {
        self.links.arm(sleep)
    }

    fn finish(&mut self) -> bool {
        self.links.finish()
    }
}

/// The tag of an answer to a synchronous send. No message has a negative tag.
const RECEIPT: i32 = -1;

impl Simple {
    fn arrived(&mut self, message: Message) {
        if message.header.tag == RECEIPT {
            return self.unmatched.remove(&message.header.receipt).expect("a send has one receipt").sent();
        }
        let index = self.posted.iter().position(|posted| matches(posted.envelope(), &message.header));
        match index.and_then(|index| self.posted.remove(index)) {
            Some(transfer) => self.complete(transfer, message),
            None => self.unexpected.push_back(message),
        }
    }

    fn complete(&mut self, mut transfer: Transfer<Rx>, message: Message) {
        transfer.unpack(0, &message.body);
        transfer.received(outcome(&message));
        if message.header.receipt != 0 {
            self.links.send(message.peer, Header { tag: RECEIPT, ..message.header }, &[], None);
        }
    }

    fn find(&self, pattern: &Envelope) -> Option<usize> {
        self.unexpected.iter().position(|message| matches(pattern, &message.header))
    }

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

fn matches(pattern: &Envelope, header: &Header) -> bool {
    pattern.context == header.context
        && [Envelope::ANY_SOURCE, header.source].contains(&pattern.source)
        && [Envelope::ANY_TAG, header.tag].contains(&pattern.tag)
}

fn outcome(message: &Message) -> Outcome {
    Outcome { source: message.header.source, tag: message.header.tag, len: message.body.len() }
}
