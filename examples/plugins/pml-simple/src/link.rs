//! Carries whole messages over the transports, as one stream of bytes to each peer.

use std::collections::{HashMap, VecDeque};

use ferry_core::btl::{Pace, Receiver, Sent, Transport};
use ferry_core::pml::{Transfer, Transports, Tx};
use ferry_core::{PeerId, Sleep};

#[derive(Default)]
pub struct Links {
    router: Option<Transports>,
    transports: Vec<Transport>,
    outgoing: HashMap<PeerId, Outgoing>,
    incoming: Incoming,
}

pub struct Message {
    pub peer: PeerId,
    pub header: Header,
    pub body: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct Header {
    pub context: u64,
    pub source: i32,
    pub tag: i32,
    /// For a synchronous send, the number to answer with once it is matched. Otherwise 0.
    pub receipt: u64,
}

/// On the wire, a header's four fields and the body's length are each eight little-endian bytes.
const HEADER_LEN: usize = 5 * 8;

struct Outgoing {
    transport: usize,
    bytes: VecDeque<u8>,
    /// The sends that are complete once `bytes` have all left.
    sends: Vec<Transfer<Tx>>,
}

#[derive(Default)]
struct Incoming {
    partial: HashMap<PeerId, Vec<u8>>,
    whole: VecDeque<Message>,
}

impl Links {
    pub fn start(&mut self, mut router: Transports) {
        self.transports.extend(router.start());
        self.router = Some(router);
    }

    /// Sends a message, and completes `send` once it no longer needs this process.
    pub fn send(&mut self, peer: PeerId, header: Header, body: &[u8], send: Option<Transfer<Tx>>) {
        let outgoing = self.outgoing.entry(peer).or_insert_with(|| {
            let transport = self.router.as_mut().expect("the layer is started first").route(peer);
            Outgoing { transport, bytes: VecDeque::new(), sends: Vec::new() }
        });
        let Header { context, source, tag, receipt } = header;
        let words = [context, source as u64, tag as u64, receipt, body.len() as u64];
        outgoing.bytes.extend(words.map(u64::to_le_bytes).as_flattened());
        outgoing.bytes.extend(body);
        outgoing.sends.extend(send);
        outgoing.push(peer, &mut self.transports);
    }

    /// The next message that has arrived whole.
    pub fn receive(&mut self) -> Option<Message> {
        self.incoming.whole.pop_front()
    }

    pub fn progress(&mut self) -> bool {
        let mut active = false;
        for transport in &mut self.transports {
            active |= transport.progress(&mut self.incoming);
        }
        for (&peer, outgoing) in &mut self.outgoing {
            active |= outgoing.push(peer, &mut self.transports);
        }
        active
    }

    pub fn arm(&mut self, sleep: &mut Sleep) -> bool {
        self.transports.iter_mut().all(|transport| transport.arm(sleep))
    }

    pub fn finish(&mut self) -> bool {
        self.outgoing.values().all(|outgoing| outgoing.bytes.is_empty())
            && self.transports.iter_mut().all(Transport::finish)
    }
}

impl Outgoing {
    /// Sends as much as there is room for, and says whether anything happened.
    fn push(&mut self, peer: PeerId, transports: &mut [Transport]) -> bool {
        let transport = &mut transports[self.transport];
        let before = (self.bytes.len(), self.sends.len());
        while let (bytes @ [_, ..], _) = self.bytes.as_slices() {
            let len = bytes.len().min(transport.limits().max_frame);
            if transport.send(peer, &[], &bytes[..len], Pace::Now) == Sent::Busy {
                break;
            }
            self.bytes.drain(..len);
        }
        if self.bytes.is_empty() && !self.sends.is_empty() && transport.flushed(peer) {
            self.sends.drain(..).for_each(Transfer::sent);
        }
        before != (self.bytes.len(), self.sends.len())
    }
}

impl Receiver for Incoming {
    fn deliver(&mut self, peer: PeerId, frame: &[u8]) -> bool {
        let bytes = self.partial.entry(peer).or_default();
        bytes.extend(frame);
        let mut rest = &bytes[..];
        while let Some(words) = rest.as_chunks().0.first_chunk() {
            let [context, source, tag, receipt, len] = words.map(u64::from_le_bytes);
            let Some(body) = rest[HEADER_LEN..].get(..len as usize) else { break };
            let header = Header { context, source: source as i32, tag: tag as i32, receipt };
            self.whole.push_back(Message { peer, header, body: body.into() });
            rest = &rest[HEADER_LEN + body.len()..];
        }
        bytes.drain(..bytes.len() - rest.len());
        true
    }

    fn fetched(&mut self, _token: u64, _whole: bool) {
        unreachable!("this layer starts no fetches");
    }
}
