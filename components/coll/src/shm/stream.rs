//! The *stream* in which a rank offers its blocks to others, and how a reader finds its own there.
//!
//! The blocks lie end to end. The label of each post says how they are arranged, so a reader goes by the writer's lengths.

use std::ops::Range;
use std::task::{Poll, ready};

use ferry_core::coll::{Blocks, ReadData, Span};

use super::rules;
use crate::board::{Post, Readers, Seat};
use crate::team::Team;

/// A reader searches the whole directory of a neighbour, so beyond this many blocks messages cost less.
const MOST_NEIGHBORS: usize = 128;

/// What a rank gives.
#[derive(Clone, Copy)]
pub enum Offer<'c> {
    Nothing,
    /// One block for every rank.
    ToAll(ReadData<'c>),
    /// One block for one rank.
    To(usize, ReadData<'c>),
    /// A block for each rank. The stream has the others', from the next rank on around the ring.
    ToEach(Blocks<'c, false>),
    /// A block for each destination in the topology.
    ToNeighbors(Blocks<'c, false>),
}

/// The low bits of a label. The rest is a length or a count.
const SAME: u64 = 0;
const EVEN: u64 = 1;
/// The stream starts with a directory of so many entries.
const LISTED: u64 = 2;
const MESSAGES: u64 = 3;

/// An entry of a directory: where the block ends, whether it goes as a message instead, and its reader.
const ENTRY: usize = size_of::<u64>();
const BY_MESSAGE: u64 = 1 << 47;
const READER_SHIFT: u32 = 48;

/// A stream that is being posted.
#[derive(Clone, Copy)]
pub struct Stream<'c> {
    offer: Offer<'c>,
    label: u64,
    readers: Readers,
    /// The length of a post.
    pub piece: usize,
    /// How many posts have been made.
    pub posts: usize,
    /// The bytes that are yet to be posted.
    pub left: usize,
    /// Whether some blocks go as messages.
    pub has_messages: bool,
    least_message: usize,
    /// The block and the byte that come next.
    next: (usize, usize),
}

/// Where a reader's block is.
pub enum Location {
    InStream(Range<usize>),
    Message,
    Nowhere,
}

impl<'c> Offer<'c> {
    #[inline(always)]
    fn count(self) -> usize {
        match self {
            Self::Nothing => 0,
            Self::ToAll(_) | Self::To(..) => 1,
            Self::ToEach(blocks) => blocks.count() - 1,
            Self::ToNeighbors(blocks) => blocks.count(),
        }
    }

    #[inline(never)]
    fn is_on_device(self, seat: Seat<'c>) -> bool {
        let mut blocks = (0..self.count()).map(|index| self.get(seat, index).1);
        blocks.find(|block| !block.is_empty()).is_some_and(|block| seat.is_on_device(block))
    }

    /// A block in the order of the stream, with its reader.
    #[inline(always)]
    fn get(self, seat: Seat<'_>, index: usize) -> (usize, ReadData<'c>) {
        match self {
            Self::Nothing => unreachable!("there are no blocks"),
            Self::ToAll(data) => (0, data),
            Self::To(rank, data) => (rank, data),
            Self::ToEach(blocks) => {
                let rank = around(seat, seat.rank() + 1 + index);
                (rank, blocks.get(rank))
            }
            Self::ToNeighbors(blocks) => (blocks.neighbors()[index] as usize, blocks.get(index)),
        }
    }
}

impl<'c> Stream<'c> {
    #[inline(always)]
    pub fn new(seat: Seat<'c>, offer: Offer<'c>, is_one_way: bool) -> Self {
        let piece = piece_of(seat, LISTED, is_one_way);
        let mut stream = Self {
            offer,
            label: SAME,
            readers: Readers::All,
            piece,
            posts: 0,
            left: 0,
            has_messages: false,
            least_message: rules::least_message(seat, is_one_way),
            next: (0, 0),
        };
        match offer {
            Offer::Nothing => {}
            Offer::ToAll(data) => stream.arrange(SAME, data.len(), data.len()),
            Offer::To(rank, data) => {
                stream.readers = Readers::one(rank);
                stream.arrange_evenly(data.len());
            }
            Offer::ToEach(_) if seat.size() == 2 => stream.arrange_evenly(offer.get(seat, 0).1.len()),
            Offer::ToEach(blocks) => match blocks.common_length() {
                Some(len) => stream.arrange_evenly(len),
                None => stream = stream.list(seat, piece / ENTRY),
            },
            Offer::ToNeighbors(blocks) => {
                stream.readers = seat.neighbors(blocks.neighbors());
                match blocks.repeated() {
                    Some(data) => stream.arrange(SAME, data.len(), data.len()),
                    None => stream = stream.list(seat, MOST_NEIGHBORS.min(piece / ENTRY)),
                }
            }
        }
        if stream.left >= rules::LEAST_FROM_DEVICE && offer.is_on_device(seat) {
            stream.leave_to_messages();
        }
        Self { piece: piece_of(seat, stream.label, is_one_way), ..stream }
    }

    /// Whether the rank has no part in which it posts.
    #[inline(always)]
    pub fn is_absent(&self) -> bool {
        matches!(self.offer, Offer::Nothing)
    }

    /// Takes every block out of the stream.
    #[inline(always)]
    pub fn leave_to_messages(&mut self) {
        self.arrange(MESSAGES, 0, 0);
        self.has_messages = true;
    }

    /// Starts sending the blocks that are not in the stream.
    #[inline(never)]
    pub fn send(self, seat: Seat<'c>, team: Team<'c>) {
        if let Offer::ToAll(block) = self.offer {
            return (1..team.size).for_each(|distance| _ = team.send(team.after(distance), block));
        }
        for (rank, block) in (0..self.offer.count()).map(|index| self.offer.get(seat, index)) {
            let is_expected = !block.is_empty() || matches!(self.offer, Offer::ToNeighbors(_));
            if self.label == MESSAGES && is_expected || block.len() >= self.least_message {
                team.send(rank, block);
            }
        }
    }

    /// Makes the next post.
    #[inline(always)]
    pub fn poll_post(&mut self, seat: Seat<'c>) -> Poll<()> {
        let (len, mut next) = (self.left.min(self.piece), self.next);
        ready!(seat.poll_post(
            self.posts,
            len,
            self.label,
            self.readers,
            #[inline(always)]
            |room| {
                if self.label & 3 == SAME {
                    seat.fill(room, self.offer.get(seat, 0).1, next.1);
                    next.1 += len;
                } else {
                    next = self.fill(seat, room);
                }
            }
        ));
        (self.left, self.posts, self.next) = (self.left - len, self.posts + 1, next);
        Poll::Ready(())
    }

    /// Writes the next bytes of several blocks, and gives the place after them.
    #[inline(never)]
    fn fill(self, seat: Seat<'c>, mut room: Span<'_>) -> (usize, usize) {
        let is_left_out = |block: ReadData<'_>| block.len() >= self.least_message;
        if self.label & 3 == LISTED && self.next == (0, 0) {
            let mut end = ENTRY * self.offer.count();
            for (index, (rank, block)) in
                (0..self.offer.count()).map(|index| self.offer.get(seat, index)).enumerate()
            {
                end += if is_left_out(block) { 0 } else { block.len() };
                let entry = end as u64
                    | if is_left_out(block) { BY_MESSAGE } else { 0 }
                    | (rank as u64) << READER_SHIFT;
                room.slice(index * ENTRY..(index + 1) * ENTRY).write(&entry.to_ne_bytes());
            }
            room = room.slice(ENTRY * self.offer.count()..room.len());
        }
        let (mut index, mut offset) = self.next;
        while !room.is_empty() {
            let block = self.offer.get(seat, index).1;
            let left = if is_left_out(block) { 0 } else { block.len() - offset };
            let len = left.min(room.len());
            seat.fill(room.slice(0..len), block, offset);
            room = room.slice(len..room.len());
            (index, offset) = if len == left { (index + 1, 0) } else { (index, offset + len) };
        }
        (index, offset)
    }

    #[inline(always)]
    fn arrange(&mut self, form: u64, number: usize, len: usize) {
        (self.label, self.left) = ((number as u64) << 2 | form, len);
    }

    #[inline(always)]
    fn arrange_evenly(&mut self, len: usize) {
        match self.offer.count() {
            _ if len >= self.least_message => self.leave_to_messages(),
            1 => self.arrange(SAME, len, len),
            count => self.arrange(EVEN, len, count * len),
        }
    }

    /// The directory must leave some of the first post to the blocks.
    #[inline(never)]
    fn list(mut self, seat: Seat<'c>, most_entries: usize) -> Self {
        let count = self.offer.count();
        if count >= most_entries {
            self.leave_to_messages();
            return self;
        }
        self.arrange(LISTED, count, ENTRY * count);
        for len in (0..count).map(|index| self.offer.get(seat, index).1.len()) {
            if len >= self.least_message { self.has_messages = true } else { self.left += len }
        }
        self
    }
}

/// The length of a post in a stream that has this `label`.
#[inline(always)]
pub fn piece_of(seat: Seat<'_>, label: u64, is_one_way: bool) -> usize {
    let len = if label & 3 == SAME { (label >> 2) as usize } else { usize::MAX };
    if is_one_way { rules::one_way_piece(seat, len) } else { rules::two_way_piece(seat) }
}

/// Whether the stream that starts with `first` has no blocks in it.
pub fn is_left_to_messages(first: Post<'_>) -> bool {
    first.label == MESSAGES
}

/// Finds this rank's block in the stream of `writer`, which starts with `first`. A neighbour may have several for it,
/// and `earlier` counts those that come before the one that is wanted.
#[inline(always)]
pub fn locate(
    seat: Seat<'_>,
    writer: usize,
    first: Post<'_>,
    earlier: Option<impl FnOnce() -> usize>,
) -> Location {
    let (number, index) =
        ((first.label >> 2) as usize, || around(seat, seat.rank() + seat.size() - 1 - writer));
    match first.label & 3 {
        SAME => Location::InStream(0..number),
        EVEN => Location::InStream(index() * number..(index() + 1) * number),
        LISTED => {
            let entry = |index: usize| {
                let mut bytes = [0; ENTRY];
                first.bytes.slice(index * ENTRY..(index + 1) * ENTRY).read(&mut bytes);
                u64::from_ne_bytes(bytes)
            };
            let mut own = (0..number).filter(|&index| (entry(index) >> READER_SHIFT) as usize == seat.rank());
            let index = match earlier {
                None => Some(index()),
                Some(earlier) if own.clone().nth(1).is_some() => own.nth(earlier()),
                Some(_) => own.next(),
            };
            let end = |index: usize| (entry(index) % BY_MESSAGE) as usize;
            match index {
                None => Location::Nowhere,
                Some(index) if entry(index) & BY_MESSAGE != 0 => Location::Message,
                Some(index) => {
                    Location::InStream(index.checked_sub(1).map_or(number * ENTRY, end)..end(index))
                }
            }
        }
        _ => Location::Message,
    }
}

/// A rank that is counted on past the last, up to once around the ring.
#[inline(always)]
pub fn around(seat: Seat<'_>, rank: usize) -> usize {
    if rank < seat.size() { rank } else { rank - seat.size() }
}
