//! Everything that passes between this process and one peer.

use std::io::{self, IoSlice, IoSliceMut};

use super::MAIN_LANE;
use super::bulk::{Fetches, Offers};
use super::inbound::Inbound;
use super::journal::{ACK_INTERVAL, Journal, MIN_ADOPTED};
use super::outbound::Outbound;
use super::pool::{Block, Pool};
use super::record::{HEADER, Record, Violation};
use crate::memory::{Source, Target};

/// With several lanes, each is asked for this much at a time, so that a faster one carries more.
const STRIPE: usize = 256 << 10;

/// With several lanes, one that awaits this much is asked for no more.
const STRIPE_WINDOW: u64 = 2 << 20;

/// The most slices in one write.
const MAX_SLICES: usize = 16;

/// One side of the exchange between two processes. Its owner moves the bytes, and says when links
/// come and go.
#[derive(Default)]
pub struct Session {
    /// By lane.
    links: Vec<Option<Link>>,
    journal: Journal,
    /// The position up to which the peer has our frames.
    acknowledged: u64,
    /// The position up to which we have the peer's.
    received: u64,
    /// How much of that the peer has been told.
    reported: u64,
    offers: Offers,
    fetches: Fetches,
    said_bye: bool,
    heard_bye: bool,
}

/// Takes what a session receives.
pub trait Sink {
    fn frame(&mut self, frame: &[u8]);
    fn fetched(&mut self, token: u64);
}

/// Why a link could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Violation(#[from] Violation),
}

#[derive(Default)]
struct Link {
    inbound: Inbound,
    outbound: Outbound,
    /// The position of the next frame to arrive here.
    position: u64,
    /// Up to here, the frames that it writes may have reached the peer by an earlier link.
    repeated: u64,
}

impl Session {
    /// Shares bulk data among at least this many lanes, as they get links.
    pub fn widen(&mut self, lanes: usize) {
        self.links.resize_with(lanes.max(self.links.len()), || None);
    }

    /// Starts on a new link in `lane`, abandoning the one that was there.
    pub fn link_up(&mut self, lane: usize) {
        self.widen(lane + 1);
        self.abandon(lane);
        let link = self.links[lane].insert(Link::default());
        if lane == MAIN_LANE {
            let (start, end) = (self.journal.start(), self.journal.end());
            link.outbound.push_record(Record::Resume { position: start });
            link.outbound.push_record(Record::Ack { received: self.received });
            if start < end {
                link.outbound.push_frames(start..end);
                link.repeated = end;
            }
            if self.said_bye {
                link.outbound.push_record(Record::Bye);
            }
        }
        self.pull();
    }

    /// Abandons the link in `lane`.
    pub fn link_down(&mut self, lane: usize) {
        self.abandon(lane);
        self.pull();
    }

    /// Whether another frame may be pushed.
    pub fn has_room(&self) -> bool {
        !self.journal.is_full()
    }

    /// Queues the frame that `front` and `back` make up.
    #[inline]
    pub fn push(&mut self, front: &[u8], back: &[u8], pool: &mut Pool) {
        let (header, start) = (self.frame_header(front.len() + back.len()), self.journal.end());
        self.journal.append([&header[..HEADER], front, back], pool);
        self.queue_from(start);
    }

    /// The same, but if the main link has nothing queued, `write` gets the frame before it is copied.
    /// If that fails, the frame stays queued.
    pub fn push_through(
        &mut self,
        front: &[u8],
        back: &[u8],
        pool: &mut Pool,
        write: impl FnOnce(&[IoSlice<'_>]) -> io::Result<usize>,
    ) -> io::Result<()> {
        let mut written = Ok(0);
        if self.main_link().is_some_and(|link| link.outbound.is_empty()) {
            let header = self.frame_header(front.len() + back.len());
            written = write(&[&header[..HEADER], front, back].map(IoSlice::new));
        }
        self.push(front, back, pool);
        let written = written?;
        if let Some(link) = self.main_link() {
            link.outbound.advance(written);
        }
        Ok(())
    }

    /// Queues the frame drafted in `draft`, which may be exchanged for another block.
    pub fn push_draft(&mut self, draft: &mut Block, pool: &mut Pool) {
        let (len, start) = (draft.drafted().len(), self.journal.end());
        if len < MIN_ADOPTED {
            return self.push(draft.drafted(), &[], pool);
        }
        draft.set_header(&self.frame_header(len)[..HEADER]);
        self.journal.adopt(std::mem::replace(draft, pool.take_block()));
        self.queue_from(start);
    }

    /// Lets the peer pull from `source`, and returns the number that it asks by.
    pub fn offer(&mut self, source: Source) -> u64 {
        self.offers.insert(source)
    }

    pub fn release(&mut self, offer: u64) {
        self.offers.remove(offer);
    }

    /// Fills `target`, which is not empty, from the peer's `offer`, and then reports `token`.
    pub fn fetch(&mut self, offer: u64, target: Target, token: u64) {
        self.fetches.insert(offer, target, token);
        self.pull();
    }

    /// Acknowledges whatever has not been, so that the peer can free it.
    pub fn acknowledge(&mut self) {
        let received = self.received;
        if self.reported < received
            && let Some(link) = self.main_link()
        {
            link.outbound.push_record(Record::Ack { received });
            self.reported = received;
        }
    }

    /// Tells the peer that nothing more is awaited from it.
    pub fn say_bye(&mut self) {
        if !std::mem::replace(&mut self.said_bye, true) {
            self.acknowledge();
            if let Some(link) = self.main_link() {
                link.outbound.push_record(Record::Bye);
            }
        }
    }

    /// Whether the peer awaits nothing more, so that a lost link need not be replaced.
    pub fn peer_has_left(&self) -> bool {
        self.heard_bye
    }

    /// Frees all that is kept for a peer which wants nothing more, unless a link still uses it.
    pub fn shed(&mut self, pool: &mut Pool) {
        if self.links.iter().all(Option::is_none) {
            self.links = Vec::new();
            self.journal.clear(pool);
            self.fetches = Fetches::default();
        }
    }

    /// What is wrong with one of the user's buffers, if anything is.
    pub fn buffer_fault(&self) -> Option<String> {
        self.offers.fault().or_else(|| self.fetches.fault())
    }

    /// Whether the peer has every frame that was pushed, or neither wants nor can read them. While a link stands, its
    /// socket may still refer to the journal.
    pub fn is_delivered(&self) -> bool {
        self.acknowledged == self.journal.end() || self.heard_bye && self.links.iter().all(Option::is_none)
    }

    /// Whether the link in `lane` has something to write.
    #[inline]
    pub fn has_output(&self, lane: usize) -> bool {
        matches!(self.links.get(lane), Some(Some(link)) if !link.outbound.is_empty())
    }

    /// How many bytes the main link has queued.
    pub fn backlog(&self) -> usize {
        self.links.first().and_then(Option::as_ref).map_or(0, |link| link.outbound.len())
    }

    /// Whether the frames and bulk data that `lane` writes next stay unchanged until the peer has read them there, or has
    /// given that link up. Repeated frames do not, since the peer acknowledges them beforehand.
    #[inline]
    pub fn is_lasting(&self, lane: usize) -> bool {
        matches!(self.links.get(lane), Some(Some(link)) if link.outbound.written() >= link.repeated)
    }

    /// Calls `write` once with the next bytes for `lane`, which [has output](Self::has_output).
    #[inline]
    pub fn write(
        &mut self,
        lane: usize,
        pool: &mut Pool,
        write: impl FnOnce(&[IoSlice<'_>]) -> io::Result<usize>,
    ) -> io::Result<()> {
        let link = self.links[lane].as_mut().ok_or(io::ErrorKind::NotConnected)?;
        let mut slices = [IoSlice::new(&[]); MAX_SLICES];
        // The peer got a released offer by another link, so it has given this one up.
        let count = link.outbound.gather(&self.journal, &self.offers, &mut slices);
        let written = write(&slices[..count.ok_or(io::ErrorKind::ConnectionAborted)?])?;
        link.outbound.advance(written);
        self.trim(pool);
        Ok(())
    }

    /// Calls `read` once for the link in `lane`, and acts on what came. Returns whether more may be waiting.
    ///
    /// A peer that has heard our goodbye and lost the link frees the frames that its socket had borrowed. So after the
    /// goodbye no frame is delivered, and nonsense only ends the link.
    #[inline]
    pub fn read(
        &mut self,
        lane: usize,
        pool: &mut Pool,
        sink: &mut impl Sink,
        read: impl FnOnce(&mut [IoSliceMut<'_>]) -> io::Result<usize>,
    ) -> Result<bool, Fault> {
        self.read_records(lane, pool, sink, read).map_err(|fault| match fault {
            Fault::Violation(violation) if self.said_bye => io::Error::other(violation).into(),
            fault => fault,
        })
    }

    #[inline]
    fn read_records(
        &mut self,
        lane: usize,
        pool: &mut Pool,
        sink: &mut impl Sink,
        read: impl FnOnce(&mut [IoSliceMut<'_>]) -> io::Result<usize>,
    ) -> Result<bool, Fault> {
        let link = self.links[lane].as_mut().ok_or(io::Error::from(io::ErrorKind::NotConnected))?;
        let more = link
            .inbound
            .fill(&mut self.fetches, pool, sink, read)
            .inspect_err(|_| link.inbound.settle(pool))?;
        while let Some((record, frame)) = link.inbound.next(&mut self.fetches, sink)? {
            if let Record::Frame { received, .. } | Record::Ack { received } = record {
                if received > self.journal.end() {
                    return Err(Violation::Ack.into());
                }
                self.acknowledged = self.acknowledged.max(received);
            }
            match record {
                Record::Frame { len, .. } => {
                    let end = link.position + (HEADER + len) as u64;
                    if link.position == self.received {
                        self.received = end;
                        if !self.said_bye {
                            sink.frame(frame);
                        }
                    } else if end > self.received {
                        return Err(Violation::Sequence.into());
                    }
                    link.position = end;
                }
                // A peer that has heard our goodbye may have shed frames that never came.
                Record::Resume { position } if position > self.received && !self.said_bye => {
                    return Err(Violation::Sequence.into());
                }
                Record::Resume { position } => {
                    (link.position, self.received) = (position, self.received.max(position))
                }
                Record::Pull(span) if self.offers.refuses(span) => return Err(Violation::Pull.into()),
                Record::Pull(span) => link.outbound.push_pull(span),
                Record::Bye => self.heard_bye = true,
                Record::Ack { .. } | Record::Chunk { .. } => {}
            }
        }
        link.inbound.settle(pool);
        self.trim(pool);
        if self.heard_bye || self.received - self.reported >= ACK_INTERVAL {
            self.acknowledge();
        }
        self.pull();
        Ok(more)
    }

    #[inline]
    fn main_link(&mut self) -> Option<&mut Link> {
        self.links.get_mut(MAIN_LANE)?.as_mut()
    }

    #[inline]
    fn frame_header(&mut self, len: usize) -> [u8; super::record::MAX_ENCODED] {
        self.reported = self.received;
        Record::Frame { len, received: self.received }.encode()
    }

    #[inline]
    fn queue_from(&mut self, start: u64) {
        let end = self.journal.end();
        if let Some(link) = self.main_link() {
            link.outbound.push_frames(start..end);
        }
    }

    /// A link that is repeating frames needs them even once they are acknowledged.
    #[inline]
    fn trim(&mut self, pool: &mut Pool) {
        let needed =
            self.main_link().filter(|link| !link.outbound.is_empty()).map(|link| link.outbound.written());
        self.journal.trim(self.acknowledged.min(needed.unwrap_or(u64::MAX)), pool);
    }

    /// Asks the least busy links for the bulk data that none has been asked for.
    #[inline]
    fn pull(&mut self) {
        let (most, window) =
            if self.links.len() > 1 { (STRIPE, STRIPE_WINDOW) } else { (usize::MAX, u64::MAX) };
        while !self.fetches.unassigned.is_empty()
            && let Some(link) = self.links.iter_mut().flatten().min_by_key(|link| link.inbound.awaited())
            && link.inbound.awaited() < window
            && let Some(want) = self.fetches.assign(most)
        {
            link.outbound.push_record(Record::Pull(want.span));
            link.inbound.expect(want);
        }
    }

    fn abandon(&mut self, lane: usize) {
        let wants = self.links[lane].take().map(|link| link.inbound.abandon());
        for want in wants.into_iter().flatten().rev() {
            self.fetches.unassigned.push_front(want);
        }
    }
}
