//! Puts the packets that arrive in order, and hands their frames over.

use ferry_core::btl::Inbox;
use ferry_core::{Host, PeerId, ProcessName};
use hashbrown::HashMap;

use crate::ucp::{Descriptor, Listener};
use crate::wire::{Kind, MOST_COMPACT, Packet};

pub struct Inbound {
    host: Host,
    /// By peer.
    tracks: Vec<Track>,
    /// Packets that came before their turn, before their sender was known, or while the program computed.
    early: Vec<(Vec<u8>, Option<Descriptor>)>,
    /// The blocks that may be fetched, by their senders and numbers.
    pub offers: HashMap<(PeerId, u32), Descriptor>,
    /// What has to be done outside UCX's callback.
    pub chores: Vec<Chore>,
    pub abandoned: Vec<PeerId>,
}

#[derive(Clone)]
struct Track {
    /// Of the next packet.
    number: u32,
    /// The last that came in a compact one.
    frame: [u8; 16 + MOST_COMPACT],
}

pub enum Chore {
    Release(Descriptor),
    /// This was the peer's first packet.
    Meet(PeerId),
    Goodbye(PeerId),
}

/// Hears packets for one call of `progress`.
pub struct Hearing<'a, 'b> {
    pub inbound: &'a mut Inbound,
    /// The helper thread has none.
    pub inbox: Option<&'a mut Inbox<'b>>,
    pub has_heard: bool,
}

impl Inbound {
    pub fn new(host: Host) -> Self {
        let (tracks, early, offers, chores, abandoned) = Default::default();
        Self { host, tracks, early, offers, chores, abandoned }
    }

    /// How many bytes wait for their turn or for the program.
    pub fn held(&self) -> usize {
        self.early.iter().map(|(bytes, _)| bytes.len()).sum()
    }

    #[inline(always)]
    pub fn has_early(&self) -> bool {
        !self.early.is_empty()
    }

    /// Whether [`catch_up`](Self::catch_up) would do something.
    pub fn is_behind(&self) -> bool {
        self.early.iter().any(|(bytes, _)| {
            Packet::parse(bytes).is_some_and(|packet| self.sender_if_due(&packet).is_some())
        })
    }

    /// Takes the early packets whose turn has come, and says whether there were any.
    pub fn catch_up(&mut self, inbox: &mut Inbox<'_>) -> bool {
        let before = self.early.len();
        for (bytes, block) in std::mem::take(&mut self.early) {
            if let Err(block) = self.take(&bytes, block, inbox) {
                self.early.push((bytes, block));
            }
        }
        self.early.len() < before
    }

    #[inline(always)]
    fn sender_if_due(&self, packet: &Packet<'_>) -> Option<PeerId> {
        let peer = match packet.job {
            None => PeerId(packet.rank),
            Some(job) => self.host.find_peer(ProcessName { job, rank: packet.rank })?,
        };
        packet.is(self.tracks.get(peer.index()).map_or(0, |track| track.number)).then_some(peer)
    }

    /// Takes a compact packet if it is due, and neither its peer's first nor met with any failure.
    #[inline(always)]
    fn usual_frame(&mut self, bytes: &[u8]) -> Option<(PeerId, &[u8])> {
        let packet = Packet::parse_compact(bytes)?;
        let (Kind::Compact(words), Track { number, frame }) =
            (packet.kind, self.tracks.get_mut(packet.rank as usize)?)
        else {
            return None;
        };
        if !packet.is(*number) || *number == 0 || !self.abandoned.is_empty() {
            return None;
        }
        let len = packet.expand(words, frame)?;
        *number = number.wrapping_add(1);
        Some((PeerId(packet.rank), frame.get(..len)?))
    }

    /// Gives the block back if it is not the packet's turn.
    #[inline(always)]
    fn take(
        &mut self,
        bytes: &[u8],
        block: Option<Descriptor>,
        inbox: &mut Inbox<'_>,
    ) -> Result<(), Option<Descriptor>> {
        let Some(packet) = Packet::parse(bytes) else { return Ok(()) };
        let Some(peer) = self.sender_if_due(&packet) else { return Err(block) };
        if self.tracks.len() <= peer.index() {
            self.tracks.resize(peer.index() + 1, Track { number: 0, frame: [0; _] });
        }
        let Track { number: next, frame } = &mut self.tracks[peer.index()];
        let number = std::mem::replace(next, next.wrapping_add(1));
        if number == 0 {
            self.chores.push(Chore::Meet(peer));
        }
        match packet.kind {
            _ if self.abandoned.contains(&peer) => self.chores.extend(block.map(Chore::Release)),
            Kind::Frames => packet.frames().for_each(|frame| _ = inbox.deliver(peer, frame)),
            Kind::Compact(words) => {
                _ = packet.expand(words, frame).map(|len| inbox.deliver(peer, &frame[..len]))
            }
            Kind::Offer => self.offers.extend(block.map(|block| ((peer, number), block))),
            Kind::Withdrawal => {
                let number = packet.body.first_chunk().map(|bytes| u32::from_le_bytes(*bytes));
                self.chores.extend(
                    number.and_then(|number| self.offers.remove(&(peer, number))).map(Chore::Release),
                );
            }
            Kind::Goodbye => self.chores.push(Chore::Goodbye(peer)),
        }
        Ok(())
    }
}

impl Listener for Hearing<'_, '_> {
    fn hear(&mut self, message: &[u8]) {
        self.has_heard = true;
        if let Some(inbox) = &mut self.inbox
            && let Some((peer, frame)) = self.inbound.usual_frame(message)
        {
            inbox.deliver(peer, frame);
        } else {
            self.hear_any(message, None);
        }
    }

    fn hear_of(&mut self, block: Descriptor, header: &[u8]) {
        self.has_heard = true;
        self.hear_any(header, Some(block));
    }
}

impl Hearing<'_, '_> {
    #[inline(never)]
    fn hear_any(&mut self, bytes: &[u8], block: Option<Descriptor>) {
        let taken = match &mut self.inbox {
            Some(inbox) => self.inbound.take(bytes, block, inbox),
            None => Err(block),
        };
        if let Err(block) = taken {
            self.inbound.early.push((bytes.into(), block));
        }
    }
}
