//! What one link has yet to write.

use std::collections::VecDeque;
use std::io::IoSlice;
use std::ops::Range;

use super::bulk::Offers;
use super::journal::Journal;
use super::record::{MAX_CHUNK, MAX_ENCODED, Record, Span};

/// The bytes to write, in order. Frames and bulk data are referred to, not copied.
#[derive(Default)]
pub struct Outbound {
    pieces: VecDeque<Piece>,
    /// The bytes in `pieces`.
    len: usize,
    /// The peer's pulls that are not yet in `pieces`, where they would hold up later frames.
    pulls: VecDeque<Span>,
    /// The position up to which this link needs the journal no more.
    written: u64,
}

enum Piece {
    Record([u8; MAX_ENCODED], Range<usize>),
    Frames(Range<u64>),
    Bulk(Span),
}

impl Outbound {
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty() && self.pulls.is_empty()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn push_record(&mut self, record: Record) {
        self.len += record.encoded_len();
        self.pieces.push_back(Piece::Record(record.encode(), 0..record.encoded_len()));
    }

    #[inline]
    pub fn push_frames(&mut self, range: Range<u64>) {
        self.len += (range.end - range.start) as usize;
        match self.pieces.back_mut() {
            Some(Piece::Frames(last)) => last.end = range.end,
            _ => self.pieces.push_back(Piece::Frames(range)),
        }
    }

    pub fn push_pull(&mut self, span: Span) {
        self.pulls.push_back(span);
    }

    /// Points `slices` at the next bytes and returns how many it used, or `None` if some of the bytes
    /// belong to an offer that was released.
    #[inline]
    pub fn gather<'a>(
        &'a mut self,
        journal: &'a Journal,
        offers: &'a Offers,
        slices: &mut [IoSlice<'a>],
    ) -> Option<usize> {
        self.answer_pulls();
        let mut count = 0;
        for piece in self.pieces.iter().take(slices.len()) {
            let mut add = |bytes: &'a [u8]| {
                if let Some(slice) = slices.get_mut(count) {
                    *slice = IoSlice::new(bytes);
                    count += 1;
                }
            };
            match piece {
                Piece::Record(bytes, range) => add(&bytes[range.clone()]),
                Piece::Frames(range) => journal.slices(range.clone()).for_each(add),
                Piece::Bulk(span) => add(offers.bytes(*span)?),
            }
        }
        Some(count)
    }

    /// Drops the first `len` bytes, which were written.
    #[inline]
    pub fn advance(&mut self, mut len: usize) {
        self.len -= len;
        while len > 0 {
            let (taken, is_spent) = match &mut self.pieces[0] {
                Piece::Record(_, range) => {
                    let taken = len.min(range.len());
                    range.start += taken;
                    (taken, range.start == range.end)
                }
                Piece::Frames(range) => {
                    let taken = len.min((range.end - range.start) as usize);
                    range.start += taken as u64;
                    self.written = range.start;
                    (taken, range.is_empty())
                }
                Piece::Bulk(span) => (span.split_off_front(len).len as usize, span.len == 0),
            };
            len -= taken;
            if is_spent {
                self.pieces.pop_front();
            }
        }
    }

    #[inline]
    fn answer_pulls(&mut self) {
        while self.len < MAX_CHUNK
            && let Some(pull) = self.pulls.front_mut()
        {
            let span = pull.split_off_front(MAX_CHUNK);
            self.pulls.pop_front_if(|pull| pull.len == 0);
            self.push_record(Record::Chunk { len: span.len as usize });
            self.len += span.len as usize;
            self.pieces.push_back(Piece::Bulk(span));
        }
    }
}
